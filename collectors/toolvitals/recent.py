"""Bounded memory in plain dicts, which, unlike a cache class, can be saved in a checkpoint as they are."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def keep(table: dict[Key, Value], key: Key, value: Value, limit: int) -> Value:
    """Store the value as the newest entry, and past the limit forget the oldest.

    >>> table = {"a": 1, "b": 2}
    >>> keep(table, "a", 3, limit=2), keep(table, "c", 4, limit=2), table
    (3, 4, {'a': 3, 'c': 4})
    """
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
    return value
