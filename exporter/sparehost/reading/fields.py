"""Typed access to one mapping of a document. Every error names the file and the place."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from enum import StrEnum
from functools import lru_cache, partial
from typing import Any, TypeVar

import msgspec

from sparehost.errors import InputError
from sparehost.model.units import parse_quantity
from sparehost.text import shortened, suggestion

_T = TypeVar("_T")
_Choice = TypeVar("_Choice", bound=StrEnum)

_FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)


def parse_flag(text: str) -> bool:
    if text.strip().lower() not in _FLAGS:
        raise InputError(f"must be true or false, not {shortened(text, 40)!r}")
    return _FLAGS[text.strip().lower()]


def parse_count(text: str, least: int = 0) -> int:
    match = re.fullmatch(r"\+?([0-9]{1,15})(\.0*)?", text.strip())
    if match is None or int(match[1]) < least:
        raise InputError(f"must be a whole number, {least} or more, not {shortened(text, 40)!r}")
    return int(match[1])


def parse_choice(choices: type[_Choice], text: str) -> _Choice:
    spelled = text.strip().lower().replace("_", "-")
    for choice in choices:
        if choice.value.replace("_", "-") == spelled:
            return choice
    raise InputError(f"must be one of {', '.join(choices)}, not {shortened(text, 40)!r}")


class Fields:
    """A key that is missing and a key without a value read the same."""

    def __init__(self, value: object, origin: str, path: str = "") -> None:
        self._origin = origin
        self._path = path
        if value is not None and not isinstance(value, dict):
            raise self.error(f"must be a mapping of keys to values, not {_describe(value)}")
        self.raw: Mapping[str, Any] = value or {}

    def place(self, key: str = "") -> str:
        return ": ".join(filter(None, (self._origin, self._join(key))))

    def error(self, what: str, key: str = "") -> InputError:
        return InputError(f"{self.place(key)}: {what}")

    def only(self, known: Collection[str]) -> None:
        for key in self.raw:
            if key not in known:
                hint = suggestion(key, known) or f"; the keys here are {', '.join(sorted(known))}"
                raise self.error(f"unknown key {shortened(key, 60)!r}{hint}")

    def section(self, key: str) -> "Fields":
        return Fields(self.raw.get(key), self._origin, self._join(key))

    def items(self, key: str) -> list[Any]:
        value = self.raw.get(key)
        if isinstance(value, tuple):  # From an entry that was decoded straight into its type.
            return list(value)
        if value is not None and not isinstance(value, list):
            raise self.error(f"must be a list, not {_describe(value)}", key)
        return value or []

    def entry(self, key: str, number: int) -> "Fields":
        value = self.raw[key][number]
        if isinstance(value, msgspec.Struct):
            value = msgspec.to_builtins(value)
        name = (value.get("name") or value.get("id")) if isinstance(value, dict) else None
        label = f" ({shortened(name, 60)})" if isinstance(name, str) else ""
        return Fields(value, self._origin, f"{self._join(key)}[{number}]{label}")

    def entries(self, key: str) -> Iterator["Fields"]:
        return map(partial(self.entry, key), range(len(self.items(key))))

    def text(self, key: str, default: str = "") -> str:
        value = self.raw.get(key)
        if isinstance(value, str):
            return value.strip() or default
        return default if value is None else self._scalar(value, key)

    def must_know(self, noun: str, name: str, known: Mapping[str, object]) -> None:
        if name not in known:
            raise self.error(f"unknown {noun} {name!r}{suggestion(name, known)}")

    def required(self, key: str) -> str:
        if not (text := self.text(key)):
            raise self.error(f"the key {key!r} is missing or empty")
        return text

    def parsed(self, key: str, parse: Callable[[str], _T], default: _T) -> _T:
        if not (text := self.text(key)):
            return default
        try:
            return parse(text)
        except InputError as error:
            raise self.error(str(error), key) from error

    def choice(self, key: str, choices: type[_Choice], default: _Choice) -> _Choice:
        return self.parsed(key, lambda text: parse_choice(choices, text), default)

    def texts(self, key: str) -> list[str]:
        values = self.items(key)
        try:
            return list(filter(None, map(str.strip, values)))
        except TypeError:  # Not all of them are text.
            return [text for value in values if (text := self._scalar(value, key))]

    def text_map(self, key: str) -> dict[str, str]:
        if self.raw.get(key) is None:
            return {}
        section = self.section(key)
        return {name: section.text(name) for name in sorted(section.raw)}

    def _scalar(self, value: object, key: str) -> str:
        if isinstance(value, str):
            return value.strip()
        if isinstance(value, dict | list):
            raise self.error(f"must be a single value, not {_describe(value)}", key)
        return "" if value is None else str(value).lower()

    def _join(self, key: str) -> str:
        return f"{self._path}.{key}" if self._path and key else self._path or key


def _describe(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return repr(shortened(str(value), 40))


def read_resources(section: Fields) -> dict[str, int]:
    """A map of resource names to Kubernetes quantities."""
    amounts = [(name, section.parsed(name, _whole_units, None)) for name in sorted(section.raw)]
    return {name: amount for name, amount in amounts if amount is not None}


def read_reported_resources(section: Fields) -> dict[str, int]:
    """For other projects' resources. A bad figure counts as zero, so that it cannot make the whole fleet unreadable."""
    return {name: _or_zero(text) for name in sorted(section.raw) if (text := section.text(name))}


def _or_zero(text: str) -> int:
    try:
        return _whole_units(text)
    except InputError:
        return 0


@lru_cache(maxsize=4096)
def _whole_units(text: str) -> int:
    return int(parse_quantity(text))
