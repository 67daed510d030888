"""Kubernetes quantities, Go durations and ratios."""

import re
from fractions import Fraction
from functools import lru_cache

from sparehost.errors import InputError
from sparehost.text import shortened

MIB = 1 << 20
GIB = 1 << 30

_BINARY = {suffix: 1 << 10 * power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], -3)}
_MULTIPLIERS: dict[str, int | Fraction] = {**_BINARY, **_DECIMAL, **{f"{s}B": n for s, n in _BINARY.items()}}
_NUMBER = r"(?:[0-9]{1,25}(?:\.[0-9]{0,25})?|\.[0-9]{1,25})"
_SCIENTIFIC = rf"\+?{_NUMBER}(?:[eE][+-]?[0-9]{{1,2}})?"
_QUANTITY = re.compile(rf"({_SCIENTIFIC}) ?([A-Za-z]{{0,3}})")
_LARGEST_QUANTITY = (1 << 63) - 1

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_PART = re.compile(rf"({_NUMBER}) ?(ms|[dhms]) ?")
_LONGEST_DURATION = 365 * 86400


def parse_quantity(text: str) -> Fraction:
    match = _QUANTITY.fullmatch(text.strip())
    if match is None or match[2] not in _MULTIPLIERS:
        raise InputError(f"{shortened(text, 40)!r} is not a quantity such as 128, 512Gi or 1.5Ti")
    value = Fraction(match[1]) * _MULTIPLIERS[match[2]]
    if value > _LARGEST_QUANTITY:
        raise InputError(f"{text!r} is too large")
    return value


def format_quantity(resource: str, amount: int) -> str:
    """The exact amount, as Kubernetes would write it."""
    if resource == "memory" and amount:
        for suffix, unit in reversed(_BINARY.items()):
            if amount % unit == 0:
                return f"{amount // unit}{suffix}"
    return str(amount)


@lru_cache(maxsize=4096)
def format_amount(resource: str, amount: int) -> str:
    """The amount, rounded for people."""
    if resource != "memory":
        return f"{amount:,} {'CPUs' if resource == 'cpu' else resource}"
    for suffix, unit in reversed(_BINARY.items()):
        if amount >= unit:
            return f"{round(amount / unit, 2):g} {suffix}B"
    return f"{amount} B"


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `5m` or `1h30m`. A bare number is seconds."""
    spelled = text.strip()
    if re.fullmatch(_NUMBER, spelled):
        spelled += "s"
    if not spelled or len(spelled) > 60 or _DURATION_PART.sub("", spelled):
        raise InputError(f"{shortened(text, 40)!r} is not a duration such as 30s, 5m or 1h30m")
    seconds: float = sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(spelled))
    if seconds > _LONGEST_DURATION:
        raise InputError(f"{text!r} is longer than a year")
    return seconds


def format_duration(seconds: float) -> str:
    """The two largest units: `45s`, `5m`, `2h10m`."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:.0f}ms"
    rest = max(0, round(seconds))
    parts: list[str] = []
    for unit in "dhms":
        number, rest = divmod(rest, int(_SECONDS[unit]))
        if number or parts:
            parts.append(f"{number}{unit}" if number else "")
    return "".join(parts[:2]) or "0s"


def parse_ratio(text: str) -> Fraction:
    """Exact, because 100 * 0.29 is 28.999... in floating point."""
    if re.fullmatch(_SCIENTIFIC, text.strip()) and (ratio := Fraction(text.strip())) <= 1:
        return ratio
    raise InputError(f"must be a number from 0 to 1, such as 0.1, not {shortened(text, 40)!r}")
