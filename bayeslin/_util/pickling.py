"""The hooks that `pickle` calls. They hand over to `storage.pickles`, imported on first use."""

import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, SupportsIndex


def _pickles() -> ModuleType:
    return import_module("bayeslin.storage.pickles")


class Stored:
    """The base of every stored class: its pickles record their format, and old ones migrate."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        # A pickle names the tag, as a file does, so that the class is free to move.
        if tag := _pickles().tag_of(type(self)):
            return blank, (tag,), self.__getstate__()
        return super().__reduce_ex__(protocol)

    def __getstate__(self) -> dict[str, Any]:
        return _pickles().versioned_state(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_pickles().migrated_state(type(self), state))


def blank(tag: str) -> Any:
    """An object with no fields yet. Pickles name this function, so it must stay here."""
    return object.__new__(_pickles().pickled_class(tag))


def moved_classes(module: str) -> Callable[[str], type]:
    """A `__getattr__` for a module, which finds the classes that an old pickle expects in it."""

    def find(name: str) -> type:
        if name[:1].isupper() and (kind := _pickles().moved_class(module, name)):
            return kind
        raise AttributeError(f"module {module!r} has no attribute {name!r}")

    return find


class FormerModules:
    """An import hook that stands in for the modules which old pickles name, and which are gone."""

    @classmethod
    def install(cls) -> None:
        # Last, so that it is asked only for modules that do not exist.
        sys.meta_path.append(cls())

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.startswith("bayeslin.") and _pickles().is_former_module(name):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Python's plain module will do."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = moved_classes(module.__name__)
