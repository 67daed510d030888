"""How a VM, a project or a server group is written for people: its name, with its id beside it.

Names need not be unique, and whoever owns a VM chooses its name. So commands and keys always take the id.
"""

from collections.abc import Iterable, Sequence

from sparehost.model.fleet import VM, Fleet
from sparehost.text import listed, printable, shortened

_LONGEST = 80
_QUOTE = "'"


def named(identifier: str, name: str | None) -> str:
    """`db-1 (3f2a…)`, or only the id if there is no other name."""
    if not name or name == identifier:
        return identifier
    # Between backticks, a name would be shown as a command to run.
    return f"{shortened(printable(name), _LONGEST).replace('`', _QUOTE)} ({identifier})"


def named_vm(vm: VM) -> str:
    return named(vm.id, vm.name)


def listed_vms(vms: Sequence[VM], most: int = 3) -> str:
    return listed([*map(named_vm, vms[:most]), *[""] * (len(vms) - most)], most)


def named_vms(ids: Iterable[str], among: Iterable[VM]) -> list[str]:
    """`among` is usually the VMs of one host."""
    names = {vm.id: vm.name for vm in among}
    return [named(vm_id, names.get(vm_id)) for vm_id in ids]


def named_project(fleet: Fleet, project: str) -> str:
    return named(project, fleet.project_names.get(project))


def named_group(fleet: Fleet, group: str) -> str:
    return named(group, fleet.groups[group].name if group in fleet.groups else None)
