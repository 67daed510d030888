"""How a setting is declared, and the parsers of its values."""

import dataclasses
import os
import re
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from sparehost.errors import InputError
from sparehost.model.units import parse_duration
from sparehost.reading.fields import Fields, parse_choice, parse_count, parse_flag
from sparehost.text import shortened

_T = TypeVar("_T")


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Option(NamedTuple):
    name: str
    parse: Callable[[str], object]
    metavar: str
    """Empty for a switch."""
    help: str
    shown_default: str
    read_entry: Callable[[Fields], object] | None = None
    """Set if the value is a list of mappings. `parse` then goes unused."""

    @property
    def flag(self) -> str:
        return f"--{self.name.replace('_', '-')}"

    @property
    def variable(self) -> str:
        return f"SPAREHOST_{self.name.upper()}"

    @property
    def key(self) -> str:
        head, *rest = self.name.split("_")
        return head + "".join(word.title() for word in rest)


def parse_address(text: str) -> Address:
    host, _, port = text.strip().rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 65536):
        raise InputError(f"must be HOST:PORT, such as 127.0.0.1:9760, not {text!r}")
    return Address(host.strip("[]") or "127.0.0.1", int(port))


def parse_path(text: str) -> Path:
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path.expanduser raises for an unknown user.)


def parse_path_prefix(text: str) -> str:
    """With a slash at each end."""
    if not re.fullmatch(r"[\w.~/-]*", text, re.ASCII):
        raise InputError(f"must be a path such as /sparehost/, not {text!r}")
    return "/" + "".join(f"{part}/" for part in text.split("/") if part)


def parse_period(text: str) -> float:
    if (seconds := parse_duration(text)) <= 0:
        raise InputError("must be longer than zero")
    return seconds


def parse_concurrency(text: str) -> int:
    if (number := parse_count(text, least=1)) > 256:
        raise InputError("must be at most 256")
    return number


def setting(default: _T, parse: Callable[[str], object], metavar: str, help_text: str, shown: str = "") -> _T:
    return dataclasses.field(default=default, metadata={"option": (parse, metavar, help_text, shown)})


def choice(default: _T, choices: type[StrEnum], help_text: str, shown: str = "") -> _T:
    return setting(default, partial(parse_choice, choices), "|".join(choices), help_text, shown or str(default))


def duration(default: str, help_text: str, parse: Callable[[str], float] = parse_duration) -> float:
    return setting(parse(default), parse, "DURATION", help_text, default)


def count(default: int, help_text: str, parse: Callable[[str], int] = parse_count) -> int:
    return setting(default, parse, "N", help_text, str(default))


def file(help_text: str) -> Path | None:
    return setting(None, parse_path, "FILE", help_text)


def switch(help_text: str, *, default: bool = False) -> bool:
    return setting(default, parse_flag, "", help_text, "on" if default else "")


def entries(read: Callable[[Fields], _T], help_text: str) -> tuple[_T, ...]:
    return dataclasses.field(default=(), metadata={"option": (str, "MAPPING", help_text, "", read)})


def parse_shard_name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", text):
        raise InputError(f"must be up to 40 small letters, digits and inner hyphens, not {shortened(text, 50)!r}")
    return text


def parse_label_pair(text: str) -> tuple[str, str]:
    key, _, value = (part.strip() for part in text.partition("="))
    if not key or not value or "=" in value or key.endswith("!"):
        raise InputError(f"must be LABEL=VALUE, not {shortened(text, 50)!r}")
    return key, value


def address(help_text: str, shown: str) -> Address | None:
    return setting(None, parse_address, "HOST:PORT", help_text, shown)
