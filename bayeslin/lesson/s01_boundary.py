"""The linear boundary, and basis functions that bend it."""

from bayeslin.lesson.parts import Exhibit, Section

LINE = Exhibit(
    name="boundary",
    text="""A linear classifier gives each point a score: a weighted sum of its features, plus a
    constant. The sign of the score picks the class. The boundary is where the score is zero: a
    line for two features, a plane for three, and always one dimension short of the space.""",
    formulas=(r"y(\mathbf{x}) = \mathbf{w}^\mathrm{T}\mathbf{x} + w_0",),
    code="""
rng = np.random.default_rng(0)
y = np.arange(80) % 2
X = rng.normal(np.array([[0, 0], [3, 1.5]])[y], [1.1, 0.7])
fit = bl.LogisticRegression(inference="laplace").fit(X, y)
w, w0 = fit.coef_[0], fit.intercept_[0]

figure, ax = plt.subplots(figsize=(11, 5.2))
bl.plots.decision_regions(fit, X, y, ax=ax)
foot = np.array([-w0 / w[0], 0])  # a point on the boundary
tip = foot + 1.8 * w / np.linalg.norm(w)
ax.annotate("", tip, foot, arrowprops={"color": "black", "width": 4, "headwidth": 16})
ax.text(*tip, " w", size=24, weight="bold")
ax.set(aspect="equal", title="", xlabel="$x_1$", ylabel="$x_2$")
""",
    alt="Two clouds of points parted by a straight line, with an arrow w at right angles to it.",
    notice="The weights w = ({w[0]:.2f}, {w[1]:.2f}) point at right angles to the boundary, "
    "towards the triangles. The constant w₀ = {w0:.2f} only slides the line along that arrow.",
)

BASIS = Exhibit(
    name="basis",
    text="""When no line will do, change the features and keep the classifier. Here each new
    feature φ is a bump that says how near a point is to a chosen centre. The score is still linear
    in the weights, so everything on this page works for it unchanged.""",
    formulas=(
        r"y(\mathbf{x}) = \mathbf{w}^\mathrm{T}\phi(\mathbf{x}) + w_0",
        r"\phi_j(\mathbf{x}) = \exp(-\|\mathbf{x} - \mu_j\|^2 / 2s^2)",
    ),
    code="""
rng = np.random.default_rng(1)
cloud = np.arange(120) % 3 - 1
X, y = rng.normal(cloud[:, None], 0.22, (120, 2)), (cloud == 0).astype(int)
basis = bl.GaussianBasis(centres=[[-1, -1], [0, 0]], widths=0.8)
straight = bl.LogisticRegression(inference="laplace").fit(X, y)
bent = make_pipeline(basis, bl.LogisticRegression(inference="laplace")).fit(X, y)
before, after = straight.score(X, y), bent.score(X, y)

figure, axes = plt.subplots(1, 3, figsize=(11, 4.2))
for ax, fit, rows, title, letter in [
    (axes[0], straight, X, "Linear in x", "x"),
    (axes[1], bent[-1], basis.transform(X), "Linear in φ(x)", "φ"),
    (axes[2], bent, X, "The same fit, seen in x", "x"),
]:
    bl.plots.decision_regions(fit, rows, y, ax=ax)
    ax.set(title=title, xlabel=f"${letter}_1$", ylabel=f"${letter}_2$")
    ax.get_legend().remove()
""",
    alt="Three panels. A cloud of triangles lies between two clouds of circles, and a straight "
    "boundary fails. In the space of two bumps a line parts them. Back in the first space "
    "that line is a closed curve.",
    notice="No line can part these classes, and the fit gets {before:.0%} right. With two bumps "
    "it gets {after:.0%}: the second panel’s straight line is the third’s closed curve.",
)

SECTION = Section("The linear boundary, and how to bend it", "§4.1.1, §4.3.1", (LINE, BASIS))
