"""The Laplace approximation of a skewed density, and of one with two modes."""

from bayeslin.lesson.parts import Exhibit, Section

_DRAW = """
z = np.linspace(-8, 8, 4001)
Z = np.trapezoid(np.exp(log_f(z)), z)
curves = [(log_f(z) - np.log(Z), {"color": "black", "label": "true density"})]
for q, look in zip(fits, looks):
    curves.append((norm.logpdf(z, q.mean[0], q.sd[0]), look))
estimates = [np.exp(q.log_evidence) for q in fits]

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.6), sharex=True)
for log_p, look in curves:
    left.plot(z, np.exp(log_p), **look)
    right.plot(z, -log_p, **look)
left.set(title="Density", xlabel="z", xlim=shown)
right.set(title="Negative log density", xlabel="z", ylim=(0, 12))
figure.legend(handles=left.lines, loc="outside lower center", ncols=3)
"""

SKEWED = Exhibit(
    name="laplace",
    text="""A posterior, our belief about the weights once we have seen the data, is usually known
    only up to a constant: we can compute f(z), but not its integral Z.
    Laplace’s method climbs to the peak z₀, measures the curvature A of −ln f there, and
    answers with the Gaussian q that peaks at the same place, with the same curvature. That also
    estimates Z.""",
    formulas=(
        r"f(z) = \exp(-z^2/2)\; \sigma(20z + 4)",
        r"q(z) = N(z \mid z_0, A^{-1})",
        r"A = -\,d^2 \ln\, f \,/\, dz^2\;\; \mathrm{at}\;\; z_0",
        r"Z \approx f(z_0) \sqrt{2\pi / A}",
    ),
    code="""

def log_f(z):
    return -(z**2) / 2 + log_expit(20 * z + 4)


fits, shown = [bl.laplace_approximation(log_f, x0=0.0)], (-2, 4)
looks = [{**METHOD_LINES["laplace"], "label": "Laplace"}]
z0, A = fits[0].mean[0], 1 / fits[0].cov[0, 0]
"""
    + _DRAW,
    alt="A density with a cliff on its left and a long right tail, and a Gaussian at its peak. As "
    "negative logs, the Gaussian is a parabola that follows the true curve only near the bottom.",
    notice="The parabola has the right place and curvature at z₀ = {z0:.3f}, where A = {A:.2f}, "
    "but knows nothing of the cliff on the left or the long tail on the right. It puts Z at "
    "{estimates[0]:.3f}, and the truth is {Z:.3f}.",
)

TWO_MODES = Exhibit(
    name="laplace-two-modes",
    text="""The method looks at one point, so it cannot know what lies elsewhere. Give it a density
    with two peaks, and its answer depends on where the climb began.""",
    formulas=(r"f(z) = 0.6\, N(z \mid -2,\, 0.7^2) + 0.4\, N(z \mid 2,\, 0.5^2)",),
    code="""

def log_f(z):
    return np.log(0.6 * norm.pdf(z, -2, 0.7) + 0.4 * norm.pdf(z, 2, 0.5))


starts, shown = [-1, 1.5], (-5, 5)
fits = [bl.laplace_approximation(log_f, x0) for x0 in starts]
looks = [
    {"color": METHOD_LINES["laplace"]["color"], "ls": ls, "label": f"Laplace from z = {x0}"}
    for x0, ls in zip(starts, ["--", ":"])
]
"""
    + _DRAW,
    alt="A density with two peaks, and two Laplace approximations that each cover only one.",
    notice="Each fit has the shape of one peak and misses the other entirely. They put Z at "
    "{estimates[0]:.2f} and {estimates[1]:.2f}, and the truth is {Z:.2f}.",
)

SECTION = Section("The Laplace approximation", "§4.4", (SKEWED, TWO_MODES))
