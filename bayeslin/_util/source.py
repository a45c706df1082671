"""Python source that rebuilds a value, such as an estimator."""

import inspect
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

# A prior's matrix of more numbers than this would bury the code, and swell the page.
_MOST_NUMBERS = 2500
# Their names are reached through `bl`, wherever they are defined.
_PUBLIC = ("bayeslin", "bayeslin.families")


@dataclass
class Writer:
    """Writes values as expressions, and keeps what those need: imports, and the user's own."""

    imports: set[str] = field(default_factory=set)
    missing: list[str] = field(default_factory=list)

    def write(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str):
            return json.dumps(value, ensure_ascii=False) if value.isprintable() else repr(value)
        if isinstance(value, float) and not np.isfinite(value):
            return f'float("{value}")'
        if value is None or isinstance(value, int | float | slice | range):
            return repr(value)
        if isinstance(value, np.ndarray | pd.Series | pd.Index | pd.DataFrame):
            if value.size > _MOST_NUMBERS:
                return self._left_to_user(f"an array of shape {value.shape}")
            self.imports.add("import numpy as np")
            return f"np.array({self.write(np.asarray(value).tolist())})"
        if isinstance(value, Mapping):
            return f"{{{', '.join(f'{self.write(k)}: {self.write(v)}' for k, v in value.items())}}}"
        if isinstance(value, list | tuple):
            items = ", ".join(map(self.write, value))
            comma = "," if len(value) == 1 else ""
            return f"[{items}]" if isinstance(value, list) else f"({items}{comma})"
        if getattr(value, "is_given", False):
            return self._left_to_user("your own approximation")
        if hasattr(value, "__name__"):
            return self.name_of(value) or self._left_to_user(value.__name__)
        if (is_dataclass(value) or hasattr(value, "get_params")) and (
            maker := self.name_of(type(value))
        ):
            return f"{maker}({', '.join(self.arguments(value))})"
        return self._left_to_user(f"a {type(value).__name__}")

    def arguments(self, made: Any) -> list[str]:
        """Those of its constructor that are not at their defaults."""
        written = []
        for name, parameter in inspect.signature(type(made)).parameters.items():
            value = getattr(made, name, parameter.default)
            if repr(value) != repr(parameter.default):
                written.append(f"{name}={self.write(value)}")
        return written

    def import_lines(self) -> list[str]:
        """The imports, with one line for each module."""
        names: dict[str, list[str]] = {}
        for line in sorted(self.imports):
            start, _, name = line.rpartition(" ")
            names.setdefault(start, []).append(name)
        return sorted((f"{start} {', '.join(names[start])}" for start in names), reverse=True)

    def name_of(self, thing: Any) -> str | None:
        """A class or function by its shortest import path, if it has one."""
        name = thing.__name__
        parts = (getattr(thing, "__module__", None) or "numpy").split(".")
        packages = (".".join(parts[:end]) for end in range(1, len(parts) + 1))
        for module in (*_PUBLIC, *packages):
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
                if module in _PUBLIC:
                    return f"bl{module.removeprefix('bayeslin')}.{name}"
                self.imports.add(f"from {module} import {name}")
                return name
        return None

    def _left_to_user(self, what: str) -> str:
        variable = f"your_value_{len(self.missing) + 1}"
        self.missing.append(f"{variable} ({what})")
        return variable
