"""The events: a bounded record of what changed, and why."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sparehost.control.write_batch import Write
from sparehost.model.fleet import Fleet
from sparehost.model.plan import Allotment, History, Plan
from sparehost.model.reservation import Phase
from sparehost.ports.documents import load, pack, save_within
from sparehost.ports.inbox import Note
from sparehost.ports.store import EVENTS_KEY, LARGEST_STATE, StateStore
from sparehost.report.activity import Event, EventKind
from sparehost.text import listed, shortened, timestamp

log = logging.getLogger(__name__)

MOST_EVENTS = 5_000
MOST_NAMED_HOSTS = 200_000
"""In all events together. Their lists pack so well that a limit on bytes would not bound the memory."""


def load_events(store: StateStore) -> list[Event]:
    return [_with_phase(event) for event in load(store, EVENTS_KEY, list[Event]) or ()]


def _with_phase(event: Event) -> Event:
    """A migration: events that were stored before they had a `phase` name it only in `change`."""
    phase = event.change.partition(" → ")[2]
    is_old = event.kind is EventKind.RESERVATION and event.phase is None and phase in list(Phase)
    return replace(event, phase=Phase(phase)) if is_old else event


def save_events(store: StateStore, events: Sequence[Event]) -> int:
    """Saves the newest that fit, and returns the id of the first of them."""
    first_id = events[-1].id

    def packed(room: int) -> bytes:
        nonlocal first_id
        kept = events
        while kept:
            first_id = kept[0].id
            if sum(len(event.hosts) for event in kept) <= MOST_NAMED_HOSTS and len(content := pack(kept)) <= room:
                return content
            kept = kept[len(kept) // 4 + 1 :]
        return pack([replace(events[-1], hosts=(), went_to={})])  # Its id must not be given again.

    save_within(store, EVENTS_KEY, packed, LARGEST_STATE // 3)
    return first_id


class Journal:
    def __init__(self, events: Sequence[Event] = ()) -> None:
        self._events = deque(events, maxlen=MOST_EVENTS)
        self._published: tuple[Event, ...] | None = None
        self.last_id = events[-1].id if events else 0

    @property
    def events(self) -> tuple[Event, ...]:
        """Oldest first."""
        if self._published is None:
            self._published = tuple(self._events)
        return self._published

    def forget_before(self, first_id: int) -> None:
        while self._events and self._events[0].id < first_id:
            self._events.popleft()
            self._published = None

    def add(self, events: Iterable[Event]) -> None:
        """Those that differ only in their host become one, so that a cause is not buried under its effects."""
        alike: dict[object, list[Event]] = {}
        for number, event in enumerate(events):
            stands_alone = event.host is None or event.state or event.phase or event.created
            key = number if stands_alone else (event.kind, event.zone, event.partition, event.change, event.cause)
            alike.setdefault(key, []).append(event)
        for first, *others in alike.values():
            hosts = tuple(event.host for event in (first, *others) if event.host)
            self._add(replace(first, host=None, hosts=hosts) if others else first)

    def reservations(self, now: float, writes: Sequence[Write]) -> None:
        self.add(
            Event(
                time=now,
                kind=EventKind.RESERVATION,
                host=write.reservation.target,
                zone=write.reservation.zone,
                change=write.change,
                cause=write.cause,
                phase=write.phase,
                created=write.created,
                partition=write.reservation.partition or None,
            )
            for write in writes
        )
        for write in writes:
            log.info("Reservation of %s %s. %s", write.reservation.target, write.change, write.cause)

    def note(self, now: float, note: Note, zone: str, partition: str | None) -> None:
        event = Event(time=now, kind=EventKind.MOVE, host=note.host, zone=zone, change=note.change, cause=note.cause)
        self._add(replace(event, partition=partition))
        log.info("%s: %s. %s", *note)

    def freeze_changes(self, now: float, before: Mapping[str, str], after: Mapping[str, str], ending: str) -> None:
        for zone in sorted(before.keys() ^ after.keys()):
            change, cause = (
                ("frozen", f"{after[zone][:1].upper()}{after[zone][1:]}.") if zone in after else ("unfrozen", ending)
            )
            self._add(Event(time=now, kind=EventKind.ZONE, zone=zone, change=change, cause=cause))
            log.warning("Zone %s is %s. %s", zone, change, cause)

    def booking_changes(self, now: float, before: Mapping[str, Allotment], after: Mapping[str, Allotment]) -> None:
        for booking in sorted(before.keys() | after.keys()):
            old, new = before.get(booking), after.get(booking)
            if old == new:
                continue
            change, cause = ("ended", "Its window is over, or it was cancelled.") if new is None else _news(old, new)
            own, kind = new or old or Allotment(), EventKind.RESERVATION
            event = Event(time=now, kind=kind, zone=own.zone, change=f"booking {booking} {change}", cause=cause)
            self._add(replace(event, partition=own.partition or None))
            log.info("Booking %s %s. %s", booking, change, cause)

    def maintenance_changes(self, now: float, old: Plan, new: Plan, fleet: Fleet) -> None:
        before, after = old.history, new.history
        for note in _maintenance_notes(before, after):
            partition = next((p.id for p in (*new.partitions, *old.partitions) if note.host in p.hosts), None)
            self.note(now, note, fleet.hosts[note.host].zone if note.host in fleet.hosts else "", partition)
        if before.paused_until != after.paused_until:
            change, cause = "resumed", "Holds and drains start again."
            if after.paused_until:
                change, cause = "paused", f"No hold or drain starts before {timestamp(after.paused_until)}."
            self._add(Event(time=now, kind=EventKind.MOVE, zone="", change=change, cause=cause))
            log.info("sparehost is %s. %s", change, cause)

    def _add(self, event: Event) -> None:
        self.last_id, self._published = self.last_id + 1, None
        self._events.append(replace(event, id=self.last_id, cause=shortened(event.cause, 400)))


def _maintenance_notes(before: History, after: History) -> Iterator[Note]:
    overdue = {absence.host for absence in before.maintenance if absence.overdue}
    for absence in after.maintenance:
        host, spare = absence.host, absence.record.spare
        if host in after.away - before.away:
            lent = f" The spare {spare} is lent for its VMs." if spare not in (None, host) else ""
            yield Note(host, "maintenance began", f"An operator ran `sparehost maintain`.{lent}")
        elif absence.overdue and host not in overdue:
            yield Note(host, "maintenance overdue", "--maintenance-limit has passed, so its partition no longer waits.")
    for host in sorted(before.away - after.away):
        yield Note(host, "maintenance ended", "An operator ran `sparehost maintain --done`.")


def _news(old: Allotment | None, new: Allotment) -> tuple[str, str]:
    if new.shortfall:
        return "degraded", new.shortfall
    if new.failed:
        return "waits", f"{listed(new.failed)} may come back before the booking starts."
    change = "allotted" if old is None else "recovered" if old.shortfall or old.failed else "healed"
    return change, f"It has {listed(new.hosts)}."
