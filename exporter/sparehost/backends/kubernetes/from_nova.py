"""Adds to a cluster's hosts and VMs what only Nova and Keystone know.

The cluster stays the inventory, and Nova's reading may be older. So Nova can make a host's state worse but never
better, and can add a VM but never remove or move one.
"""

from collections.abc import Collection, Mapping
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.backends.kubernetes.workloads import Hypervisor, VirtualMachine, Workloads
from sparehost.model.fleet import VM, Fleet, Host, HostState, Kind
from sparehost.text import listed

NOT_IN_NOVA = "Nova's last reading lacks some of its VMs, so their server groups and image needs were not checked."

_WORST_LAST = (HostState.UP, HostState.DISABLED, HostState.DOWN)


class NovaView(NamedTuple):
    fleet: Fleet | None = None
    """None if Nova has never been read."""
    domains: Mapping[str, str] = {}
    """The name of each project's domain."""
    warnings: tuple[str, ...] = ()


def with_nova(cluster: Workloads, nova: NovaView) -> Workloads:
    @cache
    def merged(own: Kind | None, theirs: Kind | None) -> Kind | None:
        kind = _merged_kind(own, theirs)
        return kind and replace(kind, domain=nova.domains.get(kind.project, kind.domain))

    warnings = [*cluster.warnings, *nova.warnings]
    if (cloud := nova.fleet) is None:
        named = [m._replace(vm=replace(m.vm, kind=merged(m.vm.kind, None))) for m in cluster.machines]
        return cluster._replace(machines=named, warnings=warnings)

    hosts = {hypervisor.host.name for hypervisor in cluster.hypervisors}
    servers = {vm.id: vm for own in cloud.vms.values() for vm in own if not vm.shadow}
    machines = []
    for own, group in cluster.machines:
        if (server := servers.pop(own.id, None)) is None:
            vm = replace(own, kind=merged(own.kind, None), caveats=(*own.caveats, NOT_IN_NOVA))
        else:
            group = cloud.groups[server.group] if server.group else group
            vm = _placed_as(own, replace(server, kind=merged(own.kind, server.kind), group=server.group or own.group))
        machines.append(VirtualMachine(vm, group))
    machines += [
        VirtualMachine(replace(server, kind=merged(None, server.kind)), cloud.groups.get(server.group or ""))
        for server in servers.values()
        if server.host in hosts
    ]
    hypervisors = [_hypervisor(own, cloud.hosts.get(own.host.name)) for own in cluster.hypervisors]
    warnings += _strangers(hosts, cloud)
    return Workloads(hypervisors, machines, warnings, complete=True, project_names=cloud.project_names)


def _placed_as(own: VM, server: VM) -> VM:
    return replace(server, host=own.host, state=own.state)


def _merged_kind(own: Kind | None, theirs: Kind | None) -> Kind | None:
    if theirs is None:
        return own
    # A Hypervisor reports none of Placement's resource classes, so a VM must not ask for them.
    own = own or Kind(theirs.zone, theirs.project, replace(theirs.flavor, request=()))
    properties = dict(own.image_properties) | dict(theirs.image_properties)
    return replace(own, image_properties=tuple(sorted(properties.items())), image_unknown=theirs.image_unknown)


def _hypervisor(own: Hypervisor, theirs: Host | None) -> Hypervisor:
    if theirs is None:
        return own
    aggregates = {aggregate.name: aggregate for aggregate in (*own.host.aggregates, *theirs.aggregates)}
    host = replace(
        own.host,
        aggregates=tuple(sorted(aggregates.values())),
        architecture=own.host.architecture or theirs.architecture,
        numa_cells=own.host.numa_cells or theirs.numa_cells,
        hypervisor_version=theirs.hypervisor_version,
        state=max(own.host.state, theirs.state, key=_WORST_LAST.index),
        excluded=own.host.excluded or theirs.excluded,
        disabled_by_us=theirs.disabled_by_us,
        forced_down=theirs.forced_down,
        disabled_too=theirs.disabled_too,
    )
    return own._replace(host=host)


def _strangers(hosts: Collection[str], cloud: Fleet) -> list[str]:
    unknown = sorted(name for name in hosts if name not in cloud.hosts)
    return [f"Nova has no compute service named {listed(unknown)}. Check --os-cloud and --os-region."] * bool(unknown)
