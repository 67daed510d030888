"""Why one host cannot move onto another."""

from collections.abc import Sequence
from typing import NamedTuple

from sparehost.fit.boundaries import layout_difference
from sparehost.fit.hardware_needs import has_numa_needs
from sparehost.fit.links import Links
from sparehost.fit.rules import admitted_projects
from sparehost.model.fleet import VM, Host, HostState
from sparehost.model.hostset import MEMORY_SLACK, HostSet, first, has
from sparehost.model.names import listed_vms
from sparehost.model.units import format_amount
from sparehost.report.details import LinkDetail
from sparehost.report.reasons import Reason
from sparehost.text import listed


class Finding(NamedTuple):
    reason: Reason
    evidence: str
    cause: str | None = None
    blocking: Sequence[VM] = ()
    peer: str | None = None


def vm_names(vms: Sequence[VM]) -> str:
    return f"{'VM' if len(vms) == 1 else 'VMs'} {listed_vms(vms)}"


def flavors_of(vms: Sequence[VM]) -> str:
    names = sorted({vm.kind.flavor.name for vm in vms if vm.kind is not None})
    return f"{'flavor' if len(names) == 1 else 'flavors'} {listed(names)}"


_MOST_COMPARED = 16


class Gap(NamedTuple):
    """What stands between a source and a target."""

    obstacles: list[str]
    refused: list[VM]


def gap(links: Links, source: int, target: int) -> Gap:
    here, there = links.hosts[source], links.hosts[target]
    if there.excluded or there.state is not HostState.UP:
        return Gap([f"{there.name} is {'excluded' if there.excluded else there.state}"], [])
    if not there.has_capacity:
        return Gap([f"{there.name} reports no capacity"], [])
    if crossed := links.boundaries.objections(source, target):
        shown = crossed if (here.zone, here.cell) == (there.zone, there.cell) else crossed[:1]
        return Gap([f"{there.name} {objection}" for objection in shown], [])
    obstacles = shortfalls(links, source, target)
    refused = refused_vms(links, source, target)
    if refused:
        obstacles.append(f"{there.name} does not accept {vm_names(refused)} ({why_refused(refused, there, links)})")
    return Gap(obstacles + unfit_as_spare(links, source, target), refused)


def unfit_as_spare(links: Links, source: int, target: int) -> list[str]:
    """What rules out a host that accepts each VM and is large enough."""
    here, there = links.hosts[source], links.hosts[target]
    if has(links.boundaries.leased, target):
        return [f"{there.name} is kept for Blazar's leases, so it cannot be a spare"]
    if has(links.boundaries.twins(source), target):
        return []
    particular = with_numa_needs(links, source)
    difference = f"{there.name} {layout_difference(here, there)}"
    return [f"{difference}, which matters for the NUMA needs of {vm_names(particular)}"] if particular else []


def with_numa_needs(links: Links, source: int) -> list[VM]:
    return [vm for vm in links.deciding_vms(source) if vm.kind and has_numa_needs(vm.kind)]


def refused_vms(links: Links, source: int, target: int) -> list[VM]:
    if has(links.workloads[source].accepted, target):
        return []
    answer_to, bit = links.answers.accepted.get, 1 << target
    return [vm for vm in links.deciding_vms(source) if vm.kind and not answer_to(vm.kind, bit) & bit]


def why_refused(vms: list[VM], host: Host, links: Links) -> str:
    """Cortex gives no reasons, so these are the ones that the built-in rules can see."""
    kinds, by_cortex = {vm.kind for vm in vms if vm.kind}, links.answers.by_cortex
    reasons = sorted({reason for kind in kinds for reason in links.rules.objections(kind, host)})
    parts = [flavors_of(vms), *([f"it {listed(reasons, 2)}"] if reasons else [])]
    if offered := [has(by_cortex[kind], links.index.position[host.name]) for kind in kinds if kind in by_cortex]:
        both = "refused by Cortex and by the built-in rules" if reasons else "refused by Cortex"
        parts.append("refused by the built-in rules, although Cortex accepts it" if all(offered) else both)
    return "; ".join(parts)


def shortfalls(links: Links, source: int, target: int) -> list[str]:
    here, there, workload = links.hosts[source], links.hosts[target], links.workloads[source]
    found = []
    for resource, needed in sorted(workload.needs.items()):
        offered, own = there.capacity.get(resource, 0), here.capacity.get(resource, 0)
        if offered < needed:
            has_less = f"{there.name} has {_amount(resource, offered)}"
            if needed == workload.load[resource] and needed != own:
                found.append(f"{has_less}, but the VMs of {here.name} take {format_amount(resource, needed)}")
            else:
                found.append(f"{has_less}, but {here.name} has {format_amount(resource, own)}")
        elif (room := there.room(resource)) < (load := workload.load[resource]):
            found.append(
                f"other reservations leave {_amount(resource, room)} on {there.name}, "
                f"but the VMs of {here.name} take {format_amount(resource, load)}"
            )
    return found


def nearest(links: Links, host: int, candidates: HostSet, *, inbound: bool = False) -> int:
    """The candidate with the least in the way: of `host` moving there, or with `inbound` of it moving here."""
    same_size = links.sizes.same_as(host)
    memory = links.hosts[host].capacity.get("memory", 0)

    def size_gap(other: int) -> int:
        return 0 if has(same_size, other) else abs(links.hosts[other].capacity.get("memory", 0) - memory)

    def refusals(other: int) -> int:
        return len(refused_vms(links, other, host) if inbound else refused_vms(links, host, other))

    # A few of its own size and one of each other size, because a large fleet has thousands.
    sample: list[int] = []
    pool = candidates & same_size or candidates
    while pool and len(sample) < _MOST_COMPARED:
        sample.append(other := first(pool))
        pool &= ~(1 << other if has(same_size, other) else links.sizes.same_as(other))
    least = min(gaps := [size_gap(other) for other in sample])
    closest = [other for other, own in zip(sample, gaps, strict=True) if own == least]
    return min(closest, key=refusals) if closest[1:] else closest[0]


def differences(host: Host, other: Host) -> tuple[str, ...]:
    """How `other` differs from `host`."""
    found = []
    if host.zone != other.zone:
        found.append(f"is in zone {other.zone}, not {host.zone}")
    if host.state is not other.state:
        found.append(f"is {other.state}")
    for resource in sorted({*host.capacity, *other.capacity}):
        own, theirs = host.capacity.get(resource, 0), other.capacity.get(resource, 0)
        if abs(own - theirs) > (MEMORY_SLACK if resource == "memory" else 0):
            found.append(f"has {_amount(resource, theirs)}, not {format_amount(resource, own)}")
    if host.hypervisor_type != other.hypervisor_type:
        found.append(f"is a {other.hypervisor_type} hypervisor, not {host.hypervisor_type}")
    if host.architecture != other.architecture:
        found.append(f"has the architecture {other.architecture or 'unknown'}, not {host.architecture or 'unknown'}")
    if host.numa_cells != other.numa_cells:
        found.append(layout_difference(host, other))
    own_aggregates, their_aggregates = ({a.name for a in h.aggregates} for h in (host, other))
    for phrase, noun, names in (
        ("also has", "trait", other.traits - host.traits),
        ("lacks", "trait", host.traits - other.traits),
        ("is also in", "aggregate", their_aggregates - own_aggregates),
        ("is not in", "aggregate", own_aggregates - their_aggregates),
    ):
        if names:
            found.append(f"{phrase} the {noun if len(names) == 1 else noun + 's'} {listed(sorted(names), 8)}")
    if (projects := admitted_projects(other)) != admitted_projects(host):
        found.append("admits all projects" if projects is None else f"admits only {listed(sorted(projects)) or 'none'}")
    return tuple(f"{other.name} {difference}" for difference in found)


def explain_link(links: Links, source: int, target: int) -> LinkDetail:
    here, there = links.hosts[source], links.hosts[target]
    obstacles, refused = _obstacles(links, source, target)
    linked_back = not _obstacles(links, target, source).obstacles
    if obstacles:
        summary = f"{here.name} cannot fail over to {there.name}: {obstacles[0]}."
    elif not links.vm_count(source):
        summary = f"{here.name} runs no VMs, so it has nothing to move to {there.name}."
    else:
        summary = f"{here.name} could fail over to {there.name}"
        summary += ", if that host were emptied." if links.vm_count(target) else ", which is empty."
        if not linked_back:
            summary += f" They are not interchangeable because {_obstacles(links, target, source).obstacles[0]}."
    return LinkDetail(
        source=here.name,
        target=there.name,
        linked=not obstacles,
        linked_back=linked_back,
        summary=summary,
        obstacles=tuple(obstacles),
        blocking_vms=tuple(vm.id for vm in refused),
        differences=differences(here, there),
    )


def _obstacles(links: Links, source: int, target: int) -> Gap:
    name = links.hosts[source].name
    if source == target:
        return Gap(["a host cannot be its own spare"], [])
    if links.hosts[source].excluded:
        return Gap([f"{name} is excluded, so the scheduler was not asked about its VMs"], [])
    obstacles, refused = gap(links, source, target)
    if unanswered := links.workloads[source].unanswered:
        obstacles.append(f"{vm_names(unanswered)} could not be checked")
    elif has(links.doubtful, source):
        obstacles.append(f"{name} reports no capacity")
    return Gap(obstacles, [*refused, *unanswered])


def _amount(resource: str, amount: int) -> str:
    return format_amount(resource, amount) + (" of memory" if resource == "memory" else "")
