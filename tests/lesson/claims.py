"""What the lesson says of each figure, as a function named after it.

Each takes a list with the variables that the figure's code left, one entry for each frame.
"""

import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import integrate, optimize
from scipy.special import expit, log_expit, softmax
from scipy.stats import norm
from sklearn import metrics


def cosine(a, b):
    return a @ b / np.linalg.norm(a) / np.linalg.norm(b)


def boundary(runs):
    (v,) = runs
    along = v.foot + np.outer([-2, 0, 2], [-v.w[1], v.w[0]])
    assert v.fit.predict_proba(along) == pytest.approx(0.5)
    assert v.fit.predict([v.tip]) == 1
    assert v.ax.get_aspect() == 1


def basis(runs):
    (v,) = runs
    assert v.before < 0.75
    assert v.after == 1
    around = 1.5 * np.array([np.cos(np.arange(63) / 10), np.sin(np.arange(63) / 10)]).T
    assert not v.bent.predict(around).any()


def ambiguity(runs):
    (v,) = runs
    assert v.rest > v.pairs > 0.01
    meeting = np.linalg.solve(np.diff(v.fit.coef_, axis=0), -np.diff(v.fit.intercept_))
    assert abs(meeting).max() < 1


def too_correct(runs):
    (v,) = runs
    assert v.wrong[0] >= 5
    assert v.wrong[1] == 0
    turned = []
    for fit in v.fits.values():
        without = v.clone(fit).fit(v.X[v.near], v.y[v.near])
        assert without.predict(v.X[~v.near]).all()
        turned.append(np.degrees(np.arccos(min(1, cosine(fit.coef_[0], without.coef_[0])))))
    assert turned[0] > 20
    assert turned[1] < 1


def masking(runs):
    (v,) = runs
    assert v.found[0] < 0.5
    assert v.fits["Logistic regression"].score(v.X, v.y) == 1


def perceptron_steps(runs):
    for v in runs:
        for name, fit in v.fits.items():
            if v.update <= fit.n_updates_:
                row = fit.updated_rows_[v.update - 1]
                step = (2 * v.labels[name][row] - 1) * np.append(1, v.X[row])
                assert fit.history_[v.update - 1] @ step <= 0
                assert fit.history_[v.update] == pytest.approx(fit.history_[v.update - 1] + step)
    assert runs[-1].wrong[0] == 0
    assert all(v.wrong[1] > 0 for v in runs)


def perceptron_mistakes(runs):
    (v,) = runs
    clean, spoilt = ([v.mistakes(w, v.labels[k]) for w in f.history_] for k, f in v.fits.items())
    assert clean.index(0) == v.stopped < 80
    assert np.diff(clean).max() > 0
    assert len(spoilt) == v.going + 1
    assert min(spoilt) > 0
    assert np.sum(v.y != v.spoilt) == 1


def fisher(runs):
    (v,) = runs
    plain, best = (
        [v.X[v.y == k] @ w / np.linalg.norm(w) for k in (0, 1)] for w in v.directions.values()
    )
    assert best[1].mean() - best[0].mean() < plain[1].mean() - plain[0].mean()
    assert best[0].max() < best[1].min()
    assert plain[0].max() > np.median(plain[1]) - 1
    assert all(new.std() < old.std() / 3 for old, new in zip(plain, best, strict=True))
    assert v.gain > 3


def gaussian_classes(runs):
    (v,) = runs
    assert v.right["separate"] > max(v.right["shared"], v.right["diagonal"]) + 0.02
    assert np.cov(v.X[v.y == 0].T)[0, 1] > 0.5 > -0.5 > np.cov(v.X[v.y == 1].T)[0, 1]


def naive_bayes(runs):
    (v,) = runs
    assert v.fit.parameters_.shape == (10, v.d) == (10, 64)
    assert v.full_table == 18_446_744_073_709_551_615
    assert v.right > 0.85


def linear_in_u(runs):
    (v,) = runs
    rest = v.fit.decision_function(v.X) - np.log(v.X) @ v.w
    assert rest == pytest.approx(rest[0])


def parameter_counts(runs):
    (v,) = runs
    assert v.counts["logistic"] == [d + 1 for d in v.widths]
    assert v.counts["Gaussian"] == [2 * d + d * (d + 1) / 2 + 1 for d in v.widths]


def learning_curves(runs):
    (v,) = runs
    lead = v.errors["logistic holds"] - v.errors["Gaussian holds"]
    assert lead[1] > 0.5
    assert abs(lead[-1]) < 0.2
    assert v.errors["Gaussian fails"][-1] > 2 * v.errors["logistic fails"][-1]
    # With endless data its boundary is at x = 2.7, halfway between the means of 0 and 3 + 12/5.
    floor = 50 * (norm.sf(2.7) + 0.8 * norm.cdf(2.7 - 3))
    # Four standard errors of a rate on 5,000 test points.
    assert v.errors["Gaussian fails"][-1] == pytest.approx(floor, abs=2)
    assert abs(np.diff(v.errors["Gaussian fails"])[-1]) < 0.5


def mislabelled(runs):
    (v,) = runs
    assert v.kept["probit"] + 0.1 < v.kept["logistic"] < 0.9
    assert np.sum(v.y != v.spoilt) == 1


def laplace(runs):
    (v,) = runs
    # The density of the book's figure 4.14.
    assert (v.z0, v.A) == pytest.approx((0.0774796, 2.5435885), rel=1e-4)
    assert (v.estimates[0], v.Z) == pytest.approx((1.5609077, 1.4511894), rel=1e-4)


def laplace_two_modes(runs):
    (v,) = runs
    assert [q.mean[0] for q in v.fits] == pytest.approx([-2, 2], abs=1e-3)
    assert [*v.estimates, v.Z] == pytest.approx([0.6, 0.4, 1], abs=1e-3)


def prior_likelihood_posterior(runs):
    for v in runs:

        def cost(w, v=v):
            return w @ w / (2 * v.prior_sd**2) - log_expit((2 * v.y - 1) * (v.X @ w)).sum()

        assert v.peak == pytest.approx(optimize.minimize(cost, [0, 0]).x, abs=0.1)
        # The posterior fills a fair part of its panel, and the zoom cuts none of it off.
        height = np.exp(v.log_prior + v.log_likelihood - np.max(v.log_prior + v.log_likelihood))
        assert np.mean(height > 0.1) > 0.05
        # A wide prior lets it run past the largest weight shown, with or without the zoom.
        if v.low.max() + v.side < 11.99:
            assert max(height[[0, -1]].max(), height[:, [0, -1]].max()) < 0.1
        if v.rows <= 12:
            assert ((v.W @ v.X.T > 0) == v.y).all(axis=-1).any()
    assert np.ptp([v.peak for v in runs if v.rows == 200], axis=0).max() < 0.15


def approximations(runs):
    for v in runs:
        # Four Monte Carlo errors at the least ESS that passes without a warning.
        assert v.shift["nuts"] < 4 / np.sqrt(400)
        assert v.shift["ep"] < v.shift["laplace"] / 3
        assert v.width["variational"] < 0.9
        assert v.exact[1:-1, 1:-1].sum() > 0.9999
    shift = {(v.rows, v.prior_sd): v.shift["laplace"] for v in runs}
    assert shift[4, 10] > 3 * max(shift[4, 1], shift[200, 10])


def skew_correction(runs):
    (v,) = runs
    assert v.true_ends[1] - v.mean[0] > 1.2 * (v.mean[0] - v.true_ends[0])
    assert v.miss["laplace"] > v.miss["ep"] > 0.2
    # Three moments cannot give the whole shape, but they bring it inside the tolerance.
    assert v.miss["skew_ep"] < min(0.25, v.miss["ep"] / 2)
    for curve in v.top.lines:
        assert integrate.trapezoid(*curve.get_data()[::-1]) == pytest.approx(1, abs=0.03)
    w1, density = v.top.lines[-1].get_data()
    true_density = v.mass / v.step
    assert density == pytest.approx(np.interp(w1, v.w1, true_density), abs=true_density.max() / 10)
    # Four Monte Carlo errors of a quantile, if ten draws are worth an independent one.
    error = np.sqrt(0.025 * 0.975 * 10 / v.draws.size) / np.interp(v.true_ends, v.w1, true_density)
    assert (abs(np.quantile(v.draws, [0.025, 0.975]) - v.true_ends) < 4 * error).all()


def score_is_gaussian(runs):
    (v,) = runs
    error = 4 * v.s / np.sqrt(len(v.scores))
    assert (v.scores.mean(), v.scores.std()) == pytest.approx((v.mu, v.s), abs=error)
    average = integrate.quad(lambda a: expit(a) * norm.pdf(a, v.mu, v.s), -30, 30)[0]
    assert v.average == pytest.approx(average, abs=error / 4)
    assert 0.5 < v.average < v.plugin - 0.03


def sigmoid_and_probit(runs):
    (v,) = runs
    assert v.worst == pytest.approx(0.0177, abs=1e-4)


def convolution(runs):
    (v,) = runs
    average = integrate.quad(lambda a: norm.cdf(v.lam * a) * norm.pdf(a, v.mu, v.s), -30, 30)[0]
    assert v.formula == pytest.approx(average)
    assert v.counted == pytest.approx(average, abs=4 * 0.5 / np.sqrt(v.n))


def kappa(runs):
    (v,) = runs
    curves = np.array([line.get_ydata() for line in v.right.lines])
    assert curves[:, len(v.mu) // 2] == pytest.approx(0.5)
    assert (np.diff(curves[::2, -1]) < 0).all()
    assert 0 < v.worst < 0.018


def contours(runs):
    points = np.random.default_rng(0).uniform(-6, 6, (1000, 2))
    for v in runs:
        assert 0.5 < v.p["probit"] < v.p["plugin"] - 0.01
        plugin, probit = (v.laplace.predict_proba(points, how)[:, 1] for how in v.p)
        assert ((plugin > 0.5) == (probit > 0.5)).all()
        # The truth again, by weighting draws from the prior.
        if v.rows <= 12:
            w = np.random.default_rng(0).normal(0, v.prior_sd, (100_000, 2))
            weights = softmax(log_expit((2 * v.y - 1) * (w @ v.X.T)).sum(axis=1))
            gaps = expit(w @ v.star[0]) - v.true
            assert abs(weights @ gaps) < 4 * np.linalg.norm(weights * gaps)
        assert v.integral == pytest.approx(v.p["probit"], abs=0.018)
    pull = {(v.rows, v.prior_sd): v.p["plugin"] - v.p["probit"] for v in runs}
    assert all(pull[200, sd] < pull[4, sd] / 5 for sd in (1, 3, 10))


def bias_and_noise(runs):
    (v,) = runs
    # A hundred times the draws give a tenth of the error. Allow four standard errors of the ratio.
    assert abs(np.log(v.fall / 10)) < 4 / np.sqrt(2 * v.runs)
    assert v.noise[3000] < v.bias["variational"] < v.bias["laplace"]
    assert v.bias["ep"] < v.noise[300]


def trace(runs):
    (v,) = runs
    assert v.w1["healthy"]["r_hat"] <= 1.01
    assert v.w1["unhealthy"]["r_hat"] > 1.05
    assert np.mean(np.diff(v.draws["unhealthy"]) == 0) > 0.5


def rank(runs):
    (v,) = runs
    healthy, unhealthy = (
        max(abs(np.asarray(line.get_ydata())).max() for line in ax.lines) for ax in v.figure.axes
    )
    assert healthy < 0.15
    assert unhealthy > 2 * healthy
    assert v.figure.axes[0].get_ylim() == v.figure.axes[1].get_ylim()
    assert v.figure.axes[0].get_ylim()[1] - v.figure.axes[0].get_ylim()[0] > unhealthy


def energy(runs):
    (v,) = runs
    assert v.bfmi["healthy"] > 0.3
    # Whether the broken run's BFMI passes too is chance, and the page says only that it can.
    for name, fit in v.fits.items():
        energies = fit.to_arviz()["sample_stats"]["energy"].values
        assert v.bfmi[name] == pytest.approx(array_stats.bfmi(energies).min(), rel=0.01)
    assert v.diverged["healthy"] == 0
    assert v.diverged["unhealthy"] > 100


def ess(runs):
    (v,) = runs
    assert v.w1["healthy"]["ess_bulk"] > 400 > 4 * v.w1["unhealthy"]["ess_bulk"]
    bulk = v.figure.axes[0].lines[0].get_ydata()
    assert bulk[-1] == pytest.approx(v.w1["healthy"]["ess_bulk"], rel=0.01)


def bumps_to_kernel(runs):
    (v,) = runs
    assert v.covariance == pytest.approx(np.exp(-((v.x - v.x.T) ** 2) / (4 * v.s**2)), abs=5e-7)
    assert v.gap[5] > 1
    # Halfway between two of the five centres, the draws are near zero.
    draws = np.array([line.get_ydata() for line in v.axes[0].lines[5:]])
    assert abs(draws[:, abs(v.x[:, 0] - 1.25).argmin()]).max() < abs(draws).max() / 10


def amplitude(runs):
    for v in runs:
        assert (len(v.y), len(v.y_new)) == (50, 300)
        assert v.loss == pytest.approx({k: metrics.log_loss(v.y_new, p) for k, p in v.p.items()})
        # Four Monte Carlo errors of a probability, at the least ESS that passes without a warning.
        assert v.gap["ep"] < 4 * 0.5 / np.sqrt(400)
    gaps = [v.gap["laplace"] for v in runs]
    assert gaps == sorted(gaps)
    assert gaps[0] < 0.05
    assert gaps[-1] > max(0.2, 3 * runs[-1].gap["ep"])
    _, middle, last = ({k: abs(p - 0.5).mean() for k, p in v.p.items()} for v in runs)
    assert last["laplace"] < middle["laplace"] < middle["nuts"] < last["nuts"]
    assert runs[-1].loss["laplace"] > runs[-1].loss["nuts"] + 0.05


def other_curves(runs):
    (v,) = runs
    p = {name: model.predict_proba(v.X_new)[:, 1] for name, model in v.models.items()}
    for name in p:
        assert v.score[name] == pytest.approx(-metrics.log_loss(v.y_new, p[name]))
        assert -0.4 < v.score[name] < v.score["Truth"]
    assert 0.8 < v.fewest <= v.most < v.fewest + 0.1
    assert np.mean((p["Laplace"] > 0.5) == (p["EP"] > 0.5)) > 0.97
    assert np.mean(abs(p["Laplace"] - 0.5) < 0.25) > np.mean(abs(p["EP"] - 0.5) < 0.25)
    assert v.score["Laplace"] < v.score["EP"] - 0.02
    assert v.models["Network"].best_estimator_.coefs_[0].shape == (2, 8)


def one_site(runs):
    for v in runs:
        # The refined Gaussian has the moments of the cavity times the sigmoid.
        def moment(k, v=v):
            return integrate.quad(lambda a: a**k * expit(a) * v.cavity.pdf(a), -80, 80)[0]

        mean = moment(1) / moment(0)
        sd = np.sqrt(moment(2) / moment(0) - mean**2)
        x = v.Z[v.n]
        assert (v.mean @ x, np.sqrt(x @ v.cov @ x)) == pytest.approx((mean, sd), abs=1e-3)
    ep = v.fit("ep").posterior_
    assert v.mean == pytest.approx(ep.mean, abs=0.02)
    assert v.cov == pytest.approx(ep.cov, abs=0.02)
    assert v.miss["EP"] < v.miss["Laplace"] / 2 < runs[0].miss["EP"]
    assert list(ep.names) == ["w1", "w2"]
