"""Step 3, repair: find a place for each host that the overlaps left alone."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from sparehost.model.hostset import HostSet, first, has, members
from sparehost.planner.groups import Group, Grouping


class _Shift(NamedTuple):
    """`host` takes `partner` out of `pair`, whose other member then needs a place."""

    host: int
    partner: int
    pair: Group


def repair(grouping: Grouping, covered: HostSet) -> None:
    """Hosts in `covered` have a ready spare, and are the last to be borrowed."""
    before = None
    while grouping.lone != before:
        before = grouping.lone
        for host in members(before):
            if has(grouping.lone, host):
                _place(grouping, host, covered)


def _place(grouping: Grouping, start: int, covered: HostSet) -> None:
    """Search for the shortest chain of pairs at whose end a displaced host finds a place."""
    queue: deque[tuple[int, tuple[_Shift, ...]]] = deque([(start, ())])
    displaced = 1 << start
    while queue:
        host, chain = queue.popleft()
        untouched = [g for g in grouping.neighbours(host) if all(g is not shift.pair for shift in chain)]
        if finish := _direct_move(grouping, host, untouched, grouping.lone & ~(1 << start), covered):
            for shift in chain:
                grouping.dissolve(shift.pair)
                grouping.form(1 << shift.host | 1 << shift.partner)
            finish()
            return
        for pair in untouched:
            if pair.spare is None and pair.size == 2:
                for partner in members(pair.loaded & grouping.links.mutual[host]):
                    if other := pair.loaded & ~(1 << partner) & ~displaced:
                        displaced |= other
                        queue.append((first(other), (*chain, _Shift(host, partner, pair))))


def _direct_move(
    grouping: Grouping, host: int, groups: list[Group], lone: HostSet, covered: HostSet
) -> Callable[[], None] | None:
    """Join a group, else pair up, else borrow from a group that can spare a member."""
    peers = grouping.links.mutual[host]
    for home in grouping.homes(host):
        if home in groups:
            return partial(grouping.join, host, home)
    if peers & lone:
        return partial(grouping.form, 1 << host | 1 << first(peers & lone))
    lenders = [group for group in groups if group.size >= 3]
    if not lenders:
        return None
    offered = min(lenders, key=lambda group: (group.spare is not None, -group.size)).loaded & peers
    return partial(_borrow, grouping, host, first(offered & ~covered or offered))


def _borrow(grouping: Grouping, host: int, partner: int) -> None:
    grouping.leave(partner)
    grouping.form(1 << host | 1 << partner)
