"""How many members a server group may lose to one failure."""

from collections.abc import Iterable
from fractions import Fraction

from msgspec import Struct

EVERY_POOL = "*"


class PoolRule(Struct, frozen=True):
    id: str
    """A server group's, or EVERY_POOL for those without a rule of their own."""
    k: int | None = None
    max_share: Fraction | None = None

    def limit(self, size: int) -> int | None:
        """A share rounds down, so it is 0 for a pool that is too small to lose anyone."""
        share = self.max_share
        return strictest(self.k, None if share is None else size * share.numerator // share.denominator)


class PoolRules:
    def __init__(self, rules: Iterable[PoolRule]) -> None:
        self.named = {rule.id: rule for rule in rules}
        self._default = self.named.pop(EVERY_POOL, PoolRule(EVERY_POOL))

    def of(self, group: str) -> PoolRule:
        return self.named.get(group, self._default)


def strictest(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)
