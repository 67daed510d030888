"""Typed documents in a state store, as compressed JSON."""

import gzip
from collections.abc import Callable
from typing import TypeVar

import msgspec

from sparehost.errors import InputError, StoreError
from sparehost.ports.store import NoRoomError, StateStore
from sparehost.reading.bounded import gunzip

LARGEST_UNPACKED = 128 << 20

_T = TypeVar("_T")


def pack(value: object) -> bytes:
    return gzip.compress(msgspec.json.encode(value), compresslevel=6, mtime=0)


def save_within(state: StateStore, key: str, packed: Callable[[int], bytes | None], most: int) -> None:
    """For history, of which `packed` gives as much as fits into so many bytes."""
    try:
        state.save(key, packed(most))
    except NoRoomError as error:
        state.save(key, packed(error.room))


def load(state: StateStore, key: str, shape: type[_T]) -> _T | None:
    return unpack(state.load(key), key, shape)


def unpack(content: bytes | None, key: str, shape: type[_T]) -> _T | None:
    try:
        return None if content is None else msgspec.json.decode(gunzip(content, LARGEST_UNPACKED), type=shape)
    except (InputError, TypeError, RecursionError, UnicodeDecodeError, msgspec.DecodeError) as error:
        raise StoreError(f"the stored state {key!r} is damaged, and was left as it is: {error}") from error
