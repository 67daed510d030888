"""Shared looks of the terminal output."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sparehost.report.report import Status
from sparehost.text import printable

STYLES = {
    Status.DOWN: "bold red",
    Status.UNPROTECTED: "red",
    Status.PENDING: "yellow",
    Status.PARTIAL: "yellow",
    Status.PROTECTED: "green",
    Status.SPARE: "cyan",
    Status.IDLE: "dim",
    Status.EXCLUDED: "dim",
}
_PIPE_WIDTH = 200


def open_console() -> Console:
    """Markup is off, for names from the cloud may hold brackets."""
    return Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH)


def plain(value: object, style: str = "") -> Text:
    return Text(printable(str(value)), style)


def table(*headings: str, numeric: tuple[str, ...] = ()) -> Table:
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        result.add_column(heading, justify="right" if heading in numeric else "left", overflow="fold")
    return result


def show(console: Console, result: Table) -> None:
    """Without the padding at the end of each line, which only gets in the way of copying."""
    for segments in console.render_lines(result, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)
