"""Files to plain dicts, lists and scalars."""

import codecs
import os
import re
from functools import partial
from itertools import chain
from pathlib import Path

from sparehost.errors import InputError
from sparehost.reading.bounded import CHUNK, TooLargeError, gather
from sparehost.reading.json_text import NotJSONError, parse_json

LARGEST_FILE = 1 << 30

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"\0\0\0\0": "starts with zero bytes, and so is no text",
    b"\x1f\x8b": "is compressed with gzip; unpack it first",
    b"PK\x03\x04": "is a zip archive or a spreadsheet, not text",
}


def read_text(path: Path, limit: int = LARGEST_FILE) -> str:
    try:
        return _decode(_read_bytes(path, limit))
    except TooLargeError as error:
        raise InputError(f"{path}: holds {error}, which is the limit") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeEncodeError as error:
        raise InputError(f"{path}: cannot be read: the name does not fit this locale's encoding") from error
    except MemoryError:
        pass  # Leaving this block frees what was read.
    raise _out_of_memory(path)


def read_documents(path: Path, limit: int = LARGEST_FILE) -> list[object]:
    """The documents in a YAML or JSON file, without the empty ones."""
    text = read_text(path, limit)
    try:
        return [document for document in _parse(text, path) if document is not None]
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


def _parse(text: str, path: Path) -> list[object]:
    json_error = None
    is_named_json = path.suffix.lower() == ".json"
    if re.match(r"\s*[\[{]", text):
        try:
            return parse_json(text)
        except NotJSONError as error:
            json_error = error
    elif is_named_json and re.match(r"\s*/[/*]", text):
        raise InputError("not valid JSON: it starts with a comment, and JSON has none")

    from sparehost.reading.yaml_text import parse_yaml  # A JSON fleet does not pay for importing YAML.

    try:
        return parse_yaml(text)  # YAML's flow style starts like JSON.
    except InputError as error:
        raise json_error if json_error and is_named_json else error from None
