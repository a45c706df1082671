"""From what the user passed to a `pymc.Model`. Importing this does not import PyMC."""

from copy import copy
from typing import Any


def _packages(thing: object) -> set[str]:
    return {kind.__module__.partition(".")[0] for kind in type(thing).__mro__}


def is_model(thing: object) -> bool:
    """Whether this is PyMC's or Bambi's, told without importing either."""
    return bool(_packages(thing) & {"pymc", "bambi"})


def is_bambi(thing: object) -> bool:
    return "bambi" in _packages(thing)


def pymc_model_of(given: Any) -> Any:
    import pymc as pm

    if is_bambi(given):
        import bambi

        if isinstance(given, bambi.Model):
            # Building sets attributes, and the user's model must stay as it is.
            built = given if given.built else copy(given)
            if not built.built:
                with pm.Model(model=None):
                    built.build()
            return built.backend.model
    # PyMC 6's frozen models do not extend its `Model`.
    if not hasattr(given, "free_RVs"):
        raise ValueError(f"compare takes a pymc.Model or a bambi.Model, not {type(given)}.")
    return given
