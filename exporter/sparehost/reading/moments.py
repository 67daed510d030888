"""A moment in the past, as people write it."""

import math
import re
from datetime import UTC, datetime

from sparehost.errors import InputError
from sparehost.model.units import parse_duration
from sparehost.text import shortened


def parse_moment(text: str, now: float) -> float:
    """An age such as `7d`, seconds since 1970, or an ISO 8601 date or time, which is UTC unless it says otherwise."""
    spelled = text.strip()
    if re.fullmatch(r"0|[0-9]{9,12}(\.[0-9]+)?", spelled):
        return float(spelled)
    if re.fullmatch(r"[0-9][0-9. dhms]*[dhms]", spelled):
        return now - parse_duration(spelled)
    try:
        moment = datetime.fromisoformat(spelled)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except (ValueError, OverflowError) as error:
        examples = "an age such as 7d or 12h, nor a time such as 2026-03-01 or 2026-03-01T08:00:00Z"
        raise InputError(f"{shortened(text, 40)!r} is neither {examples}") from error


def parse_period(since: str | None, until: str | None, now: float, prefix: str = "") -> tuple[float, float]:
    """An end that is not given is infinite. `prefix` goes before `since` and `until` in an error."""

    def moment(name: str, text: str | None, default: float) -> float:
        try:
            return default if text is None else parse_moment(text, now)
        except InputError as error:
            raise InputError(f"{prefix}{name}: {error}") from error

    start, end = moment("since", since, -math.inf), moment("until", until, math.inf)
    if end < start:
        raise InputError(f"{prefix}until: must not be before `{prefix}since`")
    return start, end
