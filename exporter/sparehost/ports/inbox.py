"""How other threads reach the controller's thread, which alone changes the exporter's state."""

import queue
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from msgspec import Struct


class DrainNews(Struct, frozen=True):
    progress: Mapping[str, str] = {}
    """A sentence for each spare that is being drained, or waits for its drain."""
    moving: frozenset[str] = frozenset()
    """The VMs that we are migrating."""
    failed: Mapping[str, str] = {}
    """The spares whose drain has failed for good, with the cause."""
    problem: str | None = None
    begun: frozenset[str] = frozenset()
    """The spares whose drain has its turn, so that its deadline runs."""
    waiting: frozenset[str] = frozenset()
    """The spares whose drain waits for an evacuation, for maintenance or for a pause. Its deadline starts anew."""
    landings: Mapping[str, str] = {}
    """The spares to claim because they are not held, each with the down host that lands on it."""
    catching_up: bool = False
    """The report is not safe to act on, so no drain goes on, and none fails."""


class Note(NamedTuple):
    host: str
    change: str
    cause: str


class Inbox:
    def __init__(self) -> None:
        self.news = DrainNews()
        """The latest message of the drain thread, which replaces the one before."""
        self._notes: queue.SimpleQueue[Note] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._replied = threading.Event()

    def note(self, host: str, change: str, cause: str) -> None:
        """Something that was done in Nova, for the events."""
        self._notes.put(Note(host, change, cause))

    def reply(self, deliver: Callable[[], None]) -> None:
        """A job has ended. The controller's thread calls `deliver` to take in its result."""
        self._replies.put(deliver)
        self._replied.set()

    def wait(self, seconds: float) -> None:
        """Until a reply comes."""
        if self._replies.empty():
            self._replied.wait(seconds)
        self._replied.clear()

    def take_notes(self) -> Iterator[Note]:
        while not self._notes.empty():
            yield self._notes.get()

    def take_replies(self) -> Iterator[Callable[[], None]]:
        while not self._replies.empty():
            yield self._replies.get()
