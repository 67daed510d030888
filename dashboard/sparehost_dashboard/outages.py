"""The hosts that are down, or not yet back to normal, each with what the exporter knows of it."""

from typing import NamedTuple

from sparehost.model.fleet import HostState
from sparehost.report.activity import Event
from sparehost.report.incidents import Incident, IncidentList
from sparehost.report.masakari import MasakariFault, MasakariHost
from sparehost.report.report import HostVerdict, Status
from sparehost_dashboard.feed import Reading, Snapshot

_MOST_INCIDENTS = 200


class Outage(NamedTuple):
    host: str
    verdict: HostVerdict
    incident: Incident | None
    """None if it failed empty, or the exporter is too old to keep incidents."""
    masakari: MasakariHost | None
    breakage: Event | None
    """When it stopped being a spare."""

    @property
    def is_urgent(self) -> bool:
        return has_vms_down(self.verdict) or (self.incident is not None and self.incident.is_open)

    @property
    def movable_vms(self) -> int:
        """Those that `sparehost evacuate` would try without a further option."""
        return self.verdict.vms - self.verdict.stuck_vms if self.verdict.is_down else 0

    @property
    def is_left_to_masakari(self) -> bool:
        return self.masakari is not None and self.masakari.recovering

    @property
    def is_disabled(self) -> bool:
        return self.verdict.disabled_too or self.verdict.state is HostState.DISABLED

    @property
    def may_be_on_purpose(self) -> bool:
        """An empty host that is disabled or excluded may well have been switched off."""
        parked = self.is_disabled or self.verdict.status is Status.EXCLUDED
        return parked and not (self.is_urgent or self.incident)


def has_vms_down(verdict: HostVerdict) -> bool:
    return verdict.status is Status.DOWN or (verdict.is_down and bool(verdict.vms or verdict.ignored_vms))


def outages(reading: Reading, snapshot: Snapshot) -> list[Outage]:
    """Worst first."""
    incidents = _newest_incidents(reading, limit=_MOST_INCIDENTS)
    names = {name for name, verdict in snapshot.hosts.items() if verdict.is_down} | incidents.keys()
    found = filter(None, (_outage(snapshot, name, incidents.get(name)) for name in names))
    return sorted(found, key=lambda o: (not o.movable_vms, -len(o.verdict.unplaced_vms), -o.verdict.vms, o.host))


def outage_of(reading: Reading, snapshot: Snapshot, name: str) -> Outage | None:
    return _outage(snapshot, name, _newest_incidents(reading, host=name, limit=1).get(name))


def _newest_incidents(reading: Reading, **query: str | int) -> dict[str, Incident]:
    known = reading.recent("incidents", IncidentList, **query) or IncidentList()
    return {incident.host: incident for incident in reversed(known.incidents)}


def _outage(snapshot: Snapshot, name: str, incident: Incident | None) -> Outage | None:
    verdict, audit = snapshot.hosts.get(name), snapshot.masakari
    if verdict is None:
        return None
    if incident and not incident.is_open and incident.host_back_at and verdict.is_down:
        incident = None  # That was an earlier failure.
    breakage = next((event for event in snapshot.setbacks.breakages if event.host == name), None)
    outage = Outage(name, verdict, incident, audit.hosts.get(name) if audit else None, breakage)
    if outage.is_urgent:
        return outage
    if name in snapshot.maintenance:
        return None
    findings = audit.findings_for(name) if audit else ()
    is_ignored = any(finding.fault is MasakariFault.STILL_ON_MAINTENANCE for finding in findings)
    is_unfinished = incident is not None and (is_ignored or (outage.is_disabled and incident.enabled_at is None))
    return outage if verdict.is_down or is_unfinished else None
