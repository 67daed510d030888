"""Opens an incident for each host of this exporter that is down with VMs, and follows it to its end.

A host that is down with a VM for which no incident waits gets one. That rule needs no memory of the last fleet, so it
also holds after a restart, or when stored records were lost. The last report only adds what was promised.

VMs and hosts are followed through the whole cloud, because a VM may come back in another shard.
"""

import logging
import math
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from sparehost.control import incident_course as course
from sparehost.control.incident_log import IncidentLog, bounded
from sparehost.model.fleet import VM, Fleet, Host, HostState
from sparehost.model.reservation import Reservation
from sparehost.model.scope import Scope
from sparehost.report.incidents import ENDINGS, NOT_BACK, AffectedVM, Incident, Outcome
from sparehost.report.report import HostVerdict, Recovery
from sparehost.text import counted
from sparehost.verdict.judge import INTERIM, Judgement

log = logging.getLogger(__name__)

JUST_AFTER_ANOTHER = "It failed just after another host, before the free room was counted again."

_Dated = TypeVar("_Dated", Incident, AffectedVM)


class Sight(NamedTuple):
    """What the controller sees now."""

    cloud: Fleet
    claims: Sequence[Reservation]
    """The spares that someone has claimed in order to evacuate."""
    last: Judgement | None
    known_down: Collection[str] | None
    """The hosts that were down at the last report, which may be another term's. None if there was none."""


class Incidents:
    def __init__(self, stored: IncidentLog, scope: Scope) -> None:
        self.log = stored
        self._scope = scope
        self._seen: Sight | None = None
        self._was_blind = True
        self._next_closing = math.inf

    def note_blindness(self) -> None:
        """The inventory cannot be read. A host that is down afterwards has failed at an unknown time."""
        self._was_blind = True

    def observe(self, sight: Sight, now: float) -> None:
        seen, was_blind, self._was_blind = self._seen, self._was_blind, False
        if seen and seen.cloud is sight.cloud and seen.claims == sight.claims and now < self._next_closing:
            return
        records = {incident.id: incident for incident in self.log.incidents}
        newest = {incident.host: incident for incident in sorted(records.values(), key=lambda incident: incident.id)}
        last_id = self.log.last_id
        for host, vms in self._uncovered(sight, newest):
            incident = newest.get(host.name)
            if incident is None or not incident.is_open:
                last_id += 1
                incident = _opened(last_id, host, sight.last, now, found_down=was_blind)
                log.warning("Incident %s: %s is down with %s.", last_id, host.name, counted(len(vms), "VM"))
            rows = _rows(host.name, vms, sight)
            records[incident.id] = newest[host.name] = course.with_vms(incident, rows, now)
        self._follow(records, newest.values(), sight, now, late=was_blind)
        since = self.log.recorded_since or now
        latest = bounded(replace(self.log, incidents=tuple(records.values()), last_id=last_id, recorded_since=since))
        self.log, self._seen = self.log if latest == self.log else latest, sight._replace(last=None)

    def shift_times(self, seconds: float) -> None:
        """Keep the age of each open incident when the clock is set."""
        incidents = tuple(
            replace(_shifted(own, seconds), vms=tuple(_shifted(vm, seconds) for vm in own.vms)) if own.is_open else own
            for own in self.log.incidents
        )
        self.log, self._next_closing = replace(self.log, incidents=incidents), -math.inf

    def _uncovered(self, sight: Sight, newest: dict[str, Incident]) -> Iterator[tuple[Host, list[VM]]]:
        """The down hosts, each with its VMs for which no incident waits."""
        down = [host for host in sight.cloud.hosts.values() if host.service_down and self._scope.has(host)]
        departed = self._departed(sight, down)
        for host in down:
            incident, known = newest.get(host.name), set()
            if incident and incident.is_open:
                known = {vm.id for vm in course.followed_vms(incident)}
            elif incident and incident.down_since is not None:
                known = {vm.id for vm in incident.vms if vm.outcome in NOT_BACK}
            vms = [vm for vm in course.own_vms(sight.cloud, host.name) if vm.id not in known]
            if incident is None or incident.down_since is None:
                vms += [vm for vm in departed if vm.host == host.name and vm.id not in known]
            if vms:
                yield host, vms

    def _departed(self, sight: Sight, down: Sequence[Host]) -> list[VM]:
        """A host can fail and lose VMs between two readings, or while the exporter is stopped."""
        cloud, before = sight.cloud, self._seen.cloud if self._seen else None
        if before is not None:
            news = {h.name for h in down if h.name in before.hosts and not before.hosts[h.name].service_down}
        else:
            news = set() if sight.known_down is None else {host.name for host in down}.difference(sight.known_down)
        origins = {vm: host for vm, host in cloud.evacuated.items() if host in news}
        # Only Nova tells an evacuation from a migration before the failure.
        for host in (h for h in down if h.name in news and h.forced_down is None and h.state is HostState.DOWN):
            origins |= {vm.id: host.name for vm in course.own_vms(before, host.name)} if before else {}
        found = course.find_vms(cloud, origins)
        moved = (found[vm] for vm, host in origins.items() if vm in found and found[vm].host != host)
        return [replace(vm, host=origins[vm.id]) for vm in moved]

    def _follow(
        self, records: dict[int, Incident], newest: Collection[Incident], sight: Sight, now: float, *, late: bool
    ) -> None:
        cloud, tally, self._next_closing = sight.cloud, self.log.tally, math.inf
        followed = [incident for incident in newest if incident.is_open or incident.enabled_at is None]
        last_hosts = {vm.id: vm.host for own in followed if own.is_open for vm in course.followed_vms(own)}
        found = course.find_vms(cloud, last_hosts)
        for before in followed:
            incident = course.follow_host(before, cloud, now)
            if incident.is_open:
                if incident.vms_not_back and not incident.vms:
                    incident = course.with_vms(incident, (), now)
                incident = course.follow_vms(incident, cloud, found, now, late=late)
                incident = course.follow_evacuation(incident, cloud, sight.claims, now)
                if (closing := course.closes_at(incident, cloud)) <= now:
                    incident = course.closed(incident, now)
                else:
                    self._next_closing = min(self._next_closing, closing)
                tally = tally.with_recoveries(_recovery_times(before, incident))
                if incident.ending:
                    tally = tally.with_closed(incident)
                    log.info("Incident %s of %s is closed. %s", incident.id, incident.host, ENDINGS[incident.ending])
            records[incident.id] = incident
        self.log = replace(self.log, tally=tally) if tally != self.log.tally else self.log


def _last_verdict(last: Judgement | None, host: str) -> HostVerdict | None:
    """An interim report promises no free room, because the failure before may have used it up."""
    verdict = last.report.hosts.get(host) if last else None
    if last and verdict and verdict.recoverable_vms and not verdict.ready_spares and INTERIM in last.report.warnings:
        recovery = Recovery.SHORT if verdict.unplaced_vms else Recovery.UNKNOWN
        return replace(verdict, recovery=recovery, recoverable_vms=0, recovery_evidence=JUST_AFTER_ANOTHER)
    return verdict


def _opened(number: int, host: Host, last: Judgement | None, now: float, *, found_down: bool) -> Incident:
    verdict = _last_verdict(last, host.name)
    was_up = verdict is not None and not verdict.is_down
    return Incident(
        id=number,
        host=host.name,
        zone=host.zone,
        partition=verdict.partition if verdict else None,
        excluded=host.excluded,
        opened_at=now,
        down_since=now,
        found_down=found_down or (last is not None and not was_up),
        promise=course.promise_of(verdict) if verdict and was_up else None,
    )


def _rows(host: str, vms: Sequence[VM], sight: Sight) -> list[AffectedVM]:
    """Nothing was promised for a VM that the last report did not have on this host."""
    verdict = _last_verdict(sight.last, host)
    judged = course.own_vms(sight.last.links.fleet, host) if sight.last and verdict and not verdict.is_down else ()
    earlier = {vm.id: vm for vm in judged}
    return [course.affected(earlier.get(vm.id, vm), sight.cloud, verdict if vm.id in earlier else None) for vm in vms]


def _recovery_times(before: Incident, after: Incident) -> Iterator[float]:
    """Each VM counts once: when it runs elsewhere, or when the incident closes with the VM back on its own host."""
    for old, vm in zip(before.vms, after.vms, strict=True):
        was_counted = old.outcome is Outcome.RUNNING and old.host != after.host
        if not was_counted and (vm.host != after.host or not after.is_open) and (seconds := after.time_to_recover(vm)):
            yield seconds


def _shifted(record: _Dated, seconds: float) -> _Dated:
    moments = {name: getattr(record, name) for name in record.__struct_fields__ if name.endswith(("_at", "_since"))}
    return replace(record, **{name: moment + seconds for name, moment in moments.items() if moment})
