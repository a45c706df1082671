"""From a Gaussian posterior to a probability: the κ formula, step by step."""

from bayeslin.lesson.parts import Exhibit, Section
from bayeslin.lesson.two_weights import DATA, GRID, MODEL, SLIDERS, TWELVE_POINTS

SCORE = Exhibit(
    name="score-is-gaussian",
    text="""To predict at a new point, average the sigmoid over the posterior. That looks like an
    integral over all the weights, but the sigmoid sees them only through one number, the score
    a = wᵀx. A weighted sum of Gaussians is Gaussian, so under Laplace’s fit one integral over a is
    all that remains. Its mean μ and variance s² are the book’s μₐ and σₐ², and C₁ is the class of
    triangles.""",
    formulas=(
        r"p(C_1 \mid \mathbf{x}) \approx \int\, \sigma(a)\, N(a \mid \mu, s^2)\, da",
        r"\mu = \mathbf{w}_\mathrm{MAP}^\mathrm{T}\mathbf{x}",
        r"s^2 = \mathbf{x}^\mathrm{T}\mathbf{S}_N\mathbf{x}",
    ),
    code=TWELVE_POINTS
    + """
q, x = fit("laplace").posterior_, np.array([0.0, 1.0])
scores = q.sample(20_000, random_state=0) @ x
mu, s = q.mean @ x, np.sqrt(x @ q.cov @ x)
plugin, average = expit(mu), expit(scores).mean()

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2))
a = np.linspace(mu - 4 * s, mu + 4 * s, 200)
left.hist(scores, 50, density=True, color="#dddddd")
left.plot(a, norm.pdf(a, mu, s), **METHOD_LINES["laplace"], lw=3.5)
left.set(title="Scores of drawn weights, and N(μ, s²)", xlabel="a", yticks=[])
right.hist(expit(scores), 50, color="#dddddd")
right.axvline(plugin, color="black", ls=":", lw=4, label="σ(μ)")
right.axvline(average, color="indigo", lw=4, label="average of σ(a)")
right.set(title="Their probabilities", xlabel="σ(a)", yticks=[])
right.legend(loc="upper left")
""",
    alt="A histogram of scores that matches a Gaussian curve, and a lopsided histogram of their "
    "sigmoids, whose average lies nearer one half than the sigmoid of the mean score.",
    notice="The scores are Gaussian, with μ = {mu:.2f} and s = {s:.2f}, but their sigmoids are "
    "lopsided. Plugging in the best weights gives {plugin:.2f}, and the average is only "
    "{average:.2f}.",
)

LOOKALIKE = Exhibit(
    name="sigmoid-and-probit",
    text="""That integral has no closed form. So swap the sigmoid for a curve whose integral has
    one: the Gaussian’s cumulative distribution Φ, stretched until the two have the same slope at
    zero.""",
    formulas=(r"\sigma(a) \approx \Phi(\lambda a)", r"\lambda^2 = \pi / 8"),
    code="""
a = np.linspace(-8, 8, 801)
sigmoid, probit = expit(a), norm.cdf(np.sqrt(np.pi / 8) * a)
worst = abs(probit - sigmoid).max()

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4))
left.plot(a, sigmoid, color="dimgrey", label="σ(a)")
left.plot(a, probit, "--", color="mediumpurple", lw=3.5, label="Φ(λa)")
left.set(title="The two curves", xlabel="a")
left.legend()
right.plot(a, probit - sigmoid, color="black")
right.set(title="Their difference", xlabel="a")
""",
    alt="The sigmoid and the scaled Φ, almost on top of each other, and their small difference.",
    notice="The two curves are never more than {worst:.3f} apart.",
)

CONVOLUTION = Exhibit(
    name="convolution",
    text="""Why can Φ be averaged exactly? Because Φ(λa) is itself a probability: the chance that
    some independent noise z, Gaussian with mean 0 and sd 1/λ, falls below a. Averaging over a, a
    convolution, asks for the chance that a − z is above zero. And a − z is Gaussian too, with mean
    μ and the two variances added.""",
    formulas=(
        r"\int\, \Phi(\lambda a)\, N(a \mid \mu, s^2)\, da = P(a - z > 0)",
        r"= \Phi\left(\mu \,/ \sqrt{\lambda^{-2} + s^2}\right)",
    ),
    code="""
rng = np.random.default_rng(0)
mu, s, lam, n = 2.0, 2.5, np.sqrt(np.pi / 8), 200_000
a, z = rng.normal(mu, s, n), rng.normal(0, 1 / lam, n)
spread = np.sqrt(lam**-2 + s**2)
counted, formula = np.mean(z < a), norm.cdf(mu / spread)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4))
for side, color in [(z < a, "mediumpurple"), (z >= a, "#aaaaaa")]:
    left.plot(a[:800][side[:800]], z[:800][side[:800]], ".", color=color)
    right.hist((a - z)[side], np.arange(-10, 14, 0.5), color=color)
left.axline((0, 0), slope=1, color="black")
left.set(title="Pairs, coloured where z < a", xlabel="score a", ylabel="noise z")
gap = np.linspace(-10, 14, 200)
right.plot(gap, 0.5 * n * norm.pdf(gap, mu, spread), color="black")
right.set(title="Their difference is Gaussian", xlabel="a − z", yticks=[])
""",
    alt="Pairs of score and noise, coloured below the diagonal, and a Gaussian histogram of their "
    "difference, coloured above zero.",
    notice="The coloured points make the coloured part of the histogram. Counting {n:,} "
    "pairs gives {counted:.3f}, and the formula gives {formula:.3f}.",
)

KAPPA = Exhibit(
    name="kappa",
    text="""That answer can be written Φ(λκμ). Swap Φ back for the sigmoid, and the whole integral
    becomes one factor κ, between 0 and 1, that shrinks the score. The less sure we are of the
    score, the nearer the probability comes to ½.""",
    formulas=(
        r"p(C_1 \mid \mathbf{x}) \approx \sigma(\kappa \mu)",
        r"\kappa = (1 + \pi s^2 / 8)^{-1/2}",
    ),
    code="""

def kappa(s):
    return (1 + np.pi * s**2 / 8) ** -0.5


figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.4), width_ratios=[2, 3])
sds, mu, z = np.linspace(0, 12, 100), np.linspace(-6, 6, 121), np.linspace(-8, 8, 801)
left.plot(sds, kappa(sds), color="black")
left.set(xlabel="sd of the score, s", ylabel="κ", ylim=(0, 1.05))
worst = 0
for s in (0, 4, 12):
    integral = np.trapezoid(expit(mu[:, None] + s * z) * norm.pdf(z), z)
    formula = expit(kappa(s) * mu)
    worst = max(worst, abs(formula - integral).max())
    right.plot(mu, integral, color="indigo", lw=1.5)
    right.plot(mu, formula, "--", color="mediumpurple", lw=3.5)
    right.text(6.2, integral[-1], f"s = {s}", va="center")
right.set(xlabel="mean of the score, μ", ylabel="probability")
right.legend(["the integral", "σ(κμ)"])
""",
    alt="κ falls from 1 as the score’s sd grows. Beside it, the predictive curve flattens as that "
    "sd grows, and the κ formula stays close to the integral.",
    notice="A larger s flattens the curve, but every curve passes through ½ at μ = 0. Here the "
    "formula is never more than {worst:.3f} from the integral.",
)

CONTOURS = Exhibit(
    name="contours",
    text="""Now do this at every point of the plane. Plugging in the best weights gives parallel
    contours: only the distance from the boundary counts, however far away the data are. With κ the
    contours fan out, since a small doubt about the boundary’s angle is a large doubt far along it.
    Add points, and the fan closes. The lines are at 0.01, 0.1, 0.25, ½, 0.75, 0.9 and 0.99.""",
    formulas=(r"\sigma(\kappa \mu) = 1/2 \;\Leftrightarrow\; \mu = 0",),
    sliders=SLIDERS,
    code=DATA
    + MODEL
    + """
laplace, star = fit("laplace"), [[-1.0, 5.0]]
shown = np.vstack([X, star, [[-6, -6], [6, 6]]])

figure, axes = plt.subplots(1, 2, figsize=(11, 5.2), sharey=True)
p = {}
for ax, predictive, title in zip(axes, ["plugin", "probit"], ["Plug-in: σ(μ)", "With κ: σ(κμ)"]):
    bl.plots.probability_contours(laplace, shown, predictive=predictive, margin=0, ax=ax)
    for k in (0, 1):
        ax.plot(*X[y == k].T, **CLASS_POINTS[k], mec="black", mew=0.5)
    ax.plot(*star[0], "*", color="white", mec="black", mew=1.5, ms=22, zorder=5)
    ax.set(title=title, xlabel="$x_1$", ylabel="")
    p[predictive] = laplace.predict_proba(star, predictive)[0, 1]
axes[0].set_ylabel("$x_2$")

# The truth at the star, from the exact posterior on a grid.
q = laplace.posterior_
ticks = (q.mean + np.outer(np.linspace(-10, 10, 120), q.sd)).T
"""
    + GRID
    + """\
true = np.sum(exact * expit(W @ star[0]))
integral = laplace.predict_proba(star, "integral")[0, 1]
""",
    alt="Probability contours over the plane: parallel lines for the plug-in, and curves that fan "
    "out for the κ formula. The contour at one half is the same line in both.",
    notice="At the star, κ moves the probability of a triangle towards ½, from {p[plugin]:.2f} to "
    "{p[probit]:.2f}. The exact posterior gives {true:.2f}. κ can only be as good as Laplace’s "
    "Gaussian, whose full integral gives {integral:.2f}. The bold ½ line is the same in both "
    "panels, so no decision changes.",
)

SECTION = Section(
    "The predictive distribution", "§4.5.2", (SCORE, LOOKALIKE, CONVOLUTION, KAPPA, CONTOURS)
)
