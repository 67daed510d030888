"""Typed documents in a state store, as compressed JSON."""

import gzip
import zlib
from typing import TypeVar

import msgspec

from sparehost.errors import StoreError
from sparehost.store.base import StateStore

_T = TypeVar("_T")


def pack(value: object) -> bytes:
    return gzip.compress(msgspec.json.encode(value), compresslevel=6, mtime=0)


def load(state: StateStore, key: str, shape: type[_T]) -> _T | None:
    content = state.load(key)
    try:
        return None if content is None else msgspec.json.decode(gzip.decompress(content), type=shape)
    except (OSError, EOFError, TypeError, zlib.error, msgspec.DecodeError) as error:
        raise StoreError(f"the stored state {key!r} is damaged, and was left as it is: {error}") from error
