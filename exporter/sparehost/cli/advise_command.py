"""`sparehost advise`."""

import contextlib
import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
from msgspec.structs import replace

from sparehost.cli import options
from sparehost.cli.options import files_argument, print_json, print_lines, with_settings
from sparehost.cli.plan_commands import plan_once, refuse_own_settings
from sparehost.config.settings import Output, Settings
from sparehost.errors import ExporterError, InputError
from sparehost.model.units import parse_duration
from sparehost.report.activity import ExporterStatus
from sparehost.report.advice import Advice, Goal
from sparehost.report.latest_advice import LatestAdvice
from sparehost.report.report import Coverage, Status
from sparehost.text import counted

PROGRESS_SECONDS = 3.0
OUT_OF_DATE = (
    "This advice is out of date, so it has no commands. Try again, or run `sparehost advise` without --exporter."
)


@click.command()
@files_argument
@click.option(
    "--goal",
    type=click.Choice([goal.value for goal in Goal]),
    default=Goal.RECOVERY.value,
    show_default=True,
    help="recovery: every VM would come back. protection: a ready spare would take every VM.",
)
@click.option("--model", "models", metavar="HOST", multiple=True, help="Buy only hosts like this one. May be repeated.")
@click.option("--no-new-hosts", is_flag=True, help="Advise only what can be done with the hosts that you have.")
@click.option("--flavor", "flavors", metavar="NAME", multiple=True, help="Show the room for it. May be repeated.")
@click.option(
    "--time-limit",
    metavar="DURATION",
    default="2m",
    show_default=True,
    help="Then stop searching, and show the best advice so far. Ctrl-C does the same.",
)
@click.option("--all", "show_all", is_flag=True, help="List every step, and the room even if nothing is to be done.")
@with_settings((*options.ONE_PASS, *options.EXPORTER))
def advise(
    settings: Settings,
    *,
    files: tuple[Path, ...],
    goal: str,
    models: tuple[str, ...],
    no_new_hosts: bool,
    flavors: tuple[str, ...],
    time_limit: str,
    show_all: bool,
) -> None:
    """Find the cheapest way to make every VM safe.

    It lists steps, the best first, each with the commands to paste. It changes nothing.
    With --exporter, the answer uses the stored reservations. Without it, the answer assumes that the plan is stored.

    \b
    Examples:
      sparehost advise --os-cloud prod
      sparehost advise fleet.yaml --goal protection --model node042 --model gpu07
      sparehost advise fleet.yaml --flavor m1.large
      sparehost advise --exporter http://127.0.0.1:9760
    """
    try:
        seconds = parse_duration(time_limit)
    except InputError as error:
        raise InputError(f"--time-limit: {error}") from error
    if models and no_new_hosts:
        raise InputError("--model names hosts to buy, so it cannot go with --no-new-hosts")
    as_json = settings.output is Output.JSON
    with_room = as_json or show_all or bool(flavors)
    if settings.exporter and not files:
        refuse_own_settings("leave out --exporter to try others")
        if models or flavors or no_new_hosts:
            raise InputError("--model, --no-new-hosts and --flavor need the inventory itself; leave out --exporter")
        advice, notes = _ask_exporter(settings, Goal(goal), seconds)
    else:
        from sparehost.advice.advise import Wish
        from sparehost.advice.advise import advise as search
        from sparehost.advice.headroom import headroom

        today = plan_once(settings, files)[0]
        named = headroom(today, flavors) if flavors else ()  # First, so that a misspelt flavor costs no search.
        with _interruptible() as interrupted:
            go_on = _watcher(seconds, interrupted)
            advice = search(today, Wish(Goal(goal), models, buy=not no_new_hosts), go_on)
            if not flavors and (with_room or advice.groups or advice.unfixed) and go_on(advice):
                named = headroom(today, go_on=partial(go_on, advice))
        advice = replace(advice, headroom=named)
        notes = [*_down(today.report.total), *filter(None, [today.report.frozen]), *today.report.warnings]
    if as_json:
        print_lines(*(f"sparehost: {note}" for note in notes), to_stderr=True)
        print_json(advice)
    else:
        from sparehost.cli.advice_text import print_advice

        print_advice(advice, notes, settings, show_all=show_all, with_room=with_room)


def _ask_exporter(settings: Settings, goal: Goal, seconds: float) -> tuple[Advice, list[str]]:
    from sparehost.client import ExporterClient, polled

    client = ExporterClient.of(settings)
    try:
        latest = polled(
            lambda: client.get("advice", LatestAdvice, goal=goal), lambda own: own.current or bool(own.problem), seconds
        )
    except ExporterError as error:
        if error.status == 404:
            raise ExporterError("this exporter is too old to give advice; leave out --exporter") from error
        raise
    if latest.advice is None:
        raise ExporterError(f"the exporter has no advice yet. {latest.problem or 'It is still searching.'}")
    status = client.get("status", ExporterStatus)
    notes = [*_down(status.total), *(problem.message for problem in status.problems), *status.warnings]
    return latest.advice, notes if latest.current else [OUT_OF_DATE, *notes]


def _down(total: Coverage | None) -> list[str]:
    if not total or not (vms := total.vms[Status.DOWN]):
        return []
    return [f"Hosts that are down still have {counted(vms, 'VM')}. Run `sparehost evacuate` first, then ask again."]


def _watcher(seconds: float, interrupted: threading.Event) -> Callable[[Advice], bool]:
    """Tells the search whether to go on, and the user how far it is."""
    started = shown_at = time.monotonic()

    def go_on(so_far: Advice) -> bool:
        nonlocal shown_at
        if (now := time.monotonic()) - shown_at >= PROGRESS_SECONDS:
            shown_at = now
            safe = so_far.after.recoverable_vms if so_far.goal is Goal.RECOVERY else so_far.after.protected_vms
            found = f"{counted(len(so_far.groups), 'step')}, {safe:,} of {counted(so_far.vms, 'VM')} safe"
            print_lines(f"Searching for {now - started:.0f}s: {found}. Ctrl-C shows them.", to_stderr=True)
        return now - started < seconds and not interrupted.is_set()

    return go_on


@contextlib.contextmanager
def _interruptible() -> Iterator[threading.Event]:
    """The first Ctrl-C only sets the event. A second one ends the command."""
    interrupted, before = threading.Event(), signal.getsignal(signal.SIGINT)

    def on_interrupt(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, before)

    signal.signal(signal.SIGINT, on_interrupt)
    try:
        yield interrupted
    finally:
        signal.signal(signal.SIGINT, before)
