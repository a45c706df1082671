"""Bayesian logistic regression with two weights, exactly and by each method."""

from bayeslin.lesson.parts import Exhibit, Section
from bayeslin.lesson.two_weights import DATA, GRID, MODEL, MOMENTS, SLIDERS, TWELVE_POINTS

BAYES = Exhibit(
    name="prior-likelihood-posterior",
    text="""Now keep every weight vector, each with a probability. With two features and no
    constant there are only two weights, so we can try them all on a grid. The prior, a Gaussian
    with covariance S₀, says that weights are not huge; its standard deviation (sd) says how large.
    Each point multiplies in a sigmoid, a soft wall against the weights which would misclassify it.
    Together those make the likelihood, and what is left is the posterior.

    With few points, a line can part the classes and the likelihood has no peak: only the prior
    holds the weights back. With many, the prior hardly matters. The box on the prior marks the
    part that the other two panels enlarge, so watch it shrink as you add points.""",
    formulas=(
        r"p(\mathbf{w} \mid \mathbf{t}) \propto N(\mathbf{w} \mid \mathbf{0}, \mathbf{S}_0)\,"
        r"\prod_n\, \sigma(t_n \mathbf{w}^\mathrm{T}\mathbf{x}_n)",
        r"t_n = \pm 1",
    ),
    sliders=SLIDERS,
    code=DATA
    + """

def on_grid(low, side, steps):
    ticks = np.linspace(low, low + side, steps).T
    W = np.stack(np.meshgrid(*ticks), axis=-1)
    log_prior = -(W**2).sum(axis=-1) / (2 * prior_sd**2)
    log_likelihood = log_expit((2 * y - 1) * (W @ X.T)).sum(axis=-1)
    return W, log_prior, log_likelihood


def shade(ax, title, W, log_p):
    height = np.exp(log_p - log_p.max())
    ax.contourf(*W.T, height.T, np.linspace(0, 1, 11), cmap="Greys", vmin=0.05, vmax=1.1)
    ax.set(title=title, xlabel="$w_1$", ylabel="$w_2$", aspect="equal")
    ax.locator_params(nbins=4, steps=[1, 2, 5])


figure, axes = plt.subplots(1, 3, figsize=(11, 4))
W, log_prior, log_likelihood = on_grid(np.array([-6, -6]), 18, 91)
shade(axes[0], "Prior", W, log_prior)

# Zoom to a square around the posterior.
log_posterior = log_prior + log_likelihood
likely = W[log_posterior > log_posterior.max() - 6]
side = min(np.ptp(likely, axis=0).max() + 0.5, 18)
low = np.clip((likely.min(axis=0) + likely.max(axis=0) - side) / 2, -6, 12 - side)
axes[0].add_patch(plt.Rectangle(low, side, side, fill=False, color="C1", lw=2.5, clip_on=False))

W, log_prior, log_likelihood = on_grid(low, side, 181)
shade(axes[1], "× Likelihood, in the box", W, log_likelihood)
shade(axes[2], "∝ Posterior, in the box", W, log_prior + log_likelihood)
peak = W.reshape(-1, 2)[np.argmax(log_prior + log_likelihood)]
""",
    alt="The prior, the likelihood and the posterior as shaded maps over the two weights.",
    notice="The posterior is dark only where the prior and the likelihood both allow. With {rows} "
    "points and a prior sd of {prior_sd}, it peaks at w = ({peak[0]:.1f}, {peak[1]:.1f}).",
)

METHODS = Exhibit(
    name="approximations",
    text="""A grid is hopeless past a few weights, so we need something else. Three deterministic
    methods answer with a Gaussian. Laplace’s sits at the peak (the MAP weights), and each point
    adds to its precision, the inverse of its covariance. Expectation propagation (EP) aims at the
    mean and covariance, as section 14 shows. The variational fit puts a Gaussian-shaped bound under
    each sigmoid. NUTS, the No-U-Turn Sampler, assumes no shape and returns random draws from the
    posterior.

    Try few points and a wide prior, which make the posterior lopsided. Then add points, and watch
    it become Gaussian. The axes zoom to follow it.""",
    formulas=(
        r"\mathrm{Laplace:}\;\; q(\mathbf{w}) = "
        r"N(\mathbf{w} \mid \mathbf{w}_\mathrm{MAP}, \mathbf{S}_N)",
        r"\mathbf{S}_N^{-1} = \mathbf{S}_0^{-1} + "
        r"\sum_n\, y_n (1 - y_n)\, \mathbf{x}_n \mathbf{x}_n^\mathrm{T}",
        r"y_n = \sigma(\mathbf{w}_\mathrm{MAP}^\mathrm{T}\mathbf{x}_n)",
    ),
    sliders=SLIDERS,
    code=DATA
    + MODEL
    + """
nuts = fit(bl.NUTS(draws=1500, tune=500, target_accept=0.99, progress=False)).posterior_
ticks = (nuts.mean + np.outer(np.linspace(-6, 6, 150), nuts.sd)).T
"""
    + GRID
    + MOMENTS
    + """
figure, ax = plt.subplots(figsize=(11, 5.4))
heights = np.sort(exact, axis=None)
edge = heights[np.searchsorted(heights.cumsum(), 0.1)]  # 90% of the mass is higher
ax.contourf(*ticks, exact, [edge, 1], colors=["#dddddd"])
ax.fill([], [], color="#dddddd", label="exact, on a grid")
ax.plot(*nuts.sample(300, 0).T, ".", color="#909090", ms=3.5, label="NUTS draws")
angles = np.linspace(0, 2 * np.pi, 100)
circle = np.sqrt(-2 * np.log(0.1)) * np.array([np.cos(angles), np.sin(angles)])
shift, width = {"nuts": abs(nuts.mean - mean)[0] / sd[0]}, {}
for method, label in {"laplace": "Laplace", "ep": "EP", "variational": "variational"}.items():
    q = fit(method).posterior_
    ellipse = q.mean[:, None] + np.linalg.cholesky(q.cov) @ circle
    ax.plot(*ellipse, color="white", lw=8)  # clears a path through the draws
    ax.plot(*ellipse, color=METHOD_LINES[method]["color"], lw=1.2, zorder=3)
    ax.plot(*ellipse, **METHOD_LINES[method], lw=5, zorder=3, label=label)
    ax.plot(*q.mean, **METHOD_POINTS[method], ms=13, mec="white", zorder=4)
    shift[method], width[method] = abs(q.mean - mean)[0] / sd[0], q.sd[0] / sd[0]
ax.plot(*mean, "k+", ms=26, mew=2.5, zorder=5, label="true mean")
xlim, ylim = (mean + np.outer([-3.6, 3.6], sd)).T
ax.set(xlabel="$w_1$", ylabel="$w_2$", xlim=xlim, ylim=ylim)
figure.legend(loc="outside right center", title="90% regions\\nand centres", handlelength=3)
""",
    alt="The exact posterior’s 90% region in grey, with NUTS’s draws as dots and the ellipses of "
    "the Laplace, EP and variational fits on top. A cross marks the true mean.",
    notice="Laplace’s centre misses the true mean of w₁ by {shift[laplace]:.2f} sds, EP’s by "
    "{shift[ep]:.2f} and NUTS’s by {shift[nuts]:.2f}. The variational fit is too sure: its sd is "
    "{width[variational]:.0%} of the true one.",
)

SKEW = Exhibit(
    name="skew-correction",
    text="""A Gaussian is symmetric, so even with the right mean and sd its tails are wrong for a
    lopsided posterior. Skew EP puts back what EP left out: the ratio of each point’s sigmoid to
    the Gaussian factor that stood in for it. Each ratio is a little lopsided. Their effects add up
    to a skewness for each weight, and widen its sd, and the weight then gets the skew-normal curve
    with those moments. Here is w₁ alone, with 12 points and a prior sd of 3.""",
    formulas=(
        r"p(\mathbf{w} \mid \mathbf{t}) \propto q(\mathbf{w}) \prod_n\, "
        r"\mathrm{sigmoid}_n \,/\, \mathrm{factor}_n",
    ),
    code=TWELVE_POINTS
    + "\nticks = [np.linspace(-6 * prior_sd, 6 * prior_sd, 600)] * 2\n"
    + GRID
    + MOMENTS
    + """\
w1, mass, step = ticks[0], exact.sum(axis=0), ticks[0][1] - ticks[0][0]
true_ends = np.interp([0.025, 0.975], mass.cumsum(), w1 + step / 2)

figure, (top, bottom) = plt.subplots(2, figsize=(11, 6), sharex=True, height_ratios=[5, 2])
top.fill_between(w1, mass / step, color="#dddddd", label="exact, on a grid")
bottom.axvspan(*true_ends, color="#dddddd")
labels = {"laplace": "Laplace", "ep": "EP", "skew_ep": "skew EP", "nuts": "NUTS"}
sampler = bl.NUTS(draws=5000, tune=500, target_accept=0.99, progress=False)
levels, miss = ndtr(np.linspace(-3.5, 3.5, 36)), {}
for method, label in labels.items():
    q = fit(sampler if method == "nuts" else method).posterior_
    if method == "nuts":
        draws = q.draws[..., 0]
        top.hist(draws.ravel(), 40, density=True, histtype="step", color="black", label=label)
    else:
        at = q.quantile(levels)[:, 0]  # a density is the slope of level against quantile
        top.plot(at, np.gradient(levels, at), **METHOD_LINES[method], lw=3.5, label=label)
    ends = q.quantile([0.025, 0.975])[:, 0]
    bottom.plot(ends, [label, label], color=METHOD_LINES[method]["color"], marker="|", ms=12)
    miss[method] = abs(ends - true_ends).max() / sd[0]
top.set(ylabel="density", xlim=mean[0] + np.array([-3.6, 4]) * sd[0])
bottom.set(xlabel="$w_1$, and its 95% intervals", ylim=(3.6, -0.6))
figure.legend(loc="outside right center", handlelength=3)
""",
    alt="The exact density of the first weight, with a long right tail. Laplace’s and EP’s curves "
    "are symmetric, while skew EP’s and NUTS’s histogram follow it. Below are their 95% intervals.",
    notice="At its worse end, Laplace’s 95% interval is off by {miss[laplace]:.2f} sds and EP’s by "
    "{miss[ep]:.2f}. Skew EP’s is off by {miss[skew_ep]:.2f} with no draws at all, and NUTS’s by "
    "{miss[nuts]:.2f} after {draws.size:,}.",
)

SECTION = Section("Bayesian logistic regression", "§4.5.1, §10.6, §10.7", (BAYES, METHODS, SKEW))
