"""The one sentence with which the overview begins."""

from collections import Counter
from typing import NamedTuple

from sparehost.model.fleet import HostState
from sparehost.report.report import AT_RISK, Coverage, Status
from sparehost.text import counted
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.words import agreeing


class Headline(NamedTuple):
    tone: Status
    """Whose colour and shape it takes."""
    text: str
    detail: str


def hosts_at_risk(coverage: Coverage) -> int:
    return sum(coverage.hosts[status] for status in AT_RISK)


def headline(reading: Reading, snapshot: Snapshot) -> Headline:
    told = _at_face_value(snapshot)
    if reading.stale:
        tone = Status.DOWN if told.tone is Status.DOWN else Status.UNPROTECTED
        return Headline(tone, "Protection is unknown: the data is out of date.", f"Last known: {told.text}")
    if reading.symptoms and told.tone is Status.PROTECTED:
        detail = f"By the plan in force: {told.text}"
        return Headline(Status.PENDING, "No host is known to be at risk, but sparehost needs attention.", detail)
    return told


def _at_face_value(snapshot: Snapshot) -> Headline:
    total = snapshot.total
    exposed = total.judged_vms - total.protected_vms - total.vms[Status.DOWN]
    if down := total.hosts[Status.DOWN]:
        stranded = sum(v.status is Status.DOWN and not v.landing for v in snapshot.hosts.values())
        if down == 1:
            fate = "it has no spare" if stranded else "it has a spare"
        else:
            fate = (
                f"{stranded:,} of them {agreeing(stranded, 'has', 'have')} no spare" if stranded else "each has a spare"
            )
        vms = counted(total.vms[Status.DOWN], "VM")
        text = f"{counted(down, 'host')} {agreeing(down, 'is', 'are')} down with {vms}, and {fate} to land on."
        detail = f"On running hosts, {counted(exposed, 'VM')} {agreeing(exposed, 'is', 'are')} not protected."
        detail = detail if exposed else "Every VM on a running host still has a ready spare."
        if refused := sum(len(v.blocking_vms) for v in snapshot.hosts.values() if v.landing):
            detail = f"Even with a spare, {counted(refused, 'VM')} may not arrive. {detail}"
        return Headline(Status.DOWN, text, detail)
    protected = f"{total.protected_vms:,} of {counted(total.judged_vms, 'VM')} would move to a ready spare."
    tone = next((status for status in AT_RISK if total.hosts[status]), Status.PENDING)
    # A spare that has failed is down too, though with nothing to rescue.
    nobody = "No host with VMs" if any(v.state is HostState.DOWN for v in snapshot.hosts.values()) else "No host"
    if exposed:
        text = f"{nobody} is down, but {counted(exposed, 'VM')} {agreeing(exposed, 'is', 'are')} not protected."
        return Headline(tone, text, protected)
    if hosts := hosts_at_risk(total):
        text = f"{nobody} is down, but {counted(hosts, 'host')} {agreeing(hosts, 'is', 'are')} not fully protected."
        return Headline(tone, text, protected)
    excluded = total.vms[Status.EXCLUDED]
    left_out = f" Not counted: {counted(excluded, 'VM')} on excluded hosts." if excluded else ""
    if not total.judged_vms:
        detail = f"The inventory lists {counted(len(snapshot.hosts), 'host')}.{left_out}"
        return Headline(Status.IDLE, "There is no VM to protect.", detail)
    text = "Every VM is protected" + (", apart from those on excluded hosts." if excluded else ".")
    doubts = Counter(caveat for verdict in snapshot.hosts.values() for caveat in verdict.caveats)
    caveats = "".join(f" Caveat for {counted(n, 'host')}: {caveat}" for caveat, n in doubts.most_common(2))
    return Headline(Status.PROTECTED, text, protected + left_out + caveats)
