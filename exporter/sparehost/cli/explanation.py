"""The answer of `explain`, for a terminal."""

from collections.abc import Sequence

from rich.text import Text

from sparehost.cli.folding import print_commands
from sparehost.cli.plan_masakari import masakari_lines
from sparehost.cli.terminal import MOST_NAMES, RECOVERY_STYLES, STYLES, Terminal, grouped
from sparehost.model.names import named
from sparehost.report.details import HostDetail, Outcome, VMDetail

MOST_PLACES = 5

_MARKS = {
    Outcome.PASSED: ("ok", "green"),
    Outcome.FAILED: ("PROBLEM", "bold red"),
    Outcome.SKIPPED: ("skipped", "dim"),
}
_FLAPPING = "It keeps failing and coming back, so other hosts are picked as spares first."


def print_explanation(detail: HostDetail, notes: Sequence[str], *, show_all: bool) -> None:
    out, verdict = Terminal(show_all=show_all), detail.verdict
    if verdict.recovery and (lead := detail.recovery_headline):
        out.say(f"{detail.name}: {lead[0].lower()}{lead[1:]}", f"bold {RECOVERY_STYLES[verdict.recovery]}")
        if verdict.recovery_evidence:
            out.indented(verdict.recovery_evidence)
    out.say(detail.headline, "" if verdict.recovery else f"bold {STYLES[verdict.status]}")
    for note in notes:
        out.say(note, "yellow")
    out.say()
    out.section("Where its VMs would go", _places(out, detail), MOST_PLACES)
    out.section("What would fix it", [detail.remedy] if detail.remedy else [])
    if not all(line.startswith("#") for line in detail.commands):
        print_commands(out, detail.commands)
        out.say()
    if any(step.outcome is not Outcome.SKIPPED for step in detail.steps):
        out.say("The five steps to a spare", "bold")
        for step in detail.steps:
            reason = f" ({verdict.reason})" if step.step == verdict.step else ""
            out.say(Text.assemble(f"{step.step}. {step.title}: ", _MARKS[step.outcome], reason))
            if step.text:
                out.indented(step.text)
        out.say()
    out.section(f"How {verdict.peer} differs", [f"{line}." for line in detail.peer_differences])
    out.section("Masakari", masakari_lines(detail))
    out.section("Failure domain", detail.domain_notes)
    out.section("Flapping", [_FLAPPING] if detail.flapping else [])
    out.section("Rules that apply", detail.rules)
    out.section("Caveats", verdict.caveats)


def _places(out: Terminal, detail: HostDetail) -> list[str]:
    """What is wrong comes first, and then the hosts for the largest VMs."""
    vms = sorted(detail.vms, key=lambda vm: (not vm.unplaced, not vm.unchecked, -vm.memory))
    places = grouped((_place(vm), named(vm.id, vm.name)) for vm in vms if vm.destination or vm.unplaced or vm.unchecked)
    return [f"{place}: {out.names(ids, MOST_NAMES)}" for place, ids in places.items()]


def _place(vm: VMDetail) -> str:
    if vm.unchecked:
        return f"Perhaps to {vm.destination}" if vm.destination else "Not known"
    return f"To {vm.destination}" if vm.destination else "Nowhere"
