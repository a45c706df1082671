"""From basis functions to kernels: Gaussian process classification, and three other curves."""

from bayeslin.lesson.parts import Exhibit, Section, Slider

_WAVE = """

def truth(x):
    return ndtr(2 * (x[:, 1] - np.sin(2 * x[:, 0])))


rng = np.random.default_rng(3)
points = rng.uniform(-2, 2, (350, 2))
labels = (rng.random(350) < truth(points)).astype(int)
X, y, X_new, y_new = points[:50], labels[:50], points[50:], labels[50:]
ticks = np.linspace(-2.1, 2.1, 25)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)


def log_score(p):
    return np.log(np.where(y_new == 1, p, 1 - p)).mean()


def show_points(ax):
    for k in (0, 1):
        ax.plot(*X[y == k].T, **CLASS_POINTS[k])
    ax.set(xticks=[], yticks=[], xlabel="$x_1$", ylabel="$x_2$")

"""

BUMPS = Exhibit(
    name="bumps-to-kernel",
    text="""Section 1 bent the boundary with two bumps, placed by hand. Why not put a bump
    everywhere? Give each weight a Gaussian prior, narrower as the bumps crowd together. Then the
    scores f(x) at any set of points are jointly Gaussian, and all that matters of the bumps is the
    covariance k of two scores, which is called the kernel.

    With endless bumps of width s, the sum for k becomes one more bump, of width ℓ\u00a0=\u00a0s√2.
    So we can forget the weights, and put the prior straight on the function. That is a Gaussian
    process. Its amplitude A is the prior sd of a score, and is 1 here.""",
    formulas=(
        r"f(x) = \mathbf{w}^\mathrm{T}\phi(x)",
        r"k(x, x') = \mathrm{var}(w)\; \phi(x)^\mathrm{T}\phi(x')",
        r"\rightarrow A^2 \exp(-(x - x')^2 / 2\ell^2)",
    ),
    code="""
rng = np.random.default_rng(0)
x, s = np.linspace(-3, 3, 201)[:, None], 0.5
kernel = RBF(np.sqrt(2) * s)(x)

figure, axes = plt.subplots(1, 3, figsize=(11, 4))
axes[2].plot(x, kernel[100], color="#cccccc", lw=9)
gap = {}
for ax, count, color in zip(axes, [5, 41], ["sienna", "indigo"]):
    centres, spacing = np.linspace(-5, 5, count, retstep=True)
    phi = bl.GaussianBasis(centres=centres[:, None], widths=s).fit_transform(x)
    variance = spacing / (s * np.sqrt(np.pi))
    ax.plot(x, phi - 5, color="grey", lw=1)
    ax.plot(x, phi @ rng.normal(0, np.sqrt(variance), (count, 4)), color=color, lw=1.6)
    ax.set(title=f"Draws, {count} bumps", xlabel="x", ylabel="f(x)", ylim=(-5.1, 4))
    covariance = variance * phi @ phi.T
    axes[2].plot(x, covariance[100], color=color)
    gap[count] = abs(covariance - kernel).max()
axes[2].set(title="Covariance with f(0)", xlabel="x", ylim=(-0.1, 4.6))
axes[2].legend(["the kernel", "5 bumps", "41 bumps"], loc="upper left", labelspacing=0.2)
""",
    alt="Random functions made of 5 bumps are pinned to zero between them. Those made of 41 vary "
    "alike everywhere, and their covariance lies on the kernel’s bell curve.",
    notice="The grey bumps run from −5 to 5, past the edges. With 5 of them a function can move "
    "only near a centre, and the covariance is up to {gap[5]:.1f} from the kernel. With 41 the gap "
    "is under a millionth: they are already as good as endless.",
)

AMPLITUDE = Exhibit(
    name="amplitude",
    text="""To classify, pass f through a link, here the probit of section 8. The unknowns are now
    the scores of the 50 training points, whose prior covariance K holds the kernel of each pair.
    Laplace, EP and NUTS work as they did in section 10.

    Raise the amplitude. On the scale of the prior the link becomes a step, so each label cuts off
    one side of its score and leaves a long tail on the other. The peak stays near the cut while the
    mean moves out along the tail. Laplace sits at the peak, so it grows sure more slowly than NUTS,
    and by an amplitude of 10 its probabilities have turned back towards ½.
    The log score is the mean of ln p(true class) on 300 new points: 0 is perfect, and a coin gets
    −0.69.""",
    formulas=(
        r"p(\mathbf{f} \mid \mathbf{t}) \propto N(\mathbf{f} \mid \mathbf{0}, \mathbf{K})\,"
        r"\prod_n\, \Phi(t_n f_n)",
        r"K_{nm} = k(\mathbf{x}_n, \mathbf{x}_m)",
        r"t_n = \pm 1",
    ),
    sliders=(Slider("amplitude", "Amplitude", (1, 3, 10), 1),),
    code=_WAVE
    + """
model = bl.GaussianProcessClassifier(
    kernel=amplitude**2 * RBF(1.0), optimize=False, link="probit", random_state=0
)
sampler = bl.NUTS(draws=1200, target_accept=0.9, progress=False)
figure, (plane, versus) = plt.subplots(1, 2, figsize=(11, 5))
p, loss, gap = {}, {}, {}
for method, label in {"nuts": "NUTS", "ep": "EP", "laplace": "Laplace"}.items():
    model.set_params(inference=sampler if method == "nuts" else method).fit(X, y)
    surface = model.predict_proba(grid)[:, 1].reshape(25, 25)
    color, dashes = METHOD_LINES[method]["color"], METHOD_LINES[method]["linestyle"]
    plane.contour(ticks, ticks, surface, [0.25, 0.75], colors=color, linestyles=dashes)
    plane.plot([], [], **METHOD_LINES[method], label=label)
    p[method] = model.predict_proba(X_new)[:, 1]
    loss[method], gap[method] = -log_score(p[method]), abs(p[method] - p["nuts"]).max()
show_points(plane)
plane.set(title="Where p is ¼ and ¾")
for method in ("ep", "laplace"):
    versus.plot(p["nuts"], p[method], **METHOD_POINTS[method], ms=4)
versus.plot([0, 1], [0, 1], **METHOD_LINES["nuts"], lw=1)
versus.set(title="At the new points", xlabel="p by NUTS", ylabel="p by Laplace and EP")
figure.legend(loc="outside lower center", ncols=3)
""",
    alt="Two classes on either side of a wave, with each method’s contours, and Laplace’s and EP’s "
    "probabilities against NUTS’s. EP’s lie on the diagonal. Laplace’s flatten towards one half "
    "as the amplitude grows.",
    notice="At an amplitude of {amplitude}, Laplace’s probabilities are up to {gap[laplace]:.2f} "
    "from NUTS’s, and EP’s up to {gap[ep]:.2f}. The log scores are −{loss[laplace]:.2f} for "
    "Laplace, −{loss[ep]:.2f} for EP and −{loss[nuts]:.2f} for NUTS.",
)

NEIGHBOURS = Exhibit(
    name="other-curves",
    text="""Other classifiers bend too. A support vector machine (SVM) uses the same kind of kernel,
    but has no likelihood, so its probabilities come from a sigmoid fitted afterwards. Nearest
    neighbours vote, and each class gets half a vote more here so that no probability is zero. A
    neural network learns its basis functions: this one has eight.

    Each chooses its settings from the 50 training points alone. The Gaussian processes take the
    amplitude and width with the highest evidence: the probability of the training labels, averaged
    over the prior. scikit-learn’s three are cross-validated.
    NUTS is left out, since it would look like EP. Each title gives the log score on the 300 new
    points. The line is the boundary, and in the white band p is between ¼ and ¾.""",
    formulas=(r"\mathrm{log\ score} = \frac{1}{N} \sum_n\, \ln p(t_n \mid \mathbf{x}_n)",),
    phone_columns=2,
    code=_WAVE
    + """
class Neighbours(KNeighborsClassifier):
    def predict_proba(self, X):
        return (self.n_neighbors * super().predict_proba(X) + 0.5) / (self.n_neighbors + 1)


def tuned(model, **choices):
    return GridSearchCV(model, choices, scoring="neg_log_loss", cv=3)


svm = CalibratedClassifierCV(SVC(), cv=3, ensemble=False)
network = MLPClassifier((8,), "tanh", solver="lbfgs", max_iter=2000, tol=1e-3, random_state=0)
models = {
    "Laplace": bl.GaussianProcessClassifier(link="probit", inference="laplace"),
    "EP": bl.GaussianProcessClassifier(link="probit", inference="ep"),
    "SVM": tuned(svm, estimator__C=[1, 10], estimator__gamma=[0.2, 0.6]),
    "Neighbours": tuned(Neighbours(), n_neighbors=[1, 3, 5, 9]),
    "Network": tuned(network, alpha=[0.03, 0.1]),
}
places = np.vstack([X_new, grid])
found = {"Truth": truth(places)}
for name, model in models.items():
    found[name] = model.fit(X, y).predict_proba(places)[:, 1]

figure, axes = plt.subplots(2, 3, figsize=(11, 7))
score, right = {}, {}
for ax, name in zip(axes.flat, found):
    p, surface = found[name][:300], found[name][300:].reshape(25, 25)
    score[name], right[name] = log_score(p), np.mean((p > 0.5) == y_new)
    tints = [CLASS_TINTS[0], "white", CLASS_TINTS[1]]
    ax.contourf(ticks, ticks, surface, [0, 0.25, 0.75, 1], colors=tints)
    ax.contour(ticks, ticks, surface, [0.5], colors="black")
    show_points(ax)
    ax.set(title=f"{name}: −{-score[name]:.2f}", xlabel="", ylabel="")
fewest, *_, most = sorted(right[name] for name in models)
""",
    alt="Six panels with the same points: the true boundary, and those of a Gaussian process by "
    "Laplace and by EP, a support vector machine, nearest neighbours and a neural network.",
    notice="All five fits bend, and they get from {fewest:.0%} to {most:.0%} of the new points "
    "right. The log score also asks how sure they are. Laplace and EP nearly share a line, but "
    "Laplace’s white band is wider and its score worse. One small sample cannot rank the five, so "
    "try other seeds.",
)

SECTION = Section(
    "From basis functions to kernels", "§6.4.1, §6.4.5, §7.1", (BUMPS, AMPLITUDE, NEIGHBOURS)
)
