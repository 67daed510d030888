"""Files to plain dicts, lists and scalars."""

import codecs
import json
import re
from collections import Counter
from pathlib import Path

from sparehost.errors import InputError

LARGEST_FILE = 1 << 30

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SPACE = re.compile(r"\s*")
_LONE_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(f"{path}: larger than the limit of {LARGEST_FILE >> 30} GiB")
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if content.startswith(mark)), None)
    if encoding is None and b"\0" in content[:2]:
        encoding = "utf-16-be" if content[0] == 0 else "utf-16-le"
    try:
        return content.decode(encoding or "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line}: not UTF-8 or UTF-16 text; save the file as UTF-8") from error


def read_documents(path: Path) -> list[object]:
    """The documents in a YAML or JSON file, without the empty ones."""
    text = read_text(path)
    try:
        return [document for document in _parse(text, path) if document is not None]
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _parse(text: str, path: Path) -> list[object]:
    json_error = None
    if re.match(r"\s*[\[{]", text):
        try:
            return _parse_json(text)
        except json.JSONDecodeError as error:
            json_error = InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}")
        except (RecursionError, ValueError) as error:
            raise InputError("nested too deeply, or holds a number too long to read") from error

    from sparehost.reading.yaml_text import parse_yaml  # A JSON fleet does not pay for importing YAML.

    try:
        return parse_yaml(text)  # YAML's flow style starts like JSON.
    except InputError as error:
        raise json_error if json_error and path.suffix.lower() == ".json" else error from None


def _parse_json(text: str) -> list[object]:
    """One value, or several in a row as from `kubectl ... >> file`."""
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
        raise InputError(f"the key {key!r} appears twice in {f'the entry {owner!r}' if owner else 'one object'}")
    return mapping
