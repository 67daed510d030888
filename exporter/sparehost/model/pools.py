"""How many members a server group may lose to one failure."""

from fractions import Fraction

from msgspec import Struct

EVERY_POOL = "*"


class PoolRule(Struct, frozen=True):
    id: str
    """A server group's, or EVERY_POOL for those without a rule of their own."""
    k: int | None = None
    max_share: Fraction | None = None
