"""Sets of hosts as integers: bit `i` stands for the `i`-th host by name.

Intersecting two sets of 10,000 hosts is then one quick operation, and equal sets fold in a dict.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import TypeVar

HostSet = int
_Key = TypeVar("_Key", bound=Hashable)


def members(hosts: HostSet) -> list[int]:
    """Positions in the set, which is also name order."""
    digits = bin(hosts)[:1:-1]
    found, position = [], digits.find("1")
    while position >= 0:
        found.append(position)
        position = digits.find("1", position + 1)
    return found


def first(hosts: HostSet) -> int:
    return (hosts & -hosts).bit_length() - 1


def has(hosts: HostSet, position: int) -> bool:
    return bool(hosts >> position & 1)


def set_of(positions: Iterable[int]) -> HostSet:
    hosts = 0
    for position in positions:
        hosts |= 1 << position
    return hosts


def union(sets: Iterable[HostSet]) -> HostSet:
    hosts = 0
    for one in sets:
        hosts |= one
    return hosts


def fold(keyed: Iterable[tuple[_Key, int]]) -> dict[_Key, HostSet]:
    """The hosts that share each key."""
    folded: defaultdict[_Key, list[int]] = defaultdict(list)
    for key, position in keyed:
        folded[key].append(position)
    return {key: set_of(positions) for key, positions in folded.items()}


class HostIndex:
    """Translates between names and sets."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = tuple(names)
        self.position = {name: position for position, name in enumerate(self.names)}
        self._sets: dict[tuple[str, ...], HostSet] = {}
        self._names: dict[HostSet, tuple[str, ...]] = {}

    def set_of(self, names: Iterable[str]) -> HostSet:
        """Unknown names are left out."""
        return set_of(self.position[name] for name in names if name in self.position)

    def names_of(self, hosts: HostSet) -> tuple[str, ...]:
        return tuple(self.names[position] for position in members(hosts))

    # Sibling spares have the same sources but for themselves, so the next two do the work once for all.

    def source_set(self, target: str, sources: Sequence[str]) -> HostSet:
        own = bisect_left(sources, target)  # Sources out of order only miss the cache.
        everyone = (*sources[:own], target, *sources[own:])
        hosts = self._sets.get(everyone)
        if hosts is None:
            hosts = self._sets[everyone] = self.set_of(everyone)
        return hosts & ~self.set_of([target])

    def source_names(self, target: int, sources: HostSet) -> tuple[str, ...]:
        everyone = sources | 1 << target
        if everyone not in self._names:
            self._names[everyone] = self.names_of(everyone)
        names = self._names[everyone]
        own = bisect_left(names, self.names[target])
        return names[:own] + names[own + 1 :]
