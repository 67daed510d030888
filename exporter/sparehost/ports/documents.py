"""Typed documents in a state store, as JSON that is compressed with gzip or, if room is short, with xz."""

import gzip
from collections.abc import Callable
from typing import TypeVar

import msgspec

from sparehost.errors import InputError, StoreError
from sparehost.ports.store import NoRoomError, StateStore
from sparehost.reading.bounded import XZ_MAGIC, gunzip, unxz

LARGEST_UNPACKED = 128 << 20

_T = TypeVar("_T")


def pack(value: object) -> bytes:
    return gzip.compress(msgspec.json.encode(value), compresslevel=6, mtime=0)


def pack_tightly(value: object) -> bytes:
    import lzma  # Some builds of Python lack it, and only very large fleets need it.

    return lzma.compress(msgspec.json.encode(value), preset=3)


def save_within(state: StateStore, key: str, packed: Callable[[int], bytes | None], most: int) -> None:
    """For history, of which `packed` gives as much as fits into so many bytes."""
    try:
        state.save(key, packed(most))
    except NoRoomError as error:
        state.save(key, packed(error.room))


def load(state: StateStore, key: str, shape: type[_T]) -> _T | None:
    return unpack(state.load(key), key, shape)


def unpack(content: bytes | None, key: str, shape: type[_T]) -> _T | None:
    if content is None:
        return None
    inflate = unxz if content.startswith(XZ_MAGIC) else gunzip
    try:
        return msgspec.json.decode(inflate(content, LARGEST_UNPACKED), type=shape)
    except (InputError, TypeError, RecursionError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise StoreError(f"the stored state {key!r} is damaged, and was left as it is: {error}") from error
