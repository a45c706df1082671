"""Deterministic against sampling, and how to read ArviZ's plots of a chain."""

from bayeslin.lesson.parts import Exhibit, Section
from bayeslin.lesson.two_weights import DATA, GRID, MODEL, MOMENTS, TWELVE_POINTS

ERRORS = Exhibit(
    name="bias-and-noise",
    text="""The two kinds of method are wrong in different ways. A deterministic approximation has a
    bias: it gives the same answer every time, and waiting does not improve it. A sampler has
    noise: a hundred times the draws leave about a tenth of the error. Its draws form a chain, each
    made from the one before and so rather like it. What counts is their effective sample size
    (ESS): how many independent draws they are worth.""",
    formulas=(r"\mathrm{error\ of\ a\ mean} \approx \mathrm{sd} \,/ \sqrt{\mathrm{ESS}}",),
    code=TWELVE_POINTS
    + "\nticks = [np.linspace(-6 * prior_sd, 6 * prior_sd, 300)] * 2\n"
    + GRID
    + MOMENTS
    + """\
nuts = fit(bl.NUTS(chains=24, draws=3000, target_accept=0.95, progress=False))
draws = nuts.posterior_.draws[..., 0]
# Cut the chains into runs of n draws, and see how far a run's mean typically is from the truth.
noise = {
    n: np.sqrt(np.mean((draws.reshape(-1, n).mean(axis=1) - mean[0]) ** 2)) / sd[0]
    for n in (1, 3, 10, 30, 100, 300, 1000, 3000)
}
fall, runs = noise[10] / noise[1000], draws.size // 1000

figure, ax = plt.subplots(figsize=(11, 4.8))
ax.loglog(list(noise), list(noise.values()), **METHOD_LINES["nuts"], marker="o", label="NUTS")
bias = {}
for method, label in {"laplace": "Laplace", "variational": "variational", "ep": "EP"}.items():
    bias[method] = abs(fit(method).posterior_.mean[0] - mean[0]) / sd[0]
    ax.axhline(bias[method], **METHOD_LINES[method], lw=3.5, label=label)
ax.set(xlabel="draws in one chain", ylabel="error in the mean of $w_1$ (sds)")
ax.set(yticks=[0.01, 0.03, 0.1, 0.3, 1])
ax.xaxis.set_major_formatter("{x:,g}")
ax.yaxis.set_major_formatter("{x:g}")
figure.legend(loc="outside right center", handlelength=3)
""",
    alt="Error against draws on logarithmic axes. NUTS’s error falls along a straight line, and "
    "each approximation’s is level: high for Laplace and the variational fit, low for EP.",
    notice="A chain’s typical error falls from {noise[10]:.2f} sds at 10 draws to "
    "{noise[1000]:.3f} at 1,000. That is {fall:.1f} times less, a rough figure from {runs} runs, "
    "where the rule says 10. Laplace’s error stays at {bias[laplace]:.2f}. But a bias can be "
    "small: EP’s is {bias[ep]:.3f}, with no draws at all.",
)

_CHAINS = (
    "rows, prior_sd = 4, 10\n"
    + DATA
    + MODEL
    + """
# A low target makes the steps too long. bayeslin warns about that run.
fits = {
    name: fit(bl.NUTS(draws=1500, tune=500, target_accept=target, progress=False))
    for name, target in {"healthy": 0.99, "unhealthy": 0.02}.items()
}
w1 = {name: f.summary().iloc[0] for name, f in fits.items()}
draws = {name: f.posterior_.draws[..., 0] for name, f in fits.items()}
"""
)


def _arviz_plot(name: str, more: str) -> str:
    return f"""
plot = azp.{name}(
    azb.from_dict({{"posterior": draws}}),
    backend="matplotlib",
    figure_kwargs={{"figsize": (11, 4.2), "sharey": True}},{more}
)
figure = plot.viz["figure"].item()
"""


_CHAIN_COLORS = '\n    color=["black", "#8a9bb0", "#8c510a", "#d8b365"],'

TRACE = Exhibit(
    name="trace",
    text="""That promise holds only if the sampler explores the whole posterior, so always check.
    Here are two runs of four chains on the same lopsided posterior. The second is made to take
    steps that are too long, and most of its moves are refused.

    ArviZ’s trace plot shows each chain’s draws in order. Healthy chains look like one band of
    noise. R-hat compares the spread of all chains with the spread within each, and should be at
    most 1.01.""",
    formulas=(
        r"\hat{R} \approx \sqrt{\mathrm{variance\ overall} \,/\, "
        r"\mathrm{variance\ within\ chains}}",
    ),
    code=_CHAINS
    + _arviz_plot("plot_trace", _CHAIN_COLORS + '\n    visuals={"trace": {"width": 1.2}},')
    + 'figure.axes[0].set_ylabel("$w_1$")\n',
    alt="Trace plots. Four healthy chains overlap in a band of noise. Four unhealthy ones move in "
    "steps, with long flat stretches.",
    notice="Flat stretches are a chain that is stuck. R-hat is {w1[healthy][r_hat]:.3f} for the "
    "healthy run and {w1[unhealthy][r_hat]:.2f} for the other.",
    fails_to_converge=True,
)

RANK = Exhibit(
    name="rank",
    text="""Long traces blur, and ranks do not. Rank all the draws together, on a scale from 0 to
    1: if the chains agree, each holds an even share of low, middle and high ranks. For each chain,
    the rank plot shows the share of its draws below each rank r, less the share expected. Healthy
    curves stay near zero. ArviZ adds a test of that: a grey band to stay within or, in later
    versions, a p-value that should not be tiny.""",
    formulas=(r"\Delta(r) = (\mathrm{share\ of\ the\ chain\ below}\ r) - r",),
    code=_CHAINS
    + "draws = {name: d[:, ::8] for name, d in draws.items()}  # its test wants independence\n"
    + _arviz_plot("plot_rank", _CHAIN_COLORS + '\n    visuals={"remove_axis": False},')
    + """\
top = 1.4 * max(np.abs(figure.axes[0].get_ylim()))
figure.axes[0].set(ylabel="Δ", ylim=(-top, top))
""",
    alt="Rank plots. The healthy chains’ curves stay close to zero, and the unhealthy ones swing "
    "far from it.",
    notice="On the same scale, the healthy curves stay near zero and the unhealthy ones swing "
    "wide. A curve far below zero is a chain that spent too long at high values.",
    fails_to_converge=True,
)

ENERGY = Exhibit(
    name="energy",
    text="""NUTS moves like a puck that is given a random push at each draw, and only the push
    changes its energy E. The energy plot compares the energies visited with the change from one
    draw to the next. If the changes are much narrower, the chain is slow to reach the tails. BFMI
    is the ratio of their variances, and under 0.3, the dashed line, is a warning. A divergence is
    a path along which the simulation broke down, and there should be none.""",
    formulas=(r"\mathrm{BFMI} = \mathrm{mean}\,(E_n - E_{n-1})^2 \,/\, \mathrm{var}\, E",),
    code=_CHAINS
    + """
figure, axes = plt.subplots(1, 4, figsize=(11, 4.2), width_ratios=[1, 2, 1, 2])
# azp.plot_energy(f.to_arviz()) is enough for one run. `panels` puts two side by side.
columns, kinds = {"column": ["bfmi", "energy"]}, {"energy": ["marginal", "transition"]}
layout = xr.Dataset({"Energy": (["column", "energy"], np.zeros((2, 2)))}, columns | kinds)
looks = {"color": ["black", "#8c510a"], "linestyle": ["-", "--"]}
aes = {look: ["energy"] for look in looks}
visuals = {"legend": False, "face": False, "bfmi_points": {"size": 80}}
bfmi, diverged = {}, {}
for (left, right), (name, f) in zip(axes.reshape(2, 2), fits.items()):
    stats = f.to_arviz()["sample_stats"]
    E, diverged[name] = stats["energy"].values, int(stats["diverging"].sum())
    bfmi[name] = np.min(np.mean(np.diff(E) ** 2, axis=1) / E.var(axis=1))
    places = xr.Dataset({"figure": np.array(figure), "plot": ("column", [left, right])}, columns)
    panels = azp.PlotCollection(layout, xr.DataTree(places), aes=aes, backend="matplotlib", **looks)
    azp.plot_energy(f.to_arviz(), kind="kde", plot_collection=panels, visuals=visuals)
    left.set(title="", xlabel="BFMI", ylabel="chain", xticks=[0, 1, 2], yticks=range(4))
    right.set(title=name, xlabel="energy", xlim=(-6, 6))
figure.legend(right.lines, ["energy − mean", "its change"], loc="outside lower center", ncols=2)
""",
    alt="Energy plots of both runs: each chain’s BFMI, and the densities of the energy and of its "
    "change, which have similar widths in the healthy run.",
    notice="The lowest BFMIs are {bfmi[healthy]:.2f} and {bfmi[unhealthy]:.2f}. This plot looks "
    "for heavy tails, so it can miss steps that are too long. The count of divergences does not, "
    "with {diverged[healthy]} against {diverged[unhealthy]:,}. No one check is enough.",
    fails_to_converge=True,
    phone_columns=2,
)

ESS = Exhibit(
    name="ess",
    text="""The ESS discounts the draws for their correlation ρ at each lag. ArviZ gives one for the
    bulk of the posterior and one for its tails. Both should grow in step with the draws, and pass
    400. bayeslin gives no verdict from a run that fails on R-hat, ESS or divergences.""",
    formulas=(r"\mathrm{ESS} = N \,/\, (1 + 2\rho_1 + 2\rho_2 + \ldots)",),
    code=_CHAINS
    + _arviz_plot(
        "plot_ess_evolution",
        """
    visuals={
        f"ess_{kind}{part}": {"color": color}
        for kind, color in {"bulk": "black", "tail": "#d8b365"}.items()
        for part in ("", "_line")
    },""",
    )
    + """\
figure.axes[1].legend(figure.axes[1].lines, ["bulk", "tail", "least to trust"])
total = draws["healthy"].size
""",
    alt="Effective sample size against draws. For the healthy run it climbs steadily past 400, and "
    "for the unhealthy run it stays near the floor.",
    notice="Both runs made {total:,} draws. For the bulk of w₁, the healthy ones are worth "
    "{w1[healthy][ess_bulk]:,.0f} independent draws, and the unhealthy ones "
    "{w1[unhealthy][ess_bulk]:,.0f}.",
    fails_to_converge=True,
)

SECTION = Section("Deterministic or sampling?", "§11.5", (ERRORS, TRACE, RANK, ENERGY, ESS))
