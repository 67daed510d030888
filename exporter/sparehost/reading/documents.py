"""Reads a file as text, as a token, or as plain dicts, lists and scalars.

In JSON a fraction stays text, so that `1.10` is not `1.1`, and a duplicate key is an error.
"""

import codecs
import json
import os
import re
import resource
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import msgspec

from sparehost.errors import InputError
from sparehost.reading.bounded import CHUNK, TooLargeError, gather
from sparehost.text import shortened

LARGEST_FILE = 1 << 30

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"\0\0\0\0": "starts with zero bytes, so it is not a text file",
    b"\x1f\x8b": "is compressed with gzip; unpack it first",
    b"PK\x03\x04": "is a zip archive or a spreadsheet, not text",
}

LARGEST_SECRET = 64 << 10

_NOT_SPACE = re.compile(r"[^\s\ufeff]")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPED_COLON = re.compile(r"\\u003[aA]")


Hints = Mapping[str, Any]
"""For some keys at the top of a JSON document, a type to decode the value into if it fits. That is much faster."""
_NO_HINTS: Hints = {}


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    try:
        return _decode(_read_bytes(path, limit))
    except TooLargeError as error:
        raise InputError(f"{path}: holds {error}, which is over the limit") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: cannot be read: the name does not fit this locale's encoding") from error
    except MemoryError:
        pass  # Leaving this block frees what was read.
    raise _out_of_memory(path)


def read_documents(path: Path, limit: int = LARGEST_FILE, hints: Hints = _NO_HINTS) -> list[object]:
    """The documents in a YAML or JSON file, without the empty ones."""
    text = read_text(path, limit)
    try:
        return [document for document in _parse(text, path, hints) if document is not None]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except MemoryError:
        pass
    raise _out_of_memory(path)


def _out_of_memory(path: Path) -> InputError:
    return InputError(f"{path}: too large for the memory that this process may use")


def _read_bytes(path: Path, limit: int) -> bytes:
    with path.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size > limit:
            raise TooLargeError(limit)
        # A pipe or a device has no size, and may have no end.
        first = stream.read(size or CHUNK)
        for start, complaint in _NOT_TEXT.items():
            if first.startswith(start):
                raise InputError(complaint)
        return gather(chain([first], iter(partial(stream.read, CHUNK), b"")), limit)


def _decode(content: bytes) -> str:
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if content.startswith(mark)), None)
    if encoding is None and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        return content.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from error


def _parse(text: str, path: Path, hints: Hints) -> list[object]:
    json_error = None
    is_named_json = path.suffix.lower() == ".json"
    if re.match(r"\s*[\[{]", text):
        try:
            return parse_json(text, hints)
        except NotJSONError as error:
            json_error = error
    elif is_named_json and re.match(r"\s*/[/*]", text):
        raise InputError("not valid JSON: it starts with a comment, and JSON has none")

    from sparehost.reading.yaml_text import parse_yaml  # A JSON fleet does not pay for importing YAML.

    try:
        return parse_yaml(text)  # YAML's flow style starts like JSON.
    except InputError as error:
        raise json_error if json_error and is_named_json else error from None


def read_token(path: Path) -> str:
    """Tokens come from files, so that they never appear in a command line."""
    token = read_text(path, LARGEST_SECRET).strip()
    if not token:
        raise InputError(f"{path}: the file is empty, but must hold one token")
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{path}: must hold one token, with no spaces or special characters")
    return token


class NotJSONError(InputError):
    """The text may still be YAML."""


def parse_json(text: str, hints: Hints = _NO_HINTS) -> list[object]:
    """One value, or several in a row as from `kubectl ... >> file`."""
    try:
        return (hints and _with_msgspec(text, hints)) or _with_msgspec(text, _NO_HINTS) or _with_json(text)
    except json.JSONDecodeError as error:
        what = f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg.removesuffix(' starting at')}"
        if error.pos >= len(text) or error.msg.startswith("Unterminated"):
            raise InputError(f"{what}; is the file complete?") from error
        raise NotJSONError(what) from error
    except RecursionError as error:
        raise InputError("nested too deeply") from error
    except ValueError as error:
        raise InputError("holds a number too long to read") from error


def _with_msgspec(text: str, hints: Hints) -> list[object] | None:
    """The fast path. None if anything is unusual."""
    # When it is refused memory, msgspec may crash the process, where `json` raises MemoryError.
    if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
        return None
    try:
        if hints:
            parts = msgspec.json.decode(text, type=dict[str, msgspec.Raw]).items()
            document = {key: _decoded(part, hints.get(key, Any)) for key, part in parts}
        else:
            document = _decoded(text, Any)
    except msgspec.DecodeError:
        return None
    # msgspec lets the last of two equal keys win. Each key has its colon, so one that was lost shows in their count.
    is_whole = msgspec.json.encode(document).count(b":") == text.count(":")
    return [document] if is_whole and not ("\\" in text and _ESCAPED_COLON.search(text)) else None


def _decoded(text: str | msgspec.Raw, into: Any) -> Any:
    return msgspec.json.Decoder(into, float_hook=str).decode(text)


def _with_json(text: str) -> list[object]:
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates, parse_float=str, parse_constant=str)
    documents = list(json_values(text, decoder))
    if _LONE_SURROGATE.search(text):
        try:
            json.dumps(documents, ensure_ascii=False).encode()
        except UnicodeEncodeError as error:
            raise InputError("holds a \\u escape that is half of a character") from error
    return documents


def json_values(text: str, decoder: json.JSONDecoder) -> Iterator[object]:
    end = 0
    while following := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, following.start())
        yield value


def _without_duplicates(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        owner = mapping.get("name") or mapping.get("id")
        place = f"the entry {shortened(str(owner), 60)!r}" if owner else "one object"
        raise InputError(f"the key {shortened(key, 60)!r} appears twice in {place}")
    return mapping
