"""The answer of `advise`, for a terminal."""

import shlex
from collections.abc import Sequence

from sparehost.cli.folding import print_commands
from sparehost.cli.terminal import FEW_ROWS, Terminal
from sparehost.config.settings import Settings
from sparehost.report import advice_words as words
from sparehost.report.advice import Advice, Goal, Group, Set, Unfixed
from sparehost.text import counted

MOST_STEPS = 10


def print_advice(advice: Advice, notes: Sequence[str], settings: Settings, *, show_all: bool, with_room: bool) -> None:
    out = Terminal(show_all=show_all)
    for note in notes:
        out.say(note, "bold yellow")
    out.say(advice.summary, "bold")
    if not advice.complete:
        out.say(f"{words.INCOMPLETE} --time-limit gives it more time.", "yellow")
    if not (advice.groups or advice.unfixed or with_room):
        return
    if advice.groups[1:]:
        out.say(words.IN_ORDER)
    if advice.goal is Goal.PROTECTION and advice.groups:
        out.say(words.HOLD_THEM)
    if any(not line.startswith("#") for group in advice.groups for line in group.commands):
        out.say("The commands need the `openstack` client and an administrator's login.")
        login = {"OS_CLOUD": settings.os_cloud, "OS_REGION_NAME": settings.os_region}
        if given := [f"{name}={shlex.quote(value)}" for name, value in login.items() if value]:
            print_commands(out, [f"export {' '.join(given)}"])
    out.say()
    shown = advice.groups if show_all else advice.groups[:MOST_STEPS]
    for number, group in enumerate(shown, 1):
        _print_step(out, number, group, advice)
    if more := len(advice.groups) - len(shown):
        out.say(f"… and {counted(more, 'more step')}. --all lists them.", "dim")
        out.say()
    out.bullets("Shopping list", [words.purchase(purchase) for purchase in advice.shopping], len(advice.shopping))
    out.bullets("What this does not fix", [_unfixed(out, own) for own in advice.unfixed], FEW_ROWS)
    if advice.headroom:
        out.say("Room that is left today", "bold")
        out.say(f"{words.HEADROOM} {words.ALREADY_SHORT if advice.before.unplaced_vms else ''}")
        rows = [(room.zone, room.flavor, room.vms, words.limit(room)) for room in advice.headroom]
        out.table(("Zone", "Flavor", "More VMs", "After that"), rows)
    if advice.groups:
        out.say("Nothing was changed. If the cloud changes before you are done, run this again.", "dim")


def _print_step(out: Terminal, number: int, group: Group, advice: Advice) -> None:
    out.say(f"Step {number} of {len(advice.groups)}: {group.summary}", "bold")
    out.indented(f"Cost: {words.cost(group.cost)}.")
    out.indented(f"Afterwards, {words.standing(group.after, advice.vms, advice.goal)}.")
    if group.helps:
        out.indented(f"It helps {out.names(group.helps, 5)}.")
    for action in group.actions:
        if isinstance(action, Set) and action.gives_up:
            out.indented(f"What you give up: {action.gives_up}", "yellow")
    out.say()
    if group.commands:
        print_commands(out, group.commands)
        out.say()


def _unfixed(out: Terminal, own: Unfixed) -> str:
    where = f"Pool {own.pool}" if own.pool else f"{counted(own.vms, 'VM')} on {out.names(own.hosts, 3)}"
    return f"{where}: {own.reason}"
