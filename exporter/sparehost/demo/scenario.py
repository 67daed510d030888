"""What the demo's made-up operator has configured and booked."""

import dataclasses
from fractions import Fraction
from typing import Any, NamedTuple

from sparehost.config.settings import Settings
from sparehost.model.domains import DomainRule
from sparehost.model.pools import EVERY_POOL, PoolRule

_HOUR = 3600

_RULES: dict[str, Any] = {
    "failure_domains": (
        DomainRule("az1-r2", weight=Fraction(10)),
        DomainRule("az3-r4", unavailable="Its power feed is being replaced."),
    ),
    "pools": (PoolRule("orders-db", k=1), PoolRule(EVERY_POOL, max_share=Fraction(1, 2))),
}
_QUICK_TIMERS = {"interval": 5.0, "grace_period": 20.0, "release_delay": 120.0, "cooldown": 120.0, "flap_window": 120.0}


class Maintenance(NamedTuple):
    member: str
    """Any host of the partition that gets the extra spares."""
    spares: int
    starts_in: int
    seconds: int
    note: str


MAINTENANCE = (
    Maintenance("az2-batch-01", 1, 0, 24 * _HOUR, "Disk swaps on the batch hosts"),
    Maintenance("az1-gen-10", 2, 6 * _HOUR, 4 * _HOUR, "Firmware night"),
)


def configured(settings: Settings) -> Settings:
    """Whatever the user has set stands."""
    own: dict[str, Any] = {
        name: value
        for name, value in (_RULES | _QUICK_TIMERS).items()
        if getattr(settings, name) == getattr(Settings, name)
    }
    return dataclasses.replace(settings, **own)
