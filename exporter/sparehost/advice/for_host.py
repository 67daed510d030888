"""The part of the advice that helps one host, as its remedy."""

from msgspec.structs import replace

from sparehost.advice.commands import describe
from sparehost.report.advice import Advice, Goal, Resume, Set
from sparehost.report.advice_words import ASK_THE_OWNERS
from sparehost.report.details import HostDetail
from sparehost.report.report import AT_RISK, Recovery, Report, Status
from sparehost.text import counted, listed

MOST_ACTIONS = 3


def goal_for(report: Report, name: str) -> Goal | None:
    """None if the host needs no advice. One that is down needs an evacuation, and a running drain needs time."""
    verdict = report.hosts[name]
    if verdict.status is Status.DOWN or not verdict.vms or report.zones[verdict.zone].frozen:
        return None
    if verdict.recovery is Recovery.SHORT:
        return Goal.RECOVERY
    draining = any(d.progress and not d.obstacle for d in report.drains if d.partition == verdict.partition)
    return Goal.PROTECTION if report.wants_spares and verdict.status in AT_RISK and not draining else None


def with_advice(detail: HostDetail, advice: Advice) -> HostDetail:
    """The general remedy stays too if the advice leaves something to fix."""
    steps = [number for number, group in enumerate(advice.groups, 1) if detail.name in group.helps]
    # A search with more time would number its steps differently.
    if not steps or (steps != [1] and not advice.complete):
        return detail
    first, later = steps[0], [str(step) for step in steps[1:]]
    actions = advice.groups[first - 1].actions
    actions = tuple(sorted(actions, key=lambda action: not (isinstance(action, Resume) and action.host == detail.name)))
    sentences = [describe(action) for action in actions[:MOST_ACTIONS]]
    if len(actions) > MOST_ACTIONS:
        sentences.append(f"The step has {counted(len(actions) - MOST_ACTIONS, 'more action')}.")
    sentences += (action.gives_up for action in actions if isinstance(action, Set) and action.gives_up)
    if advice.groups[first - 1].cost.resumes:
        sentences.append(ASK_THE_OWNERS)
    command = "sparehost advise" if advice.goal is Goal.RECOVERY else f"sparehost advise --goal {advice.goal}"
    if first == 1:
        sentences.append(f"That is step 1 of `{command}`." if advice.complete else f"`{command}` searches for longer.")
    else:
        earlier = "step 1" if first == 2 else f"steps 1 to {first - 1}"
        sentences.insert(0, f"Do {earlier} of `{command}` first. Then step {first} helps this host:")
    if later:
        sentences.append(f"This host also needs step{'s' if later[1:] else ''} {listed(later)}.")
    if detail.remedy and any(detail.name in own.hosts for own in advice.unfixed):
        sentences.append(f"That is not enough for all its VMs. {detail.remedy}")
    return replace(detail, remedy=" ".join(sentences), commands=advice.groups[0].commands if first == 1 else ())
