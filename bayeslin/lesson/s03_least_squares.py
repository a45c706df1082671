"""Two faults of least squares, against logistic regression."""

from bayeslin.lesson.parts import Exhibit, Section

# It ends inside its loop, which the first exhibit continues.
_SIDE_BY_SIDE = """\
prior = bl.GaussianPrior(0, 100)  # without one, separable classes have no best weights
fits = {
    "Least squares": bl.LeastSquaresClassifier().fit(X, y),
    "Logistic regression": bl.LogisticRegression(prior=prior, inference="map").fit(X, y),
}

figure, axes = plt.subplots(1, 2, figsize=(11, 4.8))
for ax, (title, fit) in zip(axes, fits.items()):
    bl.plots.decision_regions(fit, X, y, ax=ax)
    ax.set(title=title, xlabel="$x_1$", ylabel="$x_2$")
    ax.get_legend().remove()
"""

DRAGGED = Exhibit(
    name="too-correct",
    text="""The quickest way to find weights is to treat the labels as numbers, 1 for a point’s own
    class and 0 for the others, and fit these targets t by least squares. But with a target of 1, a
    square punishes a score of 3 as hard as a score of −1, although the first is a confident right
    answer.

    Logistic regression turns the score into a probability with the sigmoid σ, and makes the labels
    as probable as it can. A point far on its own side costs it almost nothing.""",
    formulas=(
        r"E = \sum_n\, \sum_k\, (y_k(\mathbf{x}_n) - t_{nk})^2",
        r"\sigma(y) = 1 \,/\, (1 + e^{-y})",
    ),
    code="""
rng = np.random.default_rng(2)
cloud = np.repeat([0, 1, 2], [40, 40, 15])  # the third is far away, and of class 1
X = rng.normal(np.array([[-1, 1], [1, -1], [9, -6]])[cloud], 0.45)
X += rng.normal(0, 0.8, (95, 1))
y, near = np.minimum(cloud, 1), cloud < 2
"""
    + _SIDE_BY_SIDE
    + """\
    without = clone(fit).fit(X[near], y[near])
    (w1, w2), w0 = without.coef_[0], without.intercept_[0]
    ax.axline((0, -w0 / w2), slope=-w1 / w2, color="dimgrey", linestyle="--")
wrong = [np.sum(fit.predict(X) != y) for fit in fits.values()]
""",
    alt="Two clouds, and a third far off on the correct side. The least squares boundary swings "
    "away from its dashed earlier place and cuts a cloud. The logistic boundary hardly moves.",
    notice="The dashed line is the fit without the far triangles. They lie on its correct side, "
    "yet they drag least squares into {wrong[0]} mistakes. The logistic line stays on "
    "top of its dashed one, and makes {wrong[1]}.",
)

MASKED = Exhibit(
    name="masking",
    text="""With three classes in a row, the middle one’s target goes 0, 1, 0. The best straight
    line through that is nearly flat, so the middle score is seldom the highest. Logistic regression
    passes its scores through the softmax, where only their differences matter.""",
    formulas=(r"p(C_k \mid \mathbf{x}) = \dfrac{\exp\, y_k}{\sum_j\, \exp\, y_j}",),
    code="""
rng = np.random.default_rng(0)
y = np.arange(150) % 3
X = rng.normal(2.0 * y[:, None], 0.4, (150, 2))
"""
    + _SIDE_BY_SIDE
    + """\
found = [np.mean(fit.predict(X[y == 1]) == 1) for fit in fits.values()]
""",
    alt="Three clouds along a diagonal. Least squares gives the middle one a wedge that "
    "misses most of it. Logistic regression gives it a full band.",
    notice="Two lines can part these classes, yet least squares finds only {found[0]:.0%} of the "
    "middle one. Logistic regression finds {found[1]:.0%}.",
)

SECTION = Section("Why not least squares?", "§4.1.3", (DRAGGED, MASKED))
