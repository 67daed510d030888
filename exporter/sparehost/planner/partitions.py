"""Step 3: from overlapping cliques to disjoint partitions.

`separate` works on the hosts that run VMs. Each ready spare first keeps a group of its sources, so that what is stored
stays. The other hosts join those groups or form new ones, smallest clique first, because a host in a small clique has
few other choices. `repair` then finds a place for each host that is still alone, if need be by breaking up pairs.

`recruit` gives each empty host to the down host, lone host or group that needs it most. A group together with its
empty hosts is a partition.
"""

import heapq
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from sparehost.fit.links import Links
from sparehost.fit.recovery import neediest_first
from sparehost.model.hostset import HostSet, first, has, members, set_of, union
from sparehost.model.policy import Policy
from sparehost.planner.cliques import Cliques
from sparehost.planner.matching import match


class Group:
    def __init__(self, links: Links, loaded: HostSet, spare: int | None = None) -> None:
        self._links = links
        self.spare = spare
        """The ready spare that this group is kept for."""
        self.loaded = loaded
        self.admits = self._admissible()
        """The loaded hosts that fit every member."""

    @property
    def size(self) -> int:
        return self.loaded.bit_count() + (self.spare is not None)

    def add(self, host: int) -> None:
        self.loaded |= 1 << host
        self.admits &= self._links.mutual[host]

    def remove(self, host: int) -> None:
        self.loaded &= ~(1 << host)
        self.admits = self._admissible()

    def _admissible(self) -> HostSet:
        links = self._links
        admits = links.loaded if self.spare is None else served_by(links, self.spare)
        for host in members(self.loaded):
            admits &= links.mutual[host]
        return admits


def served_by(links: Links, spare: int) -> HostSet:
    """The loaded hosts that could share a partition with this empty one."""
    return links.loaded & links.into[spare] & links.sizes.same_as(spare)


class Grouping:
    def __init__(self, links: Links) -> None:
        self.links = links
        self.groups: list[Group] = []
        self.lone = links.loaded
        self._group_of: dict[int, Group] = {}

    def form(self, hosts: HostSet, spare: int | None = None) -> None:
        """Make a group of lone hosts."""
        group = Group(self.links, hosts, spare)
        self.groups.append(group)
        self._group_of.update(dict.fromkeys(members(hosts), group))
        self.lone &= ~hosts

    def join(self, host: int, group: Group) -> None:
        group.add(host)
        self._group_of[host] = group
        self.lone &= ~(1 << host)

    def leave(self, host: int) -> None:
        self._group_of.pop(host).remove(host)
        self.lone |= 1 << host

    def dissolve(self, group: Group) -> None:
        self.groups.remove(group)
        self.lone |= group.loaded

    def neighbours(self, host: int) -> Iterator[Group]:
        """The groups in which this host is linked with some member, its own among them."""
        peers = self.links.mutual[host] & ~self.lone
        while peers:
            group = self._group_of[first(peers)]
            peers &= ~group.loaded
            yield group

    def homes(self, host: int) -> list[Group]:
        """The other groups that this host fits: those with a ready spare first, then the largest."""
        fitting = [g for g in self.neighbours(host) if has(g.admits & ~g.loaded, host)]
        return sorted(fitting, key=lambda group: (group.spare is None, -group.size))

    def merge_away(self, *, kept: bool) -> None:
        """Dissolve each group whose members all fit elsewhere, because every group costs a spare."""
        candidates = [group for group in self.groups if (group.spare is not None) == kept]
        for group in sorted(candidates, key=lambda group: (group.size, -first(group.loaded))):
            if moves := self._rehoming(group):
                self.dissolve(group)
                for host, home in moves:
                    self.join(host, home)

    def _rehoming(self, group: Group) -> list[tuple[int, Group]]:
        # The members are linked with each other, so one's move never stands in the way of the next.
        moves = []
        for host in members(group.loaded):
            homes = [home for home in self.homes(host) if group.spare is None or home.spare is not None]
            if not homes:
                return []
            moves.append((host, homes[0]))
        return moves


def separate(links: Links, cliques: Cliques, ready: Mapping[int, HostSet]) -> Grouping:
    """`ready` holds the sources of each ready spare."""
    grouping = Grouping(links)
    _keep(grouping, cliques, ready)
    for host in members(grouping.lone & union(group.admits for group in grouping.groups)):
        if homes := grouping.homes(host):
            grouping.join(host, homes[0])
    grouping.merge_away(kept=True)

    for clique in cliques.among(grouping.lone):
        if (clique & grouping.lone).bit_count() > 1:
            grouping.form(clique & grouping.lone)
    repair(grouping, covered=union(ready.values()))
    grouping.merge_away(kept=False)
    return grouping


def _keep(grouping: Grouping, cliques: Cliques, ready: Mapping[int, HostSet]) -> None:
    """Give each ready spare the largest clique of its sources that is still free, largest first."""
    sources = {spare: hosts & served_by(grouping.links, spare) for spare, hosts in ready.items()}
    # Sets only shrink, so each entry is an upper bound that is checked when it comes to the top.
    queue = sorted((-hosts.bit_count(), spare) for spare, hosts in sources.items())
    while queue:
        bound, spare = heapq.heappop(queue)
        kept = cliques.largest(sources[spare] & grouping.lone)
        if not kept:
            continue
        if kept.bit_count() < -bound:
            heapq.heappush(queue, (-kept.bit_count(), spare))
        else:
            grouping.form(kept, spare)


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


class _Recruiter:
    """A group or a lone host, and the empty hosts that it has gained."""

    def __init__(self, links: Links, loaded: HostSet, empty: HostSet) -> None:
        self._links = links
        self.loaded = loaded
        self.recruits: HostSet = 0
        self.fits = empty
        for host in members(loaded):
            self.fits &= links.onto[host] & links.sizes.same_as(host)

    def take(self, host: int) -> None:
        self.recruits |= 1 << host
        self.fits &= self._links.sizes.same_as(host)

    def shortage(self, policy: Policy) -> tuple[bool, int]:
        empty = self.recruits.bit_count()
        return not empty, self._links.quotas.of(self.loaded, policy).spare_count(
            self.loaded.bit_count() + empty + 1
        ) - empty


def recruit(
    grouping: Grouping,
    policy: Policy,
    *,
    empty: HostSet,
    ready: Mapping[int, HostSet],
    stranded: HostSet,
    barred: HostSet,
    flapping: HostSet,
) -> tuple[list[HostSet], dict[int, int]]:
    """The finished partitions, and the empty host given to each `stranded` down host."""
    links = grouping.links
    recruiters = []
    for group in grouping.groups:
        recruiters.append(_Recruiter(links, group.loaded, empty))
        if group.spare is not None:
            recruiters[-1].take(group.spare)
    empty &= ~set_of(group.spare for group in grouping.groups if group.spare is not None)
    recruiters.sort(key=lambda recruiter: first(recruiter.loaded))
    lone = [_Recruiter(links, 1 << host, empty) for host in links.busiest_first(grouping.lone)]
    recruiters = lone + recruiters

    for host in members(empty & set_of(ready)):
        homes = [r for r in recruiters if r.loaded & ready[host] and has(r.fits, host)]
        if homes:
            max(homes, key=lambda r: (r.loaded & ready[host]).bit_count()).take(host)
            empty &= ~(1 << host)

    # One matching serves down hosts, then lone hosts, then groups that have no empty host at all.
    down = neediest_first(links, stranded & ~links.doubtful)
    needy = {first(r.loaded): r for r in recruiters if not r.recruits}
    wishes = {host: links.onto[host] & links.sizes.same_as(host) for host in down}
    wishes |= {host: recruiter.fits for host, recruiter in needy.items()}
    tiers = (empty & ~barred & ~flapping, empty & ~barred & flapping)
    given = match({host: [own for tier in tiers for own in members(wish & tier)] for host, wish in wishes.items()})
    for taker in needy.keys() & given.keys():
        needy[taker].take(given[taker])
    empty &= ~set_of(given.values())

    open_to_more = [recruiter for recruiter in recruiters if recruiter.fits & empty]
    for host in members(empty):
        if homes := [recruiter for recruiter in open_to_more if has(recruiter.fits, host)]:
            max(homes, key=lambda recruiter: recruiter.shortage(policy)).take(host)

    partitions = [r.loaded | r.recruits for r in recruiters if (r.loaded | r.recruits).bit_count() > 1]
    return sorted(partitions, key=first), {host: given[host] for host in down if host in given}
