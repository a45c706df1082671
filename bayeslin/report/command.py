"""A report's remedies as the command spells them, for a reader who came by the command."""

import shlex
from argparse import ArgumentParser
from dataclasses import asdict, dataclass
from typing import Self

from bayeslin.inference.base import Method
from bayeslin.inference.nuts import NUTS


@dataclass(frozen=True)
class Command:
    """`source` holds the arguments that name the data and the model, and `judged` the rest."""

    source: list[str]
    judged: list[str]

    @classmethod
    def of(cls, typed: list[str]) -> Self:
        """From the words that followed `bayeslin report`."""
        parser = ArgumentParser(add_help=False)
        parser.add_argument("--quick", action="store_true")
        for option in "--methods", "--test", "--nuts", "--out":
            parser.add_argument(option)
        given, source = parser.parse_known_args(typed)
        kept = {"--methods": given.methods, "--test": given.test}
        return cls(source, [word for pair in kept.items() if pair[1] for word in pair])

    def fitting(self, method: Method) -> str:
        settings = nuts_option(method) if isinstance(method, NUTS) else []
        choice = settings or ["--inference", method.name]
        return shlex.join(["bayeslin", "fit", *self.source, *choice])

    def comparing(self, reference: NUTS | None) -> str:
        settings = nuts_option(reference) if reference else []
        return shlex.join(["bayeslin", "report", *self.source, *self.judged, *settings])


def nuts_option(settings: NUTS) -> list[str]:
    """It is empty for the default settings."""
    usual = asdict(NUTS())
    changed = [f"{key}={value}" for key, value in asdict(settings).items() if value != usual[key]]
    return ["--nuts", ",".join(changed)] if changed else []
