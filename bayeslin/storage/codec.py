"""Objects to JSON and back. What JSON lacks is written `{tag: contents}`."""

import math
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from enum import Enum
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from bayeslin._util.arrays import Array
from bayeslin._util.messages import listing
from bayeslin.storage.migrations import NEW_TAGS, migrate
from bayeslin.storage.tags import class_of, tag_of
from bayeslin.storage.values import FORMS


def encode(value: Any, number_of: Callable[[Array], int]) -> Any:
    """Arrays of numbers or text are kept outside the JSON, each under its `number_of`."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is list:
        return [encode(item, number_of) for item in value]
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return {"array": number_of(value)}
    if tag := tag_of(kind):
        # A dataclass's fields leave out what it has cached.
        names = [item.name for item in fields(value)] if is_dataclass(value) else vars(value)
        return {tag: {name: encode(getattr(value, name), number_of) for name in names}}
    # The form of a base class would not stand in for these.
    if kind is Pipeline or not isinstance(value, Pipeline | Enum):
        for tag, form in FORMS.items():
            if isinstance(value, form.kind):
                return {tag: encode(form.split(value), number_of)}
    raise ValueError(
        f"Cannot save a {kind.__module__}.{kind.__qualname__}. A saved file holds no code, so "
        "it takes only bayeslin's own estimators, pipelines of them, and plain values such as "
        "text, numbers and dates. Replace this one, or use pickle."
    )


def decode(node: Any, array: Callable[[int], Array], version: int) -> Any:
    """Builds only `FORMS` and stored classes: a tag is a key, never a name to import."""
    if isinstance(node, list):
        return [decode(item, array, version) for item in node]
    if not isinstance(node, dict):
        return node
    ((tag, contents),) = node.items()
    if tag == "array":
        return array(contents)
    if tag in FORMS:
        return FORMS[tag].join(*decode(contents, array, version))
    state = {name: decode(item, array, version) for name, item in contents.items()}
    tag = NEW_TAGS.get(tag) or tag
    return _restore(tag, migrate(tag, state, version))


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
