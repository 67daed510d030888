"""The VMs that incidents have hit, as CSV."""

import csv
import io
from collections.abc import Iterator

from sparehost.client import path_segment
from sparehost.errors import ExporterError
from sparehost.report import incident_words as words
from sparehost.report.incidents import AffectedVM, Incident, IncidentList
from sparehost.text import timestamp
from sparehost_dashboard import history
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.spreadsheet import inert
from sparehost_dashboard.urls import View

EVERY_INCIDENT = 1_000_000

_COLUMNS = (
    "incident host zone opened_at closed_at ending vm_id vm_name project_id project_name state_before promised outcome "
    "last_host running_at seconds_down note stale"
)


def affected_vms_csv(reading: Reading, view: View) -> str:
    """Of the incident `id`, or of all that the filters of the list leave."""
    if reading.error is not None:
        raise ExporterError(reading.error)
    if view["id"]:
        incidents = [reading.client.get(f"incidents/{path_segment(view['id'])}", Incident)]
    else:
        query = history.filters(reading, view, "zone", "host", "vm")
        incidents = [
            *reading.client.get("incidents", IncidentList, vms="true", limit=EVERY_INCIDENT, **query).incidents
        ]
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS.split())
    writer.writeheader()
    for incident in incidents:
        shared = _about(incident) | {"stale": str(reading.stale).lower()}
        writer.writerows({name: inert(cell) for name, cell in (shared | row).items()} for row in _rows(incident, view))
    return text.getvalue()


def chosen_vms(incident: Incident, view: View) -> list[AffectedVM]:
    return words.worst_first(vm for vm in incident.vms if view["project"] in ("", vm.project))


def _about(incident: Incident) -> dict[str, object]:
    return {
        "incident": incident.id,
        "host": incident.host,
        "zone": incident.zone,
        "opened_at": timestamp(incident.opened_at),
        "closed_at": incident.closed_at and timestamp(incident.closed_at),
        "ending": incident.ending,
    }


def _rows(incident: Incident, view: View) -> Iterator[dict[str, object]]:
    for vm in chosen_vms(incident, view):
        seconds, roughly = incident.time_to_recover(vm), words.time_down(incident, vm)
        yield {
            "vm_id": vm.id,
            "vm_name": vm.name,
            "project_id": vm.project,
            "project_name": vm.project_name,
            "state_before": vm.state_before,
            "promised": vm.promised,
            "outcome": vm.outcome,
            "last_host": vm.host,
            "running_at": vm.running_at and timestamp(vm.running_at),
            "seconds_down": seconds and round(seconds),
            "note": f"Time down: {roughly}" if roughly and not seconds else None,
        }
    # Without this row, a part of the VMs would pass for all of them.
    if missing := words.unlisted(incident):
        yield {"note": missing}
