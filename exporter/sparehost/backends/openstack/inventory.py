"""A fleet from Nova and Placement, kept up to date by two threads.

The thread `openstack-reading` makes every reading. Most ask only for what has changed, but a whole one is slow on a
large cloud. The thread `openstack-services` polls Nova's list of services, which is one request, so that a failed host
shows at once. Bad news needs only that list, and is laid over the last reading. Good news waits for a reading, because
a host that is back may run other VMs than before.

No other thread talks to the cloud, and no lock is held during a request. `snapshot()` returns the latest result.
`snapshot(afresh=True)` asks the reading thread for a whole reading and waits for it.
"""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from sparehost.backends.openstack.client import Cloud, Reply
from sparehost.backends.openstack.fleet import assemble, is_disabled, is_down, state_of
from sparehost.backends.openstack.survey import Survey, Surveyor, read_services
from sparehost.config.settings import Settings
from sparehost.errors import CloudError, SparehostError
from sparehost.model.fleet import Fleet, Host, HostState, with_boots_cut_off
from sparehost.text import shortened

log = logging.getLogger(__name__)

FIRST_WAIT = 5.0
"""Most clouds are read within this time, so they do not show as unreadable at each start."""
FIRST_RETRY = 2.0
LEAST_GAP = 0.25
"""Between two polls, or two readings, however many are asked for."""

_LONGEST_WAIT = 3600.0
_UNREAD = CloudError("the first reading of the cloud is still under way")


class OpenStackInventory:
    name = "openstack"

    def __init__(self, cloud: Cloud, settings: Settings | None = None) -> None:
        """Nothing is read before the first snapshot."""
        self.term: Callable[[], int | None] = lambda: 1
        """The leader's term. While it is None, the cloud is read only for a snapshot `afresh`."""
        self.on_reading: Callable[[bool], None] = lambda succeeded: None
        self._cloud = cloud
        self._settings = settings or Settings()
        self._period = self._settings.poll_interval if self._settings.monitor_polling else math.inf
        self._surveyor = Surveyor(cloud)
        self._retry = FIRST_RETRY
        self._next_reading, self._next_poll = Timer(LEAST_GAP), Timer(LEAST_GAP)
        self._reading_wanted = threading.Event()

        self._changed = threading.Condition()  # Guards all that follows.
        self._closed = False
        self._asked = self._answered = 0
        """How many snapshots `afresh` were asked for, and how many of them have had their reading."""
        self._served_term: int | None = None
        self._term_began = -math.inf
        self._terms = 0
        """How many terms have begun. An answer to a request from an earlier term is dropped."""
        self._overlay = ServiceOverlay()
        self._last_reading: Fleet | SparehostError = _UNREAD
        self._last_fleet: Fleet | None = None
        self._result: Fleet | SparehostError = _UNREAD
        for name, run in (("reading", self._keep_reading), ("services", self._keep_polling)):
            threading.Thread(target=run, name=f"openstack-{name}", daemon=True).start()

    def snapshot(self, *, afresh: bool = False) -> Fleet:
        """Without `afresh`, it waits for the cloud only in the first seconds of a term."""
        with self._changed:
            self._begin_term()
            if afresh:
                number = self._asked = self._asked + 1
                self._next_reading.set()
                self._changed.wait_for(lambda: self._answered >= number or self._closed)
                if self._answered < number:
                    raise CloudError("the connection to the cloud is closed")
            patience = self._term_began + FIRST_WAIT - time.monotonic()
            self._changed.wait_for(lambda: self._result is not _UNREAD, max(0.0, patience))
            result = self._result
        if isinstance(result, SparehostError):
            raise result.with_traceback(None)
        return result

    def poll_soon(self) -> None:
        """A poll of the services and then a reading, both of which begin after this call."""
        self._reading_wanted.set()
        self._next_poll.set()

    def close(self) -> None:
        self._next_reading.close()
        self._next_poll.close()
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def _begin_term(self) -> None:
        """What was read before a time on standby must not pass for current."""
        if (term := self.term()) not in (None, self._served_term):
            self._served_term, self._term_began = term, time.monotonic()
            self._terms += 1
            self._last_reading = self._result = _UNREAD
            self._next_reading.set()
            self._next_poll.set(self._period)

    def _leads(self) -> bool:
        return self._served_term is not None and self.term() is not None

    def _keep_polling(self) -> None:
        while self._next_poll.wait():
            self._next_poll.clear()
            self._next_poll.set(self._period)
            wanted = self._reading_wanted.is_set()
            if wanted:
                self._reading_wanted.clear()
            if (self._leads() and self._poll_services()) or wanted:
                self._next_reading.set()

    def _poll_services(self) -> bool:
        """Returns whether the fleet has changed."""
        try:
            terms, services = self._terms, read_services(self._cloud)
            with self._changed:
                if terms != self._terms:
                    return False
                self._overlay.note(services)
                return self._publish()
        except Exception as error:  # The next reading gets the same error, and reports it.
            log.debug("Polling Nova's services failed", exc_info=not isinstance(error, SparehostError))
            return False

    def _keep_reading(self) -> None:
        while self._next_reading.wait():
            self._read_once()

    def _read_once(self) -> None:
        with self._changed:
            self._next_reading.clear()
            if not self._leads():
                self._served_term = None  # The next snapshot starts anew, even if the same term goes on.
                if self._answered == self._asked:
                    return
            terms, asked = self._terms, self._asked
            whole = asked > self._answered or not isinstance(self._last_reading, Fleet)
            self._overlay.reading_begins()
        reading = self._try_reading(whole=whole)
        succeeded = isinstance(reading, Fleet)
        with self._changed:
            if terms != self._terms:
                return  # The new term has asked for a reading of its own, which also serves whoever waits.
            if succeeded:
                self._overlay.reading_succeeded()
            self._last_reading, self._answered = reading, asked
            self._publish()
            self._changed.notify_all()
        self.on_reading(succeeded)
        # A failed reading is repeated even without polling, or the notification that asked for it would be lost.
        self._next_reading.set(self._period if succeeded else min(self._retry, self._settings.poll_interval))
        self._retry = FIRST_RETRY if succeeded else min(2 * self._retry, self._settings.poll_interval)

    def _try_reading(self, *, whole: bool) -> Fleet | SparehostError:
        try:
            return _read(self._surveyor.survey if whole else self._surveyor.poll, self._settings)
        except SparehostError as error:
            return error
        except Exception as error:  # If the thread died, an old fleet would pass for a current one.
            log.exception("Reading the cloud failed")
            return CloudError(f"reading the cloud failed: {type(error).__name__}")

    def _publish(self) -> bool:
        """Returns whether the fleet has changed. If not, it stays the same object."""
        if isinstance(self._last_reading, SparehostError):
            self._result = self._last_reading
            return False
        fleet = self._overlay.over(self._last_reading)
        if self._last_fleet is None or fleet != self._last_fleet:
            self._result = self._last_fleet = fleet
            return True
        if fleet is self._last_reading:  # Keeps one copy of a large fleet, not two.
            self._last_reading = self._last_fleet
        self._result = self._last_fleet
        return False


def read_cloud(cloud: Cloud, settings: Settings) -> Fleet:
    """One reading, without threads."""
    return _read(Surveyor(cloud).survey, settings)


def _read(survey: Callable[[], Survey], settings: Settings) -> Fleet:
    try:
        return assemble(survey(), settings)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise CloudError(f"the cloud's answer is incomplete or malformed: {shortened(repr(error))}") from error


class ServiceOverlay:
    """The bad news that Nova's services have shown since the last reading began. Not thread-safe."""

    def __init__(self) -> None:
        self._earlier: dict[str, Reply] = {}
        self._since_reading_began: dict[str, Reply] = {}

    def note(self, services: Iterable[Reply]) -> None:
        for service in services:
            known = self._since_reading_began.get(service["host"])
            if state_of(service, occupied=True) is not HostState.UP and (
                known is None or not is_down(known) or (service["forced_down"] and not known["forced_down"])
            ):
                self._since_reading_began[service["host"]] = service

    def reading_begins(self) -> None:
        self._earlier, self._since_reading_began = self._earlier | self._since_reading_began, {}

    def reading_succeeded(self) -> None:
        """The reading replaces what was known when it began. What came later may be newer than the reading."""
        self._earlier = {}

    def over(self, fleet: Fleet) -> Fleet:
        """Returns the same object if the fleet already shows all of the bad news."""
        worse: dict[str, Host] = {}
        for name, service in (*self._earlier.items(), *self._since_reading_began.items()):
            host = worse.get(name) or fleet.hosts.get(name)
            if host and (now := _with_bad_news(host, service, occupied=bool(fleet.vms[name]))) != host:
                worse[name] = now
        if not worse:
            return fleet
        vms = {
            name: with_boots_cut_off(fleet.vms[name]) for name, host in worse.items() if host.state is HostState.DOWN
        }
        return replace(fleet, hosts={**fleet.hosts, **worse}, vms={**fleet.vms, **vms})


def _with_bad_news(host: Host, service: Reply, *, occupied: bool) -> Host:
    if host.state is not HostState.DOWN and (state := state_of(service, occupied=occupied)) is not host.state:
        host = replace(host, state=state, disabled_by_us=host.disabled_by_us and state is HostState.DOWN)
    if not is_down(service):
        return host
    forced_down = bool(host.forced_down or service["forced_down"])
    return replace(host, forced_down=forced_down, disabled_too=host.disabled_too or is_disabled(service))


class Timer:
    """Tells a thread when to read next. However often it is set, it goes off once, at the earliest of those times."""

    def __init__(self, least_gap: float) -> None:
        self._least_gap = least_gap
        self._due = math.inf
        self._not_before = -math.inf
        self._closed = False
        self._changed = threading.Condition()

    def set(self, seconds: float = 0.0) -> None:
        with self._changed:
            self._due = min(self._due, time.monotonic() + seconds)
            self._changed.notify_all()

    def clear(self) -> None:
        """Called when a reading begins, because that reading serves everyone who has asked so far."""
        with self._changed:
            self._due, self._not_before = math.inf, time.monotonic() + self._least_gap

    def wait(self) -> bool:
        """False once it is closed."""
        with self._changed:
            while not self._closed and (left := max(self._due, self._not_before) - time.monotonic()) > 0:
                self._changed.wait(min(left, _LONGEST_WAIT))
            return not self._closed

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
