"""The order in which the VMs of a down host are evacuated. This does no I/O.

Higher priority goes first, and then the largest. But Nova packs NUMA cells as the VMs arrive, so even an empty twin of
the host can strand one. The VMs with NUMA needs that share a target therefore go one at a time: first those that span
cells, then the largest. On an empty target, which can take them all, that order counts for more than their priority.
A VM that must go before one of higher priority then takes on that priority.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from sparehost.fit.hardware_needs import needs_more_than_sums
from sparehost.fit.packer import largest_first
from sparehost.model.fleet import VM, Fleet, Host


def in_order(vms: Sequence[VM], targets: Mapping[str, str | None], fleet: Fleet, spare: str | None) -> list[VM]:
    ordered = sorted(largest_first(vms), key=lambda vm: -vm.priority)
    rank = {vm.id: number for number, vm in enumerate(ordered)}
    queues: dict[str | None, list[VM]] = defaultdict(list)
    for vm in filter(goes_alone, ordered):
        queues[targets[vm.id]].append(vm)
    keys = {vm.id: (rank[vm.id], 0) for vm in ordered}
    for target, queue in queues.items():
        takes_all = target is not None and (target == spare or not fleet.vms[target])
        host = fleet.hosts[target or queue[0].host]
        queue.sort(key=lambda vm: (0 if takes_all else vm.priority, *_bulk(vm, host)), reverse=True)
        for number, vm in enumerate(queue):
            keys[vm.id] = min(rank[other.id] for other in queue[number:]), number
    return sorted(ordered, key=lambda vm: keys[vm.id])


def goes_alone(vm: VM) -> bool:
    """Whether it must not be sent while another such VM is on its way to the same host."""
    return vm.kind is not None and needs_more_than_sums(vm.kind)


def _bulk(vm: VM, host: Host) -> tuple[int, list[float]]:
    """The cells that it spans, and its shares of the host's CPUs and memory, the larger share first."""
    assert vm.kind is not None
    flavor = vm.kind.flavor
    cells = dict(flavor.extra_specs).get("hw:numa_nodes") or dict(vm.kind.image_properties).get("hw_numa_nodes", "")
    cpus = "PCPU" if "PCPU" in flavor.needs and "PCPU" in host.capacity else "cpu"
    shares = [flavor.needs[resource] / (host.capacity.get(resource) or 1) for resource in (cpus, "memory")]
    return int(cells) if cells.strip().isdecimal() else 1, sorted(shares, reverse=True)
