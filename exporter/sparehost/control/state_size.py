"""Saves the controller's state so that it fits a store of limited size.

Nearly all of a large state is the names of hosts, each in several lists. gzip looks back only 32 KiB, so it pays for a
name in each list, and xz pays once. xz is slower, and older releases cannot read it, so it is used only when needed.
"""

from typing import NamedTuple

import msgspec

from sparehost.ports.documents import pack, pack_tightly
from sparehost.ports.store import MEMORY_KEY, NoRoomError, StateStore

_OF_EVERY_HOST = (
    *("censuses", "domains", "redrawn", "partitions", "standings"),
    *("down_hosts", "accepted_down", "failed_at", "flapped_at"),
)
"""A first start does without these too. The rest is about spares, and nothing could bring it back."""


class Size(NamedTuple):
    stored: int
    """In bytes."""
    is_whole: bool


def save_state(store: StateStore, encoded: bytes) -> Size:
    try:
        store.save(MEMORY_KEY, content := pack(msgspec.Raw(encoded)))
        return Size(len(content), is_whole=True)
    except NoRoomError as error:
        room = error.room
    content = pack_tightly(msgspec.Raw(encoded))
    if not (is_whole := len(content) <= room):
        fields = msgspec.json.decode(encoded, type=dict[str, msgspec.Raw])
        content = pack_tightly({name: value for name, value in fields.items() if name not in _OF_EVERY_HOST})
    store.save(MEMORY_KEY, content)
    return Size(len(content), is_whole)
