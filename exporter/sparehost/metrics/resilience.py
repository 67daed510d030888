"""Failure domains, bookings and broken spares as metrics."""

from collections import Counter
from collections.abc import Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily

from sparehost.metrics.families import gauge
from sparehost.report.bookings import BookingState
from sparehost.report.report import Report


def resilience_families(report: Report | None) -> Iterator[Metric]:
    domains, zones = (report.domains, report.zones) if report else ({}, {})
    for name, text, values in (
        ("hosts", "Members of the failure domain.", [len(d.hosts) for d in domains.values()]),
        ("spares", "Stored reservations in the failure domain.", [len(d.spares) for d in domains.values()]),
        ("unavailable", "1 if the domain is marked unavailable.", [bool(d.unavailable) for d in domains.values()]),
        (
            "self_reliant_hosts",
            "Hosts whose ready spares are all in their own failure domain.",
            [len(d.self_reliant) for d in domains.values()],
        ),
    ):
        yield gauge(f"sparehost_domain_{name}", text, ["domain"], zip(([d] for d in domains), values, strict=True))

    misplaced = Counter(spare.zone for spare in report.spares if spare.misplaced) if report else Counter()
    yield gauge(
        "sparehost_misplaced_spares",
        "Spares that do not comply with the failure domains.",
        ["zone"],
        (([zone], misplaced[zone]) for zone in zones),
    )
    flapping = Counter(report.hosts[name].zone for name in report.flapping) if report else Counter()
    yield gauge(
        "sparehost_flapping_hosts",
        "Hosts that keep failing, and are passed over as spares.",
        ["zone"],
        (([zone], flapping[zone]) for zone in zones),
    )

    bookings = report.bookings if report else ()
    states = Counter(booking.state for booking in bookings)
    yield gauge(
        "sparehost_bookings", "Bookings by state.", ["state"], (([s], states[s]) for s in BookingState if report)
    )
    labels = ["booking", "partition", "zone"]
    yield gauge(
        "sparehost_booking_degraded",
        "1 while a booking has fewer hosts than it asks for, and no other can be had.",
        labels,
        (([b.id, b.partition, b.zone], b.state is BookingState.DEGRADED) for b in bookings),
    )
    yield gauge(
        "sparehost_booking_missing_spares",
        "Booked spares that are not ready.",
        labels,
        (([b.id, b.partition, b.zone], b.count - (b.ready or 0)) for b in bookings),
    )
    yield gauge(
        "sparehost_booking_start_timestamp_seconds",
        "When a booking's window starts.",
        labels,
        (([b.id, b.partition, b.zone], b.starts_at) for b in bookings),
    )


def terminal_failure_family(report: Report | None, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(
        "sparehost_spare_terminal_failures",
        "Spares whose drain failed for good or passed its deadline. The count survives restarts.",
        labels=["partition"],
    )
    for partition in sorted({*counts, *(p.id for p in (report.partitions if report else ()))}):
        family.add_metric([partition], counts.get(partition, 0))
    return family
