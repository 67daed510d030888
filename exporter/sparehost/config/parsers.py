"""The parsers of the settings' values."""

import os
import re
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sparehost.errors import InputError
from sparehost.model.nova_config import ASSUMED, DEFAULT_FILTERS, NovaConfig
from sparehost.model.policy import DomainRule, PoolRule
from sparehost.model.units import parse_duration, parse_quantity, parse_ratio
from sparehost.reading.fields import Fields, parse_count, parse_flag
from sparehost.text import shortened, suggestion

_NO_OPTIONS = ("enabled_filters", "filters_assumed", "assumed")
_NOVA_OPTIONS = [name for name in NovaConfig.__struct_fields__ if name not in _NO_OPTIONS]
_NOVA_PARSERS: dict[type, Callable[[str], object]] = {
    bool: parse_flag,
    int: parse_count,
    str: str,
    tuple: lambda text: tuple(text.replace(",", " ").split()),
}
# These rank hosts, tune the scheduler, or belong to a filter that gets a caveat.
_WITHOUT_BEARING = re.compile(
    r"\w*weight\w*|max_(attempts|placement_results|io_ops_per_host)|host_subset_size|shuffle_best_same_weighed_hosts"
    r"|discover_hosts_in_cells_interval|workers|track_instance_changes|available_filters|pci_in_placement"
)


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address(text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"must be HOST:PORT, such as 127.0.0.1:9760, not {text!r}")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


def own_url(text: str) -> str:
    """An IPv4 address may be in brackets, so that one template such as `http://[$(POD_IP)]:9760` fits every pod."""
    return re.sub(r"//\[([\d.]+)\]", r"//\1", text)


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path.expanduser raises for an unknown user.)


def path_prefix(text: str) -> str:
    """With a slash at each end."""
    if not re.fullmatch(r"[\w.~/-]*", text, re.ASCII):
        raise InputError(f"must be a path such as /sparehost/, not {text!r}")
    return "/" + "".join(f"{part}/" for part in text.split("/") if part)


def period(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise InputError("must be longer than zero")
    return seconds


def concurrency(text: str) -> int:
    if (number := parse_count(text, least=1)) > 256:
        raise InputError("must be at most 256")
    return number


def shard_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", text):
        raise InputError(f"must be up to 40 lowercase letters, digits and inner hyphens, not {shortened(text, 50)!r}")
    return text


def label_pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value or "=" in value or key.endswith("!"):
        raise InputError(f"must be LABEL=VALUE, not {shortened(text, 50)!r}")
    return key, value


def nova_option(text: str) -> tuple[str, object]:
    name, _, value = (part.strip() for part in text.partition("="))
    if _WITHOUT_BEARING.fullmatch(name):
        return name, value
    if name not in _NOVA_OPTIONS:
        hint = suggestion(name, _NOVA_OPTIONS) or f"; the options are {', '.join(_NOVA_OPTIONS)}"
        hint += ". Separate the values of one option with spaces" if "=" not in text else ""
        raise InputError(f"unknown option {shortened(name, 60)!r}{hint}")
    try:
        return name, _NOVA_PARSERS[type(getattr(NovaConfig(), name))](value)
    except InputError as error:
        raise InputError(f"{name} {error}") from error


def nova_config(filters: Sequence[str], options: Sequence[tuple[str, Any]]) -> NovaConfig:
    given = {name: value for name, value in options if name in _NOVA_OPTIONS}
    if not (filters or given):
        return ASSUMED
    return NovaConfig(enabled_filters=tuple(filters) or DEFAULT_FILTERS, filters_assumed=not filters, **given)


def domain_rule(entry: Fields) -> DomainRule:
    entry.only(("name", "labels", "weight", "unavailable"))
    labels = entry.text_map("labels")
    if blank := [key for key, value in labels.items() if not value]:
        raise entry.error(f"the label {blank[0]!r} has no value", "labels")
    return DomainRule(
        name=entry.required("name"),
        labels=tuple(labels.items()),
        weight=entry.parsed("weight", _weight, None),
        unavailable=entry.parsed("unavailable", _reason, None),
    )


def pool_rule(entry: Fields) -> PoolRule:
    entry.only(("id", "k", "maxShare"))
    rule = PoolRule(
        id=entry.required("id"),
        k=entry.parsed("k", partial(parse_count, least=1), None),
        max_share=entry.parsed("maxShare", _share, None),
    )
    if rule.k is None and rule.max_share is None:
        raise entry.error("needs k or maxShare")
    return rule


def _weight(text: str) -> Fraction:
    try:
        if text[-1].isdigit():
            return parse_quantity(text)
    except InputError:
        pass
    raise InputError(f"must be a number, 0 or more, not {shortened(text, 40)!r}")


def _share(text: str) -> Fraction:
    if not (share := parse_ratio(text)):
        raise InputError("must be more than 0")
    return share


def _reason(text: str) -> str | None:
    try:
        switched_on = parse_flag(text)
    except InputError:
        return text
    if switched_on:
        raise InputError('must say why, such as "power work until Friday"')
    return None
