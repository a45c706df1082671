"""Generative against discriminative: parameter counts and learning curves."""

from bayeslin.lesson.parts import Exhibit, Section

COUNTS = Exhibit(
    name="parameter-counts",
    text="""Gaussian classes with a shared covariance end in a sigmoid of a linear score. Logistic
    regression starts from that form and fits its weights directly. It is discriminative: it says
    nothing of how the points themselves are spread, and so has far less to estimate. For two
    classes and d features:""",
    formulas=(r"\mathrm{logistic:}\;\; d + 1", r"\mathrm{Gaussian:}\;\; 2d + d(d + 1)/2 + 1"),
    code="""
rng = np.random.default_rng(0)
X, y = rng.normal(size=(200, 30)), np.arange(200) % 2
logistic = bl.LogisticRegression(inference="laplace")
models = {"logistic": logistic, "Gaussian": bl.GaussianClassifier()}
widths = [1, 2, 5, 10, 15, 20, 25, 30]

figure, ax = plt.subplots(figsize=(11, 4.2))
counts = {}
for (name, model), look in zip(models.items(), ["ko-", "C3s--"]):
    counts[name] = [len(model.fit(X[:, :d], y).posterior_.names) for d in widths]
    ax.plot(widths, counts[name], look, lw=3.5, ms=10, label=name)
ax.set(xlabel="features, d", ylabel="parameters")
ax.legend()
d, few, many = widths[-1], counts["logistic"][-1], counts["Gaussian"][-1]
""",
    alt="Parameters against features: a low straight line for logistic regression, and a steep "
    "parabola for Gaussian classes.",
    notice="With {d} features, logistic regression fits {few} parameters and the Gaussian model "
    "{many}, though both give a linear boundary.",
)

CURVES = Exhibit(
    name="learning-curves",
    text="""More parameters need not mean slower learning. The Gaussian model makes the stronger
    assumption, which lets every point inform the boundary, not only those near it. That pays when
    the assumption is true. When it is false, no amount of data repairs it. In the second panel, a
    fifth of one class lies in a second cloud, far out on its own side.""",
    formulas=(
        r"\mathrm{generative:}\;\; \prod_n\, p(\mathbf{x}_n, t_n)",
        r"\mathrm{discriminative:}\;\; \prod_n\, p(t_n \mid \mathbf{x}_n)",
    ),
    code="""
rng = np.random.default_rng(0)
models = {
    "logistic": bl.LogisticRegression(inference="map"),
    "Gaussian": bl.GaussianClassifier(inference="mle"),
}
sizes, repeats = [30, 60, 150, 500, 2000, 8000], 20


def draw(n, far):
    y = np.arange(n) % 2
    X = rng.normal(size=(n, 8))
    X[:, 0] += 3 * y + far * (np.arange(n) % 10 == 1)
    return X, y


figure, axes = plt.subplots(1, 2, figsize=(11, 4.6), sharey=True)
errors = {}
for ax, case, far in zip(axes, ["holds", "fails"], [0, 12]):
    test = draw(5000, far)
    tables = [[draw(n, far) for _ in range(repeats)] for n in sizes]
    for (name, model), look in zip(models.items(), ["ko-", "C3s--"]):
        right = [[model.fit(*t).score(*test) for t in same] for same in tables]
        errors[f"{name} {case}"] = error = 100 * (1 - np.mean(right, axis=1))
        ax.semilogx(sizes, error, look, ms=10, label=name)
    ax.set(title=f"The Gaussian assumption {case}", xlabel="training points")
    ax.set_xticks(sizes, map(str, sizes))
    ax.minorticks_off()
axes[0].set_ylabel("test error (%)")
axes[0].legend()
""",
    alt="Test error against training points. When the assumption holds, the Gaussian model’s curve "
    "is a little lower and the two meet. When it fails, that curve levels off far above the other.",
    notice="Each marker averages {repeats} training sets. When the assumption holds, the Gaussian "
    "model leads at {sizes[1]} points, with {errors[Gaussian holds][1]:.1f}% error against "
    "{errors[logistic holds][1]:.1f}%, and then the curves meet. When it fails, that model is "
    "still at {errors[Gaussian fails][5]:.1f}% with {sizes[5]:,} points, against "
    "{errors[logistic fails][5]:.1f}%.",
)

SECTION = Section("Generative or discriminative?", "§4.3.2", (COUNTS, CURVES))
