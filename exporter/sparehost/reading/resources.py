"""A map of resource names to Kubernetes quantities."""

from functools import lru_cache

from sparehost.model.units import parse_quantity
from sparehost.reading.fields import Fields


def read_resources(section: Fields) -> dict[str, int]:
    return {name: section.parsed(name, _whole_units, 0) for name in sorted(section.raw) if section.text(name)}


@lru_cache(maxsize=4096)
def _whole_units(text: str) -> int:
    return int(parse_quantity(text))
