"""Numbers and times as people read them."""

from datetime import UTC, datetime

from sparehost.model.reservation import Phase
from sparehost.model.units import format_amount, format_duration
from sparehost.text import counted, shortened, timestamp


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "n/a"


def age(now: float, then: float) -> str:
    seconds = max(0, int(now - then))
    return format_duration(seconds if seconds < 60 else seconds - seconds % 60)


def time_left(now: float, then: float) -> str:
    return format_duration(max(60, (then - now) // 60 * 60))


def moment(seconds: float) -> str:
    return f"{timestamp(seconds)[:16].replace('T', ' ')} UTC"


def left_out(vms: int) -> str:
    return f"{counted(vms, 'VM')} with protect: false"


def vms_at_risk(vms: int) -> str:
    return f"{counted(vms, 'VM')} at risk"


def memory(amount: int) -> str:
    return format_amount("memory", amount)


def resources(amounts: dict[str, int]) -> str:
    return ", ".join(format_amount(name, amounts.get(name, 0)) for name in ("memory", "cpu"))


def phases(spares: dict[Phase, int]) -> str:
    return ", ".join(f"{count:,}\xa0{phase}" for phase, count in spares.items() if count)


def window(start: float, end: float) -> str:
    first, last = (datetime.fromtimestamp(moment, UTC) for moment in (start, end))
    until = f"{last:%H:%M}" if first.date() == last.date() else f"{last:%Y-%m-%d %H:%M}"
    return f"{first:%Y-%m-%d %H:%M} to {until} UTC"


def agreeing(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural


def sentence(text: str) -> str:
    """For the exporter's errors, which begin with a word and never with a name."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")


def first_sentences(text: str, most: int) -> str:
    """As many whole sentences as fit. A cut in the middle of one could turn 64 GiB into 6."""
    end = text.rfind(". ", 0, most)
    return f"{text[: end + 1]} …" if len(text) > most and end > 0 else shortened(text, 2 * most)


def as_known(text: str, stale: bool) -> str:
    return f"Last known: {text}" if stale else text
