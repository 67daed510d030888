"""What every store offers."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from msgspec.structs import replace

from sparehost.errors import StoreError
from sparehost.model.reservation import Reservation, Slot

LARGEST_STATE = 900_000
"""Bytes for all of the exporter's own state together. A ConfigMap holds 1 MiB."""

MEMORY_KEY = "memory"
LARGEST_MEMORY = 600_000
"""The controller's state grows with the fleet. In a store of limited size, it must leave the rest for the others."""

EVENTS_KEY, INCIDENTS_KEY, DAMAGED_INCIDENTS_KEY = "events", "incidents", "incidents-damaged"
HISTORY = {DAMAGED_INCIDENTS_KEY: LARGEST_STATE, EVENTS_KEY: LARGEST_STATE, INCIDENTS_KEY: LARGEST_STATE + 50_000}
"""The keys that give way to all others, in that order, each with how full it may make a store of limited size."""


class NoRoomError(StoreError):
    """Only for `MEMORY_KEY` and the keys of `HISTORY`. A value of `room` bytes would have fitted."""

    def __init__(self, key: str, room: int) -> None:
        super().__init__(f"the stored state has only {room:,} bytes of room for {key!r}")
        self.room = room


class Listing(NamedTuple):
    """All that a store holds, whichever shard it belongs to."""

    reservations: Sequence[Reservation]
    slots: Sequence[Slot] = ()
    shards: Mapping[str, str] = {}
    """By the name of each reservation that has one."""

    def seen_by(self, shard: str) -> tuple[Reservation, ...]:
        """Shards pass over each other's. To an exporter that is no shard, they are another controller's."""
        others = {name for name, owner in self.shards.items() if owner != shard}
        if shard:
            return tuple(r for r in self.reservations if r.name not in others)
        return tuple(replace(r, owned=False) if r.name in others else r for r in self.reservations)


class ReservationSource(Protocol):
    @property
    def name(self) -> str: ...

    def reservations(self) -> Sequence[Reservation]:
        """Every failover host reservation, ours or not, in name order, with our own writes in it.

        While nothing changes this is quick.
        """

    def listing(self) -> Listing:
        """The same for all shards together, with the slots. It is the same object while nothing changes."""


class ReservationStore(ReservationSource, Protocol):
    """Writes raise ConflictError unless the store still has what was read."""

    def create(self, reservation: Reservation) -> Reservation: ...

    def update(self, reservation: Reservation) -> Reservation:
        """This also makes the reservation ours."""

    def delete(self, reservation: Reservation) -> None:
        """One that is already gone is no error."""


class NoReservations(NamedTuple):
    """Stands in for a store that no exporter has set up."""

    why: str

    def reservations(self) -> Sequence[Reservation]:
        return ()


@runtime_checkable
class SharedStore(Protocol):
    """A store in which several shards keep their reservations."""

    def assign(self, reservation: Reservation, shard: str) -> Reservation:
        """Give it to a shard, or to none, and change nothing else. Raises ConflictError as the other writes do."""


class StateStore(Protocol):
    """Small documents by key: timers, counts, events and incidents."""

    def load(self, key: str) -> bytes | None: ...

    def save(self, key: str, value: bytes | None) -> None:
        """None removes the key. A store of limited size may raise NoRoomError."""

    def change(self, key: str, edit: Callable[[bytes | None], bytes | None]) -> None:
        """Read, edit and save as one step, for a key that several processes write. `edit` may run more than once."""


class Leadership(Protocol):
    def term(self) -> int | None:
        """None while this process may not write. A new number means that another may have written."""

    def obstacle(self) -> str:
        """Why it may not."""

    def advertise(self, url: str) -> None:
        """Tell the other replicas where this one listens."""

    def leader_url(self) -> str | None:
        """Where the leader listens, if that is another replica."""


class SoleWriter:
    """For a process that holds the lock of its state folder."""

    def term(self) -> int | None:
        return 1

    def obstacle(self) -> str:
        return ""

    def advertise(self, url: str) -> None:
        pass

    def leader_url(self) -> str | None:
        return None
