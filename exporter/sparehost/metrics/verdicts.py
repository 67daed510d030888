"""The report as metrics."""

from collections.abc import Callable, Iterable, Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge, single
from sparehost.metrics.pools import pool_families
from sparehost.metrics.resilience import resilience_families
from sparehost.report.report import AT_RISK, Coverage, PartitionReport, Report, Status


def report_families(report: Report | None) -> Iterator[Metric]:
    """Without a report the families are there, and empty or zero."""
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
    yield from _zone_families(report.zones if report else {})
    yield from _host_families(report)
    yield from _partition_families(partitions)
    yield from pool_families(report)
    yield from resilience_families(report)


def _zone_families(zones: dict[str, Coverage]) -> Iterator[Metric]:
    def split(name: str, text: str, label: str, counts: Callable[[Coverage], Iterable[tuple[str, int]]]) -> Metric:
        samples = (([zone, value], count) for zone, own in zones.items() for value, count in counts(own))
        return gauge(name, text, ["zone", label], samples)

    yield split("sparehost_hosts", "Hosts by status.", "status", lambda zone: zone.hosts.items())
    yield split("sparehost_vms", "VMs by the status of their host.", "status", lambda zone: zone.vms.items())
    yield split("sparehost_spares", "Stored reservations by phase.", "phase", lambda zone: zone.spares.items())

    def each(name: str, text: str, value: Callable[[Coverage], int]) -> Metric:
        return gauge(f"sparehost_{name}", text, ["zone"], (([zone], value(own)) for zone, own in zones.items()))

    yield each("protected_vms", "VMs that a ready spare would take, on hosts of any status.", lambda z: z.protected_vms)
    yield each("zone_frozen", "1 while plans change nothing in the zone.", lambda z: z.frozen is not None)
    yield each("reserved_cpus", "CPUs of the stored spares.", lambda z: z.reserved["cpu"])
    yield each("reserved_memory_bytes", "Memory of the stored spares.", lambda z: z.reserved["memory"])
    yield each("slot_reservations", "Cortex's deprecated slot-based failover reservations.", lambda z: z.slots)
    yield each("slot_reserved_cpus", "CPUs that the slot-based reservations hold.", lambda z: z.slot_capacity["cpu"])
    yield each(
        "slot_reserved_memory_bytes",
        "Memory that the slot-based reservations hold.",
        lambda z: z.slot_capacity["memory"],
    )


def _host_families(report: Report | None) -> Iterator[Metric]:
    at_risk = [(name, v) for name, v in report.hosts.items() if v.status in AT_RISK] if report else []
    yield gauge(
        "sparehost_unprotected_host",
        "1 for each host that is unprotected, pending or partial, with the step and the reason.",
        ["host", "zone", "status", "step", "reason"],
        (([n, v.zone, v.status, str(v.step), str(v.reason)], 1) for n, v in at_risk if v.status is not Status.DOWN),
    )
    yield gauge(
        "sparehost_down_host_vms",
        "VMs on each down host. `landing` is its spare, or empty.",
        ["host", "zone", "landing"],
        (([n, v.zone, v.landing or ""], v.vms) for n, v in at_risk if v.status is Status.DOWN),
    )


def _partition_families(partitions: tuple[PartitionReport, ...]) -> Iterator[Metric]:
    labels = ["partition", "zone"]

    def each(name: str, text: str, value: Callable[[PartitionReport], int]) -> Metric:
        return gauge(f"sparehost_partition_{name}", text, labels, (([p.id, p.zone], value(p)) for p in partitions))

    yield each("hosts", "Members of the partition.", lambda p: len(p.hosts))
    yield each("wanted_spares", "The spare count for the partition's size.", lambda p: p.wanted_spares)
    yield each(
        "tolerated_failures",
        "Members that can fail at once and each get a ready spare.",
        lambda p: p.tolerates,
    )
    yield gauge(
        "sparehost_partition_spares",
        "The partition's stored reservations by phase.",
        [*labels, "phase"],
        (([p.id, p.zone, phase], count) for p in partitions for phase, count in p.spares.items()),
    )
    for name, resource, unit in (("cpus", "cpu", "CPUs"), ("memory_bytes", "memory", "Memory")):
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
