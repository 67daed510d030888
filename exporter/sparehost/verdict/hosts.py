"""The verdict on each host."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from sparehost.fit.links import Links
from sparehost.model.fleet import VM, Obstacle
from sparehost.model.hostset import first, has, members, union
from sparehost.model.names import named_vm
from sparehost.model.plan import Freeze, Plan
from sparehost.model.reservation import Slot
from sparehost.model.units import MIB
from sparehost.report.reasons import REASONS, Reason
from sparehost.report.report import HostVerdict, Status
from sparehost.text import counted, listed
from sparehost.verdict.cover import Cover
from sparehost.verdict.dropout import Dropouts, frozen
from sparehost.verdict.pairs import Finding
from sparehost.verdict.recovery import Recoveries

UNHELD = "Nothing keeps new VMs off a spare. It stops being ready as soon as Nova places a VM on it."
CHANGED_SPARE = "Its spare has changed since the last pass. Until the next one, only the built-in rules check it."

_COVER_RANKS = {Status.PENDING: 1, Status.PARTIAL: 2, Status.PROTECTED: 3}


class PreviousVerdict(Struct, frozen=True, array_like=True):
    """A host's verdict in the previous report."""

    status: Status
    reason: Reason | None
    since: float


class JudgeContext(Struct, frozen=True, kw_only=True):
    enforced_by_cortex: bool = False
    """Cortex reads the store, so it keeps new VMs off the spares and routes evacuations to them."""
    observing: bool = False
    """Nothing will store the plan."""
    freezes: Mapping[str, Freeze] = {}
    unstored: frozenset[str] = frozenset()
    """The spares that are judged as if they were stored, although they are not."""
    drain_progress: Mapping[str, str] = {}
    previous: Mapping[str, PreviousVerdict] = {}
    now: float | None = None
    slots: Sequence[Slot] = ()
    """Those in the store. Without any, those that the fleet's files record are counted."""
    warnings: Sequence[str] = ()
    """For the report, beside those of the fleet."""

    def recoveries(self, links: Links, cover: Cover) -> Recoveries:
        return Recoveries(
            links, cover, enforced_by_cortex=self.enforced_by_cortex, freezes=self.freezes, unstored=self.unstored
        )


class _Ruling(NamedTuple):
    status: Status
    finding: Finding | None = None
    covered: bool = False
    """A ready spare would take its VMs, except those that the finding blocks."""


class HostJudge:
    def __init__(
        self,
        links: Links,
        plan: Plan,
        cover: Cover,
        recoveries: Recoveries,
        fitting: Collection[str],
        context: JudgeContext,
    ) -> None:
        """`fitting` are the spares whose drain fits."""
        self._waits = cover.waits(~cover.protected & union(links.zones.values()) | links.down, fitting)
        self._recoveries = recoveries
        self._links = links
        self._cover = cover
        self._context = context
        self._dropouts = Dropouts(links, plan)
        self._spares = {reservation.target for reservation in cover.stored}
        self._ready_counts = cover.ready_counts()
        self._with_held_spare = union(own for spare, own in cover.protects.items() if links.hosts[spare].disabled_by_us)
        unchanged = (own for spare, own in cover.protects.items() if not has(links.answers.changed, spare))
        self._with_changed_spares_only = cover.protected & ~union(unchanged)
        self._evacuated = Counter(links.fleet.evacuated.values())
        self._routing = self._routing_caveats() if context.enforced_by_cortex else {}

    def verdict(self, position: int) -> HostVerdict:
        host, workload = self._links.hosts[position], self._links.workloads[position]
        status, finding, covered = self._no_better_if_frozen(position, self._ruling(position))
        blocked = {vm.id for vm in finding.blocking} if finding else set()
        covered = covered and host.has_capacity
        exposed: Sequence[VM] = () if host.excluded else self._links.fleet.vms[host.name]
        if covered:
            # A spare has no reason of its own, but the VMs still on it may have.
            shortcoming = self._shortcoming(position) if status is Status.SPARE else finding
            left_behind = {vm.id for vm in shortcoming.blocking} if shortcoming else set()
            exposed = [vm for vm in exposed if vm.id in left_behind] if left_behind else ()
        at_risk = [vm for vm in exposed if not vm.shadow and vm.protect]
        reason = finding.reason if finding else None
        partition = self._dropouts.partition_of.get(host.name)
        before = self._context.previous.get(host.name)
        unchanged = before is not None and (before.status, before.reason) == (status, reason)
        recovery = self._recoveries.verdict(position, covered=covered)
        return HostVerdict(
            status=status,
            partition=partition.id if partition else None,
            reason=reason,
            step=REASONS[reason].step if reason else None,
            blocking_vms=tuple(sorted(blocked)),
            caveats=self._caveats(position, status),
            landing=self._cover.landings.get(host.name) if status is Status.DOWN else None,
            evidence=finding.evidence if finding else None,
            cause=finding.cause if finding else None,
            peer=finding.peer if finding else None,
            zone=host.zone,
            state=host.state,
            vms=workload.protect_count,
            ignored_vms=workload.own_count - workload.protect_count,
            caveat_vms=self._with_caveats(position, at_risk) if covered else 0,
            protected_vms=workload.protect_count - len(at_risk) if covered else 0,
            memory=workload.load["memory"],
            memory_at_risk=sum([vm.kind.flavor.memory_mb for vm in at_risk if vm.kind]) * MIB,
            ready_spares=self._ready_counts[position] if covered else 0,
            since=before.since if before and unchanged else self._context.now,
            recovery=recovery.recovery,
            recoverable_vms=recovery.recoverable,
            unplaced_vms=recovery.unplaced,
            recovery_evidence=recovery.evidence,
            stuck_vms=self._links.stuck.get(position, 0) if recovery.unplaced else 0,
            forced_down=host.forced_down,
            disabled_too=host.disabled_too,
        )

    def still_uncovered(self, verdicts: Mapping[str, HostVerdict], earlier: Links) -> dict[int, HostVerdict]:
        """Those earlier verdicts whose host has the same VMs and partition, and no cover. Its room may be gone."""
        links, found = self._links, {}
        for host in members(links.up & earlier.up & ~self._cover.protected):
            old = verdicts[name := links.index.names[host]]
            partition = self._dropouts.partition_of.get(name)
            if (
                old.status in ((Status.SPARE,) if name in self._spares else (Status.UNPROTECTED, Status.PENDING))
                and not old.ready_spares
                and old.partition == (partition.id if partition else None)
                and [vm.id for vm in links.vms_to_protect(host)] == [vm.id for vm in earlier.vms_to_protect(host)]
            ):
                found[host] = old
        return found

    def _ruling(self, position: int) -> _Ruling:
        links, host = self._links, self._links.hosts[position]
        if host.excluded:
            return _Ruling(Status.EXCLUDED)
        if has(links.down, position):
            landed = host.name in self._cover.landings or not has(links.waiting, position)
            return _Ruling(Status.DOWN, self._shortcoming(position) if landed else self._uncovered(position).finding)

        occupied, protected = has(links.occupied, position), has(self._cover.protected, position)
        if host.name in self._spares:
            return _Ruling(Status.SPARE, covered=protected and occupied)
        if not occupied and host.service_down:
            return _Ruling(Status.IDLE, self._down_and_empty(host.name))
        if not occupied and not (host.name in self._dropouts.partition_of and has(links.empty, position)):
            return _Ruling(Status.IDLE, self._dropouts.of_empty(position))
        if not protected and links.workloads[position].own_count and not links.workloads[position].protect_count:
            return _Ruling(Status.IDLE)
        if not protected:
            return self._uncovered(position)
        finding = self._shortcoming(position)
        return _Ruling(Status.PARTIAL if finding else Status.PROTECTED, finding, covered=True)

    def _down_and_empty(self, name: str) -> Finding:
        moved = self._evacuated[name]
        since = f" Nova has evacuated {counted(moved, 'VM')} from it." if moved else ""
        return Finding(Reason.HOST_DOWN, f"It is down, and no VM is on it.{since}")

    def _shortcoming(self, position: int) -> Finding | None:
        """What would not arrive, although there is a spare."""
        links = self._links
        vms, obstacles = links.fleet.vms[links.hosts[position].name], links.workloads[position].not_evacuable
        stuck = [vm for vm in vms if vm.id in obstacles] if obstacles else []
        if finding := self._dropouts.missing_data(position):
            return finding._replace(blocking=[*finding.blocking, *stuck])
        if not stuck:
            return None
        local = [named_vm(vm) for vm in stuck if obstacles[vm.id] == Obstacle.LOCAL_DISKS]
        refused = [f"{named_vm(vm)} ({obstacles[vm.id]})" for vm in stuck if obstacles[vm.id] != Obstacle.LOCAL_DISKS]
        evidence = " ".join(
            f"{fate} {counted(len(own), 'VM')} of {len(vms)}: {listed(own)}."
            for fate, own in (("Nova would not evacuate", refused), ("An evacuation would lose the disks of", local))
            if own
        )
        return Finding(Reason.VM_NOT_EVACUABLE, evidence, listed(sorted(set(obstacles.values()))), stuck)

    def _uncovered(self, position: int) -> _Ruling:
        links, host = self._links, self._links.hosts[position]
        if waiting := self._waits.get(position):
            return _Ruling(Status.PENDING, self._dropouts.missing_data(position) or waiting)
        partition = self._dropouts.partition_of.get(host.name)
        if has(links.occupied, position):
            status, finding = Status.UNPROTECTED, self._dropouts.of_occupied(position)
        else:
            status = Status.IDLE
            finding = self._dropouts.no_spare(partition) if partition and not partition.targets else None
        return _Ruling(status, finding or self._not_stored(host.zone))

    def _not_stored(self, zone: str) -> Finding:
        if zone in self._context.freezes:
            return frozen(zone, self._context.freezes[zone].detail)
        if self._context.observing:
            evidence = "It could have a spare, but no stored reservation covers it, and observe mode writes none."
            return Finding(Reason.NOT_WRITTEN, evidence, "observe mode")
        evidence = "It could have a spare, but the fleet has changed since the last pass. Wait for the next pass."
        return Finding(Reason.NOT_WRITTEN, evidence, "changed since the last pass")

    def _no_better_if_frozen(self, position: int, ruling: _Ruling) -> _Ruling:
        host, previous = self._links.hosts[position], self._context.previous
        freeze = self._context.freezes.get(host.zone)
        if freeze is None or not previous:
            return ruling
        before = previous[host.name].status if host.name in previous else Status.PENDING
        # A host that was down, idle or a spare has no earlier cover to compare with.
        ceiling = before if before in (*_COVER_RANKS, Status.UNPROTECTED) else Status.PENDING
        if _COVER_RANKS.get(ruling.status, 0) <= _COVER_RANKS.get(ceiling, 0):
            return ruling
        return _Ruling(ceiling, frozen(host.zone, freeze.detail))

    def _with_caveats(self, position: int, at_risk: Sequence[VM]) -> int:
        unchecked = self._links.workloads[position].caveats
        return len(unchecked.keys() - {vm.id for vm in at_risk}) if unchecked else 0

    def _caveats(self, position: int, status: Status) -> tuple[str, ...]:
        if status is Status.EXCLUDED:
            return ()
        caveats = set(self._routing.get(position, ()))
        if has(self._with_changed_spares_only, position):
            caveats.add(CHANGED_SPARE)
        caveats.update(*self._links.workloads[position].caveats.values())
        if not self._context.enforced_by_cortex and self._relies_on_unheld_spare(position, status):
            caveats.add(UNHELD)
        return tuple(sorted(caveats))

    def _relies_on_unheld_spare(self, position: int, status: Status) -> bool:
        host, hosts = self._links.hosts[position], self._links.fleet.hosts
        if status is Status.DOWN:
            landing = self._cover.landings.get(host.name)
            return landing is not None and not hosts[landing].disabled_by_us
        if status is Status.SPARE:
            return not host.disabled_by_us
        return status in (Status.PROTECTED, Status.PARTIAL) and not has(self._with_held_spare, position)

    def _routing_caveats(self) -> dict[int, list[str]]:
        """Cortex sends a down host to its first active spare by name, which need not be the one matched."""
        links, cover = self._links, self._cover
        caveats: dict[int, list[str]] = {}
        for host in members(links.down):
            name = links.hosts[host].name
            landing = links.index.position.get(cover.landings.get(name, ""))
            listing = union(1 << spare for spare, sources in cover.active.items() if has(sources, host))
            if landing in cover.active and has(cover.ready, taken := first(listing)):
                spare = links.hosts[taken].name
                caveat = f"Cortex picks the first active spare by name, so {name} may land on {spare}."
                # Those that the matched spare would serve instead lose nothing by the swap.
                exposed = cover.protects[taken] & links.occupied & ~links.down & ~links.into[landing]
                for affected in (host, *(h for h in members(exposed) if self._ready_counts[h] == 1)):
                    caveats.setdefault(affected, []).append(caveat)
        return caveats
