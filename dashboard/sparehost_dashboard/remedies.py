"""What to do, for lists of hosts. A host's own page has the exporter's advice, which knows each VM."""

import shlex

from dash import html

from sparehost.report.reasons import REASONS, Reason
from sparehost.report.report import HostVerdict, Recovery, Status
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.widgets import Content

ABOUT_VMS = (Reason.HOST_DATA_MISSING, Reason.VM_REJECTED, Reason.VM_HAS_NO_TARGET, Reason.VM_NOT_EVACUABLE)
"""The reasons that keep a VM down with or without spares."""
NO_SPARES_WANTED = "No spares are wanted, because the ratio and the minimum are both 0."
RECOVERING = "Masakari is recovering {} now. Wait for that, and then check where the VMs run."

_FOR_RECOVERY: dict[Recovery | None, str] = {
    Recovery.SHORT: "Open the host to see what each VM lacks, and how to fix that.",
    Recovery.UNKNOWN: "Check by hand that other hosts can take these VMs.",
}


def for_recovery(verdict: HostVerdict) -> str:
    if verdict.reason and verdict.reason in ABOUT_VMS:
        return REASONS[verdict.reason].remedy
    return _FOR_RECOVERY.get(verdict.recovery, "")


def for_spare(verdict: HostVerdict) -> str:
    if verdict.status is Status.SPARE and (verdict.vms or verdict.ignored_vms):
        return "Migrate its VMs away, as `sparehost plan --all` lists them."
    return REASONS[verdict.reason].remedy if verdict.reason else ""


def for_group(verdict: HostVerdict, wants_spares: bool) -> str:
    if wants_spares and verdict.reason not in ABOUT_VMS and (advice := for_spare(verdict)):
        return f"{for_recovery(verdict)} For a spare: {advice}"
    return for_recovery(verdict)


def is_left_to_masakari(snapshot: Snapshot, name: str) -> bool:
    host = snapshot.masakari.hosts.get(name) if snapshot.masakari else None
    return host is not None and host.recovering and snapshot.hosts[name].status is Status.DOWN


def command(verb: str, host: str, flag: str) -> Content:
    """Safe to paste, whatever the host's name."""
    name, unbroken = shlex.quote(host), html.Span(flag, className="tight")
    return html.Code(
        [f"sparehost {verb} ", *([unbroken, f" -- {name}"] if host.startswith("-") else [f"{name} ", unbroken])]
    )
