"""Step 5: which stored spares are ready, whom they protect, and how many failures they can take at once."""

import copy
import heapq
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple, Self

from sparehost.fit.claims import claim_fault, sound_claims
from sparehost.fit.links import Links
from sparehost.model.hostset import HostSet, fold, has, members, set_of, union
from sparehost.model.lifecycle import claim_has_ended, in_due_phase
from sparehost.model.names import listed_vms
from sparehost.model.plan import Partition
from sparehost.model.reservation import Breakage, Phase, Reservation
from sparehost.planner.matching import match_down_hosts, set_aside
from sparehost.report.reasons import Reason
from sparehost.report.report import HostVerdict
from sparehost.text import counted, timestamp
from sparehost.verdict.pairs import Finding

_BREAKAGES = {
    Breakage.HOST_DOWN: "is down",
    Breakage.HOST_DISABLED: "is disabled or excluded",
    Breakage.HOST_GONE: "is no longer in the inventory",
    Breakage.DRAIN_FAILED: "could not be drained",
}
_UP_ORDER = (Reason.NOT_WRITTEN, Reason.MAINTENANCE, Reason.SPARE_NOT_EMPTY, Reason.SPARE_IN_USE, Reason.SPARE_BROKEN)
_DOWN_ORDER = (Reason.SPARE_IN_USE, Reason.NOT_WRITTEN, Reason.SPARE_NOT_EMPTY, Reason.SPARE_BROKEN, Reason.MAINTENANCE)


class _Wait(NamedTuple):
    """Hosts that are waiting for one spare."""

    finding: Finding
    hosts: HostSet


class Cover:
    """A spare is ready if it is stored, marked active, up, empty, and neither claimed nor matched."""

    def __init__(
        self,
        links: Links,
        stored: Sequence[Reservation],
        planned: Sequence[Reservation] = (),
        drain_progress: Mapping[str, str] | None = None,
        now: float | None = None,
        maintenance: Iterable[tuple[Finding, HostSet]] = (),
    ) -> None:
        """`maintenance` has the hosts that wait for a host to come back as their spare."""
        self._links = links
        self._drain_progress = drain_progress or {}
        self.stored = stored
        index = links.index
        self.sources = {r.name: index.source_set(r.target, r.sources) for r in stored}
        claims = [r for r in stored if r.phase is Phase.IN_USE]
        self._out_of_window = {r.target for r in stored if now is not None and not r.holds_at(now)}
        unavailable = index.set_of([*(r.target for r in claims), *self._out_of_window])
        ready: dict[int, HostSet] = {}
        for reservation in stored:
            if reservation.phase is Phase.ACTIVE and index.set_of([reservation.target]) & links.empty & ~unavailable:
                target = index.position[reservation.target]
                ready[target] = ready.get(target, 0) | self.sources[reservation.name]
        self.active = dict(sorted(ready.items()))
        """The sources of each spare that is ready, or would be if no host were down."""

        self.landings = sound_claims(links, claims)
        down = links.down & ~index.set_of(self.landings)
        matches = match_down_hosts(links, self.active, down, listed_only=True, aside=set_aside(links, stored))
        self.landings |= {index.names[host]: index.names[spare] for host, spare in matches.items()}
        self.needed_by = {spare: host for host, spare in self.landings.items()}
        self.ready = set_of(self.active) & ~set_of(matches.values())
        self.protects = {spare: self.active[spare] & self._takes(spare) for spare in members(self.ready)}
        self.protected = union(self.protects.values())
        self.needed_as_room: HostSet = 0
        """These would be ready, but the VMs of a down host without a landing need room on them."""
        self._waits = [*self._find_waits(planned), *map(_Wait._make, maintenance)]

    def without(self, needed_as_room: Mapping[int, int]) -> Self:
        """`needed_as_room` has a down host for each of these ready spares."""
        names, cover = self._links.index.names, copy.copy(self)
        cover.needed_as_room = set_of(needed_as_room)
        cover.ready = self.ready & ~cover.needed_as_room
        cover.protects = {spare: hosts for spare, hosts in self.protects.items() if spare not in needed_as_room}
        cover.protected, cover._waits = union(cover.protects.values()), list(self._waits)
        for spare, host in needed_as_room.items():
            evidence = f"The VMs of {names[host]}, which is down, need room on the spare {names[spare]}."
            finding = Finding(Reason.SPARE_IN_USE, evidence, f"spare {names[spare]}", peer=names[spare])
            cover._waits.append(_Wait(finding, self.protects[spare]))
        return cover

    def ready_counts(self) -> Counter[int]:
        """How many ready spares each host has."""
        counts: Counter[int] = Counter()
        for hosts, spares in Counter(hosts | 1 << spare for spare, hosts in self.protects.items()).items():
            counts.update(dict.fromkeys(members(hosts), spares))
        counts.subtract(self.protects.keys())
        return counts

    def waiting(self, host: int) -> Finding | None:
        """Why none of this host's spares is ready. None if it has no spare at all."""
        return self.waits(among=1 << host).get(host)

    def waits(self, among: HostSet, promising: Collection[str] = ()) -> dict[int, Finding]:
        """The same for many hosts. Where a host waits for a `promising` spare and for others, that one is named."""
        found: dict[int, Finding] = {}
        for hosts, order in ((among & self._links.down, _DOWN_ORDER), (among & ~self._links.down, _UP_ORDER)):
            for wait in sorted(self._waits, key=partial(_rank, order, promising)) if hosts else ():
                found |= dict.fromkeys(members(hosts & wait.hosts), wait.finding)
                hosts &= ~wait.hosts
        return found

    def _takes(self, spare: int) -> HostSet:
        links = self._links
        return links.into[spare] | links.empty & links.zones[links.hosts[spare].zone]

    def _find_waits(self, planned: Sequence[Reservation]) -> list[_Wait]:
        index = self._links.index
        waits = [wait for reservation in self.stored if (wait := self._wait_for(reservation))]
        written = {r.name: (r.target, r.sources) for r in self.stored}
        for reservation in (r for r in planned if (r.target, r.sources) != written.get(r.name)):
            target = index.position.get(reservation.target)
            if target is not None and reservation.phase in (Phase.DESIGNATED, Phase.ACTIVE):
                missing = index.source_set(reservation.target, reservation.sources)
                missing &= ~self.sources.get(reservation.name, 0) & self._takes(target)
                if missing:
                    evidence = f"The plan gives it the spare {reservation.target}, but that is not in the store yet."
                    waits.append(_Wait(_about(reservation, Reason.NOT_WRITTEN, evidence), missing))
        return waits

    def _wait_for(self, reservation: Reservation) -> _Wait | None:
        links, name = self._links, reservation.target
        sources, due = self.sources[reservation.name], in_due_phase(reservation, links.fleet)
        since = f" since {timestamp(due.since)}" if due.since else ""
        if due.phase is Phase.IN_USE and not claim_has_ended(due, links.fleet):
            if due.claimed_by and (fault := claim_fault(links, due.claimed_by, name)):
                return _Wait(_about(due, Reason.SPARE_BROKEN, fault), sources | links.index.set_of([due.claimed_by]))
            evidence = f"The spare {name} is claimed for {due.claimed_by or 'an evacuation'}{since}."
            return _Wait(_about(due, Reason.SPARE_IN_USE, evidence), sources)
        if name in self.needed_by:
            evidence = f"The spare {name} is needed by {self.needed_by[name]}, which is down."
            return _Wait(_about(due, Reason.SPARE_IN_USE, evidence), sources)
        if due.phase in (Phase.BROKEN, Phase.IN_USE) or not links.fleet.hosts[name].has_capacity:
            fault = "was in use, and is being released" if due.phase is Phase.IN_USE else "reports no capacity"
            evidence = f"The spare {name} {_BREAKAGES[due.breakage] if due.breakage else fault}{since}."
            return _Wait(_about(due, Reason.SPARE_BROKEN, evidence), sources)
        if name in self._out_of_window:
            evidence = f"The reservation of {name} has a start or end time, and is not in effect now."
            return _Wait(_about(due, Reason.NOT_WRITTEN, evidence), sources)
        target = links.index.position[name]
        if has(self.ready, target):
            return None
        if vms := links.fleet.vms[name]:
            # The first few of many names would tell nothing, and fill the page.
            which = f" ({listed_vms(vms)})" if len(vms) <= 3 else ""
            evidence = f"The spare {name} still runs {counted(len(vms), 'VM')}{which}."
            evidence += f" It has been waiting{since}." if since else ""
            evidence += f" {self._drain_progress[name]}" if name in self._drain_progress else ""
            return _Wait(_about(due, Reason.SPARE_NOT_EMPTY, evidence), sources & self._takes(target))
        evidence = f"The spare {name} is empty, but its reservation is not marked active."
        return _Wait(_about(due, Reason.NOT_WRITTEN, evidence), sources & self._takes(target))


def _rank(order: Sequence[Reason], promising: Collection[str], wait: _Wait) -> tuple[int, bool]:
    return order.index(wait.finding.reason), wait.finding.peer not in promising


def _about(reservation: Reservation, reason: Reason, evidence: str) -> Finding:
    return Finding(reason, evidence, f"spare {reservation.target}", peer=reservation.target)


MOST_UNIONS = 2_000


def tolerances(
    links: Links, partitions: Iterable[Partition], protects: Mapping[int, HostSet], hosts: Mapping[str, HostVerdict]
) -> dict[str, int]:
    """By the partition's id. `protects` holds the hosts that each ready spare would take."""
    spares, verdicts = spares_by_source(protects), list(hosts.values())
    found = {}
    for partition in partitions:
        own = links.index.set_of(partition.hosts)
        # A draining spare's VMs need a spare too. If a verdict counts no ready spare, as in a freeze, that wins.
        needs = (spares[i] if verdicts[i].ready_spares else 0 for i in members(own & links.up) if verdicts[i].vms)
        found[partition.id] = tolerated_failures(own, needs)
    return found


def spares_by_source(sources: Mapping[int, HostSet]) -> dict[int, HostSet]:
    """Turn the sources of each spare into the spares of each source."""
    found: dict[int, HostSet] = {}
    # The spares of one partition have the same sources, apart from themselves.
    for hosts, spares in fold((hosts | 1 << spare, spare) for spare, hosts in sources.items()).items():
        for host in members(hosts):
            found[host] = found[host] | spares if host in found else spares  # `0 | spares` would copy the set.
    for spare in sources:
        found[spare] &= ~(1 << spare)
    return found


def tolerated_failures(partition: HostSet, needs: Iterable[HostSet]) -> int:
    """`needs` holds the ready spares of each member that runs VMs.

    To strand a host, all the spares of some set of hosts must fail or be taken, and one more of the set must fail.
    A spare outside the partition can only be taken, so the set needs more hosts than it has such spares.
    The answer is the fewest spares of any such set. Past the search's budget it is too low, never too high.
    """
    hosts_with = Counter[HostSet]()
    for spares, alike in groupby(needs):  # Neighbours are mostly alike, and to hash a large set is slow.
        hosts_with[spares] += len(list(alike))
    if not hosts_with:
        return 0
    seen = set(hosts_with)
    queue = sorted((spares.bit_count(), spares) for spares in seen)
    while queue:
        count, spares = heapq.heappop(queue)
        confined = sum(hosts for own, hosts in hosts_with.items() if not own & ~spares)
        if confined > (spares & ~partition).bit_count() or len(seen) > MOST_UNIONS:
            return min(count, partition.bit_count())
        for wider in {spares | own for own in hosts_with} - seen:
            seen.add(wider)
            heapq.heappush(queue, (wider.bit_count(), wider))
    return partition.bit_count()
