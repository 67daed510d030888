"""The first lines of `plan`: what a failure does today, what it does after the drains, and what that costs."""

from collections.abc import Iterator

from rich.text import Text

from sparehost.cli.terminal import Terminal, plain
from sparehost.model.units import format_amount
from sparehost.report.report import Recovery, Report, Status
from sparehost.text import counted, listed, timestamp


def print_summary(out: Terminal, report: Report) -> None:
    if report.frozen:
        out.say(report.frozen, "bold yellow")
    if down := report.total.hosts[Status.DOWN]:
        vms = counted(report.total.vms[Status.DOWN], "VM")
        out.say(f"{counted(down, 'host')} with {vms} {'is' if down == 1 else 'are'} down now.", "bold red")
    answers = {"If one host dies today": _today(report)}
    if report.wants_spares or report.spares:
        answers |= {"Once the plan is carried out": _afterwards(report), "What that costs": _cost(report)}
    for question, lines in answers.items():
        out.say(question, "bold")
        for line in lines:
            out.indented(line)
    if hint := _where_to_go_on(report):
        out.say(hint)
    if not (report.wants_spares or report.spares):
        out.say("The settings ask for no spares, so nothing is reserved and no VM moves.")
    if slots := report.total.slots:
        out.say(f"Also reserved: {counted(slots, 'deprecated slot')} with {_capacity(report.total.slot_capacity)}.")
    if report.maintenance:
        out.say(f"In maintenance: {listed([away.host for away in report.maintenance])}.")
    if report.paused_until:
        out.say(f"sparehost is paused until {timestamp(report.paused_until)}, and starts no hold or drain.", "bold")
    for warning in report.warnings:
        out.say(warning, "bold yellow")
    out.say()


def _where_to_go_on(report: Report) -> str | None:
    if report.total.unplaced_vms or any(pool.violated for pool in report.pools.values()):
        return "`sparehost advise` finds the cheapest way to fix what is wrong."
    if report.wants_spares and report.after_drains.protected_vms < report.total.judged_vms:
        return "`sparehost advise --goal protection` finds the cheapest way to protect the rest."
    return None


def _today(report: Report) -> Iterator[Text]:
    total, verdicts = report.total, report.hosts.values()
    if total.unplaced_vms:
        short, most = total.recoveries[Recovery.SHORT], max(len(verdict.unplaced_vms) for verdict in verdicts)
        at_once = f", at most {most:,} in one failure" if short > 1 else ""
        yield plain(f"{counted(total.unplaced_vms, 'VM')} on {counted(short, 'host')} would stay down{at_once}.", "red")
    if total.unchecked_vms:
        yield plain(f"{counted(total.unchecked_vms, 'VM')} could not be checked, and may stay down.", "yellow")
    on_spares = sum(
        v.vms if v.recovery is Recovery.SPARE else min(v.protected_vms, v.recoverable_vms) for v in verdicts
    )
    in_room = total.recoverable_vms - on_spares
    where = f": {on_spares:,} on spares, {in_room:,} in free room" if on_spares and in_room else ""
    where = where or (", all on spares" if on_spares else ", all in free room" if in_room else "")
    yield plain(f"{total.recoverable_vms:,} of {counted(total.judged_vms, 'VM')} would come back{where}.")
    if total.caveat_vms:
        yield _unchecked_needs(total.caveat_vms, "on spares")
    if total.ignored_vms:
        yield plain(f"Not counted: {counted(total.ignored_vms, 'VM')} with `protect: false`.")


def _unchecked_needs(vms: int, which: str) -> Text:
    verb = "has" if vms == 1 else "have"
    return plain(f"{vms:,} of those {which} {verb} needs that were not checked. See the caveats below.", "yellow")


def _afterwards(report: Report) -> Iterator[Text]:
    after, total = report.after_drains, report.total
    verb = "is" if total.judged_vms == 1 else "are"
    yield plain(f"{after.protected_vms:,} of {counted(total.judged_vms, 'VM')} {verb} protected by a spare.")
    if after.caveat_vms:
        yield _unchecked_needs(after.caveat_vms, "protected")
    if after.unplaced_vms:
        vms, hosts = counted(after.unplaced_vms, "VM"), counted(after.short_hosts, "host")
        yield plain(f"{vms} on {hosts} would still stay down.", "red")
    if unchecked := total.judged_vms - after.recoverable_vms - after.unplaced_vms:
        yield plain(f"{counted(unchecked, 'VM')} may still stay down.", "yellow")
    elif total.recoverable_vms < total.judged_vms == after.recoverable_vms:
        yield plain("No VM would stay down.")


def _cost(report: Report) -> Iterator[Text]:
    total, after = report.total, report.after_drains
    if not report.spares:
        yield plain("Nothing: the plan has no spare.")
        return
    hosts = counted(len(report.hosts) - total.hosts[Status.EXCLUDED], "host")
    share = min(1, total.reserved["memory"] / max(1, total.capacity["memory"]))
    yield plain(
        f"{len(report.spares):,} of {hosts} as spares, with {share:.1%} of the memory ({_capacity(total.reserved)})."
    )
    migrations = f"{counted(after.migrations, 'migration')} to empty {counted(after.drains, 'spare')}."
    yield plain(migrations if after.drains else "No migration.")
    if blocked := sum(not drain.fits for drain in report.drains):
        effect = "it protects" if blocked == 1 else "they protect"
        yield plain(f"{counted(blocked, 'spare')} cannot be emptied now, so {effect} no VM.", "yellow")
    if waiting := [drain.waits_for for drain in report.drains if drain.fits and drain.waits_for]:
        drains, down = counted(len(waiting), "drain"), listed(sorted(set(waiting)))
        yield plain(f"Not counted: {drains} that must wait for the evacuation of {down}.", "yellow")
    if frozen := sum(drain.fits for drain in report.drains) - after.drains - len(waiting):
        yield plain(f"Not counted: {counted(frozen, 'drain')} in a frozen zone.", "yellow")


def _capacity(amounts: dict[str, int]) -> str:
    return f"{format_amount('memory', amounts['memory'])}, {format_amount('cpu', amounts['cpu'])}"
