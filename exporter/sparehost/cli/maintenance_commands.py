"""The command `maintain`."""

import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sparehost.cli.options import ONE_PASS, flagged_settings, print_json, print_lines, with_files, with_settings
from sparehost.config.settings import Output, Settings
from sparehost.errors import InputError
from sparehost.model.names import named
from sparehost.report.maintenance import (
    Afterwards,
    CoverChange,
    MaintainedVM,
    MaintenanceRun,
    MaintenanceState,
    MoveOutcome,
    Return,
    UpgradeOrder,
    done_command,
)
from sparehost.text import counted, listed, printable

if TYPE_CHECKING:
    from sparehost.moves.maintenance import Maintainer

INCOMPLETE = 3
INTERRUPTED = 130


@click.command()
@click.argument("names", nargs=-1, metavar="HOST | --order [FILE]...")
@click.option("--done", is_flag=True, help="Return the host to service. If it is empty, it becomes the spare.")
@click.option("--order", is_flag=True, help="Print an order and batches for a whole upgrade, and change nothing.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask for confirmation.")
@with_settings((*ONE_PASS, "drain_concurrency", "drain_attempts", "move_timeout"))
def maintain(settings: Settings, names: tuple[str, ...], done: bool, order: bool, dry_run: bool, yes: bool) -> None:
    """Empty a host for planned maintenance, and return it afterwards.

    This disables the host, and migrates its VMs onto a spare of its partition, or else into free room. If you use
    `sparehost run`, give the same store, shard and scope. You can safely run it again, and it continues where it
    stopped. Exits with 3 if some VMs could not be moved.

    \b
    Examples:
      sparehost maintain node042 --os-cloud prod --state-dir /var/lib/sparehost
      sparehost maintain node042 --done --os-cloud prod --state-dir /var/lib/sparehost
      sparehost maintain --order --os-cloud prod
      sparehost maintain --order fleet.yaml
    """
    from sparehost.assembly.maintenance import open_host, plan_upgrade
    from sparehost.moves.maintenance import Maintainer
    from sparehost.moves.maintenance_return import return_host

    as_json = settings.output is Output.JSON
    say = partial(print_lines, to_stderr=as_json)
    if (order and done) or not (order or len(names) == 1):
        raise click.UsageError("Give one HOST, with or without --done, or else --order.")
    result: UpgradeOrder | Return | MaintenanceRun
    if order:
        result = plan_upgrade(with_files(settings, tuple(map(Path, names))), flagged_settings())
        if not as_json:
            _print_order(result)
    else:
        with open_host(settings, names[0], dry_run=dry_run) as host:
            if done:
                say(_return_line(result := return_host(host, dry_run=dry_run)))
            elif dry_run:
                say(*_plan_lines(result := Maintainer(host).plan()))
            else:
                result = _empty(Maintainer(host), host.name, say, ask=not yes)
    if as_json:
        print_json(result)
    if isinstance(result, MaintenanceRun) and result.state is MaintenanceState.INCOMPLETE:
        sys.exit(INCOMPLETE)


def _empty(maintainer: "Maintainer", host: str, say: Callable[..., None], *, ask: bool) -> MaintenanceRun:
    agreed = maintainer.plan() if ask else None
    if agreed is not None:
        say(*_plan_lines(agreed))
        _ask(host)
    try:
        progress = maintainer.run(agreed)
        run = next(progress)
        say(*(() if run == agreed else _plan_lines(run)), "")
        said = set(run.vms)
        for run in progress:
            left = [vm for vm in run.vms if vm.outcome in (MoveOutcome.MOVED, MoveOutcome.DELETED)]
            say(*(_vm_line(vm) for vm in left if vm not in said))
            said.update(left)
    except KeyboardInterrupt:
        resume = f"Run the command again to continue, or {done_command(host)} to stop."
        print_lines(f"Interrupted. The migrations that have begun go on. {resume}", to_stderr=True)
        sys.exit(INTERRUPTED)
    say(*_result_lines(run))
    return run


def _ask(host: str) -> None:
    try:
        click.confirm(printable(f"Take {host} out of service now?"), abort=True, err=True)
    except click.Abort:
        raise InputError("not confirmed, so nothing was changed; --yes skips the question") from None


def _plan_lines(plan: MaintenanceRun) -> list[str]:
    host, waiting = plan.host, [vm for vm in plan.vms if vm.outcome is MoveOutcome.WAITING]
    lines = [f"{host} is in maintenance already, so this continues it."] if plan.resumed else []
    if plan.disabled_by_other:
        lines.append(f"Someone else has disabled {host}. Their reason stays, and --done will not enable it.")
    if waiting:
        elsewhere = sum(vm.host != plan.spare for vm in waiting)
        how = "into the free room of other hosts" if elsewhere == len(waiting) else f"onto the spare {plan.spare}"
        how += f", except for {elsewhere:,} that will go into free room" if 0 < elsewhere < len(waiting) else ""
        lines.append(f"Maintenance of {host} migrates {counted(len(waiting), 'VM')} {how}:")
    elif any(vm.outcome is MoveOutcome.STUCK for vm in plan.vms):
        lines.append(f"Maintenance disables {host}, but no VM that is on it can move:")
    else:
        lines.append(f"{host} {'is a spare, and ' if plan.spare == host and not plan.resumed else ''}runs no VMs.")
    return [*lines, *map(_vm_line, plan.vms), *_cover_lines(plan.cover, host)]


def _cover_lines(cover: CoverChange, host: str) -> list[str]:
    lines = []
    if cover.uncovered:
        lines.append(f"Until {host} is back, there is no ready spare for {listed(cover.uncovered)}.")
    if cover.short:
        lines.append(f"WARNING: if {listed(cover.short)} failed meanwhile, some VMs would stay down for lack of room.")
    totals = (
        f"Protected VMs: {cover.protected_vms_before:,} now, {cover.protected_vms:,} meanwhile. "
        f"VMs that would come back: {cover.recoverable_vms_before:,} now, {cover.recoverable_vms:,} meanwhile."
    )
    return [*(lines or ["No host loses its last ready spare, or the room for its VMs."]), totals]


def _vm_line(vm: MaintainedVM) -> str:
    text = {
        MoveOutcome.WAITING: f"to {vm.host}{'' if vm.live else ', by cold migration'}",
        MoveOutcome.MOVED: f"is on {vm.host}" + (f", but {vm.detail}" if vm.detail else ""),
        MoveOutcome.STUCK: f"STAYS: {vm.detail}",
        MoveOutcome.DELETED: "was deleted meanwhile",
    }[vm.outcome]
    return f"  {named(vm.id, vm.name)}  {text}"


def _result_lines(result: MaintenanceRun) -> list[str]:
    host, stuck = result.host, [vm for vm in result.vms if vm.outcome is MoveOutcome.STUCK]
    if not stuck:
        lines = [f"{host} is disabled and empty. When you have finished, run {done_command(host)}."]
        if result.watched_by_masakari:
            lines.append(f"Before you reboot it, check that Masakari has {host} as on_maintenance.")
        return lines
    return [
        f"{host} is disabled, but NOT EMPTY. {len(stuck):,} of {counted(len(result.vms), 'VM')} could not be moved:",
        *map(_vm_line, stuck),
        f"Run the command again to retry, or {done_command(host)} to return the host.",
    ]


def _return_line(result: Return) -> str:
    host, is_ = result.host, "would be" if result.dry_run else "is"
    if result.service is Afterwards.GONE:
        return f"Nova no longer knows {host}. Its maintenance {is_} over."
    if result.service is Afterwards.DISABLED:
        enable = f"`openstack compute service set --enable {shlex.quote(host)} nova-compute`"
        return f"The maintenance of {host} {is_} over, but someone else has disabled it. To enable it, run {enable}."
    if result.service is Afterwards.HELD:
        return f"{host} {is_} back, and held as a spare."
    if result.vms:
        return f"{host} {is_} back and enabled. It still runs {counted(result.vms, 'VM')}, so it is no ready spare."
    return f"{host} {is_} back and enabled{', and reserved as a spare' if result.spare else ''}."


def _print_order(order: UpgradeOrder) -> None:
    from sparehost.cli.terminal import Terminal

    out, steps = Terminal(), [(number, step) for number, batch in enumerate(order.batches, 1) for step in batch]
    rows = [
        (n, s.host, s.partition or "none", s.vms, "into free room" if s.free_room else "onto a spare" if s.vms else "")
        for n, s in steps
    ]
    out.say(f"{counted(len(steps), 'host')} in {len(order.batches):,} batch{'es' * (len(order.batches) != 1)}", "bold")
    out.table(("Batch", "Host", "Partition", "VMs", "They move"), rows)
    out.say("For each host, run `sparehost maintain HOST`, do the work, and run `sparehost maintain HOST --done`.")
    out.say("The hosts of one batch can be done together. Finish a batch before you begin the next.")
    shared = [step.host for _, step in steps if step.free_room]
    again = f", except that those of {listed(shared)} move again if they land on a later host" if shared else ""
    out.say(f"Each VM moves once{again}.")
    out.say()
    stuck = [f"{vm} on {step.host}: {why}" for _, step in steps for vm, why in step.stuck.items()]
    out.bullets("VMs that will stay on their host", stuck)
    out.bullets("Left out", [f"{host} is {state}" for host, state in order.skipped.items()])
