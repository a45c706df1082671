"""The subject of a `check` from a pickle of format 1, which kept its gaps and nothing else."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NoReturn

from bayeslin.comparison.subject import ComparedRows, Subject


@dataclass(frozen=True, eq=False)
class GapsOnly(Subject):
    statements: Mapping[str, str]
    compared: ComparedRows

    name = setting = "A regression"
    lacks = (
        "this result was pickled without its fit, rows or draws, so call bayeslin.check on the "
        "fit again"
    )

    @property
    def rows(self) -> ComparedRows:
        return self.compared

    def selecting(self, *_: object, **__: object) -> NoReturn:
        raise ValueError(f"There is no code to give: {self.lacks}.")

    call = selecting
