"""The bounded memory of the file readers and the span join."""

from collections import OrderedDict
from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Recent(Generic[K, V]):
    """A mapping that forgets what was set longest ago."""

    def __init__(self, capacity: int, items: Iterable[tuple[K, V]] = ()) -> None:
        self._items = OrderedDict(items)
        self._capacity = capacity
        self.get = self._items.get
        self.pop = self._items.pop
        self.items = self._items.items
        self.clear = self._items.clear

    def __setitem__(self, key: K, value: V) -> None:
        self._items[key] = value
        self._items.move_to_end(key)
        if len(self._items) > self._capacity:
            self._items.popitem(last=False)
