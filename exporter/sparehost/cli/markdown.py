"""Writes Markdown. Every method escapes what it is given, so no name can become markup, a link or a mention."""

import re
from collections.abc import Iterable, Sequence

from sparehost.text import printable

# More dialects know these entities than know a backslash before the character. No escape stops a mention or a mail
# address from becoming a link, so an invisible word joiner follows the @.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "|": "&#124;", "@": "@&#8288;"}
_SPECIAL = re.compile(
    r"""[&<>|@\\`*\[\]~\#$]
    | (?<![^\W_])_ | _(?![^\W_])  # Within a word, an underscore is plain.
    | :(?=[^\s\d]) | (?<=www)\.   # Addresses and emoji
    """,
    re.VERBOSE | re.IGNORECASE,
)
_OPENS_A_BLOCK = re.compile(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))")
_OUR_COMMAND = re.compile(r"((?<!\S)`sparehost [a-z -]+`(?![^\s.,]))")


class Markdown:
    def __init__(self) -> None:
        self._blocks: list[str] = []

    def __str__(self) -> str:
        return "\n\n".join(self._blocks)

    def heading(self, level: int, text: str) -> None:
        self._blocks.append(f"{'#' * level} {_escaped(text)}")

    def say(self, *sentences: str | None) -> None:
        if text := " ".join(filter(None, sentences)):
            self._blocks.append(_prose(text))

    def warn(self, text: str) -> None:
        self._blocks.append(f"> **Warning:** {_prose(text)}")

    def items(self, lines: Iterable[str], *, numbered: bool = False) -> None:
        marked = (f"{f'{number}.' if numbered else '-'} {_prose(line)}" for number, line in enumerate(lines, 1))
        if block := "\n".join(marked):
            self._blocks.append(block)

    def table(self, titles: Sequence[str], rows: Sequence[Sequence[str | int]]) -> None:
        """Columns of numbers are set to the right."""
        rule = ["--:" if isinstance(cell, int) else "---" for cell in rows[0]]
        head, *body = ([f"{c:,}" if isinstance(c, int) else _escaped(c) for c in row] for row in (titles, *rows))
        self._blocks.append("\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body)))


def _prose(text: str) -> str:
    parts = _OUR_COMMAND.split(text.strip())
    line = "".join(part if number % 2 else _escaped(part) for number, part in enumerate(parts))
    return _OPENS_A_BLOCK.sub(r"\1\\", line)


def _escaped(text: str) -> str:
    return _SPECIAL.sub(lambda match: _ENTITIES.get(match[0], f"\\{match[0]}"), printable(text))
