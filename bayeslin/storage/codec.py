"""Objects to JSON and back. What JSON lacks is written `{tag: contents}`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.storage.migrations import NEW_TAGS, migrate
from bayeslin.storage.tags import class_of, tag_of
from bayeslin.storage.values import FORMS


def state_of(stored: Any) -> dict[str, Any]:
    """A dataclass's fields, without what it has cached, or an estimator's attributes."""
    if is_dataclass(stored):
        return {item.name: getattr(stored, item.name) for item in fields(stored)}
    return dict(vars(stored))


@dataclass
class Encoder:
    """Collects in `arrays` each array of numbers or text that it meets, once."""

    arrays: list[Array] = field(default_factory=list)
    _numbers: dict[int, int] = field(default_factory=dict)

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return {"array": self._number(value)}
        if tag := tag_of(kind):
            return {tag: {name: self.encode(item) for name, item in state_of(value).items()}}
        # The form of a base class would not stand in for these.
        if kind is Pipeline or not isinstance(value, Pipeline | Enum):
            for tag, form in FORMS.items():
                if isinstance(value, form.kind):
                    return {tag: self.encode(form.split(value))}
        raise ValueError(
            f"Cannot save a {kind.__module__}.{kind.__qualname__}. A saved file holds no code, so "
            "it takes only bayeslin's own estimators, pipelines of them, and plain values such as "
            "text, numbers and dates. Replace this one, or use pickle."
        )

    def _number(self, array: Array) -> int:
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return self._numbers[id(array)]


@dataclass(frozen=True)
class Decoder:
    """Builds only `FORMS` and stored classes: a tag is a key, never a name to import."""

    array: Callable[[int], Array]
    version: int

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if not isinstance(node, dict):
            return node
        ((tag, contents),) = node.items()
        if tag == "array":
            return self.array(contents)
        if tag in FORMS:
            return FORMS[tag].join(*self.decode(contents))
        state = {name: self.decode(item) for name, item in contents.items()}
        tag = NEW_TAGS.get(tag) or tag
        return _restore(tag, migrate(tag, state, self.version))


def _restore(tag: str, state: dict[str, Any]) -> Any:
    kind = class_of(tag)
    if is_dataclass(kind):
        wrong = set(state) ^ {item.name for item in fields(kind)}
    else:
        wrong = {name for name in state if hasattr(kind, name)}
    if wrong:
        raise ValueError(f"its {tag} record has or lacks {listing(sorted(wrong))}")
    # The state was checked when it was fitted, so no constructor need run.
    restored: Any = object.__new__(kind)
    vars(restored).update(state)
    return restored
