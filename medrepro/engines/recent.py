"""A cache that holds a number of bytes, and drops what was used longest ago."""

from collections import OrderedDict
from collections.abc import Iterator
from typing import Generic, TypeVar

K = TypeVar("K")
V = TypeVar("V")

_MOST_ENTRIES = 512  # so that going through its keys stays quick


class Recent(Generic[K, V]):
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes, self._bytes = most_bytes, 0
        self._entries: OrderedDict[K, tuple[V, int]] = OrderedDict()

    def __iter__(self) -> Iterator[K]:
        return iter(self._entries)

    def __contains__(self, key: K) -> bool:
        return key in self._entries

    def __getitem__(self, key: K) -> V:
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def add(self, key: K, value: V, size: int) -> None:
        """Keep a value under a key that is not there yet. The newest always stays, whatever its size."""
        self._entries[key] = value, size
        self._bytes += size
        while len(self._entries) > (1 if self._bytes > self._most_bytes else _MOST_ENTRIES):
            self._bytes -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        self._entries.clear()
        self._bytes = 0
