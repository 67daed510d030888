"""A local copy of one kind of resource, kept current by list and watch."""

import logging
import math
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, NamedTuple, TypeVar

from sparehost.backends.kubernetes import client
from sparehost.backends.kubernetes.client import Cluster, Resource, uptime
from sparehost.backends.kubernetes.kinds import CustomKind
from sparehost.errors import ClusterError, SetupError, SparehostError
from sparehost.reading.fields import Fields

log = logging.getLogger(__name__)

_T = TypeVar("_T")
_LONGEST_PAUSE = 5.0
_EMPTY_LISTS_TO_BELIEVE = 8
"""With the pauses between them, these take 18 to 35 seconds."""


def list_pages(cluster: Cluster, kind: CustomKind) -> Iterator[tuple[Iterator[Resource], str]]:
    try:
        yield from cluster.pages(kind.path, kind.page_size)
    except ClusterError as error:
        if error.status == 404:
            raise SetupError(kind.missing, 404) from error
        if error.status in (401, 403):
            raise SetupError(f"cannot list {kind.crd_name}: {error}", error.status) from error
        raise


def list_resources(cluster: Cluster, kind: CustomKind) -> Iterator[Resource]:
    return (resource for page, _ in list_pages(cluster, kind) for resource in page)


def fields_of(kind: CustomKind, resource: Resource) -> Fields:
    return Fields(resource, f"{kind.kind} {resource['metadata']['name']}")


class Copy(NamedTuple, Generic[_T]):
    items: Mapping[str, _T]
    """By name."""
    version: str
    """It shows every write up to this resource version."""
    listed_at: float
    """The `uptime` at which the list began that it comes from."""
    was_empty: bool = False
    """Whether that list had no resource at all."""


def list_copy(cluster: Cluster, kind: CustomKind, read: Callable[[Fields], _T | None]) -> Copy[_T]:
    items, version, began, is_empty = {}, "", uptime(), True
    for page, version in list_pages(cluster, kind):  # noqa: B007
        for resource in page:
            is_empty = False
            if (item := read(fields_of(kind, resource))) is not None:
                items[resource["metadata"]["name"]] = item
    return Copy(items, version, began, is_empty)


class Watched(Generic[_T]):
    """Keeps only what `read` makes of each resource. Those for which it gives None are left out."""

    def __init__(
        self,
        cluster: Cluster,
        kind: CustomKind,
        read: Callable[[Fields], _T | None],
        check: Callable[[Mapping[str, _T], Mapping[str, _T]], None] = lambda before, listed: None,
        most_age: float = math.inf,
    ) -> None:
        """`check` raises to refuse a list. After `most_age` seconds there is a new list, even if the watch is fine."""
        self._cluster = cluster
        self._kind = kind
        self._read = read
        self._check = check
        self._most_age = most_age
        self._items: dict[str, _T] = {}
        self._version, self._listed_at = "", 0.0
        self._copy: Copy[_T] | None = None
        self._revision = 0
        self._empty_lists = 0
        self._heard_at = 0.0
        self._error: SparehostError | None = None
        self._lock = threading.Lock()
        self._tried = threading.Event()
        self._stopped = threading.Event()
        threading.Thread(target=self._run, name=f"watch-{kind.plural}", daemon=True).start()

    def revision(self) -> int:
        """Rises with each change that `read` can see. Raises while the copy may be out of date."""
        self._tried.wait()
        with self._lock:
            if self._error is not None:
                raise self._error.with_traceback(None)
            # Checked here because the watch's thread may not have noticed yet, for example after a suspend.
            if uptime() - self._heard_at > client.SILENCE_SECONDS:
                raise ClusterError(f"the watch of {self._kind.plural} has gone silent")
            return self._revision

    def items(self) -> list[_T]:
        with self._lock:
            return list(self._items.values())

    def copy(self) -> Copy[_T]:
        """The same object until an item changes, or a new list is made. Raises as `revision` does."""
        self.revision()
        with self._lock:
            self._copy = self._copy or Copy(dict(self._items), self._version, self._listed_at)
            return self._copy

    def stop(self) -> None:
        self._stopped.set()
        self._fail(ClusterError("the watch was stopped"))

    def _run(self) -> None:
        pause = 0.0
        while not self._stopped.wait(pause):
            try:
                version, was_empty = self._relist()
                # The short wait keeps a server that ends every watch at once from making us spin.
                while not self._stopped.wait(0.1):
                    version, pause = self._follow(version), 0.0
                    # List again: if the list was wrongly empty, no event would bring the missing resources.
                    if was_empty or uptime() - self._listed_at > self._most_age:
                        break
            except SparehostError as error:
                self._fail(error)
                pause = min(pause * 2 or 0.25, _LONGEST_PAUSE)
            except Exception as error:
                log.exception("The watch of %s failed", self._kind.plural)
                self._fail(ClusterError(f"the watch of {self._kind.plural} failed: {error!r}"))
                pause = _LONGEST_PAUSE

    def _relist(self) -> tuple[str, bool]:
        """The version to watch from, and whether the list was empty."""
        items, version, began, is_empty = list_copy(self._cluster, self._kind, self._read)
        self._check(self._items, items)
        self._empty_lists = self._empty_lists + 1 if self._items and is_empty else 0
        # A list that is suddenly empty is usually a fault. It may be true, though, so we accept it in the end.
        if 0 < self._empty_lists < _EMPTY_LISTS_TO_BELIEVE:
            raise ClusterError(f"the cluster suddenly lists no {self._kind.kind}, after {len(self._items):,} before")
        with self._lock:
            self._revision += items != self._items
            self._items, self._error, self._heard_at = dict(items), None, uptime()
            self._version, self._listed_at, self._copy = version, began, None
        self._tried.set()
        return version, is_empty

    def _follow(self, since: str) -> str:
        version, started = since, uptime()
        for event, resource in self._cluster.watch(self._kind.path, since):
            version, self._heard_at = resource["metadata"]["resourceVersion"], uptime()
            if event == "BOOKMARK":
                continue
            name = resource["metadata"]["name"]
            item = None if event == "DELETED" else self._read(fields_of(self._kind, resource))
            with self._lock:
                if item == self._items.get(name):
                    continue
                self._revision += 1
                self._version, self._copy = version, None
                if item is None:
                    self._items.pop(name, None)
                else:
                    self._items[name] = item
        if version == since and uptime() - started < client.WATCH_SECONDS / 2:
            raise ClusterError(f"the cluster ended the watch of {self._kind.plural} early")
        self._heard_at = uptime()
        return version

    def _fail(self, error: SparehostError) -> None:
        with self._lock:
            self._error = error
        self._tried.set()
