"""Incidents as words, the same on a page and in the weekly report."""

from collections.abc import Iterable, Mapping

from sparehost.model.units import format_duration
from sparehost.report.incidents import ENDINGS, NOT_BACK, OUTCOMES, AffectedVM, Incident, Outcome, Prospect
from sparehost.text import counted, listed

_RANK = {outcome: rank for rank, outcome in enumerate(Outcome)}


def standing(incident: Incident) -> str:
    if incident.ending:
        return ENDINGS[incident.ending]
    if down := incident.vms_not_back:
        return f"{down:,} of {counted(incident.total_vms, 'VM')} {'is' if down == 1 else 'are'} not back."
    if Outcome.UNKNOWN in incident.outcomes:
        return "Some VMs are no longer in the inventory, so it is not known whether they run."
    return "No VM is down now. The incident closes if that stays so."


def outcomes(counts: Mapping[Outcome, int]) -> str:
    return "; ".join(f"{counts[outcome]:,} {words}" for outcome, words in OUTCOMES.items() if counts.get(outcome))


def length(incident: Incident, now: float) -> str:
    if incident.closed_at is None:
        return _bounded(now - incident.opened_at, began_earlier=incident.found_down, ended_earlier=False)
    seconds = incident.closed_at - incident.opened_at
    return _bounded(seconds, began_earlier=incident.found_down, ended_earlier=incident.seen_late)


def time_down(incident: Incident, vm: AffectedVM) -> str:
    """Empty unless the VM ran before and runs again."""
    if vm.running_at is None or not vm.was_running:
        return ""
    return _bounded(incident.seconds_down(vm) or 0, began_earlier=incident.found_down, ended_earlier=vm.seen_late)


def _bounded(seconds: float, *, began_earlier: bool, ended_earlier: bool) -> str:
    if seconds <= 0 or (began_earlier and ended_earlier):
        return "not known"
    return f"{'at least ' if began_earlier else 'at most ' if ended_earlier else ''}{format_duration(seconds)}"


def promise(incident: Incident) -> str:
    if incident.excluded:
        return "Nothing was promised, because the host was excluded."
    if incident.promise is None:
        return "No promise is recorded, because the exporter had not seen the host up since it started."
    own = incident.promise
    if own.recovery is None:
        return f"Nothing was promised. The host's status was {own.status}, and it had no VM that needs cover."
    places = {"on a ready spare": own.protected_vms, "in free room": own.recoverable_vms - own.protected_vms}
    vms = listed([f"{counted(count, 'VM')} would come back {place}" for place, count in places.items() if count > 0])
    return f"Before the failure the host's status was {own.status}: {vms or 'no VM was sure to come back'}."


def broken_promises(incident: Incident) -> list[AffectedVM]:
    """The VMs that were said to come back and have not. While the incident is open, only an error shows that."""
    bad = (Outcome.FAILED,) if incident.is_open else (*NOT_BACK, Outcome.UNKNOWN)
    return [vm for vm in incident.vms if vm.promised is Prospect.COMES_BACK and vm.outcome in bad]


def unlisted(incident: Incident) -> str:
    """Empty if every VM is named."""
    missing = incident.total_vms - len(incident.vms)
    which = f"{missing:,} of its {counted(incident.total_vms, 'VM')}"
    return f"There was no room to keep the names of {which}. The counts include them." if missing else ""


def worst_first(vms: Iterable[AffectedVM]) -> list[AffectedVM]:
    return sorted(vms, key=lambda vm: (_RANK[vm.outcome], -(vm.running_at or 0), vm.name, vm.id))
