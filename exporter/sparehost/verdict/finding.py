"""A reason with its evidence."""

from collections.abc import Sequence
from typing import NamedTuple

from sparehost.model.fleet import VM
from sparehost.report.reasons import Reason
from sparehost.text import listed


class Finding(NamedTuple):
    reason: Reason
    evidence: str
    cause: str | None = None
    blocking: Sequence[VM] = ()
    peer: str | None = None


def vm_names(vms: Sequence[VM]) -> str:
    return f"{'VM' if len(vms) == 1 else 'VMs'} {listed([vm.id for vm in vms])}"


def flavors_of(vms: Sequence[VM]) -> str:
    names = sorted({vm.kind.flavor.name for vm in vms if vm.kind is not None})
    return f"{'flavor' if len(names) == 1 else 'flavors'} {listed(names)}"
