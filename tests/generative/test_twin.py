"""Three writings of each model are equal: NumPy's, the textbook twin's and NUTS's target."""

import numpy as np
import pytensor
import pytest
from numpy.testing import assert_allclose
from pytensor.compile.mode import Mode
from scipy.special import logit

import bayeslin as bl
from bayeslin.generative import twin as generative
from bayeslin.inference.diagnostics import diagnose
from bayeslin.inference.posterior import GaussianPosterior
from tests.generative.families.cases import CASES, describe, differences, name

GAUSSIANS = ["shared", "separate", "diagonal"]
PRIOR = bl.NormalInverseWishart([5, 3, 4], 0.5, 4.5, [[2, 0.5, 0], [0.5, 1, 0.3], [0, 0.3, 3]])


def simplex(p):
    """PyMC's coordinates for shares."""
    return (np.log(p) - np.log(p).mean(axis=-1, keepdims=True))[..., :-1]


def twin_point(description, flat):
    """Working coordinates, as the values of the textbook twin's free variables."""
    values, start = [], 0
    for submodel in description.submodels:
        theta = flat[start : start + np.prod(submodel.part.shape)].reshape(submodel.part.shape)
        start += theta.size
        if submodel is description.submodels[0]:
            values.append(simplex(np.exp(submodel.part.logs(theta))))
            continue
        usual = submodel.part.parameters(submodel.joint.reported(theta))
        if "covariance" in usual:
            prior_scale = submodel.prior.scale * np.outer(submodel.part.scale, submodel.part.scale)
            bartlett = np.linalg.solve(*map(np.linalg.cholesky, (usual["covariance"], prior_scale)))
            below = bartlett[np.tril_indices(len(bartlett), -1)]
            mean = usual["mean"] if submodel.part.alone is None else usual["mean"][0]
            values += [2 * np.log(np.diag(bartlett)), below, mean]
        elif "variance" in usual:
            values += [np.log(usual["variance"]), usual["mean"]]
        elif "kappa" in usual:
            values.append(submodel.part.by_class(theta))
        elif "p" in usual:
            values.append(simplex(usual["p"]) if usual["p"].ndim == 3 else logit(usual["p"]))
        else:
            values += map(np.log, usual.values())
    return [value for value in values if value.size]


def log_density_of(model):
    """A function of the free variables. It is called thrice, so rewriting it would not pay."""
    return pytensor.function(model.value_vars, model.logp(), mode=Mode("py", None))


# Building a model folds constants, and would otherwise call the C compiler to do it.
@pytensor.config.change_flags(mode="FAST_COMPILE", cxx="")
def check_all_three(classifier, X, y, weights=None):
    description, rng = describe(classifier, X, y, weights), np.random.default_rng(0)
    factors = description.factors()
    whitening = [
        GaussianPosterior(f.names, f.start(), rng.normal(0, 0.2, (len(f.names),) * 2))
        for f in factors
    ]
    target = generative.target(description, whitening)
    sampled = log_density_of(target.build(target.data))
    textbook = log_density_of(classifier.to_pymc(X, y, weights))

    constants = []
    for _ in range(3):
        z = [rng.normal(size=len(g.names)) for g in whitening]
        points = [g.centre + g.root @ own for g, own in zip(whitening, z, strict=True)]
        ours = sum(f.log_density(point) for f, point in zip(factors, points, strict=True))
        flat = np.concatenate(points)
        slopes = differences(lambda p: np.concatenate(twin_point(description, p), axis=None), flat)
        theirs = textbook(*twin_point(description, flat)) + np.linalg.slogdet(slopes)[1]
        assert theirs == pytest.approx(ours, abs=1e-5)
        constants.append(sampled(np.concatenate(z)) - ours)
    assert_allclose(constants, constants[0], atol=1e-7)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=name)
def test_each_family(case):
    (X, y), (other, _) = case.data((8, 5, 4)), case.data((8, 5, 4), seed=1)
    X = X if case.family.is_vector else np.hstack([X, other])
    X[2, 0] = np.nan
    weights = np.linspace(0, 2, len(y)) if CASES.index(case) % 2 else None
    check_all_three(case.classifier(), X, y, weights)


@pytest.mark.slow
@pytest.mark.parametrize("covariance", GAUSSIANS)
@pytest.mark.parametrize(("prior", "weighted"), [("auto", False), (PRIOR, True)])
def test_gaussian_classes(covariance, prior, weighted):
    X, y = bl.datasets.load("iris")
    X, y = X.iloc[10::7, :3], y[10::7]
    weights = np.linspace(0, 2, len(y)) if weighted else None
    classifier = bl.GaussianClassifier(covariance=covariance, prior=prior)
    check_all_three(classifier, X, y, weights)


def test_gaussian_classes_with_one_column():
    X, y = bl.datasets.load("iris")
    check_all_three(bl.GaussianClassifier(), X.iloc[::9, :1], y[::9])


@pytest.mark.slow
def test_large_models_are_unwhitened_and_joined_in_parts(monkeypatch):
    monkeypatch.setattr("bayeslin.generative.nuts_target.DENSE_COORDINATES", 0)
    monkeypatch.setattr("bayeslin.generative.nuts_target.JOINED_ROWS", 4)
    X, y = bl.datasets.load("iris")
    check_all_three(bl.GaussianClassifier(covariance="separate"), X.iloc[::9, :2], y[::9])


@pytest.mark.slow
def test_mixed_families():
    X, y = bl.datasets.load("iris")
    X = X.assign(long=X.iloc[:, 0] > 6, size=np.resize(["S", "M", "L", "L"], len(y)))[::9]
    family = {0: "gamma", 1: bl.families.Gamma(prior=bl.families.GammaPrior(2, 0.25))}
    check_all_three(bl.NaiveBayes(family=family), X, y[::9])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("classifier", "data"),
    [
        (bl.GaussianClassifier(), "iris"),
        (bl.GaussianClassifier(), "penguins"),
        (bl.GaussianClassifier(covariance="separate"), "wine"),
    ],
    ids=str,
)
def test_nuts_finds_the_exact_posterior(classifier, data):
    X, y = bl.datasets.load(data)
    exact = classifier.fit(X, y)
    settings = exact.get_params() | {"inference": bl.NUTS(progress=False), "random_state": 0}
    nuts = type(exact)(**settings).fit(X, y)
    assert diagnose(nuts.posterior_)["divergences"] == 0
    assert list(nuts.posterior_.names) == list(exact.posterior_.names)
    gaps = np.abs(nuts.posterior_.mean - exact.posterior_.mean)
    assert (gaps < 4.5 * nuts.posterior_.chain_table["mcse"]).all()
    assert_allclose(nuts.posterior_.sd, exact.posterior_.sd, rtol=0.1)

    terms = np.exp(nuts._predictor.log_terms(X.to_numpy()[::10]))
    assert_allclose(np.exp(nuts.predict_joint_log_proba(X[::10])), terms.mean(axis=2))
    lower, upper = nuts.predict_interval(X[::10])
    assert_allclose([lower, upper], exact.predict_interval(X[::10]), atol=0.1)
    assert nuts.sample(3, 0)[0].shape == (3, X.shape[1])


@pytest.mark.slow
def test_compare_passes_the_exact_fit_and_not_the_plug_in_on_few_rows():
    X, y = bl.datasets.load("iris")
    result = bl.compare(
        bl.GaussianClassifier(),
        X[::10],
        y[::10],
        methods=["exact", "mle"],
        X_test=X,
        reference=bl.NUTS(draws=8000, target_accept=0.9, progress=False),
        random_state=0,
    )
    assert result.verdict("coefficients", "exact") == "agrees"
    assert result.verdict("probabilities", "exact") != "differs"
    assert result.verdict("probabilities", "mle") == "differs"


@pytest.mark.slow
def test_compare_settles_an_exact_fit_on_all_rows():
    result = bl.compare(bl.GaussianClassifier(), *bl.datasets.load("iris"), random_state=0)
    questions = ("coefficients", "probabilities", "decisions")
    assert [result.verdict(question) for question in questions] == ["agrees"] * 3
    evidence, error = result.sampling.log_evidence
    assert evidence == pytest.approx(result.fits["exact"].log_evidence_, abs=4 * error)


def test_compare_refuses_digits_with_separate_covariances():
    classifier, (X, y) = bl.GaussianClassifier(covariance="separate"), bl.datasets.load("digits")
    # 61 columns vary: 10 × (61 + 61 × 62 / 2) + 9.
    with pytest.warns(UserWarning, match="constant"), pytest.raises(ValueError, match="19,529"):
        bl.compare(classifier, X, y)
