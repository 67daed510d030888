"""The hosts in maintenance, and the gaps that they cause."""

from collections import Counter
from collections.abc import Callable, Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge, single
from sparehost.metrics.gaps import Gaps
from sparehost.report.maintenance import HostInMaintenance
from sparehost.report.report import PartitionReport, Report


def maintenance_families(report: Report | None, gaps: Gaps | None) -> Iterator[Metric]:
    away, hosts, zones = (report.maintenance, report.hosts, report.zones) if report else ((), {}, {})

    def each(name: str, text: str, value: Callable[[HostInMaintenance], float]) -> Metric:
        samples = (([absence.host, absence.zone], value(absence)) for absence in away)
        return gauge(f"sparehost_maintenance_{name}", text, ["host", "zone"], samples)

    def by_zone(name: str, text: str, counts: Counter[str]) -> Metric:
        return gauge(f"sparehost_maintenance_{name}", text, ["zone"], (([zone], counts[zone]) for zone in zones))

    def by_partition(name: str, text: str, value: Callable[[Gaps, PartitionReport], int]) -> Metric:
        samples = [([p.id, p.zone], value(gaps, p)) for p in report.partitions] if report and gaps else []
        return gauge(f"sparehost_partition_{name}", text, ["partition", "zone"], samples)

    yield single(
        "sparehost_paused_until_timestamp_seconds",
        "When `sparehost pause` ends, or 0 without a pause.",
        (report.paused_until if report else None) or 0,
    )
    yield by_zone("hosts", "Hosts between `sparehost maintain` and `--done`.", Counter(a.zone for a in away))
    yield each("since_timestamp_seconds", "When the host's maintenance began.", lambda a: a.since)
    yield each("due_timestamp_seconds", "When the host's maintenance passes `--maintenance-limit`.", lambda a: a.due_at)
    yield each("overdue", "1 once the host's maintenance has passed `--maintenance-limit`.", lambda a: a.overdue)
    yield each("vms", "VMs that are still on the host in maintenance.", lambda a: a.vms)
    yield gauge(
        "sparehost_maintenance_unplaced_vms",
        "Those of a host's `sparehost_unplaced_vms` that lack room only because of maintenance.",
        ["host", "zone"],
        (([name, hosts[name].zone], vms) for name, vms in (gaps.unplaced_by_maintenance() if gaps else {}).items()),
    )
    yield by_zone(
        "misplaced_spares",
        "Misplaced spares whose partition drains no other until a maintenance ends.",
        gaps.misplaced_during_maintenance() if gaps else Counter(),
    )
    yield by_partition(
        "spares_in_maintenance",
        "Spares that the partition has given up for maintenance that is not overdue.",
        lambda own, p: own.lent_spares[p.id],
    )
    yield by_partition(
        "uncovered_by_maintenance",
        "1 while members with VMs lack a ready spare, and maintenance is the only cause.",
        Gaps.uncovered_by_maintenance,
    )
