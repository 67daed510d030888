"""The spares of each partition, failure domain and booking."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily

from sparehost.metrics.families import RESOURCES, gauge
from sparehost.report.report import BookingReport, BookingState, PartitionReport, Report


def partition_families(report: Report | None) -> Iterator[Metric]:
    partitions, hosts = (report.partitions, report.hosts) if report else ((), {})
    labels = ["partition", "zone"]

    def each(name: str, text: str, value: Callable[[PartitionReport], int]) -> Metric:
        return gauge(f"sparehost_partition_{name}", text, labels, (([p.id, p.zone], value(p)) for p in partitions))

    yield each("hosts", "Members of the partition.", lambda p: len(p.hosts))
    yield each("vms", "VMs on its members.", lambda p: sum([hosts[name].vms for name in p.hosts if name in hosts]))
    yield each("wanted_spares", "How many spares a partition of this size should have.", lambda p: p.wanted_spares)
    yield each(
        "tolerated_failures",
        "Members that can fail at once and each get a ready spare.",
        lambda p: p.tolerates,
    )
    yield each(
        "tolerated_failures_after_drains",
        "Members that could fail at once and each get a ready spare, once the drains that fit have ended.",
        lambda p: p.tolerates_after_drains,
    )
    yield each(
        "borrowed_spares",
        "Spares outside the partition that cover all its members, ready or not.",
        lambda p: len(p.borrowed),
    )
    yield gauge(
        "sparehost_partition_spares",
        "The partition's stored reservations by phase.",
        [*labels, "phase"],
        (([p.id, p.zone, phase], count) for p in partitions for phase, count in p.spares.items()),
    )
    for name, resource, unit in RESOURCES:
        yield gauge(
            f"sparehost_partition_capacity_{name}",
            f"{unit} `reserved` on the partition's spares, and `free` on its other members.",
            [*labels, "use"],
            (
                ([p.id, p.zone, use], amounts[resource])
                for p in partitions
                for use, amounts in (("reserved", p.reserved), ("free", p.free))
            ),
        )


def domain_families(report: Report | None) -> Iterator[Metric]:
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
        "Spares that the failure domain rules would place elsewhere.",
        ["zone"],
        (([zone], misplaced[zone]) for zone in zones),
    )
    flapping = Counter(report.hosts[name].zone for name in report.flapping) if report else Counter()
    yield gauge(
        "sparehost_flapping_hosts",
        "Hosts that keep failing, and are therefore picked last as spares.",
        ["zone"],
        (([zone], flapping[zone]) for zone in zones),
    )


def booking_families(report: Report | None) -> Iterator[Metric]:
    bookings = report.bookings if report else ()
    states = Counter(booking.state for booking in bookings)
    yield gauge(
        "sparehost_bookings", "Bookings by state.", ["state"], (([s], states[s]) for s in BookingState if report)
    )

    def each(name: str, text: str, value: Callable[[BookingReport], float]) -> Metric:
        samples = (([b.id, b.partition, b.zone], value(b)) for b in bookings)
        return gauge(f"sparehost_booking_{name}", text, ["booking", "partition", "zone"], samples)

    yield each(
        "degraded",
        "1 while a booking has fewer hosts than it asks for, and no other host is available.",
        lambda b: b.state is BookingState.DEGRADED,
    )
    yield each("missing_hosts", "Booked spares for which no host was found.", lambda b: b.count - len(b.hosts))
    yield each("missing_spares", "Booked spares that are not ready.", lambda b: b.count - (b.ready or 0))
    yield each("start_timestamp_seconds", "When a booking's window starts.", lambda b: b.starts_at)


def terminal_failure_family(report: Report | None, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(
        "sparehost_spare_terminal_failures",
        "Spares whose drain failed permanently or missed its deadline. The count survives restarts.",
        labels=["partition"],
    )
    for partition in sorted({*counts, *(p.id for p in (report.partitions if report else ()))}):
        family.add_metric([partition], counts.get(partition, 0))
    return family
