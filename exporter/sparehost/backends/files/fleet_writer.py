"""Writes a fleet that was read from Nova as a fleet file."""

from typing import Any

import msgspec

from sparehost.backends.files.fleet_file import VERSION
from sparehost.model.fleet import VM, Flavor, Fleet, Host, Kind


def fleet_document(fleet: Fleet) -> dict[str, Any]:
    hosts = fleet.hosts.values()
    vms = [vm for own in fleet.vms.values() for vm in own]
    described = [(vm, vm.kind) for vm in vms if vm.kind and not vm.shadow]
    # A name may stand for several flavors: one was deleted, or some of its VMs boot from volumes.
    named = {kind.flavor.name: kind.flavor for _, kind in described}
    aggregates = sorted({aggregate for host in hosts for aggregate in host.aggregates})
    return {
        "version": VERSION,
        "nova": msgspec.json.decode(msgspec.json.encode(fleet.nova)),
        "flavors": list(map(_flavor, named.values())),
        "aggregates": [{"name": aggregate.name, "metadata": dict(aggregate.metadata)} for aggregate in aggregates],
        "projects": [{"id": project, "name": name} for project, name in fleet.project_names.items()],
        "serverGroups": [
            _given(id=group.id, name=group.name, policy=group.policy.value, maxServerPerHost=group.max_server_per_host)
            for group in fleet.groups.values()
        ],
        "hosts": list(map(_host, hosts)),
        "vms": [_vm(vm, kind, named[kind.flavor.name], fleet.hosts[vm.host]) for vm, kind in described],
        "occupants": [_given(id=vm.id, host=vm.host, shadow=vm.shadow) for vm in vms if vm.shadow or not vm.kind],
    }


def _flavor(flavor: Flavor) -> dict[str, Any]:
    specs, request = dict(flavor.extra_specs), dict(flavor.request)
    return _given(name=flavor.name, vcpus=flavor.vcpus, memoryMB=flavor.memory_mb, extraSpecs=specs, request=request)


def _host(host: Host) -> dict[str, Any]:
    return _given(
        name=host.name,
        zone=host.zone,
        state=host.state.value,
        capacity=dict(host.capacity),
        hypervisorType=host.hypervisor_type,
        traits=sorted(host.traits),
        aggregates=[aggregate.name for aggregate in host.aggregates],
        labels=dict(host.labels),
        excluded=host.excluded,
        held=host.disabled_by_us,
        units=msgspec.to_builtins(list(host.units)),
        deviceTraits=sorted(host.device_traits),
        architecture=host.architecture,
        capabilities=dict(host.capabilities),
        cell=host.cell,
        numaCells=host.numa_cells,
        hypervisorVersion=host.hypervisor_version,
        committed=dict(host.committed),
        disabledToo=host.disabled_too,
    ) | ({} if host.forced_down is None else {"forcedDown": host.forced_down})


def _vm(vm: VM, kind: Kind, named: Flavor, host: Host) -> dict[str, Any]:
    return _given(
        id=vm.id,
        host=vm.host,
        flavor=named.name if kind.flavor == named else _flavor(kind.flavor),
        project=kind.project,
        serverGroup=vm.group,
        imageProperties=dict(kind.image_properties),
        state=vm.state.value,
        zone=kind.zone if kind.zone != host.zone else None,
        impliedTraits=dict(kind.implied_traits),
        imageUnknown=kind.image_unknown,
        name=vm.name,
        metadata=dict(vm.metadata),
        localDisks=vm.local_disks,
        obstacles=[obstacle.value for obstacle in vm.obstacles],
        caveats=list(vm.caveats),
        rebuilding=vm.rebuilding,
        abandoned=vm.abandoned,
    )


def _given(**fields: object) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}
