"""A map of resource names to Kubernetes quantities."""

from functools import lru_cache

from sparehost.errors import InputError
from sparehost.model.units import parse_quantity
from sparehost.reading.fields import Fields


def read_resources(section: Fields) -> dict[str, int]:
    amounts = [(name, section.parsed(name, _whole_units, None)) for name in sorted(section.raw)]
    return {name: amount for name, amount in amounts if amount is not None}


def read_reported_resources(section: Fields) -> dict[str, int]:
    """For other projects' resources, where one bad figure is missing data and must not hide the whole fleet."""
    return {name: _or_zero(text) for name in sorted(section.raw) if (text := section.text(name))}


def _or_zero(text: str) -> int:
    try:
        return _whole_units(text)
    except InputError:
        return 0


@lru_cache(maxsize=4096)
def _whole_units(text: str) -> int:
    return int(parse_quantity(text))
