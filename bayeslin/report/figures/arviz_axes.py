"""ArviZ's plots on our own axes. Nothing else imports `arviz_plots`.

Left alone, ArviZ makes figures through pyplot, sized and coloured by its version and settings.
Every option that differs between its versions is named here.
"""

from collections.abc import Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from bayeslin._util.arrays import Array

_SAMPLE = ["chain", "draw"]


def draw_traces(axes: Sequence[Axes], draws: Array, colors: Sequence[str]) -> None:
    """`draws` is (chain, draw, parameter), with an axes for each parameter."""
    data = _dataset("w", draws, [*_SAMPLE, "parameter"])
    aes = {"color": ["chain"], "overlay": ["chain"]}
    arviz_plots.plot_trace(
        xr.DataTree.from_dict({"posterior": data}),
        sample_dims=_SAMPLE,
        plot_collection=_on(axes, "parameter", data, aes, color=list(colors)),
        visuals={"trace": {"width": 0.7, "alpha": 0.8}, "title": False, "xlabel": False},
    )


def draw_energy(bfmi: Axes, densities: Axes, energy: Array, colors: Sequence[str]) -> None:
    """`energy` is (chain, draw). `colors` are of its own density and of its changes'."""
    layout = xr.Dataset(
        {"Energy": (["column", "energy"], np.zeros((2, 2)))},
        {"column": ["bfmi", "energy"], "energy": ["marginal", "transition"]},
    )
    aes = {"color": ["energy"], "linestyle": ["energy"]}
    looks = {"color": list(colors), "linestyle": ["-", "--"]}
    arviz_plots.plot_energy(
        xr.DataTree.from_dict({"sample_stats": _dataset("energy", energy, _SAMPLE)}),
        kind="kde",
        sample_dims=_SAMPLE,
        plot_collection=_on([bfmi, densities], "column", layout, aes, **looks),
        visuals={"legend": False, "face": False, "bfmi_points": {"size": 80}},
    )


def draw_predictive_intervals(
    ax: Axes, simulated: Array, observed: Array, color: str, observed_color: str
) -> None:
    """`simulated` is (draw, group). The bars hold its central 50% and 95%."""
    data = _dataset("y", simulated[None], [*_SAMPLE, "group"])
    groups = {"posterior_predictive": data, "observed_data": _dataset("y", observed, ["group"])}
    viz = xr.DataTree(xr.Dataset({"figure": np.array(ax.figure, dtype=object)}))
    viz["plot"] = xr.Dataset({"y": np.array(ax, dtype=object)})
    arviz_plots.plot_ppc_interval(
        xr.DataTree.from_dict(groups),
        sample_dims=_SAMPLE,
        point_estimate="mean",
        ci_kind="eti",
        ci_probs=(0.5, 0.95),
        plot_collection=arviz_plots.PlotCollection(data, viz, backend="matplotlib"),
        visuals={
            "trunk": {"color": color, "width": 3, "alpha": 0.45},
            "twig": {"color": color, "width": 7, "alpha": 0.6},
            "observed_markers": {"color": observed_color, "size": 60, "zorder": 5},
            **dict.fromkeys(["prediction_markers", "xlabel", "ylabel", "title"], False),
        },
    )
    # A line's usual cap would reach past the end of its interval.
    for line in ax.lines:
        line.set_solid_capstyle("butt")


def _dataset(name: str, values: Array, dims: Sequence[str]) -> xr.Dataset:
    coords = {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=True)}
    return xr.Dataset({name: (dims, values)}, coords)


def _on(axes: Sequence[Axes], dim: str, data: xr.Dataset, aes: dict, **looks: Any) -> Any:
    """A `PlotCollection` whose panels are `axes`, one for each place along `dim`."""
    places: dict = {"figure": np.array(axes[0].figure, dtype=object), "plot": (dim, np.array(axes))}
    panels = xr.DataTree(xr.Dataset(places, {dim: data[dim].values}))
    return arviz_plots.PlotCollection(data, panels, aes=aes, backend="matplotlib", **looks)
