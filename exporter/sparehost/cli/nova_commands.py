"""The command `evacuate`."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial

import click

from sparehost.cli.options import (
    CLUSTER,
    CONNECTION,
    LOGGING,
    SCHEDULER,
    SCOPE,
    SITE,
    STORE,
    print_json,
    print_lines,
    with_settings,
)
from sparehost.config.settings import Output, Settings
from sparehost.errors import InputError
from sparehost.model.names import named
from sparehost.report.evacuation import (
    Chooser,
    EvacuatedVM,
    Evacuation,
    EvacuationRequest,
    EvacuationState,
    VMOutcome,
    VMWarning,
)
from sparehost.text import counted, listed, printable

INCOMPLETE = 3

_BEFORE = {
    VMWarning.BLANK_DISKS: "Nova will rebuild {vms} with BLANK DISKS, and delete the old ones when the host is back",
    VMWarning.DISKS_UNKNOWN: "Unless the hosts share their instance storage (--instance-storage), "
    "Nova will rebuild {vms} with BLANK DISKS",
    VMWarning.MEMORY_LOST: "The memory state of {vms} will be lost",
}
_AFTER = {
    VMWarning.BLANK_DISKS: "Nova has rebuilt {vms} with BLANK DISKS, and deletes the old ones when the host is back",
    VMWarning.DISKS_UNKNOWN: "Unless the hosts share their instance storage, Nova has rebuilt {vms} with BLANK DISKS",
    VMWarning.MEMORY_LOST: "The memory state of {vms} is lost",
    VMWarning.RUNS_BRIEFLY: "Nova ran {vms} for a moment that had been stopped",
    VMWarning.TASK_DROPPED: "The owners of {vms} may have to repeat a request, such as a rebuild or a snapshot",
}


@click.command()
@click.argument("host")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@click.option("--force", is_flag=True, help="Hold the spare meanwhile, and skip the checks of Nova's scheduler on it.")
@click.option("--without-spare", is_flag=True, help="If no spare is ready, use the free room of other hosts.")
@click.option("--reset-paused", is_flag=True, help="Also move paused and suspended VMs. Their memory state is lost.")
@click.option("--rebuild-local-disks", is_flag=True, help="Also move VMs with local disks. They get blank disks.")
@click.option("--ignore-heartbeat", is_flag=True, help="Go on even if the host is alive. Its VMs may then run twice.")
@with_settings(("output", *CONNECTION, *STORE, *SCOPE, *CLUSTER, *SCHEDULER, *SITE, "move_timeout", *LOGGING))
def evacuate(settings: Settings, host: str, yes: bool, **options: bool) -> None:
    """Move all the VMs of a dead host onto its spare, or into the free room of other hosts.

    Power the host off and force it down in Nova first. If you use `sparehost run`, give the same store, shard and
    scope. You can safely run it again, and it continues where it stopped. Exits with 3 if some VMs could not be moved.

    \b
    Examples:
      openstack compute service set --down node042 nova-compute
      sparehost evacuate node042 --os-cloud prod --dry-run
      sparehost evacuate node042 --os-cloud prod --state-dir /var/lib/sparehost --yes
      sparehost evacuate node042 --os-cloud prod --without-spare
    """
    from sparehost.assembly.evacuation import open_evacuator

    as_json = settings.output is Output.JSON
    say = partial(print_lines, to_stderr=as_json)
    request = EvacuationRequest(host=host, **options)
    with open_evacuator(settings, request) as evacuator:
        evacuation = evacuator.plan()
        say(*_plan_lines(evacuation, force=request.force))
        if not request.dry_run:
            if not yes and any(vm.outcome is VMOutcome.WAITING for vm in evacuation.vms):
                _ask(host)
            say("")
            said = set(evacuation.vms)
            for evacuation in evacuator.run():
                ended = [vm for vm in evacuation.vms if vm not in said and vm.outcome is not VMOutcome.WAITING]
                said.update(ended)
                say(*(_vm_line(evacuation, vm) for vm in ended))
            say(*_result_lines(evacuation))
    if as_json:
        print_json(evacuation)
    if evacuation.state is EvacuationState.INCOMPLETE:
        sys.exit(INCOMPLETE)


def _ask(host: str) -> None:
    try:
        click.confirm(printable(f"Is {host} powered off? Evacuate it now?"), abort=True, err=True)
    except click.Abort:
        raise InputError("not confirmed, so nothing was changed; --yes skips the question") from None


def _plan_lines(plan: Evacuation, *, force: bool) -> list[str]:
    if not plan.vms:
        return [f"{plan.host} is forced down, and has no VMs left to evacuate."]
    waiting = [vm for vm in plan.vms if vm.outcome is VMOutcome.WAITING]
    elsewhere = sum(vm.host != plan.spare for vm in waiting)
    if plan.spare is None:
        how = "without a spare, each checked by Nova's scheduler"
    else:
        way = "by force, with no check by Nova's scheduler" if plan.forced else "each checked by Nova's scheduler"
        how = f"onto the spare {plan.spare}, {way}"
        how += f", except for {elsewhere:,} that will not go there" if elsewhere else ""
    what = f"Evacuating {counted(len(waiting), 'VM')} {how}:" if waiting else "None of its VMs will be moved:"
    lines = [f"{plan.host} is forced down. {what}", *(_vm_line(plan, vm) for vm in plan.vms)]
    if force and waiting and not plan.forced:
        lines.append("--force has no effect. It is only for a spare that takes all the VMs and runs no others.")
    if unplaced := sum(vm.unplaced for vm in waiting):
        last = f"{'It is' if unplaced == 1 else 'They are'} tried after the others"
        lines.append(f"{counted(unplaced, 'VM')} will probably stay down. {last}.")
    return [*lines, *_warning_lines(plan, waiting, _BEFORE)]


def _named(evacuation: Evacuation, vm: EvacuatedVM) -> str:
    return named(vm.id, evacuation.names.get(vm.id))


def _warning_lines(evacuation: Evacuation, vms: Sequence[EvacuatedVM], texts: Mapping[VMWarning, str]) -> list[str]:
    hit = {text: [_named(evacuation, vm) for vm in vms if warning in vm.warnings] for warning, text in texts.items()}
    return [f"WARNING: {text.format(vms=counted(len(ids), 'VM'))}: {listed(ids)}" for text, ids in hit.items() if ids]


def _vm_line(evacuation: Evacuation, vm: EvacuatedVM) -> str:
    chosen = {Chooser.PLAN: ", as planned", Chooser.SCHEDULER: ", which the scheduler chose"}
    text = {
        VMOutcome.WAITING: "NO PLACE" if vm.unplaced else f"to {vm.host or 'any host of its zone that has room'}",
        VMOutcome.ON_SPARE: f"is on the spare {vm.host}",
        VMOutcome.ELSEWHERE: f"is on {vm.host}{chosen.get(vm.chosen_by, '') if vm.chosen_by else ''}",
        VMOutcome.FAILED: "NOT MOVED" if vm.host in (evacuation.host, None) else "NEEDS A LOOK",
        VMOutcome.LEFT: "is left",
        VMOutcome.DELETED: "was deleted meanwhile",
    }[vm.outcome]
    return f"  {_named(evacuation, vm)}  {text}{f': {vm.detail}' if vm.detail else ''}"


def _result_lines(result: Evacuation) -> list[str]:
    host, lines = result.host, []
    failed, left = ([vm for vm in result.vms if vm.outcome is one] for one in (VMOutcome.FAILED, VMOutcome.LEFT))
    warnings = _warning_lines(result, result.vms, _AFTER)
    if left:
        lines += [f"Left on {host} on purpose:", *(_vm_line(result, vm) for vm in left)]
    if failed:
        count = f"{len(failed)} of {counted(len(result.vms) - len(left), 'VM')}"
        lines += [
            f"{count} could not be moved. Run the command again to retry them.",
            *(_vm_line(result, vm) for vm in failed),
        ]
    elif result.vms:
        done = (
            "Done, but with blank disks" if any(VMWarning.BLANK_DISKS in vm.warnings for vm in result.vms) else "Done"
        )
        lines.append(f"{done}: no {'other ' if left else ''}VM is left on {host}.")
    return [*lines, *warnings]
