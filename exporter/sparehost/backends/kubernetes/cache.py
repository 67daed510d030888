"""The reservations as we know them: the watch's copy, with our own writes laid over it.

In a large partition a list of the reservations is over 100 MB, so we list only every few minutes, or while the watch
is broken. The watch lags behind our writes. So the reply to each write is kept until a copy has caught up with it.

Two things tell which of two readings is newer. Resource versions of one kind rise with each write. And a list is newer
than all that we knew when it began, even if etcd was restored and its versions have gone back.

Several threads use this at once, and none holds the lock during a request.
"""

import math
import sys
import threading
from collections.abc import Callable, Iterable, Mapping, Set
from typing import NamedTuple

from sparehost.backends.kubernetes.client import Cluster, Resource, uptime
from sparehost.backends.kubernetes.kinds import RESERVATIONS
from sparehost.backends.kubernetes.reservations import read_reservation, read_slot, resource_name, shard_of
from sparehost.backends.kubernetes.watch import Copy, Watched, fields_of, list_copy
from sparehost.errors import ClusterError, SparehostError
from sparehost.model.reservation import Reservation, Slot
from sparehost.ports.store import Listing
from sparehost.reading.fields import Fields

_POLL_SECONDS = 2
_RELIST_SECONDS = 300
"""An API server whose own cache is stuck ends each watch in time, as if nothing had changed."""
_MOST_PROBES = 3


class Stored(NamedTuple):
    """A failover host reservation, with all that an update must keep."""

    resource: Resource
    reservation: Reservation


_Item = Stored | Slot


class _Write(NamedTuple):
    stored: Stored | None
    """None if it is gone."""
    version: int
    noted_at: float

    def is_in(self, copy: Copy[_Item], name: str) -> bool:
        """Whether the copy shows this write, or something later."""
        item = copy.items.get(name)
        lags = _number(copy.version) < self.version or (isinstance(item, Stored) and _version(item) < self.version)
        return not lags or copy.listed_at > self.noted_at


class ReservationCache:
    def __init__(self, cluster: Cluster, remembered: Callable[[], Iterable[str]]) -> None:
        """`remembered` names reservations that an earlier process saw, against which the first list is checked."""
        self._cluster = cluster
        self._remembered = remembered
        self._lock = threading.Lock()
        """Guards the fields below."""
        self._watched: Watched[_Item] | None = None
        self._copy: Copy[_Item] = Copy({}, "0", -math.inf)
        self._taken_at = -math.inf
        self._polled: tuple[Copy[_Item], float] | None = None
        self._writes: dict[str, _Write] = {}
        self._doubts: dict[str, object] = {}
        self._listing: Listing | None = None
        self._outdated = True

    def listing(self) -> Listing:
        self._settle_doubts()
        copy = self._newest_copy()
        with self._lock:
            is_newer = _number(copy.version) >= _number(self._copy.version) or copy.listed_at > self._taken_at
            if is_newer and copy is not self._copy:
                self._copy, self._taken_at, self._outdated = copy, uptime(), True
            if self._outdated or self._listing is None:
                self._writes = {name: w for name, w in self._writes.items() if not w.is_in(self._copy, name)}
                listing = _as_listing({**self._copy.items, **{name: w.stored for name, w in self._writes.items()}})
                self._outdated = False
                if self._listing is None or listing != self._listing:
                    self._listing = listing
            return self._listing

    def find(self, name: str) -> Stored | None:
        """Without a request."""
        with self._lock:
            item = self._writes[name].stored if name in self._writes else self._copy.items.get(name)
        return item if isinstance(item, Stored) else None

    def note(self, resource: Resource) -> Stored:
        """The reply to a write."""
        stored = read_stored(resource)
        if stored is None:
            raise ClusterError(f"the cluster has changed the type of {resource['metadata']['name']}")
        self._note(resource["metadata"]["name"], stored, _version(stored))
        return stored

    def note_gone(self, name: str, last: Stored | None) -> None:
        """The cluster does not tell the version of a deletion, but it is above that of the `last` form."""
        if last:
            self._note(name, None, _version(last) + 1)

    def doubt(self, name: str) -> None:
        """The next listing asks the cluster for this one, and does not wait for the watch."""
        with self._lock:
            self._doubts[name] = object()

    def close(self) -> None:
        if self._watched:
            self._watched.stop()

    def _note(self, name: str, stored: Stored | None, version: int) -> None:
        write = _Write(stored, version, uptime())
        with self._lock:
            if name not in self._writes or self._writes[name].version <= version:
                self._writes[name], self._outdated = write, True

    def _newest_copy(self) -> Copy[_Item]:
        with self._lock:
            # Only now, so that a standby keeps no copy, and its first read as the leader is a list.
            self._watched = watched = self._watched or Watched(
                self._cluster, RESERVATIONS, _read, self._check_for_gaps, _RELIST_SECONDS
            )
        try:
            copy, self._polled = watched.copy(), None
            return copy
        except SparehostError:
            if (polled := self._polled) and uptime() - polled[1] < _POLL_SECONDS:
                return polled[0]
        before = self._copy
        copy = list_copy(self._cluster, RESERVATIONS, _read)
        self._check_for_gaps(before.items, copy.items)
        self._polled = copy, uptime()
        return copy

    def _settle_doubts(self) -> None:
        with self._lock:
            doubts = dict(self._doubts)
        for name, doubt in doubts.items():
            last = self.find(name)
            try:
                if stored := fetch(self._cluster, name):
                    self._note(name, stored, _version(stored))
                else:
                    self.note_gone(name, last)
            except ClusterError as error:
                if error.status != 403:  # Then the watch has to do.
                    raise
            with self._lock:
                if self._doubts.get(name) is doubt:
                    del self._doubts[name]

    def _check_for_gaps(self, before: Mapping[str, _Item], listed: Mapping[str, _Item]) -> None:
        """If a faulty list left reservations out, we would plan them again and release their hosts."""
        known, present = _names(before), _names(listed)
        if self._listing is None and not present:
            known = set(map(resource_name, self._remembered()))
        for name in sorted(known - present)[:_MOST_PROBES]:
            try:
                found = fetch(self._cluster, name)
            except ClusterError as error:
                if error.status == 403:
                    return  # Observe mode may only list, and writes nothing.
                raise
            if found:
                raise ClusterError(f"the cluster's list of reservations lacks {name}, which does exist")


def read_listing(cluster: Cluster) -> Listing:
    """One list, without a watch."""
    return _as_listing(list_copy(cluster, RESERVATIONS, _read).items)


def fetch(cluster: Cluster, name: str) -> Stored | None:
    resource = cluster.find(f"{RESERVATIONS.path}/{name}")
    return read_stored(resource) if resource else None


def read_stored(resource: Resource) -> Stored | None:
    """None for the other types of reservation."""
    item = _read(fields_of(RESERVATIONS, resource))
    return item if isinstance(item, Stored) else None


def _read(fields: Fields) -> _Item | None:
    # Each spare of a partition lists nearly the same hosts. Without sharing, their names take hundreds of MB.
    sources = fields.section("spec").section("failoverHostReservation").items("sourceHosts")
    sources[:] = (sys.intern(name) if isinstance(name, str) else name for name in sources)
    reservation = read_reservation(fields)
    return Stored(dict(fields.raw), reservation) if reservation else read_slot(fields)


def _as_listing(items: Mapping[str, _Item | None]) -> Listing:
    stored = sorted((item for item in items.values() if isinstance(item, Stored)), key=lambda s: s.reservation.name)
    slots = tuple(item for _, item in sorted(items.items()) if isinstance(item, Slot))
    shards = {each.reservation.name: shard for each in stored if (shard := shard_of(each.resource))}
    return Listing(tuple(each.reservation for each in stored), slots, shards)


def _names(items: Mapping[str, _Item]) -> Set[str]:
    return {name for name, item in items.items() if isinstance(item, Stored)}


def _version(stored: Stored) -> int:
    return _number(stored.reservation.version)


def _number(version: str) -> int:
    if not version.isdecimal():
        raise ClusterError("the cluster has sent a resource version that is not a number")
    return int(version)
