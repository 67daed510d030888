"""The second verdict on each host: would its VMs come back if it alone failed now?"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from sparehost.fit.assessment import Outlook
from sparehost.fit.claims import claimed_spares
from sparehost.fit.links import Links
from sparehost.fit.recovery import Roles, Room
from sparehost.model.fleet import VM
from sparehost.model.hostset import HostSet, first, has, members, set_of
from sparehost.model.names import named_vms
from sparehost.model.plan import Freeze, FreezeCause
from sparehost.model.policy import Policy
from sparehost.model.reservation import Phase, Reservation
from sparehost.model.units import format_amount
from sparehost.model.vms import total_needs
from sparehost.planner.matching import match_down_hosts, set_aside
from sparehost.report.report import Headroom, HostVerdict, Recovery
from sparehost.text import counted
from sparehost.verdict.cover import Cover, spares_by_source

MOST_NAMED = 2
NOT_PROVEN = "This is not proven: a longer search might find a place for every VM."


class RecoveryVerdict(NamedTuple):
    recovery: Recovery | None
    recoverable: int = 0
    unplaced: tuple[str, ...] = ()
    evidence: str | None = None


def roles(links: Links, cover: Cover, planned: Iterable[Reservation] = (), *, enforced_by_cortex: bool) -> Roles:
    """A spare that is planned but not stored yet is still room, but gets no VMs from a drain."""
    index, live = links.index, (Phase.DESIGNATED, Phase.ACTIVE)
    landings = {index.position[h]: index.position[s] for h, s in cover.landings.items() if h in index.position}
    taken = index.set_of(r.target for r in cover.stored if r.phase is Phase.IN_USE) | set_of(landings.values())
    sources = {
        index.position[r.target]: cover.sources.get(r.name) or index.source_set(r.target, r.sources)
        for r in (*planned, *cover.stored)
        if index.set_of([r.target]) & links.up & ~taken
    }
    stored = index.set_of(r.target for r in cover.stored if r.phase in live) & links.up & ~taken
    draining, ready = stored & links.occupied, cover.ready | cover.needed_as_room
    if enforced_by_cortex:
        taken |= stored & ~ready & ~draining
    return Roles(sources, ready, draining, taken, landings, claimed_spares(links, cover.stored), enforced_by_cortex)


class Recoveries:
    """Belongs to one thread. It is quick to make, and does its work when it is asked."""

    def __init__(
        self,
        links: Links,
        cover: Cover,
        *,
        enforced_by_cortex: bool,
        freezes: Mapping[str, Freeze] | None = None,
        unstored: Collection[str] = (),
    ) -> None:
        """`unstored` are the spares that only a plan has so far. One that runs VMs is a host like any other today."""
        self._unstored = () if enforced_by_cortex else unstored
        self._links = links
        self._cover = cover
        self._enforced_by_cortex = enforced_by_cortex
        self._in_doubt = {z: f for z, f in (freezes or {}).items() if f.cause is not FreezeCause.HOSTS_DOWN}
        """The zones in which free room may only seem to be there."""
        self._first_choices: dict[tuple[HostSet, HostSet, tuple[str, ...]], int] = {}

    @cached_property
    def roles(self) -> Roles:
        spares = roles(self._links, self._cover, enforced_by_cortex=self._enforced_by_cortex)
        return spares._replace(draining=spares.draining & ~self._links.index.set_of(self._unstored))

    @cached_property
    def room(self) -> Room:
        return Room(self._links, self.roles, Policy())

    def outlook(self, host: int, *, covered: bool = False, whole: bool = True) -> Outlook:
        """Where each VM would go. A host that is down gets its landing, and one that is `covered` a ready spare."""
        links, own = self._links, self._links.hosts[host]
        spare = self.spare_for(host) if covered else None
        outlook = self.room.outlook(host, spare, whole=whole)
        if not own.has_capacity:
            doubt = "its host reports no capacity"
        elif own.zone in self._in_doubt and spare is None and host not in self.roles.landings:
            doubt = f"zone {own.zone} is frozen, so its free room is in doubt"
        else:
            return outlook
        unchecked = {vm.id: doubt for vm in links.vms_to_protect(host) if vm.id not in outlook.unplaced}
        return outlook._replace(unchecked=unchecked)

    def needed_as_room(self) -> dict[int, int]:
        """The ready spares on which VMs of down hosts are placed, each with one such host."""
        links = self._links
        if not (self._cover.ready and links.down):
            return {}
        down = self.room.down
        used = {links.index.position[target]: host for host in down for target in down[host].placements.values()}
        return {spare: host for spare, host in used.items() if has(self._cover.ready, spare)}

    def sending_to(self, host: int) -> list[int]:
        """The down hosts of which some VMs would go to this host."""
        name, down = self._links.index.names[host], self.room.down if self._links.down else {}
        return [source for source, outlook in down.items() if name in outlook.placements.values()]

    def spare_for(self, host: int) -> int | None:
        """Its landing, or the ready spare that would become that."""
        links, cover = self._links, self._cover
        if has(links.down, host):
            return self.roles.landings.get(host)
        spares = set_of(spare for spare, hosts in cover.protects.items() if has(hosts, host))
        return self._first_choice(host, spares) if spares else None

    def sources_by_first_choice(self) -> dict[str, list[str]]:
        """`spare_for` of all hosts that are not down, turned around."""
        names, found = self._links.index.names, defaultdict(list)
        for host, spares in sorted(spares_by_source(self._cover.protects).items()):
            if spares and not has(self._links.down, host):
                found[names[self._first_choice(host, spares)]].append(names[host])
        return dict(found)

    def verdict(self, host: int, *, covered: bool) -> RecoveryVerdict:
        links, workload = self._links, self._links.workloads[host]
        if links.hosts[host].excluded or not workload.protect_count:
            return RecoveryVerdict(None)
        on_spare = covered or (has(links.down, host) and host in self.roles.landings)
        if on_spare and not workload.not_evacuable and not has(links.doubtful, host):
            return RecoveryVerdict(Recovery.SPARE, workload.protect_count)
        _, unplaced, unchecked, proven = self.outlook(host, covered=covered, whole=False)
        recoverable = workload.protect_count - len(unplaced) - len(unchecked)
        if unplaced:
            evidence = _sentences(unplaced, "would stay down", links.own_vms(host)) + self._total(host, unplaced)
            evidence += "" if proven else f" {NOT_PROVEN}"
            return RecoveryVerdict(Recovery.SHORT, recoverable, tuple(sorted(unplaced)), evidence)
        if unchecked:
            evidence = _sentences(unchecked, "may not come back", links.own_vms(host))
            return RecoveryVerdict(Recovery.UNKNOWN, recoverable, (), evidence)
        all_on_spare = on_spare and not has(links.overcrowded, host)
        return RecoveryVerdict(Recovery.SPARE if all_on_spare else Recovery.ROOM, recoverable)

    def headroom(self, hosts: HostSet, verdicts: Mapping[str, HostVerdict]) -> Headroom | None:
        links, resources = self._links, ("cpu", "memory")
        judged = [(v, i) for i in members(hosts) if (v := verdicts[links.index.names[i]]).recovery]
        if not judged:
            return None

        def badness(item: tuple[HostVerdict, int]) -> tuple[int, int]:
            stuck = links.workloads[item[1]].not_evacuable
            return len([vm for vm in item[0].unplaced_vms if vm not in stuck]), item[0].memory

        verdict, host = max(judged, key=badness)
        spare = self.spare_for(host) if verdict.ready_spares or verdict.landing else None
        usable = members(self.room.usable_for(host) | (0 if spare is None else 1 << spare))
        return Headroom(
            host=links.index.names[host],
            needs={r: links.workloads[host].load[r] for r in resources},
            free={r: sum([self._free(i, r, host) for i in usable]) for r in resources},
        )

    def _first_choice(self, host: int, spares: HostSet) -> int:
        """The one that it would be matched to if it failed. Hosts that would choose alike share the answer."""
        links, cover = self._links, self._cover
        if spares.bit_count() == 1 or not has(links.occupied, host):
            return first(spares & links.sizes.same_as(host) or spares)
        turns = links.fleet.masakari.targets(links.index.names[host]) if links.fleet.masakari else ()
        key = spares, links.sizes.same_as(host), tuple(turns or ())
        if key not in self._first_choices:
            ready, aside = {spare: cover.active[spare] for spare in members(spares)}, set_aside(links, cover.stored)
            matched = match_down_hosts(links, ready, 1 << host, listed_only=True, aside=aside, order=[host])
            self._first_choices[key] = matched[host]
        return self._first_choices[key]

    def _total(self, host: int, unplaced: Collection[str]) -> str:
        stuck = self._links.workloads[host].not_evacuable
        vms = [vm for vm in self._links.own_vms(host) if vm.id in unplaced and vm.id not in stuck]
        if len(vms) < 2:
            return ""
        total = total_needs(vms)
        memory, cpus = format_amount("memory", total["memory"]), format_amount("cpu", total["cpu"])
        return f" The {len(vms):,} VMs without room need {memory} and {cpus} together."

    def _free(self, host: int, resource: str, failed: int) -> int:
        """A host that is down has taken its room already, and that room is what it has."""
        links = self._links
        if has(links.down, failed):
            return max(0, links.hosts[host].room(resource) - links.workloads[host].load[resource])
        return max(0, self.room.packer.free(host, resource))


def _sentences(reasons: Mapping[str, str], fate: str, among: Sequence[VM]) -> str:
    by_reason: dict[str, list[str]] = {}
    for vm, reason in reasons.items():
        by_reason.setdefault(reason, []).append(vm)
    named = list(by_reason.items())[:MOST_NAMED]
    sentences = [
        f"VM {vm} {fate} because {reason}." + (f" The same holds for {len(vms) - 1:,} more." if vms[1:] else "")
        for vm, (reason, vms) in zip(named_vms([vms[0] for _, vms in named], among), named, strict=True)
    ]
    if rest := len(reasons) - sum(len(vms) for _, vms in named):
        sentences.append(f"{counted(rest, 'more VM')} {fate} too.")
    return " ".join(sentences)
