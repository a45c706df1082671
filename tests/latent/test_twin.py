"""The PyMC models against the NumPy densities: two derivations of the same thing."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytest
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph.replace import graph_replace
from scipy import linalg

import bayeslin as bl
from bayeslin.inference.laplace import approximate
from bayeslin.inference.model import twin_of

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((30, 2)) * [1, 4] + [0, 3], columns=["a", "b"])
ROOT = RNG.standard_normal((3, 3))
FULL = bl.GaussianPrior([1, -1, 0.5], ROOT @ ROOT.T + np.eye(3))
WEIGHTS = RNG.uniform(0.2, 3, 30)
CASES = {
    "logistic": (bl.LogisticRegression(), 2, None),
    "probit": (bl.ProbitRegression(), 2, None),
    "cloglog, weights": (bl.CloglogRegression(), 2, WEIGHTS),
    "logistic, full prior, weights": (bl.LogisticRegression(prior=FULL), 2, WEIGHTS),
    "probit, no intercept, weights": (bl.ProbitRegression(fit_intercept=False), 2, WEIGHTS),
    "logistic, t": (bl.LogisticRegression(prior=bl.StudentTPrior(3, [3, 2, 1])), 2, None),
    "logistic, products": (bl.LogisticRegression(formula="a * b + I(b**2)"), 2, WEIGHTS),
    "softmax, levels": (bl.LogisticRegression(formula="a + C(a > 0) * C(b > 3)"), 3, None),
    "softmax": (bl.LogisticRegression(), 3, None),
    "softmax, full prior, weights": (bl.LogisticRegression(prior=FULL), 3, WEIGHTS),
    "softmax, t": (bl.LogisticRegression(prior=bl.StudentTPrior(4, 2, True)), 3, None),
}
every_case = pytest.mark.parametrize(("estimator", "classes", "weights"), CASES.values(), ids=CASES)


def describe(estimator, classes, weights):
    return estimator._describe(estimator._read_training(X, np.arange(30) % classes, weights))


def points(size):
    """From the bulk of the posterior out to scores of several hundred."""
    scales = np.repeat([0.1, 1, 10, 100], 5)[:, None]
    return scales * np.random.default_rng(1).standard_normal((20, size))


def twin_coordinates(description):
    """The matrix and offset that take working coordinates to the twin's beta.

    Also ln of the density of what softmax leaves out, the shift common to all classes, at its mean.
    """
    design, prior = description.design, description.prior
    units = (
        np.eye(design.width) if prior.standardize else design.to_user_units(np.eye(design.width)).T
    )
    if getattr(prior, "mixing", None):
        units = np.linalg.inv(prior.mixing.matrix.toarray())
        prior = bl.GaussianPrior(prior.mean, prior.sds**2)
    constant = -description.score_count * np.linalg.slogdet(units)[1]
    classes, scores = len(description.classes), description.score_count
    if classes in (2, scores):
        return np.kron(np.eye(scores), units), 0, constant
    cov = prior.cov if prior.cov.ndim == 2 else np.diag(prior.cov)
    constant -= np.linalg.slogdet(2 * np.pi * cov)[1] / 2
    return np.kron(linalg.helmert(classes).T, units), np.tile(prior.mean, classes), constant


@pytest.mark.slow
@every_case
def test_log_density_gradient_and_hessian_are_equal(estimator, classes, weights):
    description = describe(estimator, classes, weights)
    model = estimator.to_pymc(X, np.arange(30) % classes, weights)
    matrix, offset, constant = twin_coordinates(description)
    (beta,) = model.value_vars
    point, direction = pytensor.tensor.dvectors("point", "direction")
    shape = (classes, -1) if classes > 2 else (-1,)
    replacement = beta.type.filter_variable((offset + matrix @ point).reshape(shape))
    logp = rewrite_pregrad(graph_replace(model.logp(), {beta: replacement}))
    gradient = pytensor.grad(logp, point)
    with pytensor.config.change_flags(cxx=""):
        twin = pytensor.function(
            [point, direction],
            [logp, gradient, pytensor.grad(gradient @ direction, point)],
            mode=pytensor.compile.mode.Mode(linker="py", optimizer="stabilize"),
        )

    for at in points(description.size):
        ours = description.expand(at)
        values, gradients, hessian = zip(*(twin(at, row) for row in np.eye(len(at))), strict=True)
        assert values[0] - constant == pytest.approx(ours.value, rel=1e-7)
        assert description.log_density(at) == pytest.approx(ours.value, rel=1e-12)
        np.testing.assert_allclose(gradients[0], ours.gradient, rtol=1e-7, atol=1e-8)
        np.testing.assert_allclose(-np.array(hessian), ours.precision, rtol=1e-5, atol=1e-7)


@pytest.mark.slow
@every_case
def test_the_whitened_target_is_the_same_posterior(estimator, classes, weights, flat_log_density):
    description = describe(estimator, classes, weights)
    gaussian = approximate(description).posterior
    target = twin_of(description).target(description, [gaussian])
    whitened, origin = flat_log_density(target.build(target.data), derivatives=True)
    constant = whitened(origin)[0] - description.log_density(gaussian.centre)
    for z in points(description.size):
        ours = description.expand(gaussian.centre + gaussian.root @ z)
        value, gradient = whitened(z)
        assert value - constant == pytest.approx(ours.value, rel=1e-9)
        np.testing.assert_allclose(gradient, ours.gradient @ gaussian.root, rtol=1e-7, atol=1e-8)


@pytest.mark.slow
def test_both_forms_add_an_offset(flat_log_density):
    description = describe(*CASES["logistic"])
    description = replace(description, rows=replace(description.rows, offset=WEIGHTS))
    twin, gaussian = twin_of(description), approximate(description).posterior
    target = twin.target(description, [gaussian])
    whitened, model = (
        flat_log_density(m)[0] for m in (target.build(target.data), twin.model(description))
    )
    z = points(description.size)
    w = gaussian.centre + z @ gaussian.root.T
    ours = np.array([description.log_density(at) for at in w])
    np.testing.assert_allclose([model(at) for at in w], ours, rtol=1e-7)
    np.testing.assert_allclose(np.diff([whitened(at) for at in z]), np.diff(ours), rtol=1e-7)


@pytest.mark.parametrize("case", ["logistic", "probit", "softmax"])
def test_the_twin_is_an_ordinary_pymc_model(case):
    estimator, classes, _ = CASES[case]
    model = estimator.to_pymc(X, np.arange(30) % classes)
    assert model.coords["parameter"] == ("intercept", "a", "b")
    assert [variable.name for variable in model.observed_RVs] == ["y"]
    with pytensor.config.change_flags(cxx=""):
        beta, w, y = pm.draw(
            [model["beta"], model["w"], model["y"]], random_seed=0, mode="FAST_COMPILE"
        )
    assert y.shape == (30,)
    assert set(y) <= set(range(classes))
    # Both sets of weights give the same scores, up to softmax's common shift.
    np.testing.assert_array_equal(model["X"].get_value(), np.column_stack([np.ones(30), X]))
    scores = np.column_stack([np.ones(30), (X - X.mean()) / X.std(ddof=0)]) @ beta.T
    scores -= scores.mean(axis=1, keepdims=True) if classes > 2 else 0
    np.testing.assert_allclose(np.column_stack([np.ones(30), X]) @ w.T, scores, atol=1e-9)
