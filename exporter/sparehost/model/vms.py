"""What a VM needs from a host, and what keeps Nova from moving it however much room there is."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain
from operator import itemgetter

from sparehost.model.fleet import VM, GroupPolicy, Obstacle, Pairs, Resources, ServerGroup, VMState, is_true
from sparehost.model.names import named

VM_COUNT = "VMS"
"""Stands for Nova's limit on the VMs of one host, as a resource of which each takes one."""

_CPU, _MEMORY = itemgetter("cpu"), itemgetter("memory")
# Ironic, VMware, z/VM, XenAPI, PowerVM and LXD.
_WITHOUT_EVACUATION = frozenset({"ironic", "vmware vcenter server", "vmware", "zvm", "xenserver", "phyp", "lxd"})


def cannot_evacuate(hypervisor_type: str) -> bool:
    """Whether Nova's driver for this type of hypervisor lacks evacuation. Such a host is excluded."""
    return hypervisor_type.lower() in _WITHOUT_EVACUATION


def total_needs(vms: Iterable[VM]) -> Resources:
    """What these VMs take together. One whose details are unknown adds nothing."""
    return _combined(vms, sum)


def largest_needs(vms: Iterable[VM]) -> Resources:
    """Of each resource, the most that one of these VMs takes. Some VM must have known details."""
    return _combined(vms, max)


def _combined(vms: Iterable[VM], combine: Callable[[Iterable[int]], int]) -> Resources:
    each = [vm.kind.flavor.needs for vm in vms if vm.kind is not None]
    found = {"cpu": combine(map(_CPU, each)), "memory": combine(map(_MEMORY, each))}
    if sum(map(len, each)) > 2 * len(each):
        for resource in dict.fromkeys(chain.from_iterable(each)):
            if resource not in found:
                found[resource] = combine([own.get(resource, 0) for own in each])
    return found


_NOT_MIGRATABLE = {
    VMState.SUSPENDED: "suspended",
    VMState.RESCUED: "rescued",
    VMState.RESIZED: "mid-resize",
    VMState.SHELVED: "shelved",
    VMState.SOFT_DELETED: "soft-deleted",
}
# A boot ends by itself, unless its host goes down. Then the VM has `Obstacle.BUILDING`.
_NOT_EVACUABLE = {**_NOT_MIGRATABLE, VMState.PAUSED: "paused", VMState.UNKNOWN: "state unknown"}
_HARD_AFFINITY, _VTPM = "hard affinity", "vTPM"
LASTING_OBSTACLES = frozenset({_HARD_AFFINITY, _VTPM, Obstacle.SHARE.value, Obstacle.ACCELERATOR_PORT.value})
"""They come from how the owner has built the VM, so neither waiting nor an operator ends them."""


def not_migratable(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> dict[str, str]:
    """The VMs that would stall a drain, each with its obstacle."""
    obstacles = _obstacles(vms, groups, _NOT_MIGRATABLE)
    for vm in vms:
        # A migration copies local disks.
        if vm.obstacles and (found := [own for own in vm.obstacles if own is not Obstacle.LOCAL_DISKS]):
            obstacles.setdefault(vm.id, found[0].value)
        if (kind := vm.kind) is None:
            continue
        if kind.flavor.has_accelerator:
            obstacles.setdefault(vm.id, "accelerator")
        elif vm.state is not VMState.STOPPED and (
            kind.flavor.encrypts_memory or (kind.image_properties and _encrypts_memory(kind.image_properties))
        ):
            obstacles.setdefault(vm.id, "memory encryption")
        # Only an alias that is marked `live_migratable` in nova.conf would let it move, and no API shows that.
        elif kind.flavor.has_pci_alias and vm.state is not VMState.STOPPED:
            obstacles.setdefault(vm.id, "PCI device")
    return obstacles


def never_evacuated(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> dict[str, str]:
    """The VMs that Nova would not evacuate to any host, each with its obstacle."""
    return {vm.id: vm.obstacles[0].value for vm in vms if vm.obstacles} | _obstacles(vms, groups, _NOT_EVACUABLE)


def to_evacuate(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> list[VM]:
    """Those of a host's own VMs that an evacuation would try to move. Nothing should wait for the others."""
    left_behind = never_evacuated(vms, groups)
    return [vm for vm in vms if vm.protect and not vm.shadow and vm.id not in left_behind]


def not_evacuable(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> dict[str, str]:
    """The VMs of one host that an empty spare would not get, each with its obstacle."""
    obstacles = never_evacuated(vms, groups)
    landed: dict[str, int] = {}
    for vm in vms if groups else ():
        if vm.group is not None and vm.id not in obstacles and not vm.shadow:
            landed[vm.group] = landed.get(vm.group, 0) + 1
            limit = groups[vm.group].limit
            if limit is not None and landed[vm.group] > limit:
                group = named(vm.group, groups[vm.group].name)
                obstacles[vm.id] = f"over the limit of {limit} per host in group {group}"
    return obstacles


def _obstacles(vms: Sequence[VM], groups: Mapping[str, ServerGroup], by_state: Mapping[VMState, str]) -> dict[str, str]:
    obstacles = {}
    for vm in vms:
        if vm.state in by_state:
            obstacles[vm.id] = by_state[vm.state]
        elif vm.group is not None and groups[vm.group].policy is GroupPolicy.AFFINITY:
            obstacles[vm.id] = _HARD_AFFINITY
        elif (kind := vm.kind) and (
            kind.flavor.has_vtpm or (kind.image_properties and _has_vtpm(kind.image_properties))
        ):
            obstacles[vm.id] = _VTPM
    return obstacles


@lru_cache(maxsize=4096)
def _has_vtpm(image_properties: Pairs) -> bool:
    return bool(dict(image_properties).get("hw_tpm_version"))


@lru_cache(maxsize=4096)
def _encrypts_memory(image_properties: Pairs) -> bool:
    return is_true(dict(image_properties).get("hw_mem_encryption", ""))
