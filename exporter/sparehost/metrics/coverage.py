"""Which VMs have a ready spare, which would come back, and which lack a spare that is wanted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from prometheus_client import Metric

from sparehost.metrics.families import RESOURCES, for_each_zone, gauge
from sparehost.metrics.gaps import Gaps
from sparehost.report.report import AT_RISK, Coverage, Report, Status


def zone_families(zones: dict[str, Coverage]) -> Iterator[Metric]:
    def split(name: str, text: str, label: str, counts: Callable[[Coverage], Iterable[tuple[str, int]]]) -> Metric:
        samples = (([zone, value], count) for zone, own in zones.items() for value, count in counts(own))
        return gauge(name, text, ["zone", label], samples)

    yield split("sparehost_hosts", "Hosts by status.", "status", lambda zone: zone.hosts.items())
    yield split("sparehost_vms", "VMs by the status of their host.", "status", lambda zone: zone.vms.items())
    yield split("sparehost_spares", "Stored reservations by phase.", "phase", lambda zone: zone.spares.items())

    each = partial(for_each_zone, zones)
    yield each("protected_vms", "VMs that a ready spare would take, on hosts of any status.", lambda z: z.protected_vms)
    yield each(
        "caveat_vms", "Protected VMs with needs that were not checked, such as huge pages.", lambda z: z.caveat_vms
    )
    yield each(
        "ignored_vms", "VMs with `protect: false`. The other counts of VMs leave them out.", lambda z: z.ignored_vms
    )
    yield each(
        "zone_frozen",
        "1 while the zone is frozen, so that sparehost changes no reservation in it.",
        lambda z: z.frozen is not None,
    )
    yield each("reserved_cpus", "CPUs of the stored spares.", lambda z: z.reserved["cpu"])
    yield each("reserved_memory_bytes", "Memory of the stored spares.", lambda z: z.reserved["memory"])
    yield each("slot_reservations", "Cortex's deprecated slot-based failover reservations.", lambda z: z.slots)
    yield each("slot_reserved_cpus", "CPUs that the slot-based reservations hold.", lambda z: z.slot_capacity["cpu"])
    yield each(
        "slot_reserved_memory_bytes",
        "Memory that the slot-based reservations hold.",
        lambda z: z.slot_capacity["memory"],
    )


def host_families(report: Report | None) -> Iterator[Metric]:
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


def recovery_families(report: Report | None) -> Iterator[Metric]:
    """Every zone has its series from the start. A host has one only while it is in trouble."""
    hosts, zones = (report.hosts, report.zones) if report else ({}, {})
    each = partial(for_each_zone, zones)
    yield each(
        "recoverable_vms",
        "VMs that are sure to come back if their host alone fails, on a spare or in free room.",
        lambda z: z.recoverable_vms,
    )
    yield each("zone_unplaced_vms", "VMs that would stay down if their host alone failed.", lambda z: z.unplaced_vms)
    yield each("unchecked_vms", "VMs of which it is not known whether they would come back.", lambda z: z.unchecked_vms)
    yield gauge(
        "sparehost_hosts_by_recovery",
        "Hosts with VMs, by whether those would come back if the host alone failed.",
        ["recovery", "zone"],
        (([recovery, zone], count) for zone, own in zones.items() for recovery, count in own.recoveries.items()),
    )
    yield gauge(
        "sparehost_unplaced_vms",
        "For each host whose recovery is `short`, the VMs that would stay down. The host may be down already.",
        ["host", "zone"],
        (([name, v.zone], len(v.unplaced_vms)) for name, v in hosts.items() if v.unplaced_vms),
    )
    yield gauge(
        "sparehost_not_evacuable_vms",
        "Those of a host's `sparehost_unplaced_vms` that more room would not help, such as a VM with a vTPM.",
        ["host", "zone"],
        (([name, v.zone], v.stuck_vms) for name, v in hosts.items() if v.stuck_vms),
    )
    yield gauge(
        "sparehost_down_host_recoverable_vms",
        "For each down host, the VMs that are sure to find a place when it is evacuated.",
        ["host", "zone"],
        (([name, v.zone], v.recoverable_vms) for name, v in hosts.items() if v.status is Status.DOWN),
    )
    for name, resource, unit in RESOURCES:
        yield gauge(
            f"sparehost_worst_failure_{name}",
            f"{unit} `needed` by the VMs of the zone's worst host, and `free` on the hosts with room for one of them.",
            ["zone", "use"],
            (
                ([zone, use], amounts[resource])
                for zone, own in zones.items()
                if own.room
                for use, amounts in (("needed", own.room.needs), ("free", own.room.free))
            ),
        )


def gap_families(report: Report | None, gaps: Gaps | None) -> Iterator[Metric]:
    hosts, zones = (report.hosts, report.zones) if report else ({}, {})
    wanting, lacking = (gaps.zones_that_want_spares(), gaps.vms_lacking_spare()) if gaps else (set(), {})
    by_zone = Counter[str]()
    for name, count in lacking.items():
        by_zone[hosts[name].zone] += count
    yield gauge(
        "sparehost_zone_wants_spares",
        "1 unless the ratio and the minimum are both 0 for every host of the zone.",
        ["zone"],
        (([zone], zone in wanting) for zone in zones),
    )
    yield gauge(
        "sparehost_zone_vms_lacking_spare",
        "VMs that no ready spare would take, unless their host asks for no spare or maintenance is the only cause.",
        ["zone"],
        (([zone], by_zone[zone]) for zone in zones),
    )
    yield gauge(
        "sparehost_vms_lacking_spare",
        "The VMs of `sparehost_zone_vms_lacking_spare`, for each host that has any.",
        ["host", "zone"],
        (([name, hosts[name].zone], count) for name, count in lacking.items()),
    )
    yield gauge(
        "sparehost_masakari_host_at_risk",
        "1 for each running host of which Masakari would lose VMs that could come back, apart from maintenance.",
        ["host", "zone", "risk"],
        (([name, hosts[name].zone, risk], 1) for name, risk in (gaps.masakari_risks() if gaps else {}).items()),
    )
