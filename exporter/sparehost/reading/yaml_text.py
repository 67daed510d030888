"""YAML in which every scalar stays text.

The usual loaders turn a host named `no` into False and `007` into 7, let a duplicate key win in silence,
and expand aliases without limit. This builds values from PyYAML's parser events instead.
"""

from collections.abc import Iterator

import yaml

from sparehost.errors import InputError

DEEPEST = 64
MOST_ALIASED_VALUES = 10_000_000

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


def parse_yaml(text: str) -> list[object]:
    try:
        return _Builder(yaml.parse(text, Loader=_Loader)).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        on_tab = mark is not None and "\t" in "".join(text.split("\n")[mark.line : mark.line + 1])
        hint = " (indent with spaces, not tabs)" if on_tab else ""
        raise InputError(f"{place}not valid YAML: {error.problem}{hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"not valid YAML: {str(error).splitlines()[0]}") from error


class _Builder:
    def __init__(self, events: Iterator[yaml.Event]) -> None:
        self._events = events
        self._anchors: dict[str | None, tuple[object, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> list[object]:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        return [self._value(next(self._events), 0) for _ in starts]

    def _value(self, event: yaml.Event, depth: int) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > DEEPEST:
            raise _error(event, f"nested deeper than {DEEPEST} levels")
        before = self._values
        self._values += 1
        value: object
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.implicit[0] and event.value in _NULLS else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._until(yaml.SequenceEndEvent)]
        else:
            value = self._mapping(depth + 1)
        if isinstance(event, yaml.NodeEvent) and event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _until(self, end: type[yaml.Event]) -> Iterator[yaml.Event]:
        while not isinstance(event := next(self._events), end):
            yield event

    def _alias(self, event: yaml.AliasEvent) -> object:
        if event.anchor not in self._anchors:
            raise _error(event, f"the alias *{event.anchor} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MOST_ALIASED_VALUES:
            raise _error(event, f"aliases expand to more than {MOST_ALIASED_VALUES:,} values")
        return value

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        inherited: dict[str, object] = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self._value(event, depth)
            value = self._value(next(self._events), depth)
            if not isinstance(key, str):
                raise _error(event, "a key must be text")
            if key in mapping:
                raise _error(event, f"the key {key!r} appears twice")
            if key != "<<":
                mapping[key] = value
                continue
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise _error(event, "<< can only merge mappings")
                inherited = parent | inherited
        return inherited | mapping if inherited else mapping


def _error(event: yaml.Event, what: str) -> InputError:
    return InputError(f"line {event.start_mark.line + 1}: {what}" if event.start_mark else what)
