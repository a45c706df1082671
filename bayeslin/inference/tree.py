"""What the trees of all models share: their groups, their size limit and their attributes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bayeslin._util.arrays import Array, Seed, generator
from bayeslin._util.messages import warn
from bayeslin.inference.base import Method
from bayeslin.inference.posterior import Health, Posterior, SampledPosterior
from bayeslin.inference.weighted_posterior import WeightedPosterior

if TYPE_CHECKING:
    from xarray import DataTree

# Laid out as NUTS's are by default, since ArviZ overlays only trees of one shape.
INDEPENDENT_DRAWS, _CHAINS = 4000, 4
# Rows times draws: the log likelihood then takes 800 MB.
MAX_CELLS = 10**8

_ARE_APPROXIMATE = (
    "These draws are from {source} (inference={name!r}), not from the "
    "posterior. ArviZ's loo, compare and psense take them for the posterior's, and so inherit the "
    "approximation's error. For a regression's leave-one-out score use bl.loo, which corrects for "
    "it. Otherwise refit with inference='nuts'."
)


class TreeVariable(NamedTuple):
    """`values` has an axis of pooled draws, and then one for each of `dims`."""

    dims: tuple[str, ...]
    values: Array


@dataclass
class Contents:
    """A tree before it is labelled: by group, its variables. "observed_data" has no draws."""

    is_posterior: bool
    chains: int = _CHAINS
    source: str = "the posterior"
    health: Health | None = None
    groups: dict[str, dict[str, TreeVariable]] = field(default_factory=lambda: {"posterior": {}})
    coords: dict[str, ArrayLike] = field(default_factory=dict)

    def add_rows(
        self,
        positions: Array | range,
        labels: Array,
        weights: Array,
        log_likelihood: Mapping[str, Array],
        predicted: Array,
    ) -> None:
        """Each `log_likelihood` is of one copy of each row. Draws lie along the first axis."""
        if (weights != 1).any():
            warn(
                "Each row's log_likelihood is multiplied by its sample_weight, but ArviZ counts it "
                "as one row: its loo leaves out the whole weight, and its plots ignore weights. "
                "Use bl.loo for a regression, or fit to repeated rows."
            )
        self.coords["row"] = positions
        self.groups["log_likelihood"] = {
            name: TreeVariable(("row",), np.multiply(terms, weights, out=terms))
            for name, terms in log_likelihood.items()
        }
        self.groups["posterior_predictive"] = {"y": TreeVariable(("row",), predicted)}
        self.groups["observed_data"] = {"y": TreeVariable(("row",), labels)}

    def to_tree(self, method: Method) -> "DataTree":
        from arviz_base import dict_to_dataset
        from xarray import DataTree

        def by_chain(values: Array) -> Array:
            return values.reshape(self.chains, len(values) // self.chains, *values.shape[1:])

        datasets = {}
        for group, variables in self.groups.items():
            is_drawn = group != "observed_data"
            datasets[group] = dict_to_dataset(
                {name: by_chain(x) if is_drawn else x for name, (_, x) in variables.items()},
                dims={name: list(dims) for name, (dims, _) in variables.items()},
                coords=self.coords,
                sample_dims=["chain", "draw"] if is_drawn else [],
            )
        tree = DataTree.from_dict(datasets)
        wording = "These draws are from {source}." if self.is_posterior else _ARE_APPROXIMATE
        note = wording.format(source=self.source, name=method.name)
        note += f" {self.health}" if self.health else ""
        for node in (tree, tree["posterior"]):
            # netCDF has no booleans.
            node.attrs.update(inference=method.name, approximate=1 - self.is_posterior, note=note)
        return tree


def draws_of(
    posterior: Posterior, random_state: Seed, is_exact: bool = False
) -> tuple[Array, Contents, np.random.Generator]:
    """Pooled draws, an empty tree for them, and the generator for whatever else is drawn."""
    if isinstance(posterior, SampledPosterior):
        tree = Contents(True, len(posterior.draws))
        if stats := {name: TreeVariable((), x.ravel()) for name, x in posterior.stats.items()}:
            tree.groups["sample_stats"] = stats
        # The same chains always give the same tree.
        return posterior.pooled, tree, generator(0)
    rng = generator(random_state)
    if isinstance(posterior, WeightedPosterior) and (health := posterior.health()):
        # A draw's repeats stay side by side, so that ArviZ's ESS sees them.
        return posterior.pooled, Contents(True, source=posterior.source, health=health), rng
    tree = Contents(True) if is_exact else Contents(False, source=posterior.source)
    return posterior.sample(INDEPENDENT_DRAWS, rng), tree, rng


def refuse_too_many_rows(rows: int, posterior: Posterior) -> None:
    draws = len(posterior.pooled) if isinstance(posterior, SampledPosterior) else INDEPENDENT_DRAWS
    if rows * draws > MAX_CELLS:
        raise ValueError(
            f"to_arviz(X, y) holds every row under every draw, and takes {MAX_CELLS // draws:,} "
            f"rows at most with these {draws:,} draws. X has {rows:,}, which would need "
            f"{8 * rows * draws / 1e9:,.1f} GB. Call to_arviz() without data, or score a "
            "regression with bl.loo."
        )


def draw_labels(proba: Array, rng: np.random.Generator) -> Array:
    """A class for each draw and row, as (draws, rows), from `proba` as (rows, classes, draws)."""
    uniform = rng.random((len(proba), 1, proba.shape[2]))
    return (uniform > proba[:, :-1].cumsum(axis=1)).sum(axis=1).T
