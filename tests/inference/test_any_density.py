import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize
from scipy.special import expit, log_expit

import bayeslin as bl

pytestmark = pytest.mark.filterwarnings("error")
DERIVATIVES = {
    "grad": lambda z: -z + 20 * expit(-20 * z - 4),
    "hess": lambda z: -1 - 400 * expit(20 * z + 4) * expit(-20 * z - 4),
}
CORRELATION = np.array([[1, 0.9], [0.9, 1]])
TURN = np.array([[0.6, 0.8], [-0.8, 0.6]])


def figure_4_14(z):
    return -(z**2) / 2 + log_expit(20 * z + 4)


@pytest.mark.slow
@pytest.mark.parametrize("given", [(), ("grad",), ("hess",), ("grad", "hess")], ids=str)
@pytest.mark.parametrize("x0", [0.0, [-30.0]], ids=str)
def test_figure_4_14(given, x0):
    q = bl.laplace_approximation(figure_4_14, x0, **{name: DERIVATIVES[name] for name in given})
    found = [q.mean[0], 1 / q.cov[0, 0], np.exp(q.log_evidence)]
    assert_allclose(found, [0.0774796, 2.5435885, 1.5609077], atol=1e-6, rtol=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cov", "mean", "constant", "error"),
    [
        (CORRELATION * np.outer([1e-2, 1e2], [1e-2, 1e2]), [3, -2], 0, 1e-8),
        (CORRELATION * np.outer([1e-9, 1e9], [1e-9, 1e9]), [3e-9, -2e9], 0, 1e-8),
        (TURN @ np.diag([1e-4, 1e4]) @ TURN.T, [3, -2], 0, 1e-7),
        (CORRELATION, [1.7e9, 0], 0, 3e-5),
        (CORRELATION, [3, -2], -1e6, 1e-5),
        (0.8 ** abs(np.subtract.outer(range(6), range(6))), np.arange(6), 0, 1e-8),
    ],
    ids=["scales 1e4 apart", "1e18 apart", "a thin ridge", "a timestamp", "a big constant", "six"],
)
def test_a_gaussian_is_exact(cov, mean, constant, error):
    whiten, sd = np.linalg.inv(np.linalg.cholesky(cov)), np.sqrt(np.diag(cov))
    q = bl.laplace_approximation(
        lambda z: constant - ((whiten @ (z - mean)) ** 2).sum() / 2, np.zeros(len(cov))
    )
    assert_allclose((q.mean - mean) / sd, 0, atol=error)
    assert_allclose((q.cov - cov) / np.outer(sd, sd), 0, atol=error)
    assert abs(q.log_evidence - constant - np.linalg.slogdet(2 * np.pi * cov)[1] / 2) < error


@pytest.mark.slow
@pytest.mark.parametrize("n", [0.01, 5])
def test_the_gamma_integral_gives_stirlings_formula(n):
    q = bl.laplace_approximation(lambda z: n * np.log(z) - z, 30)
    assert q.log_evidence == pytest.approx(n * np.log(n / np.e) + np.log(2 * np.pi * n) / 2)


@pytest.mark.slow
def test_a_curved_valley():
    q = bl.laplace_approximation(lambda z: -optimize.rosen(z), [-1.2, 1])
    assert_allclose(q.mean, 1, atol=1e-7)
    assert_allclose(np.linalg.inv(q.cov), optimize.rosen_hess(np.ones(2)), rtol=1e-6)


@pytest.mark.parametrize("x0", [-0.1, 0.1])
def test_of_two_modes_it_finds_the_one_uphill(x0):
    q = bl.laplace_approximation(lambda z: -((z**2 - 1) ** 2), x0)
    assert_allclose([q.mean[0], q.cov[0, 0]], [np.sign(x0), 1 / 8], rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("log_f", "x0", "message"),
    [
        (lambda z: z[0] ** 2 - z[1] ** 2, [0, 1], r"is a saddle.*along \[1, 0\]"),
        (lambda z: z[0] * z[1], [0, 0], "is a saddle"),
        (lambda z: -((z**2 - 1) ** 2), 0, "is a saddle or a minimum"),
        (lambda z: -(z[0] ** 2), [1, 1], r"flat along \[0, 1\]"),
        (lambda z: -np.cosh(z[0] - 4 * z[1]), [1, 2], r"flat along \[1, 0.25\]"),
        (lambda z: 0.0, 1, "flat along"),
        (log_expit, 0, "flat along"),
        (lambda z: z**2, 1, "unbounded"),
        (lambda z: z[0] - z[1] ** 2, [0, 1], "unbounded"),
        (lambda z: -(z**4), 1, "flat on top"),
        (lambda z: -abs(z), 1.3, "kink"),
        (lambda z: np.where(z > 0, -z, -np.inf), 1, "edge of"),
        (np.log, -1, "not finite at x0"),
        (lambda z: -(z**2), [1, 2], "log_f must return one number"),
        (figure_4_14, [[0.0]], "x0 must be"),
        (figure_4_14, np.nan, "x0 must be"),
    ],
)
def test_what_has_no_peak_is_refused(log_f, x0, message):
    with pytest.raises(ValueError, match=message):
        bl.laplace_approximation(log_f, x0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "wrong",
    [
        {"hess": lambda z: -2.0},
        {"hess": lambda z: -1.1},
        {"hess": lambda z: 1.0},
        {"grad": lambda z: 1 - z},
        {"grad": lambda z: -1.1 * z},
        {"grad": np.positive, "hess": np.ones_like},
    ],
    ids=[
        "twice the curvature",
        "a tenth more",
        "its sign",
        "another mode",
        "a tenth steeper",
        "those of -ln f",
    ],
)
def test_wrong_derivatives_are_caught(wrong):
    with pytest.raises(ValueError, match="may not be those of log_f"):
        bl.laplace_approximation(lambda z: -(z**2) / 2, 0.5, **wrong)


def test_a_gradient_without_its_cross_term_is_caught():
    with pytest.raises(ValueError, match="may not be those of log_f"):
        bl.laplace_approximation(lambda z: -z @ z - 0.3 * z.prod(), [0, 0], lambda z: -2 * z)


def test_single_precision_is_named_as_a_cause():
    with pytest.raises(ValueError, match="returns float32"):
        bl.laplace_approximation(lambda z: np.float32(-1000 - z @ z), 0.5)


@pytest.mark.parametrize("grad", [None, lambda z: -CORRELATION @ z], ids=["alone", "with grad"])
@pytest.mark.parametrize("constant", [0, -1e6])
def test_a_hessian_without_its_cross_term_is_caught(grad, constant):
    def fit(hessian):
        return bl.laplace_approximation(
            lambda z: constant - z @ CORRELATION @ z / 2, [0, 0], grad, lambda z: hessian
        )

    assert_allclose(fit(-CORRELATION).sd, (1 - 0.9**2) ** -0.5)
    with pytest.raises(ValueError, match="hess is 90% away"):
        fit(-np.eye(2))
