"""Extra specs that miss an aggregate's metadata only by their spelling, such as `1.10` against `1.1`."""

import re
from collections.abc import Iterable
from decimal import Decimal

from sparehost.model.fleet import Aggregate, Flavor
from sparehost.scheduler.rules import AGGREGATE_SCOPE, metadata_of

_BOOLEANS = dict.fromkeys(("true", "yes", "on"), "true") | dict.fromkeys(("false", "no", "off"), "false")
_NUMBER = re.compile(r"[+-]?[0-9]{1,25}(\.[0-9]{0,25})?")


def near_misses(flavors: Iterable[Flavor], aggregates: Iterable[Aggregate]) -> set[str]:
    """One warning for each. To take them as equal could show a host as protected that Nova would not evacuate."""
    spellings: dict[tuple[str, object], set[str]] = {}
    for key, value in metadata_of(tuple(aggregates)):
        spellings.setdefault((AGGREGATE_SCOPE + key, _meaning(value)), set()).add(value)
    return {
        f"A flavor asks for {key.removeprefix(AGGREGATE_SCOPE)}={wanted}, and an aggregate has {offered}. "
        "They are compared as text and do not match; if they should, write them alike and in quotes."
        for flavor in flavors
        for key, wanted in flavor.extra_specs
        for offered in spellings.get((key, _meaning(wanted)), ())
        if offered != wanted
    }


def _meaning(text: str) -> object:
    return Decimal(text) if _NUMBER.fullmatch(text) else _BOOLEANS.get(text.lower(), text)
