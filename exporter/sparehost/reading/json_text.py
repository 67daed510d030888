"""JSON in which a fraction stays text, so that `1.10` is not `1.1`, and a duplicate key is an error."""

import json
import re
from collections import Counter

import msgspec

from sparehost.errors import InputError
from sparehost.text import shortened

_SPACE = re.compile(r"[\s\ufeff]*")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPED_COLON = re.compile(r"\\u003[aA]")


class NotJSONError(InputError):
    """The text may still be YAML."""


def parse_json(text: str) -> list[object]:
    """One value, or several in a row as from `kubectl ... >> file`."""
    try:
        return _quickly(text) or _carefully(text)
    except json.JSONDecodeError as error:
        what = f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg.removesuffix(' starting at')}"
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise InputError(f"{what}; is the file complete?") from error
        raise NotJSONError(what) from error
    except RecursionError as error:
        raise InputError("nested too deeply") from error
    except ValueError as error:
        raise InputError("holds a number too long to read") from error


def _quickly(text: str) -> list[object] | None:
    """None if anything is unusual."""
    try:
        document = msgspec.json.Decoder(float_hook=str).decode(text)
    except msgspec.DecodeError:
        return None
    # msgspec lets the last of two equal keys win. Each key has its colon, so one that was lost shows in their count.
    is_whole = msgspec.json.encode(document).count(b":") == text.count(":") and not _ESCAPED_COLON.search(text)
    return [document] if is_whole else None


def _carefully(text: str) -> list[object]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_float=str, parse_constant=str)
    documents, position = [], _skip_space(text, 0)
    while position < len(text):
        document, end = decoder.raw_decode(text, position)
        documents.append(document)
        position = _skip_space(text, end)
    if _LONE_SURROGATE.search(text):
        try:
            json.dumps(documents, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            raise InputError("holds a \\u escape that is half of a character") from error
    return documents


def _skip_space(text: str, position: int) -> int:
    match = _SPACE.match(text, position)
    return match.end() if match else position


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = mapping.get("name") or mapping.get("id")
        place = f"the entry {shortened(str(owner), 60)!r}" if owner else "one object"
        raise InputError(f"the key {shortened(key, 60)!r} appears twice in {place}")
    return mapping
