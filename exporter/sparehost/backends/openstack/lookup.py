"""A read that we can do without. Its answers are kept, and after a failure it is not tried again for a while."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Generic, NamedTuple, TypeVar

from sparehost.backends.openstack.client import NOT_FOR_US
from sparehost.errors import CloudError

PAUSE_AFTER_FAILURE = 60.0

_T = TypeVar("_T")


class Found(NamedTuple, Generic[_T]):
    known: Mapping[str, _T] = {}
    unread: Set[str] = frozenset()
    """What is known of these is missing or out of date."""
    failure: str | None = None


class _Entry(NamedTuple, Generic[_T]):
    stamp: object
    read_at: float
    value: _T


class Lookup(Generic[_T]):
    def __init__(
        self,
        fetch: Callable[[Sequence[str]], Iterable[tuple[str, _T]]],
        most_age: float,
        pause_after_refusal: float = 0.0,
    ) -> None:
        self._fetch, self._most_age = fetch, most_age
        self._pause_after_refusal = pause_after_refusal
        self._entries: dict[str, _Entry[_T]] = {}
        self._failure: str | None = None
        self._not_before = -math.inf

    def read(self, stamps: Mapping[str, object]) -> Found[_T]:
        """Fetches each key that is new, old, or has another stamp than before."""
        now = time.monotonic()
        entries = self._entries = {key: entry for key, entry in self._entries.items() if key in stamps}

        def changed(key: str) -> bool:
            return key not in entries or entries[key].stamp != stamps[key]

        due = [key for key in stamps if changed(key) or now - entries[key].read_at > self._most_age]
        if due and now >= self._not_before:
            self._failure = None
            try:
                for key, value in self._fetch(due):
                    entries[key] = _Entry(stamps[key], now, value)
            except (CloudError, LookupError, TypeError, ValueError, AttributeError) as error:
                self._failure = str(error) if isinstance(error, CloudError) else "the answer is malformed"
                refused = isinstance(error, CloudError) and error.status in NOT_FOR_US
                self._not_before = time.monotonic() + max(PAUSE_AFTER_FAILURE, self._pause_after_refusal * refused)
        unread = set(filter(changed, due))
        return Found({key: entry.value for key, entry in entries.items()}, unread, self._failure if unread else None)
