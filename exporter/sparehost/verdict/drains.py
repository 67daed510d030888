"""The drains of the stored spares, and what the fleet is like once those that fit have ended."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from sparehost.fit.destinations import LIVE_STATES
from sparehost.fit.drains import Schedule, Situation, Tally
from sparehost.fit.links import Links
from sparehost.model.hostset import members, set_of, union
from sparehost.model.plan import Plan
from sparehost.report.report import AfterDrains, Drain, HostVerdict, Migration
from sparehost.verdict.cover import Cover, spares_by_source, tolerated_failures
from sparehost.verdict.recovery import roles


def situation_of(links: Links, plan: Plan, cover: Cover, *, enforced_by_cortex: bool) -> Situation:
    """A stored spare that the plan no longer wants is not drained."""
    spares = roles(links, cover, plan.reservations, enforced_by_cortex=enforced_by_cortex)
    unwanted = spares.draining & ~links.index.set_of(r.target for r in plan.reservations)
    taken = spares.taken | unwanted if enforced_by_cortex else spares.taken
    spares = spares._replace(draining=spares.draining & ~unwanted, taken=taken)
    partitions = [links.index.set_of(partition.hosts) for partition in plan.partitions]
    return Situation.of(links, spares, partitions, plan.policy, plan.history)


class Drains:
    def __init__(
        self, links: Links, plan: Plan, situation: Situation, schedule: Schedule, frozen: Collection[str]
    ) -> None:
        self._links = links
        self._plan = plan
        self._situation = situation
        self._schedule = schedule
        self.fitting = frozenset(links.index.names_of(self._schedule.fitting))
        self._waiting_for = situation.waiting_for(links)
        self._paused = {*frozen, *self._waiting_for}
        """The zones whose drains promise nothing. A down host would take the spare that they empty."""
        self._counted = ~union(links.zones.get(zone, 0) for zone in self._paused)

    def each(self, progress: Mapping[str, str]) -> Iterator[Drain]:
        index, placements = self._links.index, self._schedule.drains
        turns = {spare: turn for turn, spare in enumerate(placements)}
        for partition, hosts in zip(self._plan.partitions, self._situation.partitions, strict=True):
            for spare in members(hosts & self._situation.spares.draining):
                moves, obstacle, hopeless = placements[spare]
                yield Drain(
                    spare=index.names[spare],
                    partition=partition.id,
                    vms=self._links.vm_count(spare),
                    fits=obstacle is None,
                    obstacle=obstacle,
                    hopeless=hopeless,
                    migrations=tuple(
                        [Migration(vm=vm.id, to=index.names[to], live=vm.state in LIVE_STATES) for vm, to in moves]
                    ),
                    progress=progress.get(index.names[spare]),
                    turn=turns[spare],
                    waits_for=self._waiting_for.get(self._links.hosts[spare].zone),
                )

    def afterwards(self, verdicts: Mapping[str, HostVerdict]) -> AfterDrains:
        drains, after = self._schedule.drains, self._schedule.after
        tallies = [
            after[host]
            if host in after and v.zone not in self._paused
            else Tally(v.protected_vms, v.recoverable_vms, len(v.unplaced_vms))
            for host, v in enumerate(verdicts.values())
        ]
        fitting = members(self._schedule.fitting & self._counted)
        return AfterDrains(
            protected_vms=sum([tally.protected for tally in tallies]),
            recoverable_vms=sum([tally.recoverable for tally in tallies]),
            unplaced_vms=sum([tally.unplaced for tally in tallies]),
            short_hosts=sum([tally.unplaced > 0 for tally in tallies]),
            drains=len(fitting),
            migrations=sum(len(drains[spare].moves) for spare in fitting),
            caveat_vms=self._protected_with_caveats(tallies, fitting),
        )

    def _protected_with_caveats(self, tallies: Sequence[Tally], fitting: Sequence[int]) -> int:
        moved = {vm.id: host for spare in fitting for vm, host in self._schedule.drains[spare].moves}
        return sum(
            tallies[moved.get(vm, host)].protected > 0 and vm not in self._links.workloads[host].not_evacuable
            for host, workload in enumerate(self._links.workloads)
            for vm in workload.caveats
        )

    def tolerances(self, cover: Cover, now: Mapping[str, int]) -> dict[str, int]:
        """By the partition's id. `now` has the same before the drains."""
        links, situation, emptied = self._links, self._situation, self._schedule.fitting & self._counted
        if not emptied:
            return dict(now)
        gained = {s: situation.spares.sources[s] & (links.into[s] | links.empty) for s in members(emptied)}
        receiving = set_of({host for spare in gained for _, host in self._schedule.drains[spare].moves})
        loaded, spares = (links.occupied & ~emptied | receiving) & links.up, spares_by_source(cover.protects | gained)
        helped = union(gained.values()) | emptied | receiving
        return {
            partition.id: tolerated_failures(hosts, (spares.get(host, 0) for host in members(hosts & loaded)))
            if hosts & helped
            else now[partition.id]
            for partition, hosts in zip(self._plan.partitions, situation.partitions, strict=True)
        }
