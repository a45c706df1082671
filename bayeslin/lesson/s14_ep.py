"""Expectation propagation by hand, one site at a time."""

from bayeslin.lesson.parts import Exhibit, Section, Slider
from bayeslin.lesson.two_weights import TWELVE_POINTS

ONE_SITE = Exhibit(
    name="one-site",
    text="""Where Laplace is off, bayeslin’s default fit turns to expectation propagation (EP). It
    stands a Gaussian factor, called a site, in for each point’s sigmoid, so that their product q
    with the prior is a Gaussian. The sites start flat, and are refined one at a time.

    Take one site out of q, which leaves the cavity. Multiply by that point’s true sigmoid, which
    gives the lopsided tilted distribution. Then choose the site that gives q the tilted mean and
    variance. All this happens along one line, the point’s score a. The model is that of section 10,
    with 12 points. Step through the updates: after 12, each site has been refined once.""",
    formulas=(
        r"\mathrm{cavity} = q \,/\, \mathrm{site}_n",
        r"\mathrm{tilted} \propto \mathrm{cavity} \times \sigma(a)",
        r"a = t_n \mathbf{w}^\mathrm{T}\mathbf{x}_n",
    ),
    sliders=(Slider("update", "Update number", (1, 2, 4, 12, 36), 1),),
    code=TWELVE_POINTS
    + """
Z = (2 * y - 1)[:, None] * X  # point n's score is Z[n] @ w
tau, nu = np.zeros(rows), np.zeros(rows)  # site n is exp(nu a - tau a² / 2)


def gaussian():
    cov = np.linalg.inv(np.eye(2) / prior_sd**2 + Z.T * tau @ Z)
    return cov @ Z.T @ nu, cov


for n in np.arange(update) % rows:
    tau[n] = nu[n] = 0
    mean, cov = gaussian()
    cavity = norm(Z[n] @ mean, np.sqrt(Z[n] @ cov @ Z[n]))
    a = cavity.mean() + cavity.std() * np.linspace(-6, 6, 601)
    tilted = cavity.pdf(a) * expit(a)
    tilted /= tilted.sum()
    m, v = tilted @ a, tilted @ a**2 - (tilted @ a) ** 2
    tau[n], nu[n] = 1 / v - 1 / cavity.var(), m / v - cavity.mean() / cavity.var()
mean, cov = gaussian()

figure, (line, plane) = plt.subplots(1, 2, figsize=(11, 5.2))
line.fill_between(a, tilted / (a[1] - a[0]), color="#dddddd", label="tilted")
line.plot(a, cavity.pdf(a), color="black", lw=1.4, label="cavity")
line.plot(a, norm.pdf(a, m, np.sqrt(v)), **METHOD_LINES["ep"], lw=3.5)
line.set(title=f"Refining site {n + 1}", xlabel="its score a", ylabel="density", xlim=a[[100, 500]])

nuts = fit(bl.NUTS(draws=1500, tune=500, target_accept=0.99, progress=False)).posterior_
laplace = fit("laplace").posterior_
plane.plot(*nuts.sample(400, 0).T, ".", color="#909090", ms=3.5, label="NUTS draws")
angles = np.linspace(0, 2 * np.pi, 100)
circle = np.sqrt(-2 * np.log(0.1)) * np.array([np.cos(angles), np.sin(angles)])
fits = {"laplace": ("Laplace", laplace.mean, laplace.cov), "ep": ("EP", mean, cov)}
miss = {}
for method, (label, centre, spread) in fits.items():
    ellipse = centre[:, None] + np.linalg.cholesky(spread) @ circle
    plane.plot(*ellipse, **METHOD_LINES[method], lw=3.5, label=label)
    miss[label] = np.max(abs(centre - nuts.mean) / nuts.sd)
plane.set(title="90% regions", xlabel="$w_1$", ylabel="$w_2$", xlim=(-4, 10), ylim=(-6, 9))
figure.legend(loc="outside lower center", ncols=5, handlelength=2.5, columnspacing=1)
""",
    alt="One point’s cavity, its tilted distribution and the Gaussian that matches it. Beside "
    "them, EP’s ellipse shrinks from the prior onto NUTS’s draws, while Laplace’s sits off centre.",
    notice="EP’s curve has the grey shape’s mean and variance. After update {update}, its centre "
    "is {miss[EP]:.2f} sds from NUTS’s mean, where Laplace’s is {miss[Laplace]:.2f}.",
)

SECTION = Section("Inside EP, one site at a time", "§10.7", (ONE_SITE,))
