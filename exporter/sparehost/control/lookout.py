"""Watches for failures while the controller's thread is busy with a whole report, or rests after one."""

import contextlib
import time

from sparehost.errors import SparehostError
from sparehost.model.fleet import Fleet, HostState
from sparehost.ports.inventory import Inventory

LOOK_SECONDS = 0.1


class Lookout:
    def __init__(self, inventory: Inventory) -> None:
        self._inventory = inventory
        self._seen: Fleet | None = None
        self._next_look = 0.0

    def sees_failure(self, known: Fleet) -> bool:
        """Whether one of the `known` hosts has gone out of service. It says so once, and is cheap to ask often."""
        if (began := time.monotonic()) < self._next_look:
            return False
        fleet = self._seen
        with contextlib.suppress(SparehostError):  # The next poll reports it.
            fleet = self._inventory.snapshot()
        # A fleet that keeps changing is slow to read, and must leave time for the report.
        self._next_look = time.monotonic() + max(LOOK_SECONDS, time.monotonic() - began)
        is_new, self._seen = fleet is not self._seen, fleet
        return is_new and fleet is not None and _has_failure(known, fleet)


def _has_failure(before: Fleet, after: Fleet) -> bool:
    pairs = ((old, after.hosts.get(name, old)) for name, old in before.hosts.items() if not old.excluded)
    return any(new.state is not old.state and new.state is not HostState.UP for old, new in pairs)
