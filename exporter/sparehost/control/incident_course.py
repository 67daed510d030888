"""The course of one incident, as pure steps: each takes the incident and a newer fleet, and returns the incident.

Only the inventory counts, so it does not matter who evacuates. What Nova shows of an evacuation:

- While it rebuilds a VM, the VM still belongs to the dead host. A rebuild that fails leaves it there, in error.
- From microversion 2.95 on, the VM arrives stopped. It is not back until someone starts it.
- When the host itself comes back, its VMs still look active until its service has seen that they are off.

A VM that runs on another host is done with. If that host fails too, this is that host's incident.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sparehost.model.fleet import VM, Fleet, HostState, VMState
from sparehost.model.reservation import Reservation
from sparehost.report.incidents import (
    NOT_BACK,
    RUNNING_STATES,
    AffectedVM,
    Ending,
    Incident,
    Outcome,
    Promise,
    Prospect,
)
from sparehost.report.report import HostVerdict, Recovery
from sparehost.text import shortened

SETTLE_SECONDS = 120.0
"""How long to distrust a host that is back, or a VM that has vanished."""
PATIENCE_SECONDS = 3600.0
"""How long to wait for VMs that are on no down host, and do not run either."""

_AS_BEFORE = Outcome.RUNNING, Outcome.OFF_AS_BEFORE


def own_vms(fleet: Fleet, host: str) -> list[VM]:
    return [vm for vm in fleet.vms.get(host, ()) if not vm.shadow and vm.state is not VMState.SOFT_DELETED]


def find_vms(fleet: Fleet, last_hosts: Mapping[str, str]) -> dict[str, VM]:
    """By id. The whole fleet is searched only for those that have left their last host."""
    found = {vm.id: vm for host in set(last_hosts.values()) for vm in fleet.vms.get(host, ()) if not vm.shadow}
    if missing := last_hosts.keys() - found.keys():
        found |= {vm.id: vm for vms in fleet.vms.values() for vm in vms if vm.id in missing and not vm.shadow}
    return found


def promise_of(verdict: HostVerdict) -> Promise:
    return Promise(
        status=verdict.status,
        reason=verdict.reason,
        recovery=verdict.recovery,
        protected_vms=verdict.protected_vms,
        recoverable_vms=verdict.recoverable_vms,
        evidence=shortened(verdict.recovery_evidence or verdict.evidence or "", 400),
    )


def affected(vm: VM, fleet: Fleet, verdict: HostVerdict | None) -> AffectedVM:
    """`vm` is as it was last seen before the failure. `verdict` is the one that was given for it then, if any."""
    project = vm.kind.project if vm.kind else ""
    return AffectedVM(
        id=vm.id,
        name=vm.name,
        project=project,
        project_name=fleet.project_names.get(project, ""),
        state_before=vm.state,
        rebuilding_before=vm.rebuilding and verdict is not None,
        promised=_prospect(vm, verdict),
        host=vm.host,
    )


def _prospect(vm: VM, verdict: HostVerdict | None) -> Prospect:
    if not vm.protect:
        return Prospect.IGNORED
    if verdict is None or verdict.recovery is None:
        return Prospect.UNKNOWN
    if vm.id in verdict.unplaced_vms:
        return Prospect.STAYS_DOWN
    # The verdict counts the VMs that it could not check, but does not name them.
    all_checked = verdict.recoverable_vms + len(verdict.unplaced_vms) == verdict.vms
    return Prospect.COMES_BACK if all_checked and verdict.recovery is not Recovery.UNKNOWN else Prospect.UNKNOWN


def with_vms(incident: Incident, vms: Sequence[AffectedVM], now: float) -> Incident:
    """Adds these, or starts anew with them. They may be some that it counts, but had no room to store."""
    unlisted = _unlisted(incident)
    if lost := sum(unlisted.pop(outcome, 0) for outcome in NOT_BACK):
        unlisted[Outcome.UNKNOWN] += max(0, lost - len(vms))
    rows = tuple(({vm.id: vm for vm in incident.vms} | {vm.id: vm for vm in vms}).values())
    return replace(incident, vms=rows, outcomes=_count(rows, unlisted), changed_at=now)


def follow_host(incident: Incident, fleet: Fleet, now: float) -> Incident:
    """For the host's newest incident, until the host is enabled again."""
    if (host := fleet.hosts.get(incident.host)) is None:
        return replace(incident, host_gone=True, vms_on_host=0)
    incident = replace(incident, host_gone=False, forced_down=host.forced_down)
    if not host.service_down:
        enabled_at = (incident.enabled_at or now) if host.state is HostState.UP else None
        back_at = incident.host_back_at or now
        return replace(incident, down_since=None, host_back_at=back_at, enabled_at=enabled_at, vms_on_host=0)
    if incident.down_since is None:
        if not incident.is_open:
            return incident  # Its repair may take several reboots.
        incident = replace(incident, down_since=now, failures=incident.failures + 1, host_back_at=None, enabled_at=None)
        incident = replace(incident, forced_down_at=None, evacuation_began_at=None)
    forced_at = incident.forced_down_at or (now if host.forced_down else None)
    return replace(incident, forced_down_at=forced_at, vms_on_host=len(own_vms(fleet, host.name)))


def followed_vms(incident: Incident) -> Iterable[AffectedVM]:
    return (vm for vm in incident.vms if not _is_done(vm, incident))


def follow_vms(incident: Incident, fleet: Fleet, found: Mapping[str, VM], now: float, *, late: bool) -> Incident:
    """`late` says that nobody has looked for a while."""
    rows = tuple(vm if _is_done(vm, incident) else _follow(vm, found.get(vm.id), fleet, now) for vm in incident.vms)
    if rows == incident.vms:
        return incident
    rows = tuple(vm if vm is old else replace(vm, seen_late=late) for old, vm in zip(incident.vms, rows, strict=True))
    recovered_at = max((vm.running_at for vm in rows if vm.running_at and vm.was_running), default=None)
    outcomes = _count(rows, _unlisted(incident))
    return replace(incident, vms=rows, outcomes=outcomes, recovered_at=recovered_at, changed_at=now, seen_late=late)


def follow_evacuation(incident: Incident, fleet: Fleet, claims: Collection[Reservation], now: float) -> Incident:
    """`claims` are those that someone made in order to evacuate."""
    if incident.down_since is None:
        return incident
    host, since = incident.host, incident.down_since
    has_begun = (
        any(vm.outcome is Outcome.REBUILDING or _has_moved_since(vm, host, since) for vm in incident.vms)
        or (fleet.masakari is not None and host in fleet.masakari.recovering)
        or any(claim.claimed_by == host and (claim.since or 0) >= math.floor(since) for claim in claims)
    )
    return replace(incident, evacuation_began_at=(incident.evacuation_began_at or now) if has_begun else None)


def closes_at(incident: Incident, fleet: Fleet) -> float:
    """If nothing changes until then."""
    vms, last_change = _awaited(incident), max(incident.changed_at, incident.host_back_at or 0)
    if any(vm.outcome in NOT_BACK and _is_down(fleet, vm.host) for vm in vms):
        return math.inf
    if any(vm.outcome in (*NOT_BACK, Outcome.UNKNOWN) for vm in vms):
        return incident.changed_at + PATIENCE_SECONDS
    if any(vm.host == incident.host and vm.outcome in _AS_BEFORE for vm in vms):
        return last_change + SETTLE_SECONDS
    return incident.changed_at + (SETTLE_SECONDS if any(vm.outcome is Outcome.DELETED for vm in vms) else 0)


def closed(incident: Incident, now: float) -> Incident:
    vms = _awaited(incident)
    outcomes = {vm.outcome for vm in vms} | set(_unlisted(incident))
    if not outcomes.isdisjoint((*NOT_BACK, Outcome.UNKNOWN)):
        ending = Ending.HOST_GONE if incident.host_gone and Outcome.UNKNOWN in outcomes else Ending.INCOMPLETE
        return replace(incident, closed_at=now, ending=ending)
    ending = Ending.DELETED if outcomes == {Outcome.DELETED} else Ending.EVACUATED
    if any(vm.host == incident.host and vm.outcome in _AS_BEFORE for vm in vms):
        ending = Ending.HOST_RETURNED
    return replace(incident, closed_at=incident.changed_at, ending=ending)


def _follow(row: AffectedVM, vm: VM | None, fleet: Fleet, now: float) -> AffectedVM:
    if vm is None or vm.state is VMState.SOFT_DELETED:
        outcome = Outcome.DELETED if row.host in fleet.hosts or row.outcome is Outcome.DELETED else Outcome.UNKNOWN
        return row if outcome is row.outcome else replace(row, outcome=outcome, running_at=None)
    outcome, still_stuck = _outcome(row, vm, fleet), row.rebuilding_before and vm.rebuilding
    if (outcome, vm.host, still_stuck) == (row.outcome, row.host, row.rebuilding_before):
        return row
    return replace(
        row,
        outcome=outcome,
        host=vm.host,
        rebuilding_before=still_stuck,
        moved_at=row.moved_at if vm.host == row.host else now,
        running_at=(row.running_at or now) if outcome is Outcome.RUNNING else None,
    )


def _outcome(row: AffectedVM, vm: VM, fleet: Fleet) -> Outcome:
    if vm.rebuilding and not row.rebuilding_before:
        return Outcome.REBUILDING
    if vm.state is VMState.ERROR and row.state_before is not VMState.ERROR:
        return Outcome.FAILED
    if _is_down(fleet, vm.host):
        return Outcome.WAITING
    if vm.state in RUNNING_STATES and not vm.rebuilding:
        return Outcome.RUNNING
    return Outcome.NOT_STARTED if row.was_running else Outcome.OFF_AS_BEFORE


def _is_down(fleet: Fleet, host: str) -> bool:
    return host in fleet.hosts and fleet.hosts[host].service_down


def _is_done(vm: AffectedVM, incident: Incident) -> bool:
    return vm.outcome in _AS_BEFORE and vm.host != incident.host


def _has_moved_since(vm: AffectedVM, host: str, since: float) -> bool:
    return vm.host != host and (vm.moved_at or 0) >= since


def _awaited(incident: Incident) -> Sequence[AffectedVM]:
    """Nobody evacuates a VM that is not protected on purpose, so it keeps the incident open only among its like."""
    return [vm for vm in incident.vms if vm.promised is not Prospect.IGNORED] or incident.vms


def _unlisted(incident: Incident) -> Counter[Outcome]:
    return Counter(incident.outcomes) - Counter(vm.outcome for vm in incident.vms)


def _count(rows: Iterable[AffectedVM], unlisted: Counter[Outcome]) -> dict[Outcome, int]:
    counts = unlisted + Counter(vm.outcome for vm in rows)
    return {outcome: counts[outcome] for outcome in Outcome if counts[outcome]}
