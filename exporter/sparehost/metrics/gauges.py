"""All the gauges that are worked out from the report."""

from collections.abc import Iterator

from prometheus_client import Metric

from sparehost.metrics.coverage import gap_families, host_families, recovery_families, zone_families
from sparehost.metrics.families import CONTENT_TYPE as CONTENT_TYPE
from sparehost.metrics.families import gauge as gauge
from sparehost.metrics.families import render as render
from sparehost.metrics.families import single as single
from sparehost.metrics.gaps import Gaps
from sparehost.metrics.maintenance import maintenance_families
from sparehost.metrics.pools import pool_families
from sparehost.metrics.spares import booking_families, domain_families, partition_families
from sparehost.metrics.spares import terminal_failure_family as terminal_failure_family
from sparehost.metrics.status import status_families as status_families
from sparehost.report.report import Report


def report_families(report: Report | None) -> Iterator[Metric]:
    """Without a report, every family still exists, but is empty or zero."""
    partitions, spares = (report.partitions, report.spares) if report else ((), ())
    yield single("cortex_failover_host_partitions", "Partitions in the plan.", len(partitions))
    yield single(
        "cortex_failover_host_desired_reservations",
        "Reservations in the plan.",
        len(report.reservations) if report else 0,
    )
    yield single("cortex_failover_host_existing_reservations", "Reservations in the store.", len(spares))
    yield single(
        "sparehost_foreign_reservations",
        "Stored failover host reservations without sparehost's owner label.",
        sum(not spare.owned for spare in spares),
    )
    yield single(
        "sparehost_wants_spares",
        "1 unless the ratio and the minimum are both 0 for every host. Then no alert asks for spares.",
        report is not None and report.wants_spares,
    )
    yield from zone_families(report.zones if report else {})
    yield from host_families(report)
    yield from recovery_families(report)
    yield from partition_families(report)
    yield from pool_families(report)
    yield from domain_families(report)
    yield from booking_families(report)
    gaps = Gaps(report) if report else None
    yield from gap_families(report, gaps)
    yield from maintenance_families(report, gaps)
