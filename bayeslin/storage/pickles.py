"""Pickles record their format's version, and old ones take the same migrations as saved files.

`pickle` restores an object's parts before the object, as the codec does, so a migration sees the
same fields either way.
"""

from dataclasses import fields, is_dataclass
from functools import cached_property

from bayeslin.storage.migrations import NEW_TAGS, Fields, current_version, migrate
from bayeslin.storage.moved import FORMER_MODULES, MOVED
from bayeslin.storage.tags import CLASSES, class_at, class_of, tag_of

# A pickle without this key is of version 1.
VERSION_KEY = "_bayeslin_format"


def versioned_state(stored: object) -> Fields:
    """An object's attributes and the version. Caches are left out: some are large."""
    return _without_caches(type(stored), vars(stored)) | {VERSION_KEY: current_version()}


def pickled_class(tag: str) -> type:
    if (tag := NEW_TAGS.get(tag, tag)) not in CLASSES:
        raise ValueError(f"This pickle holds a {tag!r} of a newer bayeslin. Upgrade bayeslin.")
    return class_of(tag)


def migrated_state(kind: type, pickled: Fields) -> Fields:
    """Today's attributes for an object of class `kind`, from a pickle of any version."""
    state = dict(pickled)
    version = state.pop(VERSION_KEY, 1)
    if version == current_version():
        return state
    if version > current_version():
        raise ValueError(
            f"This {kind.__name__} was pickled in format {version} by a newer bayeslin, and this "
            f"one reads up to format {current_version()}. Upgrade bayeslin."
        )
    state = _without_caches(kind, state)
    # A user's subclass migrates as the class of ours that it extends.
    if tag := next(filter(None, map(tag_of, kind.__mro__)), None):
        state = migrate(tag, state, version)
    if is_dataclass(kind) and tag_of(kind):
        # This also drops the caches that have since lost their names.
        return {item.name: state[item.name] for item in fields(kind)}
    return state


def _without_caches(kind: type, state: Fields) -> Fields:
    caches = {name for name in state if isinstance(getattr(kind, name, None), cached_property)}
    return {name: value for name, value in state.items() if name not in caches}


def is_former_module(module: str) -> bool:
    """Whether old pickles may name this module, or one inside it."""
    former = [f"{at}.{name}." for at, names in FORMER_MODULES.items() for name in names.split()]
    if f"{module}.".startswith(tuple(former)):
        return True
    return any(f"bayeslin.{path}".startswith((f"{module}:", f"{module}.")) for path in MOVED)


def moved_class(module: str, name: str) -> type | None:
    """Today's class for one that was `name` in `module`."""
    spelt = (tag for tag in CLASSES | NEW_TAGS if tag.replace("_", "") == name.lower())
    home = MOVED.get(f"{module.removeprefix('bayeslin.')}:{name}") or next(spelt, "")
    return class_at(CLASSES.get(NEW_TAGS.get(home, home), home)) if home else None
