"""Python source that rebuilds an estimator, and that repeats a whole comparison."""

import inspect
import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

import bayeslin
from bayeslin.agreement.findings import LEFT_OUT, Findings, final_step
from bayeslin.agreement.verdicts import Tolerances

# A prior's matrix of more numbers than this would bury the code, and swell the page.
_MOST_NUMBERS = 2500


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
            return (
                f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
            )
        if hasattr(value, "__name__"):
            return self._name(value) or self._left_to_user(value.__name__)
        if (is_dataclass(value) or hasattr(value, "get_params")) and (
            maker := self._name(type(value))
        ):
            return f"{maker}({', '.join(self._arguments(value))})"
        return self._left_to_user(f"a {type(value).__name__}")

    def _arguments(self, made: Any) -> list[str]:
        """Those of its constructor that are not at their defaults."""
        written = []
        for name, parameter in inspect.signature(type(made)).parameters.items():
            value = getattr(made, name, parameter.default)
            if repr(value) != repr(parameter.default):
                written.append(f"{name}={self.write(value)}")
        return written

    def _name(self, thing: Any) -> str | None:
        """A class or function by its shortest import path, if it has one."""
        name = thing.__name__
        parts = (getattr(thing, "__module__", None) or "numpy").split(".")
        for module in (".".join(parts[:end]) for end in range(1, len(parts) + 1)):
            if module != "__main__" and getattr(sys.modules.get(module), name, None) is thing:
                if module in (bayeslin.__name__, f"{bayeslin.__name__}.families"):
                    return f"bl{module.removeprefix(bayeslin.__name__)}.{name}"
                self.imports.add(f"from {module} import {name}")
                return name
        return None

    def _left_to_user(self, what: str) -> str:
        variable = f"your_value_{len(self.missing) + 1}"
        self.missing.append(f"{variable} ({what})")
        return variable


def selecting_line(findings: Findings, inference: Any, predictive: str) -> str:
    """The user's classifier with another inference and predictive, the first always spelt out."""
    chosen = clone(final_step(findings.estimator)).set_params(predictive=predictive)
    writer = Writer()
    others = [text for text in writer._arguments(chosen) if not text.startswith("inference=")]
    arguments = ", ".join([f"inference={writer.write(inference)}", *others])
    return f"{writer._name(type(chosen)) or type(chosen).__name__}({arguments})"


def comparing_line(findings: Findings, reference: Any) -> str:
    """The same comparison, of the same methods on the same data, against another reference."""
    options = _options(findings, Writer(), reference)
    return f"bl.compare(estimator, X, y, {', '.join(f'{k}={v}' for k, v in options.items())})"


def _options(findings: Findings, writer: Writer, reference: Any) -> dict[str, str]:
    methods: Any = {label: findings._classifier(label).inference for label in findings._methods}
    if all(label == inference for label, inference in methods.items()):
        methods = list(methods)
    options = {"methods": writer.write(methods)} | {name: name for name in _more_data(findings)}
    if reference is not None:
        options["reference"] = writer.write(reference)
    usual = vars(Tolerances())
    if changed := {k: v for k, v in vars(findings.tolerances).items() if v != usual[k]}:
        options["tolerances"] = writer.write(changed)
    return options | {"random_state": str(findings.seed)}


def _more_data(findings: Findings) -> list[str]:
    """The arguments that were given beside X and y."""
    data = []
    if findings.test:
        data += ["X_test", "y_test"] if findings.test.y is not None else ["X_test"]
    return data + ["sample_weight"] * _is_weighted(findings)


def reproducing_code(findings: Findings, data_code: str | None) -> str:
    writer = Writer()
    estimator = writer.write(findings.estimator)
    options = _options(findings, writer, findings.runs[0] if findings.explicit_reference else None)
    data = ["X", "y", *_more_data(findings)]
    undefined = [name for name in data if name not in (data_code or "")] + writer.missing
    arguments = "".join(f"    {name}={value},\n" for name, value in options.items())
    blocks = [
        "\n".join([*sorted(writer.imports, reverse=True), "import bayeslin as bl"]),
        (data_code or "").strip(),
        f"# First define {', '.join(undefined)}, as for this report." if undefined else "",
        f"estimator = {estimator}\nresult = bl.compare(\n    estimator, X, y,\n{arguments})\n"
        'result.to_html("report.html")',
    ]
    return "\n\n".join(filter(None, blocks))


def _is_weighted(findings: Findings) -> bool:
    training = findings.training
    # Gaps are the only sign of left-out rows in a saved comparison that lacks the statement.
    has_gaps = training.positions[-1] >= len(training.positions)
    return bool((training.weights != 1).any() or has_gaps or LEFT_OUT in findings.statements)
