"""The PyMC side of a Gaussian process, and the verdicts on it."""

import runpy
from pathlib import Path

import numpy as np
import pytensor
import pytest
from scipy import stats
from scipy.special import log_expit
from sklearn.gaussian_process import kernels as k

import bayeslin as bl
from bayeslin.comparison.experiment import Experiment
from bayeslin.inference.ep import ExpectationPropagation
from bayeslin.inference.laplace import Laplace, approximate
from bayeslin.latent.terms.kernel import twin

pytestmark = pytest.mark.slow
WORKED = runpy.run_path(str(Path(__file__).parents[2] / "models" / "curved_gp.py"))
X, Y = (part[:20] for part in WORKED["data"]())
WEIGHTS = np.linspace(0.5, 2, 20)


@pytest.mark.parametrize(
    ("kernel", "columns"),
    [
        (2.3 * k.RBF([0.7, 1.9]) + k.WhiteKernel(0.3), 2),
        (k.Matern(0.7, nu=0.5) + k.Matern(0.7, nu=1.5) * k.Matern(1.1, nu=2.5), 2),
        (k.RationalQuadratic(0.7, 1.3) + k.DotProduct(0.6) ** 2, 2),
        (k.ExpSineSquared(0.7, 1.3) * k.Matern(0.9, nu=np.inf), 1),
    ],
    ids=str,
)
def test_the_kernels_are_equal(kernel, columns):
    points = X.to_numpy()[:, :columns]
    written = twin.covariance(kernel, points.mean(axis=0))
    with pytensor.config.change_flags(mode="FAST_COMPILE", cxx=""):
        own, across = written(points).eval(), written(points, points[:3] + 0.1).eval()
    # PyMC adds 1e-12 to each squared distance before it takes the root.
    np.testing.assert_allclose(own, kernel(points), atol=2e-6)
    np.testing.assert_allclose(across, kernel(points, points[:3] + 0.1), atol=1e-9)


def test_the_twins_density_does_not_hang_on_a_columns_origin():
    def density(origin):
        model = bl.GaussianProcessClassifier(
            kernel=4.0 * k.RBF(0.5), optimize=False, standardize=False
        ).to_pymc(np.linspace(0, 1, 20)[:, None] + origin, Y)
        return model.compile_logp(mode="FAST_COMPILE")({"f_rotated_": np.cos(np.arange(20))})

    assert density(2020) == pytest.approx(density(0), abs=1e-4)


def test_a_kernel_that_pymc_lacks_is_named():
    with pytest.raises(ValueError, match=r"no counterpart of the kernel Matern\(.*nu=0.7"):
        bl.GaussianProcessClassifier(kernel=k.Matern(nu=0.7), optimize=False).to_pymc(X, Y)


@pytest.mark.filterwarnings("ignore:Each row's log_likelihood", "ignore:This fit has too few")
@pytest.mark.parametrize("inducing", [None, 6])
def test_the_twin_gives_the_trees_densities(inducing, flat_log_density):
    fit = WORKED["classifier"]().set_params(inducing=inducing, random_state=0).fit(X, Y, WEIGHTS)
    tree, model = fit.to_arviz(X, Y, WEIGHTS), fit.to_pymc(X, Y, WEIGHTS)
    ((name,), (density, _)) = [v.name for v in model.free_RVs], flat_log_density(model)
    rotated, f = (tree["posterior"][variable].values[0, :5] for variable in (name, "f"))
    terms = WEIGHTS * log_expit(f * np.where(Y == "upper", 1, -1))
    np.testing.assert_allclose(tree["log_likelihood"]["y"].values[0, :5], terms)
    prior = stats.norm.logpdf(rotated).sum(axis=1)
    np.testing.assert_allclose(tree["log_prior"][name].values[0, :5], prior)
    # The twin's jitter moves each score by about 4e-5.
    np.testing.assert_allclose([density(v) for v in rotated], prior + terms.sum(axis=1), atol=1e-3)
    with pytest.raises(ValueError, match="weights are not the fit's"):
        fit.to_arviz(X, Y)


def test_the_whitened_target_is_the_same_posterior(flat_log_density):
    estimator = WORKED["classifier"]().set_params(link="probit")
    description = estimator._describe(estimator._read_training(X, Y, WEIGHTS))
    q = approximate(description).posterior
    target = twin.target(description, [q])
    whitened, _ = flat_log_density(target.build(target.data))
    z = 3 * np.random.default_rng(0).standard_normal((5, description.size))
    ours = description.log_densities(q.centre + z @ q.root.T)
    np.testing.assert_allclose(np.diff([whitened(at) for at in z]), np.diff(ours), rtol=1e-9)


def test_the_methods_of_a_comparison_share_one_fitted_kernel():
    data, model = WORKED["data"](), bl.GaussianProcessClassifier(inference="laplace")
    experiment = Experiment.prepare(model, *data)
    kernels = [experiment.fit(m, 0)[0].kernel_ for m in (Laplace(), ExpectationPropagation())]
    assert kernels[0] == kernels[1] == model.fit(*data).kernel_
    assert (
        "Laplace's evidence. Every method here shares"
        in experiment.description.statements()["Kernel"]
    )


def test_laplace_is_too_timid_on_the_worked_model_and_ep_agrees(tmp_path):
    data = WORKED["data"]()
    result = bl.compare(
        WORKED["classifier"](),
        *data,
        methods=["laplace", "ep"],
        reference=bl.NUTS(draws=4000),
        random_state=0,
    )
    assert result.verdict("probabilities", "laplace", "integral") == "differs"
    assert result.verdict("probabilities", "ep", "integral") == "agrees"
    sure = {name: abs(fit.predict_proba(data[0]) - 0.5).mean() for name, fit in result.fits.items()}
    assert sure["laplace"] < sure["nuts"] - 0.02
    result.save(tmp_path / "result.bayeslin")
    assert (
        bl.load(tmp_path / "result.bayeslin").fits["nuts"].kernel_ == WORKED["classifier"]().kernel
    )


def test_loo_is_close_to_refitting():
    model = WORKED["classifier"]().set_params(inference="ep", kernel=k.RBF())
    found = bl.loo(model.fit(X, Y), X, Y, random_state=0).elpd
    model.set_params(standardize=False)
    inputs, labels = ((X - X.mean()) / X.std(ddof=0)).to_numpy(), (Y == "upper").astype(int)
    refits = [
        model.fit(inputs, labels, np.arange(20) != n).predict_log_proba(inputs[[n]])[0, labels[n]]
        for n in range(20)
    ]
    assert found == pytest.approx(sum(refits), abs=0.1)
