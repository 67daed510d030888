"""The commands `plan`, `explain` and `simulate`. Each runs one pass that writes nothing, or asks an exporter."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from sparehost.assembly.deployment import Deployment
from sparehost.cli import options
from sparehost.cli.options import files_argument, flagged_settings, print_json, print_lines, with_files, with_settings
from sparehost.config.settings import OPTIONS, Output, Settings
from sparehost.errors import InputError
from sparehost.model.reservation import Phase, Reservation
from sparehost.ports.scheduler import Progress
from sparehost.report.activity import ExporterStatus
from sparehost.report.report import Recovery, Report
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost.text import counted, listed, suggestion

if TYPE_CHECKING:
    from sparehost.report.details import HostDetail
    from sparehost.verdict.judge import Judgement

log = logging.getLogger(__name__)

CHECK_FAILED = 3
SIMULATION_TIMEOUT = 60
QUIET_SECONDS = 0.5
ADVICE_SECONDS = 5.0
"""How long `explain` looks for a concrete remedy."""


@click.command()
@files_argument
@click.option("--check", is_flag=True, help="Exit with 3 if a VM is not protected, or a zone is frozen.")
@click.option(
    "--check-recovery",
    is_flag=True,
    help="Exit with 3 if a VM would stay down after its host fails, or that is not known, or a zone is frozen.",
)
@click.option("--all", "show_all", is_flag=True, help="List every host, spare and migration, not only the first few.")
@with_settings(options.ONE_PASS)
def plan(settings: Settings, files: tuple[Path, ...], check: bool, check_recovery: bool, show_all: bool) -> None:
    """Show whether the VMs would come back, and which hosts to reserve.

    It changes nothing, and shows each host as if the plan were stored.
    FILE is a fleet file, a kubectl dump or a capture.

    \b
    Examples:
      sparehost plan --os-cloud prod
      sparehost plan fleet.yaml
      sparehost plan fleet.yaml --ratio 0 --minimum 0 --check-recovery
      sparehost plan fleet.yaml --minimum 2 --failure-domain-label rack
      kubectl get hypervisors,virtualmachines,reservations -o json > dump.json
      sparehost plan dump.json --output json --check
      sparehost plan --kubeconfig ~/.kube/config --scheduler builtin
    """
    report, links, *_ = plan_once(settings, files)[0]
    if settings.output is Output.JSON:
        print_json(report)
    else:
        from sparehost.cli.plan_table import print_plan

        print_plan(report, links.fleet, show_all=show_all)
    faults = list(_recovery_faults(report)) if check_recovery else []
    print_lines(*(f"sparehost: the recovery check failed: {fault}" for fault in faults), to_stderr=True)
    if faults or (check and (report.frozen or any(v.leaves_vms_unprotected for v in report.hosts.values()))):
        sys.exit(CHECK_FAILED)


@click.command()
@click.argument("host")
@files_argument
@click.option("--all", "show_all", is_flag=True, help="List where every VM would go, not only the first few.")
@with_settings((*options.EXPORTER, *options.ONE_PASS))
def explain(settings: Settings, host: str, files: tuple[Path, ...], show_all: bool) -> None:
    """Show whether one host's VMs would come back, and what to fix.

    With --exporter, the answer uses the stored reservations. Without it, the answer assumes that the plan is stored.

    \b
    Examples:
      sparehost explain node042 fleet.yaml
      sparehost explain node042 --exporter http://127.0.0.1:9760
    """
    from sparehost.cli.explanation import print_explanation

    if settings.exporter and not files:
        from sparehost.client import ExporterClient, polled

        client = ExporterClient.of(settings)
        stale = (status := client.get("status", ExporterStatus)).stale
        detail = polled(lambda: client.host(host), lambda own: stale or not own.advice_pending, ADVICE_SECONDS)
        notes = [problem.message for problem in status.problems]
    else:
        from sparehost.verdict.story import tell

        judgement, stored = plan_once(settings, files)
        if host not in judgement.report.hosts:
            raise InputError(f"there is no host named {host!r}{suggestion(host, judgement.report.hosts)}")
        detail = _with_concrete_remedy(tell(judgement, host), judgement)
        notes = _not_stored_yet(host, judgement.cover.stored, stored)
    if settings.output is Output.JSON:
        print_json(detail)
    else:
        print_explanation(detail, notes, show_all=show_all)


@click.command()
@files_argument
@click.option("--fail", "hosts", metavar="HOST", multiple=True, help="Assume that this host fails. May be repeated.")
@click.option(
    "--fail-domain", "domains", metavar="NAME", multiple=True, help="Assume that this whole failure domain fails."
)
@click.option("--try-ratio", metavar="0..1", help="Compare the cost of this ratio with today's.")
@click.option("--try-minimum", metavar="N", help="Compare the cost of this minimum with today's.")
@click.option("--all", "show_all", is_flag=True, help="List every row, not only the first.")
@with_settings((*options.EXPORTER, *options.ONE_PASS))
def simulate(
    settings: Settings,
    *,
    files: tuple[Path, ...],
    hosts: tuple[str, ...],
    domains: tuple[str, ...],
    try_ratio: str | None,
    try_minimum: str | None,
    show_all: bool,
) -> None:
    """Show what failures would do, or what more spares would cost.

    It changes nothing. Without options, it shows the host and the failure domain that would be worst to lose.
    With --exporter, the answer uses the stored reservations. Without it, the answer assumes that the plan is stored.

    \b
    Examples:
      sparehost simulate fleet.yaml
      sparehost simulate fleet.yaml --fail node041 --fail node042
      sparehost simulate fleet.yaml --failure-domain-label rack --fail-domain r7 --minimum 2
      sparehost simulate --exporter http://127.0.0.1:9760 --try-ratio 0.2
    """
    from sparehost.whatif.sizing import parse_proposal

    proposal = {name: text for name, text in (("ratio", try_ratio), ("minimum", try_minimum)) if text is not None}
    if proposal and (hosts or domains):
        raise InputError(
            "ask about failures and about a cost separately; "
            "to fail hosts under other settings, use --ratio and --minimum"
        )
    ratio, minimum = parse_proposal(proposal, "--try-")
    wants_worst = not (hosts or domains or proposal)
    if remote := bool(settings.exporter and not files):
        from sparehost.client import ExporterClient

        refuse_own_settings("use --try-ratio and --try-minimum to ask it about others")
        client = ExporterClient.of(settings, SIMULATION_TIMEOUT)
        failures: dict[str, Any] = {"fail": hosts, "domain": domains}
        simulation = client.get("whatif", Simulation, **failures)
        worst = client.get("whatif/worst", WorstCases) if wants_worst else None
        sizing = client.get("whatif/sizing", Sizing, **proposal) if proposal else None
        status = client.get("status", ExporterStatus)
        notes, wants_spares = [problem.message for problem in status.problems], status.wants_spares
    else:
        from sparehost.cli.plan_table import unmatched_rules
        from sparehost.whatif.failures import Simulator
        from sparehost.whatif.sizing import size_up
        from sparehost.whatif.worst import worst_cases

        judgement, stored = plan_once(settings, files)
        simulator, report = Simulator(judgement), judgement.report
        simulation = simulator.fail(hosts, domains)
        worst = worst_cases(simulator) if wants_worst else None
        sizing = size_up(judgement, stored, ratio, minimum) if proposal else None
        notes = list(filter(None, (report.frozen, *report.warnings, *unmatched_rules(report.pools))))
        wants_spares = report.wants_spares
    if settings.output is Output.JSON:
        print_json(msgspec.to_builtins(simulation) | {"worst": worst, "sizing": sizing, "notes": notes})
    else:
        from sparehost.cli.simulate_table import print_answer
        from sparehost.cli.terminal import Terminal

        print_answer(out := Terminal(show_all=show_all), simulation, worst, sizing, notes, wants_spares=wants_spares)
        basis = "uses what the exporter has stored" if remote else "assumes that the plan is stored"
        out.say(f"This answer {basis}. Nothing was changed.", "dim")


def refuse_own_settings(hint: str) -> None:
    """For a command that asks an exporter."""
    flagged = flagged_settings()
    if ignored := [OPTIONS[name].flag for name in options.PASS_INPUTS if name in flagged]:
        raise InputError(f"the exporter uses its own settings, so {ignored[0]} would do nothing; {hint}")


def _with_concrete_remedy(detail: "HostDetail", judgement: "Judgement") -> "HostDetail":
    from sparehost.advice.advise import Wish, advise
    from sparehost.advice.for_host import goal_for, with_advice

    if (goal := goal_for(judgement.report, detail.name)) is None:
        return detail
    deadline = time.monotonic() + ADVICE_SECONDS
    return with_advice(detail, advise(judgement, Wish(goal), lambda _: time.monotonic() < deadline))


def _recovery_faults(report: Report) -> Iterator[str]:
    worst_first = sorted(report.hosts.items(), key=lambda item: -len(item[1].unplaced_vms))
    if short := [name for name, verdict in worst_first if verdict.recovery is Recovery.SHORT]:
        yield f"{counted(report.total.unplaced_vms, 'VM')} would stay down, on {listed(short)}."
    if unknown := [name for name, verdict in worst_first if verdict.recovery is Recovery.UNKNOWN]:
        yield f"it is not known whether all VMs of {listed(unknown)} would come back."
    if report.frozen:
        yield report.frozen


def plan_once(settings: Settings, files: tuple[Path, ...]) -> tuple["Judgement", Sequence[Reservation]]:
    """Also returns the reservations that are stored today."""
    from sparehost.assembly.connections import Connections
    from sparehost.assembly.one_pass import collector_paused, read_inputs, run_pass

    with collector_paused():
        with Connections(Deployment.of(with_files(settings, files))) as connections:
            inputs = read_inputs(connections, flagged_settings())
        with progress_bar() as progress:
            judgement = run_pass(inputs, progress)
        # In a frozen cycle the fleet is never freed. The end of the process does that much faster than Python would.
        cycle: list[object] = [judgement]
        cycle.append(cycle)
    if foreign := sum(not reservation.owned for reservation in inputs.stored):
        log.warning("Another controller owns %s. `run` needs --adopt to take over.", counted(foreign, "reservation"))
    return judgement, inputs.stored


def _not_stored_yet(host: str, planned: Sequence[Reservation], stored: Sequence[Reservation]) -> list[str]:
    def spares(reservations: Sequence[Reservation]) -> set[tuple[str, Phase]]:
        return {(r.target, r.phase) for r in reservations if host == r.target or host in r.sources}

    if missing := sorted(target for target, _ in spares(planned) - spares(stored)):
        return [
            f"This is the plan, not today's state: `sparehost run` has not reserved {listed(missing)} like this yet."
        ]
    return []


@contextlib.contextmanager
def progress_bar() -> Iterator[Progress | None]:
    """Shown on a terminal only, and only once the questions have taken noticeable time."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = (*progress.Progress.get_default_columns(), progress.MofNCompleteColumn())
    bar = progress.Progress(*columns, console=console.Console(stderr=True), transient=True)
    task, started = bar.add_task("Asking the scheduler"), time.monotonic()
    with contextlib.ExitStack() as stack:

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total)
            if not bar.live.is_started and time.monotonic() - started > QUIET_SECONDS:
                stack.enter_context(bar)

        yield advance
