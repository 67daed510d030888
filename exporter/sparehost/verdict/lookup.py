"""Finds VMs by their id, name, host, project or server group. There is no index: a plan would pay for it."""

from collections.abc import Collection

from sparehost.model.fleet import VM, Fleet
from sparehost.report.details import NamedVM


def identify(fleet: Fleet, vm: VM) -> NamedVM:
    project = vm.kind.project if vm.kind else ""
    return NamedVM(
        id=vm.id,
        name=vm.name or None,
        host=vm.host,
        project=project or None,
        project_name=fleet.project_names.get(project),
        server_group=vm.group,
        server_group_name=(fleet.groups[vm.group].name or None) if vm.group else None,
    )


def find_vms(
    fleet: Fleet,
    ids: Collection[str] = (),
    hosts: Collection[str] = (),
    projects: Collection[str] = (),
    groups: Collection[str] = (),
) -> list[VM]:
    """Those that match any of these, each once. A VM that takes room on two hosts is given with its own."""
    ids, hosts, projects, groups = set(ids), set(hosts), set(projects), set(groups)
    found: dict[str, VM] = {}
    for host, own in fleet.vms.items():
        if host not in hosts:
            if not (ids or projects or groups):
                continue
            own = tuple(
                vm for vm in own if vm.id in ids or vm.group in groups or (vm.kind and vm.kind.project in projects)
            )
        found |= {vm.id: vm for vm in own if not (vm.shadow and vm.id in found)}
    return list(found.values())


def list_vms(fleet: Fleet, *filters: Collection[str]) -> list[NamedVM]:
    return [identify(fleet, vm) for vm in find_vms(fleet, *filters)]
