"""Numbers and times as people read them."""

from sparehost.model.reservation import Phase
from sparehost.model.units import format_amount, format_duration


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{part * 1000 // whole / 10:g}%" if whole else "n/a"


def age(now: float, then: float) -> str:
    seconds = max(0, int(now - then))
    return format_duration(seconds if seconds < 60 else seconds - seconds % 60)


def memory(amount: int) -> str:
    return format_amount("memory", amount)


def resources(amounts: dict[str, int]) -> str:
    return ", ".join(format_amount(name, amounts.get(name, 0)) for name in ("memory", "cpu"))


def phases(spares: dict[Phase, int]) -> str:
    return ", ".join(f"{count:,}\xa0{phase}" for phase, count in spares.items() if count)


def agreeing(number: int, singular: str, plural: str) -> str:
    return singular if number == 1 else plural


def sentence(text: str) -> str:
    """For the exporter's errors, which begin with a word and never with a name."""
    return text[:1].upper() + text[1:] + ("" if text.endswith((".", "?")) else ".")
