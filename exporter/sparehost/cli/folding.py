"""Breaks a line for a shell, so that it fits a terminal and still means the same."""

import re
from collections.abc import Iterable

from sparehost.cli.terminal import Terminal, plain

_WORD = re.compile(r"""(?:'[^']*'|"[^"]*"|\S)+""")


def print_commands(out: Terminal, lines: Iterable[str]) -> None:
    for line in lines:
        for part in folded(line, out.console.width):
            out.console.print(plain(part, "" if line.startswith("#") else "cyan"), soft_wrap=True)


def folded(line: str, width: int) -> list[str]:
    """Only between words, and never inside quotes. A word that is too long gets a line of its own."""
    indent, ending = ("#   ", "") if line.startswith("#") else ("    ", " \\")
    if len(line) <= width:
        return [line]
    first, *words = _WORD.findall(line)
    lines = [first]
    for word in words:
        if len(f"{lines[-1]} {word}{ending}") <= width:
            lines[-1] += f" {word}"
        else:
            lines[-1] += ending
            lines.append(indent + word)
    return lines
