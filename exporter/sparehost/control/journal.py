"""The events: a bounded record of what changed, and why."""

import logging
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from sparehost.model.fleet import Fleet
from sparehost.model.plan import Allotment, History
from sparehost.model.reservation import Phase, Reservation
from sparehost.ports.documents import load, pack
from sparehost.ports.inbox import Note
from sparehost.ports.store import LARGEST_STATE, StateStore
from sparehost.report.activity import Event, EventKind
from sparehost.report.report import HostVerdict, Status
from sparehost.text import listed, shortened, timestamp
from sparehost.verdict.hosts import PreviousVerdict

log = logging.getLogger(__name__)

EVENTS_KEY = "events"
MOST_EVENTS = 5_000

_PLAIN_CAUSES = {
    Status.PROTECTED: "A ready spare takes all its VMs.",
    Status.SPARE: "It is reserved as a spare.",
    Status.EXCLUDED: "It is left out on purpose.",
}


def load_events(store: StateStore) -> list[Event]:
    return [_with_phase(event) for event in load(store, EVENTS_KEY, list[Event]) or ()]


def _with_phase(event: Event) -> Event:
    """A migration: events that were stored before they had a `phase` name it only in `change`."""
    phase = event.change.partition(" → ")[2]
    is_old = event.kind is EventKind.RESERVATION and event.phase is None and phase in list(Phase)
    return replace(event, phase=Phase(phase)) if is_old else event


def save_events(store: StateStore, events: Sequence[Event]) -> int:
    """Saves the newest that fit, and returns the id of the first of them."""
    while len(content := pack(events)) > LARGEST_STATE // 3:
        events = events[len(events) // 4 + 1 :]
    store.save(EVENTS_KEY, content)
    return events[0].id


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

    def reservation(
        self,
        now: float,
        reservation: Reservation,
        change: str,
        cause: str,
        phase: Phase | None = None,
        created: bool = False,
    ) -> None:
        kind, host, zone = EventKind.RESERVATION, reservation.target, reservation.zone
        event = Event(time=now, kind=kind, host=host, zone=zone, change=change, cause=cause, phase=phase)
        self._add(replace(event, created=created, partition=reservation.partition or None))
        log.info("Reservation of %s %s. %s", host, change, cause)

    def note(self, now: float, note: Note, zone: str) -> None:
        self._add(Event(time=now, kind=EventKind.MOVE, host=note.host, zone=zone, change=note.change, cause=note.cause))
        log.info("%s: %s. %s", *note)

    def verdicts(
        self,
        now: float,
        previous: Mapping[str, PreviousVerdict],
        hosts: Mapping[str, HostVerdict],
        frozen: Collection[str],
        settled: bool,
    ) -> dict[str, PreviousVerdict]:
        """Records the changes, and returns the verdicts to compare the next report with.

        Until the store has caught up and the report is `settled`, most changes would last only a moment. Only a
        host's death and the changes in `frozen` zones are recorded then. The first report has nothing to differ from.
        """
        recorded = {name: before for name, before in previous.items() if name in hosts or not settled}
        for name, verdict in hosts.items():
            before = previous.get(name)
            has_died = verdict.status is Status.DOWN and (before is None or before.status is not Status.DOWN)
            counts = settled or (previous and (has_died or verdict.zone in frozen))
            if counts and (before is None or (before.status, before.reason) != (verdict.status, verdict.reason)):
                recorded[name] = PreviousVerdict(verdict.status, verdict.reason, verdict.since or now)
                was = before.status if before else "new"
                change = f"still {was}" if was is verdict.status else f"{was} → {verdict.status}"
                if previous:
                    self._status(now, name, verdict.zone, change, _cause(verdict))
        for name in sorted(previous.keys() - recorded.keys()):
            self._status(now, name, "", f"{previous[name].status} → gone", "It is no longer in the inventory.")
        return recorded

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
            zone = (new or old or Allotment()).zone
            self._add(
                Event(
                    time=now, kind=EventKind.RESERVATION, zone=zone, change=f"booking {booking} {change}", cause=cause
                )
            )
            log.info("Booking %s %s. %s", booking, change, cause)

    def maintenance_changes(self, now: float, before: History, after: History, fleet: Fleet) -> None:
        for note in _maintenance_notes(before, after):
            self.note(now, note, fleet.hosts[note.host].zone if note.host in fleet.hosts else "")
        if before.paused_until != after.paused_until:
            change, cause = "resumed", "Holds and drains start again."
            if after.paused_until:
                change, cause = "paused", f"No hold or drain starts before {timestamp(after.paused_until)}."
            self._add(Event(time=now, kind=EventKind.MOVE, zone="", change=change, cause=cause))
            log.info("sparehost is %s. %s", change, cause)

    def _status(self, now: float, host: str, zone: str, change: str, cause: str) -> None:
        self._add(Event(time=now, kind=EventKind.STATUS, host=host, zone=zone, change=change, cause=cause))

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


def _cause(verdict: HostVerdict) -> str:
    if verdict.status is Status.DOWN:
        landing = f"Its VMs can go to the spare {verdict.landing}." if verdict.landing else "No spare is ready for it."
        return f"The host is down. {landing} {verdict.evidence or ''}"
    return verdict.evidence or _PLAIN_CAUSES.get(verdict.status, "")
