"""What to do for a host that is down, step by step, from powering it off to having it back.

A step is done only if the exporter sees its result. Nothing shows whether a host has power, so that step never is.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

from sparehost.model.fleet import Obstacle, VMState
from sparehost.report.details import VMDetail
from sparehost.report.incidents import OUTCOMES, Outcome
from sparehost.report.report import Status
from sparehost.text import counted, listed
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.commands import Commands
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.names import vm_link
from sparehost_dashboard.outages import Outage
from sparehost_dashboard.widgets import Content
from sparehost_dashboard.words import agreeing, left_out

_MOST_VMS_NAMED = 3
_RUNS_TWICE = "A host that looks down may still run its VMs. If you evacuate it, each VM then runs twice on one disk."
_ADMIN = "This needs a credential with the admin role."


class Progress(StrEnum):
    OPEN = "open"
    DONE = "done"
    UNSEEN = "unseen"
    """The exporter cannot tell."""


class Step(NamedTuple):
    title: str
    progress: Progress
    lines: Sequence[Content] = ()
    command: str | None = None
    notes: Sequence[Content] = ()
    """Shown below the command."""
    is_due: bool = True
    """If not, its time has passed or is yet to come, and it has only a title."""
    is_next: bool = False


def steps_for(outage: Outage, snapshot: Snapshot, commands: Commands, vms: Sequence[VMDetail] = ()) -> list[Step]:
    """`vms` are those on the host, as far as they are known."""
    verdict, steps = outage.verdict, []
    if verdict.is_down and verdict.vms and outage.is_left_to_masakari:
        steps.append(_wait_for_masakari(commands))
    elif verdict.is_down and verdict.vms:
        steps += _rescue(outage, snapshot, commands, vms)
    elif verdict.is_down and outage.incident and not verdict.ignored_vms:
        steps += _past_rescue(outage)
    if outage.incident:
        steps.append(_check_vms(outage)._replace(is_due=not (verdict.is_down and verdict.vms)))
    way_back = list(_way_back(outage, snapshot, commands))
    if outage.movable_vms:
        # The command that ends the forced down must not stand beside the one that begins it.
        return [*_with_next(steps), *(step._replace(is_due=False) for step in way_back)]
    if verdict.is_down and verdict.vms and not outage.is_left_to_masakari:
        return [*_with_next(way_back[:1]), *steps, *way_back[1:]]
    return _with_next([*steps, *way_back])


def _with_next(steps: list[Step]) -> list[Step]:
    """A step that cannot be seen is passed over once a later one is done."""
    last_done = max((number for number, step in enumerate(steps) if step.progress is Progress.DONE), default=-1)
    for number, step in enumerate(steps):
        if step.is_due and (step.progress is Progress.OPEN or number > last_done):
            return [*steps[:number], step._replace(is_next=True), *steps[number + 1 :]]
    return steps


def steps_for_many(plain: Sequence[Outage], commands: Commands) -> list[Step]:
    """For hosts that need nothing but these three steps."""
    unforced = [outage for outage in plain if not outage.verdict.forced_down]
    together = "When many hosts fail at once, the cause is often the network. "
    force = Step("Force them down in Nova", Progress.DONE)
    if unforced:
        progress = Progress.OPEN if all(o.verdict.forced_down is False for o in unforced) else Progress.UNSEEN
        command = commands.set_service("--down", [outage.host for outage in unforced])
        force = Step(force.title, progress, [f"Leave out each host that may still have power. {_ADMIN}"], command)
    # A host without a spare must not take the room that is meant for another.
    order = sorted(plain, key=lambda outage: outage.verdict.landing is None)
    command = commands.evacuate([o.host for o in order], without_spare=order[-1].verdict.landing is None)
    asks = "For each host, the command shows its plan and asks first."
    return [
        Step(f"Power off {counted(len(plain), 'host')}", Progress.UNSEEN, [together + _RUNS_TWICE]),
        force,
        Step("Evacuate them", Progress.OPEN, [asks], command, [ui.advice(commands.where)]),
    ]


def is_plain(outage: Outage) -> bool:
    verdict = outage.verdict
    needs_a_look = verdict.stuck_vms or verdict.ignored_vms or verdict.status is Status.EXCLUDED
    return bool(outage.movable_vms) and not (needs_a_look or outage.is_left_to_masakari)


def masakari_doubt(outages: Sequence[Outage], snapshot: Snapshot, commands: Commands) -> Step | None:
    """Masakari may yet begin, and two evacuations of one host would get in each other's way."""
    if snapshot.masakari is None:
        return None
    enabled = {segment.name for segment in snapshot.masakari.segments if segment.enabled}
    watched = any(o.masakari and o.masakari.segment in enabled and not o.masakari.on_maintenance for o in outages)
    if snapshot.masakari.readable and not watched:
        return None
    why = "Masakari has not begun a recovery yet." if watched else "Masakari cannot be read now."
    lines = [f"{why} If it lists a new or running notification for a host, leave that host to it."]
    return Step("See whether Masakari takes over", Progress.UNSEEN, lines, commands.list_notifications())


def _wait_for_masakari(commands: Commands) -> Step:
    lines = ["Masakari is recovering it now. Do not evacuate it yourself meanwhile."]
    notes = ["If Masakari ends and leaves VMs on the host, the steps for those appear here."]
    return Step("Wait for Masakari", Progress.OPEN, lines, commands.list_notifications(), notes)


def _rescue(outage: Outage, snapshot: Snapshot, commands: Commands, vms: Sequence[VMDetail]) -> Iterator[Step]:
    verdict, hosts = outage.verdict, [outage.host]
    if not verdict.forced_down and (doubt := masakari_doubt([outage], snapshot, commands)):
        yield doubt
    lines = [f"Use its management controller or its power supply, and confirm that it is off. {_RUNS_TWICE}"]
    if not outage.movable_vms:
        lines = ["Do this and the next two steps only if you cannot repair the host, and choose an option below."]
    if staying := verdict.stuck_vms + verdict.ignored_vms:
        them = agreeing(staying, "it still runs, this stops it", "they still run, this stops them")
        lines.append(f"The evacuation leaves {counted(staying, 'VM')} on the host. If {them}.")
    yield Step("Power the host off", Progress.UNSEEN, lines)
    progress = {True: Progress.DONE, False: Progress.OPEN, None: Progress.UNSEEN}[verdict.forced_down]
    yield Step("Force it down in Nova", progress, [], commands.set_service("--down", hosts), [_ADMIN])
    command = commands.evacuate(hosts, without_spare=verdict.landing is None)
    notes = [ui.advice(f"It shows its plan and asks first. {commands.where}"), *_decisions(vms)]
    notes += [ui.advice(f"Caveat: {caveat}") for caveat in verdict.caveats]
    where = _destination(outage, snapshot.wants_spares)
    yield Step(f"Evacuate its {counted(verdict.vms, 'VM')}", Progress.OPEN, [where], command, notes)


def _destination(outage: Outage, wants_spares: bool) -> list[Content]:
    verdict, incident = outage.verdict, outage.incident
    begun = "An evacuation has begun. If it has stopped, this continues it. "
    lines: list[Content] = [begun] if incident and incident.evacuation_began_at else []
    if verdict.status is Status.EXCLUDED:
        return [*lines, "The host is excluded, so it has no spare. First make sure that nobody else looks after it."]
    if verdict.landing:
        return [*lines, "The spare ", ui.host_link(verdict.landing), " is kept for this host."]
    if len(verdict.unplaced_vms) == verdict.vms:
        return [*lines, "As things are, no VM would come back."]
    why = "It has no spare, so the" if wants_spares else "The"
    return [*lines, f"{why} command uses the free room of other hosts."]


def _decisions(vms: Sequence[VMDetail]) -> Iterator[list[Content]]:
    """An option that loses data is named, but is never part of a command that can be copied."""
    by_advice: dict[str, list[VMDetail]] = {}
    for vm in vms:
        if advice := _advice_for(vm):
            by_advice.setdefault(advice, []).append(vm)
    for advice, own in by_advice.items():
        links = ui.joined(vm_link(vm.id, vm.name) for vm in own[:_MOST_VMS_NAMED])
        rest = f" and {len(own) - _MOST_VMS_NAMED:,} more" if len(own) > _MOST_VMS_NAMED else ""
        yield [*links, f"{rest}: ", *ui.advice(advice)]


def _advice_for(vm: VMDetail) -> str | None:
    if not vm.protect:
        return "`protect: false`, so the command does not move such a VM."
    if vm.obstacle == Obstacle.LOCAL_DISKS:
        return "local disks. Repair the host to keep the data. With --rebuild-local-disks a VM gets blank disks."
    if vm.obstacle and vm.state in (VMState.PAUSED, VMState.SUSPENDED):
        return "paused or suspended, so it stays down. With --reset-paused it boots afresh, and loses its memory."
    if vm.unplaced and vm.obstacle:
        return f"would stay down ({vm.obstacle}). Repair the host, and tell the owner."
    if vm.unplaced:
        return "no host has a place. Evacuate all the same, make room, and run the command again."
    return None


def _past_rescue(outage: Outage) -> Iterator[Step]:
    yield Step("Power the host off", Progress.UNSEEN, is_due=False)
    if outage.verdict.forced_down:
        yield Step("Force it down in Nova", Progress.DONE)
    yield Step("Leave no VM on the host", Progress.DONE)


def _check_vms(outage: Outage) -> Step:
    assert outage.incident is not None
    title, outcomes = "Check that every VM is back", outage.incident.outcomes
    lines = [f"Its VMs: {vm_outcomes(outage)}. The incident names each one."]
    if outage.incident.vms_not_back:
        progress = Progress.OPEN
    elif outage.incident.is_open and not outage.verdict.is_down:
        progress = Progress.OPEN
        lines.append("Just after a host is back, Nova can show a VM as active although it is off. Wait two minutes.")
    else:
        progress = Progress.UNSEEN if outcomes.get(Outcome.UNKNOWN) else Progress.DONE
    return Step(title, progress, lines)


def vm_outcomes(outage: Outage) -> str:
    outcomes = outage.incident.outcomes if outage.incident else {}
    return listed([f"{outcomes[own]:,} {OUTCOMES[own]}" for own in Outcome if outcomes.get(own)], len(Outcome))


def _way_back(outage: Outage, snapshot: Snapshot, commands: Commands) -> Iterator[Step]:
    verdict, incident, hosts = outage.verdict, outage.incident, [outage.host]
    yield _repair(outage)
    if not verdict.is_down:
        if incident and incident.forced_down_at:
            yield Step("End the forced down", Progress.DONE)
    elif verdict.forced_down or outage.movable_vms or (verdict.forced_down is None and (incident or verdict.vms)):
        refused = 'If Nova answers "Unable to force up host", restart nova-compute and try again.'
        progress = Progress.UNSEEN if verdict.forced_down is None else Progress.OPEN
        yield Step("End the forced down", progress, [], commands.set_service("--up", hosts), [refused])
    if outage.is_disabled and outage.host not in snapshot.maintenance:
        lines = ["Do this once the service is up, unless someone has disabled it for another reason."]
        yield Step("Enable its service", Progress.OPEN, lines, commands.set_service("--enable", hosts))
    member, audit = outage.masakari, snapshot.masakari
    if audit and member and member.segment and member.on_maintenance and verdict.status is not Status.EXCLUDED:
        lines = ["Until then, Masakari ignores the next failure of this host."]
        if any(segment.managed for segment in audit.segments if segment.name == member.segment):
            lines.append("With --masakari, the exporter does this by itself once the host is up and enabled.")
        command = commands.clear_on_maintenance(member.segment, outage.host)
        yield Step("Clear on_maintenance in Masakari", Progress.OPEN, list(map(ui.advice, lines)), command)


def _repair(outage: Outage) -> Step:
    verdict, lines = outage.verdict, []
    if verdict.ignored_vms:
        lines.append(f"It still has {left_out(verdict.ignored_vms)}, which sparehost does not evacuate.")
    if outage.incident and outage.incident.evacuation_began_at:
        lines.append(
            "At its start, nova-compute deletes the old copies of the evacuated VMs. "
            "If you need data from their local disks, copy it first."
        )
    # Nova calls a host down for as long as it is forced down.
    progress = Progress.UNSEEN if verdict.forced_down else Progress.OPEN if verdict.is_down else Progress.DONE
    return Step("Repair the host, and start it", progress, lines)
