"""Laplace fits against peers' point estimates, and how fits and predictions scale.

All fit one objective: N(0, 100) on each coefficient and a flat prior on the intercept. statsmodels
has no such penalty, which at a million rows moves the optimum by far less than the accuracy asked.
Each peer runs at the loosest tolerance that leaves it within 0.001 posterior sds of the optimum.
Pass "million" to run only the first race, against its two fastest peers.
"""

import sys
import warnings
from functools import partial

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from harness import best_seconds, correlated_columns, extra_bytes, logistic_data, record
from sklearn.linear_model import LogisticRegression

import bayeslin as bl
from bayeslin.inference.laplace import gaussian_at
from bayeslin.inference.newton import find_mode
from bayeslin.latent.laplace_shift import representative_sample, whitened_offset

VARIANCE = 100.0
ACCURACY = 1e-3


def our_model(X):
    return bl.LogisticRegression(
        prior=bl.GaussianPrior(0, [1e10] + [VARIANCE] * X.shape[1]), inference="laplace"
    )


def scikit_learn(solver, X, y, tolerance):
    fit = LogisticRegression(C=VARIANCE, solver=solver, tol=tolerance, max_iter=5000).fit(X, y)
    weights = np.column_stack([fit.intercept_, fit.coef_])
    return (weights - weights.mean(axis=0) * (len(weights) > 1)).ravel()


def glum(X, y, tolerance):
    fit = GeneralizedLinearRegressor(
        family="binomial", alpha=1 / VARIANCE / len(y), l1_ratio=0, gradient_tol=tolerance
    ).fit(X, y)
    return np.append(fit.intercept_, fit.coef_)


def statsmodels(X, y, tolerance):
    model = sm.Logit(y, np.column_stack([np.ones(len(y)), X]), check_rank=False, hasconst=True)
    return model.fit(method="newton", tol=tolerance, disp=False, skip_hessian=True).params


# Each with the powers of ten to try as its tolerance.
PEERS = {
    "newton-cholesky": (partial(scikit_learn, "newton-cholesky"), range(2, 12)),
    "glum": (glum, range(2, 12)),
    "statsmodels": (statsmodels, range(1, 12)),
    "lbfgs": (partial(scikit_learn, "lbfgs"), range(5, 10)),
}


def optimum(X, y):
    """The posterior at the mode that Newton's method reaches at full precision."""
    model = our_model(X)
    description = model._describe(model._read_training(X, y))
    mode = find_mode(description, model.fit(X, y)._predictor.weights.mean)
    return description.predictor(gaussian_at(mode, description.names)[0]).posterior


def error(weights, best):
    return np.abs((weights - best.mean) / best.sd).max()


def tuned(name, X, y, best):
    """A peer at its loosest accurate tolerance, or else at its tightest, and words to say which."""
    fit, powers = PEERS[name]
    for power in powers:
        job = partial(fit, X, y, 10.0**-power)
        if (missed := error(job(), best)) < ACCURACY:
            return job, f"tol 1e-{power}"
    return job, f"tol 1e-{power}, still {missed:.1g} sds off"


def race(work, X, y, rivals, target, repeats, others=("lbfgs",)):
    best, model = optimum(X, y), our_model(X)
    found = model.fit(X, y).posterior_
    assert error(found.mean, best) < ACCURACY
    assert np.abs((found.cov - best.cov) / np.outer(best.sd, best.sd)).max() < 2e-4
    names = [*rivals, *others]
    jobs, settings = zip(*(tuned(name, X, y, best) for name in names), strict=True)
    ours, *theirs = best_seconds(lambda: model.fit(X, y).posterior_.cov, *jobs, repeats=repeats)
    words = [f"{n} {t:.3g} s ({s})" for n, t, s in zip(names, theirs, settings, strict=True)]
    own = f"ours {ours:.3g} s, {error(found.mean, best):.0e} sds off"
    detail = "; ".join([own, *words[: len(rivals)]])
    record(f"{work}: speed-up", min(theirs[: len(rivals)]) / ours, at_least=target, detail=detail)
    for name, seconds, said in list(zip(names, theirs, words, strict=True))[len(rivals) :]:
        record(f"{work}: speed-up on {name}, which has no covariance", seconds / ours, detail=said)


def in_products(X, y):
    model = our_model(X).fit(X, y)
    predictions = [partial(model.predict_proba, X, name) for name in ("probit", "integral")]
    product, fit, *predicting = best_seconds(lambda: X.T @ X, lambda: model.fit(X, y), *predictions)
    record("that fit, in XᵀX products (aim: 4)", fit / product, detail=f"XᵀX {product:.3g} s")
    record(
        "its extra memory, over X's size",
        extra_bytes(lambda: model.fit(X, y)) / X.nbytes,
        at_most=0.5,
    )
    for name, job, seconds in zip(("κ", "integral"), predictions, predicting, strict=True):
        detail = f"{extra_bytes(job) / 1e6:.0f} MB, of which the result is 16"
        record(
            f"predict_proba by {name}, in XᵀX products", seconds / product, at_most=6, detail=detail
        )


def cost_of_the_shift(X, y):
    model = our_model(X).fit(X, y)
    description, weights = model._describe(model._read_training(X, y)), model._predictor.weights
    fit, shift = best_seconds(
        lambda: model.fit(X, y),
        lambda: whitened_offset(description, weights, representative_sample(description, weights)),
    )
    record("its estimated shift, over the rest of the fit", shift / (fit - shift), at_most=0.1)


def softmax_data(rows, columns, classes):
    X, rng = correlated_columns(rows, columns), np.random.default_rng(1)
    scores = X @ rng.standard_normal((columns, classes)) * 2 / np.sqrt(columns)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def scaling():
    X, y = logistic_data(500_000, 20)
    three = softmax_data(500_000, 20, 3)[1]
    for name, model, labels in [
        ("logistic Laplace", bl.LogisticRegression(inference="laplace"), y),
        ("logistic maximum likelihood", bl.LogisticRegression(inference="mle"), y),
        ("logistic EP", bl.LogisticRegression(inference="ep"), y),
        ("logistic variational", bl.LogisticRegression(inference="variational"), y),
        ("probit Laplace", bl.ProbitRegression(inference="laplace"), y),
        ("softmax Laplace", bl.LogisticRegression(inference="laplace"), three),
        ("Gaussian classes", bl.GaussianClassifier(), y),
        ("naive Bayes", bl.NaiveBayes(), y),
        ("least squares", bl.LeastSquaresClassifier(), y),
        ("Fisher", bl.FisherDiscriminant(), y),
    ]:
        jobs = [partial(model.fit, X[:rows], labels[:rows]) for rows in (50_000, 500_000)]
        few, many = best_seconds(*jobs, repeats=2)
        detail = f"50,000 × 20 in {few:.2g} s, 500,000 in {many:.2g} s"
        record(f"ten times the rows, {name}: time", many / few, at_most=12, detail=detail)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    million = logistic_data(1_000_000, 50)
    if sys.argv[1:] == ["million"]:
        race("1,000,000 × 50", *million, ["newton-cholesky", "glum"], 3.5, repeats=2, others=())
        sys.exit()
    race("1,000,000 × 50", *million, ["newton-cholesky", "glum", "statsmodels"], 3.5, repeats=3)
    in_products(*million)
    cost_of_the_shift(*million)
    race("532 × 7", *logistic_data(532, 7), ["newton-cholesky"], 1.5, repeats=200)
    race("20,000 × 500", *logistic_data(20_000, 500), ["newton-cholesky"], 1.5, repeats=2)
    race(
        "softmax, 100,000 × 50, 5 classes", *softmax_data(100_000, 50, 5), ["newton-cholesky"], 1, 2
    )
    race("softmax, 150 × 4, 3 classes", *softmax_data(150, 4, 3), ["newton-cholesky"], None, 100)
    scaling()
