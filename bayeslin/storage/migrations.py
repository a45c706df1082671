"""Bringing the records of an older file up to today's classes.

When a stored class gains, loses or renames a field, or a field changes its meaning, add a step to
`STEPS`. That raises the format's version. Then run `tests/storage/write_samples.py`.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

# A stored object: its tag, and its fields by name, already decoded.
Record: TypeAlias = tuple[str, dict[str, Any]]

# The step at index i takes any record of version i + 1 to version i + 2.
STEPS: list[Callable[[Record], Record]] = []


def current_version() -> int:
    return len(STEPS) + 1


def migrate(record: Record, version: int) -> Record:
    for step in STEPS[version - 1 :]:
        record = step(record)
    return record
