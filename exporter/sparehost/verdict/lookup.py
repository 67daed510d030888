"""Finds VMs by their id, name, host, project or server group. There is no index: a plan would pay for it."""

from collections import Counter
from collections.abc import Collection
from operator import itemgetter

from sparehost.model.fleet import VM, Fleet
from sparehost.report.details import Match, NamedVM, Project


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


def list_projects(fleet: Fleet) -> list[Project]:
    counts = Counter(vm.kind.project for own in fleet.vms.values() for vm in own if vm.kind and not vm.shadow)
    return [Project(id=own, name=fleet.project_names.get(own), vms=n) for own, n in sorted(counts.items()) if own]


def search(fleet: Fleet, text: str, limit: int) -> list[Match]:
    """Exact matches first, then hosts and VMs by their own names, then the VMs of projects and server groups."""
    text = text.strip().lower()

    def has_text(*names: str) -> bool:
        return any(text in name.lower() for name in names)

    vms = [vm for own in fleet.vms.values() for vm in own if not vm.shadow]
    projects = {vm.kind.project for vm in vms if vm.kind}
    projects = {project for project in projects if has_text(project, fleet.project_names.get(project, ""))}
    groups = {group.id for group in fleet.groups.values() if has_text(group.id, group.name)}
    ranked: list[tuple[int, str, str | None]] = [
        (2 * (name.lower() != text), name, None) for name in fleet.hosts if has_text(name)
    ]
    for vm in vms:
        if text in (vm_id := vm.id.lower()) or text in vm.name.lower():
            ranked.append((0 if text == vm_id else 1 if text == vm.name.lower() else 2, vm.host, vm.id))
        elif vm.group in groups or (vm.kind and vm.kind.project in projects):
            ranked.append((3, vm.host, vm.id))
    return [Match(host=host, vm=vm_id) for _, host, vm_id in sorted(ranked, key=itemgetter(0))[:limit]]
