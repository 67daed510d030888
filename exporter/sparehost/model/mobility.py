"""What keeps Nova from moving a VM, however much room there is."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from sparehost.model.fleet import VM, Flavor, GroupPolicy, Pairs, ServerGroup, VMState

_NOT_MIGRATABLE = {
    VMState.SUSPENDED: "suspended",
    VMState.RESCUED: "rescued",
    VMState.RESIZED: "mid-resize",
}
_NOT_EVACUABLE = {
    **_NOT_MIGRATABLE,
    VMState.PAUSED: "paused",
    VMState.BUILDING: "still building",
    VMState.SHELVED: "shelved",
    VMState.UNKNOWN: "state unknown",
}


def not_migratable(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> dict[str, str]:
    """The VMs that would stall a drain, each with its obstacle."""
    return _obstacles(vms, groups, _NOT_MIGRATABLE)


def not_evacuable(vms: Sequence[VM], groups: Mapping[str, ServerGroup]) -> dict[str, str]:
    """The VMs of one host that an empty spare would not get, each with its obstacle."""
    obstacles = _obstacles(vms, groups, _NOT_EVACUABLE)
    landed: dict[str, int] = {}
    for vm in vms:
        if vm.group is not None and vm.id not in obstacles and not vm.shadow:
            landed[vm.group] = landed.get(vm.group, 0) + 1
            limit = groups[vm.group].limit
            if limit is not None and landed[vm.group] > limit:
                obstacles[vm.id] = f"beyond the limit of {limit} a host in group {vm.group}"
    return obstacles


def _obstacles(vms: Sequence[VM], groups: Mapping[str, ServerGroup], by_state: Mapping[VMState, str]) -> dict[str, str]:
    obstacles = {}
    for vm in vms:
        if vm.state in by_state:
            obstacles[vm.id] = by_state[vm.state]
        elif vm.group is not None and groups[vm.group].policy is GroupPolicy.AFFINITY:
            obstacles[vm.id] = "hard affinity"
        elif vm.kind is not None and _has_vtpm(vm.kind.flavor, vm.kind.image_properties):
            obstacles[vm.id] = "vTPM"
    return obstacles


@lru_cache(maxsize=4096)
def _has_vtpm(flavor: Flavor, image_properties: Pairs) -> bool:
    return bool(dict(flavor.extra_specs).get("hw:tpm_version") or dict(image_properties).get("hw_tpm_version"))
