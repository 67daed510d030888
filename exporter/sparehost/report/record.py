"""The base of everything that the API serves."""

from msgspec import Struct


class Record(Struct, frozen=True, kw_only=True, rename="camel"):
    pass
