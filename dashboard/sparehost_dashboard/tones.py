"""How grave a thing looks. A host's shape tells its status, and its colour whether its VMs would come back."""

from typing import TypeAlias

from sparehost.report.report import HostVerdict, Recovery, Status
from sparehost.text import counted

Tone: TypeAlias = Status | Recovery
"""Each is a class in assets/marks.css, with a colour and a shape."""

WITHOUT_SPARE = (Recovery.SHORT, Recovery.UNKNOWN, Recovery.ROOM)
LACKING_SPARE = (Status.UNPROTECTED, Status.PENDING, Status.PARTIAL)
"""These do not tell by themselves whether a VM would stay down."""

LABELS = {
    Recovery.SHORT: "VMs stay down",
    Recovery.UNKNOWN: "not known",
    Recovery.ROOM: "in free room",
    Recovery.SPARE: "on a spare",
}
_HOSTS = {
    Recovery.SHORT: "with VMs that stay down",
    Recovery.UNKNOWN: "with unchecked VMs",
    Recovery.ROOM: "relying on free room",
    Recovery.SPARE: "with a ready spare",
}


def hosts_with(recovery: Recovery, count: int) -> str:
    return f"{counted(count, 'host')} {_HOSTS[recovery]}"


def of_recovery(recovery: Recovery) -> Tone:
    return Status.PROTECTED if recovery is Recovery.SPARE else recovery


def shown_status(verdict: HostVerdict) -> Status:
    """A host that is down looks so, even if its status is `idle`, `spare` or `excluded`."""
    return Status.DOWN if verdict.is_down else verdict.status


def of_host(verdict: HostVerdict) -> Tone:
    if verdict.is_down:
        return Status.DOWN
    if verdict.recovery and verdict.recovery in WITHOUT_SPARE:
        return verdict.recovery
    return Status.IDLE if verdict.status in LACKING_SPARE and not verdict.vms else verdict.status
