"""One suite for all families. Their twins are tested in tests/generative/test_twin.py."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

import bayeslin as bl
from bayeslin import families
from bayeslin.generative.families.von_mises import log_bessel
from bayeslin.generative.predictive import scorer_at
from tests.generative.families.cases import CASES, describe, differences, name

every_family = pytest.mark.parametrize("case", CASES, ids=name)


def usual(part, theta):
    """One group's θ as the arguments of SciPy's distribution."""
    return [value[0] for value in part.family.parameters(theta[None]).values()]


def test_the_suite_covers_every_family():
    assert len(families.BY_NAME) == 18
    assert {name(case) for case in CASES} == set(families.BY_NAME)


@pytest.mark.slow
@every_family
def test_density_is_scipys(case):
    X, y = case.data()
    fit = case.classifier(inference="mle").fit(X, y)
    ((_, values),) = fit._predictor.parameters()
    expected = [case.log_density(X, *(v[k, 0] for v in values.values())) for k in range(3)]
    expected = np.transpose(expected) + np.log(np.bincount(y) / len(y))
    assert_allclose(fit.predict_joint_log_proba(X), expected, rtol=1e-10)


@pytest.mark.slow
@every_family
def test_natural_form_gives_the_probabilities(case):
    X, y = case.data()
    X[3] = np.nan
    fit = case.classifier().fit(X, y)
    form = fit.natural_form(X)
    a = form.u @ form.natural.T + form.log_g + form.log_shares
    assert_allclose(softmax(a.to_numpy(), axis=1), fit.predict_proba(X, "plugin"), atol=1e-12)
    if case.family.statistics == ("x",):
        linear = softmax(X[4:] @ fit.coef_.T + fit.intercept_, axis=1)
        assert_allclose(linear, fit.predict_proba(X[4:], "plugin"), atol=1e-12)
    else:
        assert not hasattr(fit, "coef_")
    assert len(fit.parameters_) == 3
    assert fit.summary().index.is_unique


@pytest.mark.slow
@every_family
def test_mle_is_the_maximum_with_its_observed_information(case):
    X, y = case.data()
    predictor = case.classifier(inference="mle").fit(X, y)._predictor
    part, law = predictor.parts[1], predictor.found[1]

    def loss(theta):
        return -case.log_density(X[y == 1], *usual(part, theta)).sum()

    found = optimize.minimize(loss, law.mean[1] + 0.2)
    assert loss(law.mean[1]) <= found.fun + 1e-10
    assert_allclose(law.mean[1], found.x, atol=1e-3)
    information = differences(lambda t: differences(loss, t, 1e-4), law.mean[1], 1e-4)
    assert_allclose(np.linalg.inv(law.cov[1]), information, rtol=1e-4, atol=1e-4)


@every_family
def test_derivatives_of_the_posterior(case):
    factor = describe(case.classifier(), *case.data()).factors()[2]
    point = factor.start() + np.random.default_rng(0).normal(0, 0.3, len(factor.names))
    _, gradient, precision = factor.expand(point)
    assert_allclose(gradient, differences(factor.log_density, point), rtol=1e-6, atol=1e-6)
    slopes = differences(lambda p: factor.expand(p).gradient, point)
    assert_allclose(precision, -slopes, rtol=1e-6, atol=1e-6)


@pytest.mark.slow
@every_family
@pytest.mark.parametrize("inference", ["auto", "laplace"])
def test_predictive_against_simulation(case, inference):
    """The average of the plug-in density, itself checked above, over the posterior's draws."""
    X, y = case.data((12, 6, 3))
    fit = case.classifier(inference=inference).fit(X, y)
    predictor, count = fit._predictor, 40_000
    terms = np.exp(
        scorer_at(predictor.parts, predictor._draws(count, np.random.default_rng(0))).score(X[:8])
    )
    gaps = np.exp(fit.predict_joint_log_proba(X[:8])) - terms.mean(axis=2)
    # Far in a tail a few draws carry the average, and its standard error means nothing.
    sound = terms.sum(axis=2) ** 2 > 100 * (terms**2).sum(axis=2)
    assert sound.mean() > 0.5
    assert (np.abs(gaps) < 4.5 * terms.std(axis=2) / np.sqrt(count))[sound].all()


@pytest.mark.slow
@every_family
def test_evidence_and_posterior_against_quadrature(case):
    X, y = case.data() if case.conjugate else case.data((800, 500, 300))
    fit, description = case.classifier().fit(X, y), describe(case.classifier(), X, y)
    laplace = case.classifier(inference="laplace").fit(X, y)._predictor.found
    log_evidence = 0.0
    for submodel, gaussian, law in zip(
        description.submodels, laplace, fit._predictor.found, strict=True
    ):
        groups, size = submodel.part.shape
        axis = np.linspace(-12, 12, 31 if size == 3 else 81)
        theta = gaussian.at(np.array(list(product(axis, repeat=size))))
        for group in range(groups):
            points = theta[:, group]
            logs = submodel.joint.take(np.full(len(points), group)).value(points)
            cell = (axis[1] - axis[0]) ** size * np.linalg.det(gaussian.root[group])
            log_evidence += logsumexp(logs) + submodel.constant[group] + np.log(cell)
            if case.conjugate:
                assert_allclose(law.mean[group], softmax(logs) @ points, atol=1e-5)
                cov = np.cov(points.T, aweights=softmax(logs), ddof=0)
                assert_allclose(law.cov[group], cov, atol=1e-5)
                assert_allclose(law.sd[group] ** 2, np.diag(law.cov[group]))
    # Laplace's error falls like 1/rows.
    assert fit.log_evidence_ == pytest.approx(log_evidence, abs=1e-5 if case.conjugate else 0.02)


@pytest.mark.slow
@every_family
def test_quantiles_match_the_draws(case):
    posterior = case.classifier().fit(*case.data((12, 6, 3))).posterior_
    draws, levels = posterior.sample(20_000, 0), np.array([0.025, 0.5, 0.84])
    below = (draws[:, None] < posterior.quantile(levels)).mean(axis=0)
    error = np.sqrt(levels * (1 - levels) / len(draws))[:, None]
    assert (np.abs(below - levels[:, None]) < 4.5 * error).all()


@pytest.mark.slow
@every_family
def test_a_sample_has_the_parameters_that_made_it(case):
    fit = case.classifier(inference="mle").fit(*case.data())
    again = case.classifier(inference="mle").fit(*fit.sample(2000, random_state=0)).posterior_
    assert (np.abs(again.mean - fit.posterior_.mean) < 4.5 * again.sd).all()


@pytest.mark.parametrize("case", [c for c in CASES if c.outside is not None], ids=name)
def test_a_value_outside_the_support_is_named(case):
    X, y = case.data()
    fit = case.classifier().fit(X, y)
    X[7] = case.outside
    message = rf"'x[01]'.* in row 7, but the {name(case)} family takes"
    with pytest.raises(ValueError, match=message):
        case.classifier().fit(X, y, sample_weight=np.arange(len(y)) != 2)
    with pytest.raises(ValueError, match=message):
        fit.predict(X)


@pytest.mark.slow
@every_family
def test_a_missing_value_is_left_out(case):
    X, y = case.data()
    holed = X.copy()
    holed[:9, -1] = np.nan
    shares = {0: 0.2, 1: 0.3, 2: 0.5}
    fit = case.classifier(class_prior=shares).fit(holed, y)
    dropped = case.classifier(class_prior=shares).fit(X[9:], y[9:])
    for predictive in ("plugin", "integral"):
        joint = fit.predict_joint_log_proba(holed, predictive)
        assert_allclose(joint[9:], dropped.predict_joint_log_proba(X[9:], predictive), rtol=1e-8)
        assert_allclose(np.exp(joint[:9]), [[0.2, 0.3, 0.5]] * 9)


@pytest.mark.slow
@every_family
def test_weights_repeat_rows_across_blocks(case, monkeypatch):
    X, y = case.data()
    X[5] = np.nan
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = case.classifier().fit(X, y, sample_weight=weights)
    monkeypatch.setattr("bayeslin.generative.assembly.BLOCK_CELLS", 1)
    order = np.argsort(y.repeat(weights), kind="stable")
    repeated = case.classifier().fit(X.repeat(weights, axis=0)[order], y.repeat(weights)[order])
    assert weighted.log_evidence_ == pytest.approx(repeated.log_evidence_, rel=1e-10)
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-9)


@pytest.mark.slow
@every_family
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning")
def test_a_class_of_one_row_of_equal_rows_or_of_none(case):
    X, y = case.data((30, 20, 1))
    X[y == 1] = X[y == 1][0]
    X, y = np.vstack([X, np.full(X.shape[1], np.nan)]), np.append(y, 3)
    for inference in ("auto", "laplace"):
        fit = case.classifier(inference=inference).fit(X, y)
        assert np.isfinite(fit.log_evidence_)
        assert np.isfinite(fit.predict_log_proba(X)).all()
    with pytest.raises(ValueError, match=r"'x0'.* in class '[13]'.* has no maximum"):
        case.classifier(inference="mle").fit(X, y)


@pytest.mark.parametrize("case", [c for c in CASES if not c.conjugate], ids=name)
def test_exact_is_refused_without_a_conjugate_prior(case):
    with pytest.raises(ValueError, match=rf"The {name(case)} family .* no exact posterior"):
        case.classifier(inference="exact").fit(*case.data())


@pytest.mark.parametrize(
    ("family", "prior", "peer"),
    [
        ("bernoulli", families.BetaPrior(2, 5), lambda v: stats.beta(2, 5).logpdf(v["p"])),
        (
            "poisson",
            families.GammaPrior(3, 2),
            lambda v: stats.gamma(3, scale=0.5).logpdf(v["rate"]),
        ),
        (
            "gamma",
            families.GammaPrior([3, 4], 2),
            lambda v: stats.gamma([3, 4], scale=0.5).logpdf([v["shape"], v["mean"]]).sum(),
        ),
        (
            "categorical",
            families.DirichletPrior([1, 2, 3]),
            lambda v: stats.dirichlet([1, 2, 3]).logpdf(v["p"]),
        ),
        (
            "von_mises_fisher",
            families.NormalPrior([1, 0, 2], 3),
            lambda v: stats.norm([1, 0, 2], 3).logpdf(v["kappa"] * v["direction"]).sum(),
        ),
        (
            "normal",
            families.NormalInverseWishart(1, 2, 5, 3),
            lambda v: stats.normal_inverse_gamma(1, 2, 2.5, 1.5).logpdf(v["mean"], v["variance"]),
        ),
    ],
)
def test_a_given_prior_is_scipys(family, prior, peer):
    case = next(case for case in CASES if name(case) == family)
    case = replace(case, family=replace(case.family, prior=prior))
    submodel = describe(case.classifier(), *case.data()).submodels[1]
    theta = np.random.default_rng(0).normal(size=submodel.part.shape)

    def values(point):
        return dict(zip(submodel.part.parameters(theta), usual(submodel.part, point), strict=True))

    def free(point):
        return np.hstack(list(values(point).values()))[: len(point)]

    jacobian = 0 if case.family.is_vector else np.linalg.slogdet(differences(free, theta[0]))[1]
    ours = submodel.prior.value(theta) - submodel.prior.log_normaliser()
    assert ours[0] == pytest.approx(peer(values(theta[0])) + jacobian, abs=1e-7)


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian", "exponential", "lognormal"])
def test_default_priors_stay_weak_for_classes_of_very_different_size(family):
    y = np.repeat([0, 1], 400)
    X = np.random.default_rng(0).gamma(20, size=(800, 1)) * np.where(y, 100, 1)[:, None]
    bayes, mle = (bl.NaiveBayes(family=family, inference=i).fit(X, y) for i in ("auto", "mle"))
    assert (np.abs(bayes.posterior_.mean - mle.posterior_.mean) < mle.posterior_.sd).all()


def test_bessel_where_scipys_underflows():
    """The recurrence I_(ν−1) − I_(ν+1) = (2ν/κ) I_ν, on both sides of the underflow."""
    order, kappa = 700.0, np.array([1e-3, 1.0, 50.0, 240.0, 400.0, 3000.0])
    below, at, above = (log_bessel(order + step, kappa) for step in (-1, 0, 1))
    assert_allclose(np.exp(below - at) - kappa**2 * np.exp(above - at), 2 * order, rtol=1e-9)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: families.Binomial(2.5), "trials must be a whole number"),
        (lambda: families.Pareto(0), "minimum must be a positive number"),
        (lambda: families.NegativeBinomial("many"), "successes must be a positive number"),
        (lambda: families.Poisson(prior=families.BetaPrior(1, 1)), "or a GammaPrior"),
    ],
)
def test_bad_settings(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize(
    ("family", "prior", "X", "offset"),
    [
        ("poisson", families.GammaPrior(1e-3, 1e-3), [0, 0, 2, 3], -np.log(2.001)),
        ("bernoulli", families.BetaPrior(1e-3, 1), [0, 0, 1, 1], -1.5),
    ],
)
def test_an_interval_under_a_vague_prior_does_not_underflow(family, prior, X, offset):
    """Near zero, a gamma or a beta variable of small shape a has about xᵃ of its mass below x."""
    fit = bl.NaiveBayes(family=family, prior=prior).fit(np.c_[X], [0, 0, 1, 1])
    euler = np.euler_gamma if family == "poisson" else 0
    lower = fit.posterior_.interval()[0][1]
    assert lower == pytest.approx(1000 * np.log(0.025) - euler + offset, abs=0.01)


@pytest.mark.parametrize("case", [c for c in CASES if c.conjugate], ids=name)
def test_with_endless_rows_the_exact_predictive_is_the_plug_in(case):
    X, y = case.data()
    fit = case.classifier().fit(X, y, sample_weight=np.full(len(y), 1e13))
    assert_allclose(*(fit.predict_joint_log_proba(X, p) for p in ("integral", "plugin")), atol=1e-8)
