"""Loads the settings. Flags override variables, and variables override the file."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparehost.config.settings import OPTIONS, Option, Settings
from sparehost.errors import InputError
from sparehost.reading.documents import read_documents
from sparehost.reading.fields import Fields
from sparehost.report.activity import Mode
from sparehost.text import nearest

CONFIG_VARIABLE = "SPAREHOST_CONFIG"
LARGEST_CONFIGURATION = 16 << 20

_PARTITIONING_KEYS = {
    "ratio": "ratio",
    "minimum": "minimum",
    "generationInterval": "interval",
    "externalSchedulerURL": "scheduler_url",
}
_CORTEX_SECTIONS = {
    ("failover", "hosts"): _PARTITIONING_KEYS,
    ("failoverhost", "partitioning"): _PARTITIONING_KEYS,
    ("failoverhost", "drain"): {"ttl": "drain_deadline"},
    ("failoverhost", "completion"): {"gracePeriod": "grace_period"},
}
_CORTEX_MARKS = ("conf", "failover", "failoverhost", "enabledControllers")
_CORTEX_CONTROLLER = "failover-host-reservations-controller"
CORTEX_HELPERS = {"failover-host-drain-controller": "drain", "failover-host-completion-controller": "completion"}
"""Cortex's controllers that act on every failover host reservation, each with its section below `failoverhost`."""
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_BY_KEY = {option.key: option for option in OPTIONS.values()}


def load_settings(config: Path | None, flags: Mapping[str, Sequence[str]], environment: Mapping[str, str]) -> Settings:
    """`flags` holds the texts given for each setting, by its name."""
    if config is None and environment.get(CONFIG_VARIABLE):
        config = Path(environment[CONFIG_VARIABLE])
    values = _read_file(config) if config else {}
    overrides: dict[str, Sequence[str]] = {}
    for option in OPTIONS.values():
        texts, place = flags.get(option.name), option.flag
        if not texts and (text := environment.get(option.variable, "").strip("\r\n")):  # As from a file or a Secret.
            texts, place = text.split(os.pathsep) if option.name == "fleet" else [text], option.variable
        if texts:
            values[option.name], overrides[option.name] = _parse(option, texts, place), texts
    return Settings(**values, config_file=config, overrides=overrides)


def _is_list(option: Option) -> bool:
    return isinstance(getattr(Settings, option.name), tuple)


def _parse(option: Option, texts: Sequence[str], place: str, base: Path = Path()) -> object:
    if option.read_entry:
        return _read_entries(option, [entry for text in texts for entry in _inline_entries(text, place)])
    if any("\0" in text for text in texts):
        raise InputError(f"{place}: contains a zero byte")
    if _is_list(option) and option.metavar.endswith(",..."):
        texts = [item.strip() for text in texts for item in text.split(",") if item.strip()]
    try:
        values = [option.parse(text) for text in (texts if _is_list(option) else texts[-1:])]
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    # Only a path may hold bytes that are not UTF-8, which arrive as surrogates.
    if any(_SURROGATE.search(text) for text in texts) and not any(isinstance(value, Path) for value in values):
        raise InputError(f"{place}: contains bytes that are not UTF-8")
    values = [base / value if isinstance(value, Path) else value for value in values]
    return tuple(values) if _is_list(option) else values[0]


def _inline_entries(text: str, place: str) -> list[Fields]:
    """A flag or a variable holds one mapping or a list of them, as YAML or JSON."""
    from sparehost.reading.yaml_text import parse_yaml

    try:
        documents = parse_yaml(text)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
    return [Fields(entry, place) for one in documents for entry in (one if isinstance(one, list) else [one])]


def _read_entries(option: Option, entries: Iterable[Fields]) -> tuple[object, ...]:
    assert option.read_entry is not None
    values: dict[object, object] = {}
    for number, entry in enumerate(entries):
        value, name = option.read_entry(entry), entry.text("name") or entry.text("id") or number
        if values.setdefault(name, value) is not value:
            raise entry.error(f"{name!r} is defined twice")
    return tuple(values.values())


def cortex_helpers(path: Path) -> list[str]:
    """Those of `CORTEX_HELPERS` that this file lists as enabled, and does not switch off in their own section."""
    return [
        name
        for level in _levels(path)
        for name, section in CORTEX_HELPERS.items()
        if name in level.texts("enabledControllers")
        and level.section("failoverhost").section(section).text("enabled").lower() != "false"
    ]


def _levels(path: Path) -> tuple[Fields, Fields]:
    """Cortex's Helm values have their settings below `conf`. The top level comes last, and overrides them."""
    documents = read_documents(path, LARGEST_CONFIGURATION)
    if len(documents) > 1:
        raise InputError(f"{path}: has {len(documents)} documents, but a configuration file must have one")
    top = Fields(documents[0] if documents else None, str(path))
    return top.section("conf"), top


def _read_file(path: Path) -> dict[str, Any]:
    levels = _levels(path)
    top = levels[-1]
    if any(mark in top.raw for mark in _CORTEX_MARKS):
        for level in levels:
            _refuse_near_misses(level, [*_BY_KEY, *_CORTEX_MARKS])
    else:
        top.only([*_BY_KEY, *_CORTEX_MARKS])

    values: dict[str, Any] = {}
    for level in levels:
        if level.raw.get("enabledControllers") is not None:
            enabled = _CORTEX_CONTROLLER in level.texts("enabledControllers")
            values["mode"] = Mode.RESERVE if enabled else Mode.OBSERVE
        for (outer, inner), keys in _CORTEX_SECTIONS.items():
            section = level.section(outer).section(inner)
            _refuse_near_misses(section, keys)
            values |= _read_level(section, {key: OPTIONS[name] for key, name in keys.items()}, path)
    for level in levels:
        values |= _read_level(level, _BY_KEY, path)
    return values


def _read_level(level: Fields, options: Mapping[str, Option], path: Path) -> dict[str, object]:
    values: dict[str, object] = {}
    for key, option in options.items():
        if option.read_entry:
            if entries := _read_entries(option, level.entries(key)):
                values[option.name] = entries
            continue
        several = _is_list(option) and isinstance(level.raw.get(key), list)
        if texts := level.texts(key) if several else list(filter(None, [level.text(key)])):
            values[option.name] = _parse(option, texts, level.place(key), path.parent)
    return values


def _refuse_near_misses(level: Fields, known: Iterable[str]) -> None:
    """Among Cortex's many other settings, only a key that is very like one of ours counts as a typo."""
    keys = list(known)
    for key in level.raw:
        if key not in keys and (meant := nearest(key, keys, cutoff=0.8)) and abs(len(key) - len(meant)) <= 2:
            raise level.error(f"unknown key {key!r}; did you mean {meant!r}?")
