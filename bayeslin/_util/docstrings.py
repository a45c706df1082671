"""Describing an argument or an attribute once, for every public name that has it."""

import inspect
import re
import sys
import textwrap
from typing import Any

_REFERENCE = re.compile(r"^( *)(\w+(?:, \w+)*) : as in (\w+)$", re.MULTILINE)


class SharesDocstrings:
    """A line such as `X, y : as in fit` becomes those entries, so `help()` shows them in full.

    It may name a method, a base class, or another class of the same module.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not cls.__module__.startswith("bayeslin."):
            return
        sources = dict(vars(sys.modules[cls.__module__]))
        for base in reversed(cls.__mro__):
            sources[base.__name__] = base
            sources |= {name: member for name, member in vars(base).items() if member.__doc__}

        def entries(reference: re.Match[str]) -> str:
            indent, names, source = reference.groups()
            text = _REFERENCE.sub(entries, inspect.cleandoc(sources[source].__doc__))
            patterns = (rf"(?m)^{name} : .*(?:\n +.*)+" for name in names.split(", "))
            return textwrap.indent("\n".join(re.findall(p, text)[0] for p in patterns), indent)

        for member in cls, *filter(inspect.isfunction, map(inspect.unwrap, vars(cls).values())):
            member.__doc__ = member.__doc__ and _REFERENCE.sub(entries, member.__doc__)
