"""The overall verdict: hosts that are down, then VMs that would stay down, unknown ones, and those without a spare."""

from collections import Counter
from typing import NamedTuple

from sparehost.report.report import AT_RISK, HostVerdict, Recovery, Status
from sparehost.text import counted, listed
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.outages import has_vms_down
from sparehost_dashboard.risks import harmed_by_masakari
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.words import agreeing


class Headline(NamedTuple):
    tone: Tone
    text: str
    detail: str


def headline(reading: Reading, snapshot: Snapshot, vms_not_back: int = 0) -> Headline:
    """`vms_not_back` are those of open incidents. They may be on a running host, which no verdict shows."""
    down = [verdict for verdict in snapshot.hosts.values() if has_vms_down(verdict)]
    top = _down(snapshot, down) if down else _in_doubt(snapshot) or _coming_back(snapshot)
    if vms_not_back and not down:
        text = f"{counted(vms_not_back, 'VM')} {agreeing(vms_not_back, 'is', 'are')} not back after a host's failure."
        top = Headline(Status.DOWN, text, f"For the next failure: {top.text}")
    if top.tone in (Status.PROTECTED, Recovery.ROOM) and harmed_by_masakari(snapshot):
        detail = f"Without Masakari: {top.text}"
        top = Headline(Recovery.SHORT, "There is room for every VM, but Masakari would lose some.", detail)
    if reading.stale:
        tone = Status.DOWN if top.tone is Status.DOWN else Status.UNPROTECTED
        return Headline(tone, "Protection is unknown: the data is out of date.", f"Last known: {top.text}")
    if reading.symptoms and top.tone in (Status.PROTECTED, Recovery.ROOM):
        detail = f"According to the current plan: {top.text}"
        return Headline(Status.PENDING, "No VM is known to stay down, but sparehost needs attention.", detail)
    return top


def _down(snapshot: Snapshot, down: list[HostVerdict]) -> Headline:
    total = snapshot.total
    excluded = sum(v.vms for v in down if v.status is Status.EXCLUDED)
    vms, lost = sum(v.vms for v in down), sum(len(v.unplaced_vms) for v in down)
    unchecked, stranded = vms - lost - sum(v.recoverable_vms for v in down), sum(not v.landing for v in down if v.vms)
    if not vms:
        fate = "sparehost would evacuate none"
    elif lost:
        fate = f"{_of_them(lost, vms)} would stay down"
    elif unchecked:
        fate = f"{_of_them(unchecked, vms)} may not come back"
    else:
        where = "on a spare" if not stranded else "if you evacuate" if any(v.landing for v in down) else "in free room"
        fate = f"{agreeing(vms, 'that VM', 'all of them')} can come back {where}"
    load = counted(vms, "VM") if vms else "only VMs that are not counted"
    text = f"{counted(len(down), 'host')} {agreeing(len(down), 'is', 'are')} down with {load}, and {fate}."
    if others := total.unplaced_vms - lost:
        detail = f"On running hosts, {counted(others, 'VM')} would stay down if {_their_host(others)} failed too."
    elif others := total.unchecked_vms - (unchecked - excluded):
        detail = f"On running hosts, {counted(others, 'VM')} may not come back if {_their_host(others)} fails too."
    else:
        detail = "Every VM on a running host would come back if its host failed too."
    return Headline(Status.DOWN, text, _sentences(_empty_and_down(snapshot, "also "), detail))


def _in_doubt(snapshot: Snapshot) -> Headline | None:
    total = snapshot.total
    # An older exporter judges no recovery.
    unchecked = total.unchecked_vms if total.recoveries else 0
    if lost := total.unplaced_vms:
        most, hosts = max(len(v.unplaced_vms) for v in snapshot.hosts.values()), total.recoveries[Recovery.SHORT]
        spread = f"They are on {hosts:,} hosts, with at most {most:,} on one." if hosts > 1 else ""
        more = f"It is not known whether {unchecked:,} more would come back." if unchecked else ""
        text = f"{counted(lost, 'VM')} would stay down if {_their_host(lost)} failed."
        return Headline(Recovery.SHORT, text, _sentences(spread, more, _nobody_down(snapshot), _drains(snapshot)))
    if unchecked:
        text = f"It is not known whether {counted(unchecked, 'VM')} would come back if {_their_host(unchecked)} failed."
        sure = f"{total.recoverable_vms:,} of {counted(total.judged_vms, 'VM')} would come back for sure."
        return Headline(Recovery.UNKNOWN, text, _sentences(_nobody_down(snapshot), sure, _drains(snapshot)))
    return None


def _coming_back(snapshot: Snapshot) -> Headline:
    total = snapshot.total
    exposed, excluded = total.judged_vms - total.protected_vms, total.vms[Status.EXCLUDED]
    left_out = f"Not counted: {counted(excluded, 'VM')} on excluded hosts." if excluded else ""
    exceptions = [
        words for words, vms in (("on excluded hosts", excluded), ("with protect: false", total.ignored_vms)) if vms
    ]
    ending = f", except those {' or '.join(exceptions)}." if exceptions else "."
    protected = f"{total.protected_vms:,} of {counted(total.judged_vms, 'VM')} would move to a ready spare."
    if not total.judged_vms:
        detail = _sentences(
            f"The inventory lists {counted(len(snapshot.hosts), 'host')}.", _empty_and_down(snapshot), left_out
        )
        return Headline(Status.IDLE, "There is no VM to protect.", detail)
    if exposed and total.recoveries:
        if snapshot.wants_spares:
            how = f"{counted(exposed, 'VM')} {agreeing(exposed, 'is', 'are')} not protected, and would need free room."
        else:
            how = "They would restart in the free room of other hosts."
        detail = _sentences(_nobody_down(snapshot), how, "Nothing holds that room.", _drains(snapshot), left_out)
        return Headline(Recovery.ROOM, f"Every VM would come back if its host failed{ending}", detail)
    if exposed:
        text = f"{counted(exposed, 'VM')} {agreeing(exposed, 'is', 'are')} not protected."
        return Headline(Status.UNPROTECTED, text, _sentences(_nobody_down(snapshot), protected))
    if hosts := sum(total.hosts[status] for status in AT_RISK):
        text = f"{counted(hosts, 'host')} {agreeing(hosts, 'is', 'are')} not fully protected."
        return Headline(Status.PENDING, text, _sentences(_nobody_down(snapshot), protected))
    counts = Counter(caveat for verdict in snapshot.hosts.values() for caveat in verdict.caveats)
    caveats = (f"Caveat for {counted(n, 'host')}: {caveat}" for caveat, n in counts.most_common(2))
    doubt = " as far as sparehost can check" if total.caveat_vms else ""
    return Headline(
        Status.PROTECTED,
        f"Every VM is protected{doubt}{ending}",
        _sentences(_empty_and_down(snapshot), protected, left_out, *caveats),
    )


def _drains(snapshot: Snapshot) -> str:
    later = snapshot.after_drains
    if later is None or not later.drains:
        return ""
    text = f"After the planned drains, {counted(later.protected_vms, 'VM')} would be protected"
    if later.unplaced_vms:
        return f"{text}, and {later.unplaced_vms:,} would still stay down."
    return f"{text}, and none would stay down." if snapshot.total.unplaced_vms else f"{text}."


def _nobody_down(snapshot: Snapshot) -> str:
    if any(verdict.is_down for verdict in snapshot.hosts.values()):
        return _empty_and_down(snapshot) or "No host with VMs is down."
    return "No host is down."


def _empty_and_down(snapshot: Snapshot, also: str = "") -> str:
    """A host in maintenance is expected to be."""
    hosts = snapshot.hosts.items()
    names = [name for name, v in hosts if v.is_down and not has_vms_down(v) and name not in snapshot.maintenance]
    return f"{listed(names, 2)} {agreeing(len(names), 'is', 'are')} {also}down, with no VMs." if names else ""


def _of_them(part: int, vms: int) -> str:
    return agreeing(vms, "that VM", "they") if part == vms else f"{part:,} of them"


def _their_host(vms: int) -> str:
    return agreeing(vms, "its host", "their host")


def _sentences(*sentences: str) -> str:
    return " ".join(filter(None, sentences))
