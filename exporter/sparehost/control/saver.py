"""Saves the controller's state, its events and its incidents on the store's thread, if they have changed."""

import logging
import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

import msgspec

from sparehost.control.backends import Backends
from sparehost.control.incident_log import IncidentLog, save_incidents
from sparehost.control.incidents import Incidents
from sparehost.control.jobs import Jobs, Worker
from sparehost.control.journal import Journal, save_events
from sparehost.control.state import SCOPE_KEY, ControllerState
from sparehost.control.state_size import save_state
from sparehost.errors import SparehostError
from sparehost.model.scope import Scope
from sparehost.ports.documents import pack
from sparehost.ports.store import StateStore
from sparehost.report.activity import Event

log = logging.getLogger(__name__)

TOO_LARGE = (
    "The names of the hosts do not fit into the store, so the state is saved without them. "
    "Hosts that vanish during a restart will not freeze their zone, and `sparehost book` finds no partition. "
    "Shards divide the hosts among several stores."
)
RETRY_SECONDS = 2.0
GROWTH_BYTES = 50_000
"""When the state has grown by this much, the history is saved anew, and so shrinks before the store must drop it."""


class Saved(NamedTuple):
    """What the store has. Counts are shown from here, so that they never fall at a restart."""

    state: bytes
    last_event: int
    counted_failures: frozenset[str]
    terminal_failures: Mapping[str, int]
    incidents: IncidentLog
    fitted_to: int = 0
    """The size of the stored state when all of the history was last saved."""
    is_whole: bool = True


class _Result(NamedTuple):
    saved: Saved
    first_event: int
    error: SparehostError | None


class Saver:
    def __init__(
        self,
        backends: Backends,
        jobs: Jobs,
        scope: Scope,
        state: ControllerState,
        journal: Journal,
        incidents: Incidents,
    ) -> None:
        self._backends = backends
        self._jobs = jobs
        self._state = state
        self._journal = journal
        self._incidents = incidents
        self._unsaved_scope: Scope | None = scope
        """It goes with the first state of each term, because another replica may have led with other settings."""
        self._failed_at = -math.inf
        self.saved = self._snapshot()
        self.due = False
        self.error: str | None = None

    def save_if_due(self) -> None:
        is_due = self.due or self._incidents.log is not self.saved.incidents
        if not is_due or abs(self._backends.clock() - self._failed_at) < RETRY_SECONDS:
            return
        old, new, self.due = self.saved, self._snapshot(self.saved.fitted_to, is_whole=self.saved.is_whole), False
        if new != old or self.error:
            save = partial(_save, self._backends.state, old, new, self._journal.events, self._unsaved_scope)
            self._jobs.start(Worker.STORE, save, self._on_saved)
        else:
            self.saved = new

    def _snapshot(self, fitted_to: int = 0, *, is_whole: bool = True) -> Saved:
        state = self._state
        counts = frozenset(state.counted_failures), dict(state.terminal_failures)
        encoded = msgspec.json.encode(state)
        return Saved(encoded, self._journal.last_id, *counts, self._incidents.log, fitted_to, is_whole)

    def _on_saved(self, outcome: Future[_Result]) -> None:
        if not (error := outcome.exception()):
            saved, first_event, error = outcome.result()
            self._journal.forget_before(first_event)
            if saved.state != self.saved.state:
                self._unsaved_scope = None
            self.saved, self.error = saved, None
        if error:
            self.error, self.due = f"cannot save the exporter's state: {error}", True
            self._failed_at = self._backends.clock()


def _save(store: StateStore, old: Saved, new: Saved, events: Sequence[Event], scope: Scope | None) -> _Result:
    """The state comes first, and counts as saved whatever becomes of the history."""
    size, first_event = old.fitted_to, 0
    if new.state != old.state:
        size, is_whole = save_state(store, new.state)
        if old.is_whole and not is_whole:
            log.warning(TOO_LARGE)
        new = new._replace(is_whole=is_whole)
        if scope is not None:
            store.save(SCOPE_KEY, pack(scope) if scope else None)
    has_grown = size > old.fitted_to + GROWTH_BYTES
    try:
        if events and (has_grown or new.last_event != old.last_event):
            first_event = save_events(store, events)
        if has_grown or new.incidents is not old.incidents:
            save_incidents(store, new.incidents)
    except SparehostError as error:
        return _Result(new._replace(last_event=old.last_event, incidents=old.incidents), first_event, error)
    return _Result(new._replace(fitted_to=size if has_grown else min(size, old.fitted_to)), first_event, None)
