"""Reading that stops at a limit, so that an endless or inflated source cannot take all memory."""

import gzip
import io
import time
import zlib
from collections.abc import Iterable
from functools import partial

from sparehost.errors import InputError

CHUNK = 1 << 20
XZ_MAGIC = b"\xfd7zXZ\0"


class TooLargeError(InputError):
    """Its message follows a verb, as in "the reply is more than 16 MiB"."""

    def __init__(self, limit: int) -> None:
        amount, unit = next((limit >> shift, unit) for shift, unit in _UNITS if limit % (1 << shift) == 0)
        super().__init__(f"more than {amount} {unit}")


_UNITS = ((30, "GiB"), (20, "MiB"), (10, "KiB"), (0, "bytes"))


def gather(chunks: Iterable[bytes], limit: int, deadline: float | None = None) -> bytes:
    """Raises TooLargeError, or TimeoutError once the monotonic clock has passed `deadline`."""
    parts, size = [], 0
    for chunk in chunks:
        parts.append(chunk)
        size += len(chunk)
        if size > limit:
            raise TooLargeError(limit)
        if deadline is not None and time.monotonic() > deadline:
            raise TimeoutError("timed out")
    return b"".join(parts)


def gunzip(content: bytes, limit: int) -> bytes:
    """Raises TooLargeError, or InputError if the content is damaged."""
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
            return gather(iter(partial(stream.read, CHUNK), b""), limit)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"not valid gzip: {error}") from error


def unxz(content: bytes, limit: int) -> bytes:
    """Raises as `gunzip` does."""
    import lzma  # Some builds of Python lack it.

    stream = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=limit)
    try:
        inflated = stream.decompress(content, limit + 1)
    except lzma.LZMAError as error:
        raise InputError(f"not valid xz: {error}") from error
    if len(inflated) > limit:
        raise TooLargeError(limit)
    if not stream.eof:
        raise InputError("not valid xz: it is cut off")
    return inflated


def read_body(chunks: Iterable[bytes], encoding: str | None, limit: int, deadline: float | None = None) -> bytes:
    """An HTTP body from its raw chunks. httpx would inflate it without a limit."""
    content = gather(chunks, limit, deadline)
    return gunzip(content, limit) if (encoding or "").lower() == "gzip" else content
