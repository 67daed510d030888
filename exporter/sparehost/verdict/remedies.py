"""What to do for one host: first what keeps its VMs from staying down, then what gives it a spare."""

import shlex
from collections.abc import Iterator, Mapping, Sequence

from sparehost.model.fleet import VM, HostState, Obstacle, VMState
from sparehost.model.names import listed_vms
from sparehost.model.policy import CoverKind
from sparehost.model.vms import LASTING_OBSTACLES, never_evacuated
from sparehost.report.reasons import REASONS, TO_PROTECTION, Reason
from sparehost.report.report import Drain, HostVerdict, Status
from sparehost.verdict.judge import Judgement


def remedy(judgement: Judgement, name: str, drain: Drain | None, *, seeks_spare: bool) -> str | None:
    """`drain` is the host's own, or the one that it waits for."""
    verdict, advice = judgement.report.hosts[name], []
    if verdict.status is Status.DOWN and verdict.ignored_vms and not verdict.vms:
        deleted = all(vm.abandoned for vm in judgement.links.fleet.vms[name] if not vm.shadow)
        why = "were being deleted" if deleted else "have `protect: false`"
        return f"Repair the host. Its VMs {why}, so sparehost evacuates none of them."
    if verdict.status is Status.DOWN:
        where = f"onto {verdict.landing}" if verdict.landing else "into the free room of other hosts"
        advice.append(f"Make sure that the host is fenced, then evacuate its VMs {where}.")
    advice += _for_unplaced_vms(judgement, name)
    waits_for_itself = drain is not None and drain.waits_for == name
    if verdict.reason in (Reason.HOST_DATA_MISSING, Reason.VM_REJECTED):
        advice.append(REASONS[verdict.reason].remedy)
    elif seeks_spare and not waits_for_itself and (for_a_spare := _for_a_spare(verdict, drain, judgement.report.cover)):
        advice.append(f"For a spare: {for_a_spare}" if advice and for_a_spare not in advice else for_a_spare)
    return " ".join(dict.fromkeys(advice)) or None


def _for_unplaced_vms(judgement: Judgement, name: str) -> Iterator[str]:
    links, verdict = judgement.links, judgement.report.hosts[name]
    position, unplaced = links.index.position[name], set(verdict.unplaced_vms)
    others = links.within_reach(links.hosts[position]) & links.targets & ~(1 << position)
    obstacles = never_evacuated(links.vms_to_protect(position), links.fleet.groups)
    stuck = obstacles.keys() & unplaced
    left = [vm for vm in links.own_vms(position) if vm.id in unplaced and vm.id not in stuck]
    crowded_out = [vm for vm in left if vm.kind and links.answers.accepted.get(vm.kind, 0) & others]
    if crowded_out:
        yield (
            f"Make room for {listed_vms(crowded_out)}: migrate VMs off a host that accepts "
            f"{'it' if len(crowded_out) == 1 else 'them'}, or add such a host in zone {verdict.zone}. "
            "`sparehost advise` finds the cheapest way."
        )
    if len(left) > len(crowded_out):
        yield REASONS[Reason.VM_HAS_NO_TARGET].remedy
    yield from _for_stuck_vms([vm for vm in links.own_vms(position) if vm.id in stuck], obstacles, name, verdict)


def _for_stuck_vms(vms: Sequence[VM], obstacles: Mapping[str, str], host: str, verdict: HostVerdict) -> Iterator[str]:
    """On a host that is down, a VM can be neither resumed nor stopped."""
    down = verdict.status is Status.DOWN
    local = [vm for vm in vms if Obstacle.LOCAL_DISKS in vm.obstacles]
    paused = [vm for vm in vms if down and vm.state in (VMState.PAUSED, VMState.SUSPENDED)]
    evacuate = f"sparehost evacuate {shlex.quote(host)}{'' if verdict.landing else ' --without-spare'}"
    if paused:
        yield f"`{evacuate} --reset-paused` boots {listed_vms(paused)} afresh on another host."
        yield "What was in memory is lost."
    if local and down:
        yield f"Repair the host to keep the disks of {listed_vms(local)}."
        yield f"`{evacuate} --rebuild-local-disks` loses them."
    elif local:
        yield f"Move the data of {listed_vms(local)} onto volumes, or give such VMs `protect: false` in `vmRules`."
    if others := [vm for vm in vms if vm not in (*local, *paused)]:
        if down:
            yield f"Nova cannot move {listed_vms(others)} while the host is down. Repair it, and tell the owners."
        elif all(obstacles[vm.id] in LASTING_OBSTACLES for vm in others):
            yield f"No spare and no free room can help {listed_vms(others)}. Tell the owners."
            yield "To stop counting such VMs, give them `protect: false` in `vmRules`."
        else:
            yield REASONS[Reason.VM_NOT_EVACUABLE].remedy


def _for_a_spare(verdict: HostVerdict, drain: Drain | None, cover: CoverKind) -> str | None:
    if drain is not None:
        return _for_a_drain(drain)
    if verdict.reason is Reason.ONE_WAY_LINKS:
        if verdict.state is not HostState.UP:
            return "Enable it again, or migrate its VMs away." if verdict.state is HostState.DISABLED else None
        if cover is CoverKind.MUTUAL:
            return f"{REASONS[verdict.reason].remedy} With `--cover one-way`, a larger spare may cover it too."
    if verdict.reason is Reason.VM_NOT_EVACUABLE and verdict.unplaced_vms:
        return None  # The advice for its unplaced VMs says more.
    return REASONS[verdict.reason].remedy if verdict.reason else None


def _for_a_drain(drain: Drain) -> str:
    if drain.fits and drain.waits_for:
        return f"Evacuate {drain.waits_for} first. Its VMs may need the room that emptying {drain.spare} would use up."
    if drain.obstacle:
        return f"{drain.spare} cannot be emptied because {drain.obstacle}. {TO_PROTECTION}"
    if drain.progress:
        return f"Wait for sparehost to empty {drain.spare}."
    return f"Migrate the VMs of {drain.spare} to other hosts, as `sparehost plan --all` lists them."
