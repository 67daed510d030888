"""One host's story, for a terminal."""

from collections.abc import Sequence

from rich.padding import Padding
from rich.text import Text

from sparehost.cli.terminal import STYLES, open_console, plain
from sparehost.report.details import HostDetail, Outcome

_MARKS = {
    Outcome.PASSED: ("ok", "green"),
    Outcome.FAILED: ("PROBLEM", "bold red"),
    Outcome.SKIPPED: ("skipped", "dim"),
}
_FLAPPING = "It keeps failing and coming back, so it is passed over as a spare."


def print_explanation(detail: HostDetail, notes: Sequence[str]) -> None:
    console = open_console()

    def indented(line: str) -> None:
        for wrapped in plain(line).wrap(console, console.width - 3):
            wrapped.rstrip()
            console.print(Padding.indent(wrapped, 3))

    console.print(plain(detail.headline, f"bold {STYLES[detail.verdict.status]}"))
    for note in notes:
        console.print(plain(note, "yellow"))
    console.print()
    for step in detail.steps:
        reason = f" ({detail.verdict.reason})" if step.step == detail.verdict.step else ""
        console.print(Text.assemble((f"{step.step}. {step.title}: ", "bold"), _MARKS[step.outcome], reason))
        if step.text:
            indented(step.text)
    for heading, lines in (
        (f"How {detail.verdict.peer} differs", [f"{line}." for line in detail.peer_differences]),
        ("What would fix it", [detail.remedy] if detail.remedy else []),
        ("Failure domain", detail.domain_notes),
        ("Flapping", [_FLAPPING] if detail.flapping else []),
        ("Caveats", detail.verdict.caveats),
    ):
        if lines:
            console.print()
            console.print(plain(heading, "bold"))
            for line in lines:
                indented(line)
