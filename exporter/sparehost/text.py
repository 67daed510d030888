"""Small helpers for the sentences that people read."""

import difflib
import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

_END_OF_9999 = 253_402_300_799
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a`, `a and b`, or `a, b, c and 7 more`."""
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def shortened(text: str, most: int = 200) -> str:
    line = " ".join(text[: most * 4].split())
    return line if len(line) <= most else line[: most - 1] + "…"


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot forge a log line or steer a terminal."""
    return _CONTROL.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    spellings = {candidate.lower(): candidate for candidate in sorted(known)}
    matches = difflib.get_close_matches(word.lower()[:100], spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str]) -> str:
    match = nearest(word, known)
    return "" if match is None else f"; did you mean {match!r}?"


def timestamp(seconds: float) -> str:
    """Times come from files too, so one beyond the calendar is shown as its nearest end."""
    return datetime.fromtimestamp(min(max(0, seconds), _END_OF_9999), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def without_credentials(url: str) -> str:
    """A URL that is safe to show: no user, password or query."""
    return re.sub(r"(^|(?<=//))[^/]*@", "", url).partition("?")[0]
