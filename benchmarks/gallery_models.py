"""Small models of the kinds in PyMC's and Bambi's example galleries, on simulated data."""

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy.special import expit

rng = np.random.default_rng(0)
N = 60
x, w, noise = rng.standard_normal((3, N))
group = np.arange(N) % 6
y = 1 + 0.8 * x + rng.normal(0, 0.7, 6)[group] + 0.5 * noise
flag = (rng.random(N) < expit(1.2 * x)).astype(int)
count = rng.poisson(np.exp(1 + 0.4 * x) * rng.gamma(4, 1 / 4, N))
wait = rng.weibull(1.5, N) * np.exp(0.3 * x)
grade = np.digitize(x + rng.logistic(size=N), [-1, 0, 1])
series = np.cumsum(rng.normal(0, 0.3, 30))
ORDERED = pm.distributions.transforms.ordered

MODELS = {}


def pymc(body):
    def build():
        with pm.Model() as model:
            body()
        return model

    MODELS[body.__name__] = build


def line(sd=2):
    return pm.Normal("a", 0, sd) + pm.Normal("b", 0, sd) * x


@pymc
def robust_regression():
    nu = pm.Gamma("nu", 2, 0.1)
    pm.StudentT("y", nu=nu, mu=line(), sigma=pm.HalfCauchy("sigma", 5), observed=y)


@pymc
def vague_poisson_regression():
    pm.Poisson("y", pt.exp(line(1000)), observed=count)


@pymc
def zero_inflated_counts():
    pm.ZeroInflatedPoisson("y", pm.Beta("psi", 1, 1), pt.exp(line()), observed=count * (w > -0.5))


@pymc
def truncated_regression():
    sigma = pm.HalfNormal("sigma")
    pm.TruncatedNormal("y", line()[y > 0], sigma, lower=0, observed=y[y > 0])


@pymc
def weibull_survival():
    latent = pm.Weibull.dist(pm.Gamma("shape", 2, 1), pt.exp(line()))
    pm.Censored("y", latent, lower=None, upper=1.5, observed=np.minimum(wait, 1.5))


@pymc
def quantile_regression():
    pm.AsymmetricLaplace("y", mu=line(), b=pm.HalfNormal("rate", 5), q=0.8, observed=y)


@pymc
def ordered_probit():
    cuts = pm.Normal("cuts", [-1, 0, 1], 2, transform=ORDERED)
    pm.OrderedProbit("y", eta=pm.Normal("b") * x, cutpoints=cuts, observed=grade)


@pymc
def ordered_mixture():
    means = pm.Normal("means", [-1, 1], 5, transform=ORDERED)
    weights, sigma = pm.Dirichlet("weights", np.ones(2)), pm.HalfNormal("sigma", 2)
    pm.NormalMixture("y", weights, means, sigma=sigma, observed=noise + 6 * flag - 3)


@pymc
def rat_tumours():
    mean, size = pm.Beta("mean", 1, 1), pm.Pareto("size", 1.5, 1)
    pm.BetaBinomial("y", mean * size, (1 - mean) * size, n=20, observed=count[:20])


@pymc
def dirichlet_multinomial():
    a = pm.Dirichlet("shares", np.ones(3)) * pm.LogNormal("size", 1, 1)
    seen = np.random.default_rng(1).multinomial(20, [0.2, 0.3, 0.5], 8)
    pm.DirichletMultinomial("y", n=20, a=a, observed=seen)


@pymc
def correlated_outcomes():
    chol, *_ = pm.LKJCholeskyCov("chol", n=2, eta=2, sd_dist=pm.Exponential.dist(1))
    pm.MvNormal("y", pm.Normal("mu", shape=2), chol=chol, observed=np.column_stack([x, y]))


@pymc
def autoregression():
    rho, start = pm.Normal("rho", shape=2), pm.Normal.dist(0, 10)
    pm.AR("y", rho, sigma=pm.HalfNormal("sigma"), constant=True, init_dist=start, observed=series)


@pymc
def stochastic_volatility():
    walk = pm.GaussianRandomWalk("walk", sigma=0.3, init_dist=pm.Normal.dist(), shape=30)
    pm.StudentT("y", nu=5, sigma=pt.exp(walk), observed=noise[:30] * np.exp(series))


@pymc
def smoothing_by_scan():
    rate = pm.Beta("rate", 2, 2)
    level, _ = pytensor.scan(
        lambda seen, last, rate: last + rate * (seen - last),
        sequences=[pt.as_tensor(series[:-1])],
        outputs_info=[pt.zeros((), "float64")],
        non_sequences=[rate],
    )
    pm.Normal("y", level, pm.HalfNormal("sigma"), observed=series[1:])


@pymc
def marginal_gaussian_process():
    kernel = pm.HalfNormal("height", 2) ** 2 * pm.gp.cov.Matern52(1, pm.Gamma("length", 4, 2))
    process = pm.gp.Marginal(cov_func=kernel)
    process.marginal_likelihood("y", X=x[:20, None], y=y[:20], sigma=pm.HalfNormal("sigma"))


@pymc
def hilbert_space_process():
    kernel = pm.gp.cov.ExpQuad(1, pm.InverseGamma("length", 6, 6))
    f = pm.gp.HSGP(m=[8], c=2.0, cov_func=kernel).prior("f", X=x[:, None])
    pm.Bernoulli("y", logit_p=f, observed=flag)


@pymc
def missing_predictor():
    gappy = pm.Normal("x", pm.Normal("mean"), 1, observed=np.where(np.arange(N) < 3, np.nan, x))
    pm.Normal("y", pm.Normal("b") * gappy, pm.HalfNormal("sigma", 2), observed=y)


@pymc
def smooth_change_point():
    after = pm.math.sigmoid(np.arange(N) - pm.Uniform("when", 0, N))
    early, late = pm.Exponential("early", 0.2), pm.Exponential("late", 0.2)
    pm.Poisson("y", early + after * (late - early), observed=count + 6 * (np.arange(N) > 35))


@pymc
def lasso():
    weights = pm.Laplace("weights", 0, 0.1, shape=2)
    pm.Normal("y", np.column_stack([x, w]) @ weights, 1.5, observed=y)


@pymc
def rugby():
    attack = pm.ZeroSumNormal("attack", pm.HalfNormal("sd"), shape=6)
    pm.Poisson("y", pt.exp(pm.Flat("base") + attack[group]), observed=count + 2 * group)


@pymc
def item_response():
    ability, difficulty = pm.Normal("ability", shape=10), pm.Normal("difficulty", shape=6)
    score = pm.LogNormal("slope", 0, 0.3) * (ability[:, None] - difficulty)
    pm.Bernoulli("y", logit_p=score, observed=flag.reshape(10, 6))


@pymc
def spatial_autoregression():
    ring = np.roll(np.eye(6, dtype=int), 1, axis=0) + np.roll(np.eye(6, dtype=int), -1, axis=0)
    field = pm.CAR("field", np.zeros(6), ring, alpha=0.8, tau=pm.Gamma("tau", 4, 2))
    pm.Poisson("y", pt.exp(1 + field[group]), observed=count)


@pymc
def custom_likelihood():
    def logp(value, rate):
        return pt.log(rate) - rate * value

    pm.CustomDist("y", pm.HalfFlat("rate"), logp=logp, observed=wait)


@pymc
def enzyme_kinetics():
    dose = 1000 * np.exp(x)
    top, half = pm.LogNormal("top", 0, 3), pm.LogNormal("half", 5, 3)
    seen = 0.02 * dose / (800 + dose) + 1e-3 * noise
    pm.Normal("y", top * dose / (half + dose), pm.HalfNormal("sigma"), observed=seen)


TABLE = pd.DataFrame(
    {
        "y": y,
        "x": x + 5,
        "w": w,
        "g": group.astype(str),
        "h": (np.arange(N) // 12).astype(str),
        "flag": flag,
        "count": count,
        "trials": count + 5,
        "wait": wait,
        "status": np.where(wait > 1.5, "right", "none"),
        "share": expit(y - 1),
        "some": wait * flag,
        "turn": np.arctan(y - 1),
        "kind": np.array(list("abc"))[grade % 3],
        "grade": pd.Categorical(grade, ordered=True),
    }
)
for name, (formula, family) in {
    "varying_slopes": ("y ~ w + x + (w | g)", "gaussian"),
    "crossed_groups": ("flag ~ x + (1 | g) + (1 | h)", "bernoulli"),
    "interaction": ("y ~ x * kind", "t"),
    "splines": ("y ~ bs(x, df=5)", "gaussian"),
    "binomial": ("p(count, trials) ~ x", "binomial"),
    "negative_binomial": ("count ~ x + offset(w / 10)", "negativebinomial"),
    "beta": ("share ~ x", "beta"),
    "wald": ("wait ~ 1", "wald"),
    "categorical": ("kind ~ x + h", "categorical"),
    "cumulative": ("grade ~ w", "cumulative"),
    "stopping_ratio": ("grade ~ w", "sratio"),
    "hurdle": ("some ~ x", "hurdle_lognormal"),
    "censored": ("censored(wait, status) ~ x", "exponential"),
    "circular": ("turn ~ w", "vonmises"),
    "distributional": (bmb.Formula("y ~ x", "sigma ~ x"), "gaussian"),
    "cell_means": ("y ~ 0 + g", "gaussian"),
}.items():
    MODELS[f"bambi_{name}"] = lambda formula=formula, family=family: bmb.Model(
        formula, TABLE, family=family
    )
