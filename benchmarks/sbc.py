"""Simulation-based calibration of the NUTS twins and the exact posteriors.

    python benchmarks/sbc.py [SIMULATIONS] [--only WORD ...]

Draw θ from a fixed prior, draw data from θ, and fit. If the posterior is right, θ is one more draw
from it, so its rank among the fit's draws is uniform. The simulators use SciPy alone, and write θ
in the order and coordinates of `posterior_`. The exit status is 1 if a target is missed.
"""

import argparse
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from harness import record
from scipy import stats
from scipy.special import expit, log_expit, log_ndtr, log_softmax, logit, logsumexp, softmax

import bayeslin as bl
from bayeslin import families

ROWS, DRAWS, BINS = 12, 99, 10
LEVEL = 0.001
# Every fourth step of the chain is kept, so that the draws are close to independent.
THINNING = 4
CHAIN = bl.NUTS(draws=DRAWS * THINNING, chains=1, target_accept=0.9, progress=False)


@dataclass(frozen=True)
class Regression:
    """One column that is neither centred nor scaled, and correlated weights with a mean."""

    kind: type
    log_cdf: Callable | None = None
    mean = np.array([0.5, -0.3])
    cov = np.array([[1.5, -0.4], [-0.4, 0.6]])

    @property
    def classes(self):
        return 2 if self.log_cdf else 3

    def classifier(self, **options):
        return self.kind(prior=bl.GaussianPrior(self.mean, self.cov), **options)

    def simulate(self, rng):
        w = rng.multivariate_normal(self.mean, self.cov, 1 if self.log_cdf else 3)
        theta = (w if self.log_cdf else w - w.mean(axis=0)).ravel()
        X = rng.normal(1, 2, (ROWS, 1))
        return theta, X, rng.multinomial(1, np.exp(self.log_proba(theta, X))).argmax(axis=1)

    def log_proba(self, theta, X):
        a = theta[..., None, ::2] + theta[..., None, 1::2] * X
        return self.log_cdf(a * [-1, 1]) if self.log_cdf else log_softmax(a, axis=-1)

    def log_likelihood(self, thetas, X, y):
        return self.log_proba(thetas, X)[:, np.arange(ROWS), y].sum(axis=1)


class Groups:
    """Four groups of three rows, with an intercept each. The sd has its default prior."""

    classes = 2
    group = np.arange(ROWS) // 3

    def classifier(self, **options):
        prior = bl.GaussianPrior(Regression.mean, Regression.cov)
        return bl.LogisticRegression(formula="~ x0 + (1 | x1)", prior=prior, **options)

    def simulate(self, rng):
        w, sd = rng.multivariate_normal(Regression.mean, Regression.cov), abs(rng.normal(0, 2.5))
        x = rng.normal(1, 2, ROWS)
        scores = w[0] + w[1] * x + sd * rng.standard_normal(ROWS // 3)[self.group]
        y = (rng.logistic(size=ROWS) < scores).astype(int)
        return np.append(w, sd), np.column_stack([x, self.group]), y

    def log_likelihood(self, thetas, X, y):
        """With the effects summed out on a grid."""
        u = np.linspace(-5, 5, 101)
        scores = (thetas[:, :1] + thetas[:, 1:2] * X[:, 0])[..., None] + thetas[:, 2:, None] * u
        rows = log_expit(scores * (2 * y - 1)[:, None]).reshape(len(thetas), -1, 3, len(u))
        return logsumexp(rows.sum(axis=2) - u**2 / 2, axis=-1).sum(axis=1)


class Smooth:
    """Four rows at each of −1, 0 and 1, so a curve has one bend. Every prior is the default."""

    classes = 2
    x = np.arange(ROWS) % 3 - 1

    def classifier(self, **options):
        return bl.LogisticRegression(formula="~ s(x0)", **options)

    def simulate(self, rng):
        sd, x = abs(2.5 * rng.standard_t(3)), np.array([-1, 0, 1])
        columns = [np.ones(3), stats.zscore(x), stats.zscore(x**2)]
        curve = rng.normal(0, [5, 2.5, sd]) @ columns
        y = (rng.logistic(size=ROWS) < curve[self.x + 1]).astype(int)
        return np.array([curve[1], *(curve[::2] - curve[1]), sd]), self.x[:, None], y

    def log_likelihood(self, thetas, X, y):
        scores = thetas[:, :1] + thetas[:, 1:3] @ [X[:, 0] < 0, X[:, 0] > 0]
        return log_expit(scores * (2 * y - 1)).sum(axis=1)


class Ordinal(Regression):
    """Three ordered levels. The intercept is minus the average cut, and the gap is Rayleigh."""

    classes = 3

    def simulate(self, rng):
        (intercept, slope), gap = rng.multivariate_normal(self.mean, self.cov), rng.rayleigh(5)
        cuts, x = np.array([-gap / 2, gap / 2]) - intercept, rng.normal(1, 2, ROWS)
        y = np.searchsorted(cuts, slope * x + rng.logistic(size=ROWS))
        return np.append(cuts, slope), x[:, None], y

    def log_proba(self, theta, X):
        below = expit(theta[..., None, :2] - theta[..., None, 2:] * X)
        return np.log(np.diff(below, prepend=0, append=1))


def labels(rng):
    """The logit of a share that has the flat prior, and labels drawn by it."""
    share = rng.random()
    return logit(share), (rng.random(ROWS) < share).astype(int)


def log_shares(thetas, y):
    return log_expit(thetas[:, :1] * (2 * y - 1)).sum(axis=1)


@dataclass(frozen=True)
class Gaussians:
    """Two classes in two columns. A covariance is two log sds and Fisher's z."""

    covariance: str
    classes = 2
    prior = bl.NormalInverseWishart([1.0, -2.0], 0.5, 5.0, [[3.0, 1.0], [1.0, 8.0]])

    def classifier(self, **options):
        return bl.GaussianClassifier(covariance=self.covariance, prior=self.prior, **options)

    def simulate(self, rng):
        share, y = labels(rng)
        theta, X, prior = [share], np.empty((ROWS, 2)), self.prior
        for group in [[0, 1]] if self.covariance == "shared" else [[0], [1]]:
            cov = stats.invwishart.rvs(prior.df, prior.scale, random_state=rng)
            for k in group:
                mean = rng.multivariate_normal(prior.mean, cov / prior.kappa)
                X[y == k] = rng.multivariate_normal(mean, cov, (y == k).sum())
                theta += [*mean]
            sd = np.sqrt(np.diag(cov))
            theta += [*np.log(sd), np.arctanh(cov[0, 1] / sd.prod())]
        return np.array(theta), X, y

    def log_likelihood(self, thetas, X, y):
        shared = self.covariance == "shared"
        places = [[1, 2, 5, 6, 7], [3, 4, 5, 6, 7]] if shared else [range(1, 6), range(6, 11)]
        mean, log_sd, z = np.split(thetas[:, np.array(places)[y]], [2, 4], axis=-1)
        u, r = (X - mean) / np.exp(log_sd), np.tanh(z[..., 0])
        second = stats.norm.logpdf(u[..., 1], r * u[..., 0], np.sqrt(1 - r**2))
        each = stats.norm.logpdf(u[..., 0]) + second - log_sd.sum(axis=-1)
        return log_shares(thetas, y) + each.sum(axis=1)


@dataclass(frozen=True)
class OneColumn:
    """Naive Bayes on two classes. `draw` gives a class's θ, and `law` SciPy's arguments from it."""

    family: Any
    draw: Callable
    distribution: Any
    law: Callable
    classes = 2

    def classifier(self, **options):
        return bl.NaiveBayes(family=self.family, **options)

    def simulate(self, rng):
        share, y = labels(rng)
        own = np.array([np.atleast_1d(self.draw(rng)) for _ in range(2)])
        x = self.distribution.rvs(*self.law(*own[y].T), random_state=rng)
        return np.append(share, own), x.reshape(ROWS, 1).astype(float), y

    def log_likelihood(self, thetas, X, y):
        own = thetas[:, 1:].reshape(len(thetas), 2, -1)[:, y]
        density = getattr(self.distribution, "logpmf", None) or self.distribution.logpdf
        each = density(X[:, 0], *self.law(*np.moveaxis(own, -1, 0)))
        return log_shares(thetas, y) + each.sum(axis=1)


class Multinomial:
    """Naive Bayes on a block of three counts, with logits against the first."""

    classes = 2
    concentration = (1.0, 2.0, 4.0)

    def classifier(self, **options):
        prior = families.DirichletPrior(self.concentration)
        return bl.NaiveBayes(family=families.Multinomial(prior=prior), **options)

    def simulate(self, rng):
        share, y = labels(rng)
        p = rng.dirichlet(self.concentration, 2)
        return np.append(share, np.log(p[:, 1:] / p[:, :1])), rng.multinomial(3, p[y]), y

    def log_likelihood(self, thetas, X, y):
        logits = np.insert(thetas[:, 1:].reshape(-1, 2, 2), 0, 0, axis=-1)
        return log_shares(thetas, y) + (X * np.log(softmax(logits, axis=-1))[:, y]).sum(axis=(1, 2))


def rate(kind, distribution, law):
    family = kind(prior=families.GammaPrior(3, 2))
    return OneColumn(family, lambda rng: np.log(rng.gamma(3, 1 / 2)), distribution, law)


def chance(kind, distribution, *fixed):
    family = kind(*fixed, prior=families.BetaPrior(3, 2))
    return OneColumn(
        family, lambda rng: logit(rng.beta(3, 2)), distribution, lambda a: (*fixed, expit(a))
    )


def normal(kind, distribution, law):
    def draw(rng):
        variance = stats.invgamma.rvs(5 / 2, scale=2 / 2, random_state=rng)
        return rng.normal(1, np.sqrt(variance / 0.5)), np.log(variance) / 2

    return OneColumn(kind(prior=bl.NormalInverseWishart(1, 0.5, 5, 2)), draw, distribution, law)


EXACT = {
    "shared covariance": Gaussians("shared"),
    "separate covariances": Gaussians("separate"),
    "normal": normal(families.Normal, stats.norm, lambda m, s: (m, np.exp(s))),
    "lognormal": normal(families.LogNormal, stats.lognorm, lambda m, s: (np.exp(s), 0, np.exp(m))),
    "poisson": rate(families.Poisson, stats.poisson, lambda a: (np.exp(a),)),
    "exponential": rate(families.Exponential, stats.expon, lambda a: (0, np.exp(-a))),
    "bernoulli": chance(families.Bernoulli, stats.bernoulli),
    "geometric": chance(families.Geometric, stats.geom),
    "binomial": chance(families.Binomial, stats.binom, 4),
    "negative binomial": chance(families.NegativeBinomial, stats.nbinom, 3),
    "multinomial": Multinomial(),
}
SAMPLED = {
    "logistic": Regression(bl.LogisticRegression, log_expit),
    "probit": Regression(bl.ProbitRegression, log_ndtr),
    "softmax": Regression(bl.LogisticRegression),
    "ordinal": Ordinal(bl.OrdinalRegression),
    "shared covariance": Gaussians("shared"),
}


def ranks(model, inference, simulations, weight=1):
    """As (simulation, quantity): each parameter, and last the log likelihood.

    The parameters alone would pass a fit that ignored the data and returned the prior.
    """
    rng, found = np.random.default_rng(0), []
    while len(found) < simulations:
        theta, X, y = model.simulate(rng)
        # A choice that looks only at the data leaves the posterior, and so the ranks, alone.
        if len(set(y)) < model.classes:
            continue
        fit = model.classifier(inference=inference, random_state=len(found))
        posterior = fit.fit(X, y, np.full(ROWS, weight)).posterior_
        draws = posterior.pooled[::THINNING] if inference is CHAIN else posterior.sample(DRAWS, rng)
        thetas = np.vstack([theta, draws])
        quantities = np.column_stack([thetas, model.log_likelihood(thetas, X, y)])
        found.append((quantities[1:] < quantities[0]).sum(axis=0))
    return np.array(found)


def uniformity(found):
    """The least p of a χ² test on each quantity, times their number (Bonferroni)."""
    counts = [np.bincount(column * BINS // (DRAWS + 1), minlength=BINS) for column in found.T]
    return min(1.0, stats.chisquare(counts, axis=1).pvalue.min() * len(counts))


def main(simulations, only):
    # A lone short chain is never trusted. Here the ranks are its judge.
    warnings.simplefilter("ignore")
    missed = False
    for method, inference, models, count, controls in (
        ("exact", "exact", EXACT, 3 * simulations, simulations // 2),
        ("NUTS", CHAIN, SAMPLED, simulations, simulations // 2),
        # The groups' effects absorb much of an error, so it takes more simulations to show one.
        ("NUTS", CHAIN, {"group effects": Groups()}, 3 * simulations, 3 * simulations // 2),
        ("NUTS", CHAIN, {"a smooth": Smooth()}, 3 * simulations, 3 * simulations // 2),
    ):
        for name, model in models.items():
            work = f"Calibration, {method}, {name}"
            if only and not any(word in work for word in only):
                continue
            p = uniformity(ranks(model, inference, count))
            record(f"{work}: p", p, at_least=LEVEL, detail=f"{count} simulations")
            # The control counts every row twice, so its posterior is too narrow.
            control = uniformity(ranks(model, inference, controls, weight=2))
            record(
                f"{work}, wrong control: p",
                control,
                at_most=LEVEL,
                detail=f"{controls} simulations",
            )
            missed |= not control <= LEVEL <= p
    return int(missed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulations", type=int, nargs="?", default=200)
    parser.add_argument("--only", nargs="+", help="run the rows whose name holds one of these")
    sys.exit(main(**vars(parser.parse_args())))
