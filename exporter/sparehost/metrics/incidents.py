"""The open incidents, and how long recoveries have taken."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily

from sparehost.metrics.families import gauge, single
from sparehost.report.incidents import BUCKETS, Durations, Ending, IncidentList, Tally

_LABELS = "host", "zone"


def incident_families(records: IncidentList, tally: Tally) -> Iterator[Metric]:
    """Nothing on standby or before the store is read: a count of 0 would look like a reset, and then like news."""
    if records.recorded_since is None:
        return
    still_open = [incident for incident in records.incidents if incident.is_open]
    down = [((own.host, own.zone), own) for own in still_open if own.down_since is not None and not own.host_gone]
    yield single(
        "sparehost_incidents_open", "Hosts that went down with VMs, and whose VMs are not all back.", len(still_open)
    )
    yield gauge(
        "sparehost_incident_start_timestamp_seconds",
        "Since when the host is down. Only down hosts with an open incident have a series.",
        _LABELS,
        ((labels, own.down_since or 0) for labels, own in down),
    )
    yield gauge(
        "sparehost_incident_evacuation_begun",
        "1 once anyone has begun to evacuate the down host, and 0 again if that attempt ends and has moved no VM.",
        _LABELS,
        ((labels, own.evacuation_began_at is not None) for labels, own in down),
    )
    yield gauge(
        "sparehost_incident_vms_down",
        "The VMs of an open incident that are not back: on a down host, being rebuilt, in error or not started.",
        _LABELS,
        (((own.host, own.zone), own.vms_not_back) for own in still_open),
    )
    closed = CounterMetricFamily("sparehost_incidents_closed", "Incidents, by how they ended.", labels=["ending"])
    for ending in Ending:
        closed.add_metric([str(ending)], tally.endings.get(ending, 0))
    yield closed
    yield _histogram(
        "sparehost_vm_recovery_seconds",
        "For each VM that ran again, the time since its host went down, if the exporter saw both happen.",
        tally.recoveries,
    )
    yield _histogram(
        "sparehost_incident_duration_seconds",
        "For each closed incident, how long it was open, if the exporter saw it begin and end.",
        tally.durations,
    )


def _histogram(name: str, text: str, durations: Durations) -> Metric:
    buckets = [(f"{bound}.0", durations.within.get(bound, 0)) for bound in BUCKETS]
    return HistogramMetricFamily(name, text, buckets=[*buckets, ("+Inf", durations.count)], sum_value=durations.seconds)
