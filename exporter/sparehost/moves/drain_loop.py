"""The thread that holds and drains spares in Nova."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.errors import SparehostError
from sparehost.metrics.counters import Counters
from sparehost.moves.drain_progress import CATCHING_UP, paused
from sparehost.moves.drainer import Drainer, Migrations
from sparehost.moves.holds import Change, Holder
from sparehost.moves.switches import unknown_zones
from sparehost.ports.compute import Compute
from sparehost.ports.inbox import DrainNews, Inbox
from sparehost.ports.store import Leadership, ReservationSource, StateStore
from sparehost.verdict.judge import Judgement

log = logging.getLogger(__name__)

TICK_SECONDS = 1.0
RETRY_SECONDS = 5.0


class DrainLoopParts(NamedTuple):
    nova: Compute
    store: ReservationSource
    state: StateStore
    leadership: Leadership
    inbox: Inbox
    metrics: Counters
    enforced_by_cortex: bool
    trusted: Callable[[], Judgement | None]
    """The latest report, or None while it is not safe to act on."""
    latest: Callable[[], Judgement | None]
    """The same, however old it is."""
    look_again: Callable[[], None]
    """Tells the inventory that the cloud has changed."""


class DrainLoop:
    def __init__(self, parts: DrainLoopParts, settings: Settings) -> None:
        self._parts = parts
        self._settings = settings
        self._term: int | None = None
        self._workers: tuple[Holder, Drainer] | None = None

    def run(self, stopped: threading.Event) -> None:
        while not stopped.wait(RETRY_SECONDS if self._parts.inbox.news.problem else TICK_SECONDS):
            self.tick(time.time())

    def tick(self, now: float) -> None:
        inbox, term = self._parts.inbox, self._parts.leadership.term()
        try:
            news = DrainNews() if term is None else self._work(term, now)
        except SparehostError as error:
            news = _interrupted(inbox.news, str(error))
        except Exception as error:
            log.exception("Holding or draining failed because of a bug")
            news = _interrupted(inbox.news, f"internal error: {error!r}")
        inbox.news = news

    def _work(self, term: int, now: float) -> DrainNews:
        parts, settings = self._parts, self._settings
        if self._workers is None or self._term != term:  # Another leader may have held and migrated meanwhile.
            migrations = Migrations(parts.nova, parts.state, parts.inbox, parts.metrics, settings.move_timeout)
            drainer = Drainer(migrations, settings, enforced_by_cortex=parts.enforced_by_cortex)
            self._term, self._workers = (
                term,
                (Holder(parts.nova, parts.store, parts.state, parts.inbox, settings), drainer),
            )
        (holder, drainer), problem, landings = self._workers, None, parts.inbox.news.landings
        trusted = parts.trusted()
        judgement = trusted or parts.latest()
        try:
            if judgement:
                holder.catch_up(judgement, now)
                landings, changes = holder.needs_of_down_hosts(judgement)
                # The claims go first, so that a VM that comes to an enabled landing cannot cost a host its landing.
                parts.inbox.news = replace(parts.inbox.news, landings=landings)
                problem = self._make(changes)
            if drainer.migrations.follow(now):
                parts.look_again()
            if trusted is None:
                ours = [drain.spare for drain in drainer.own_drains(judgement)] if judgement else []
                moving, progress = frozenset(drainer.migrations.running), dict.fromkeys(ours, CATCHING_UP)
                return DrainNews(progress, moving, problem=problem, landings=landings, catching_up=True)
            problem = self._make(holder.upkeep(trusted, drainer.migrating(trusted, now), now)) or problem
        finally:
            if parts.leadership.term() == term:
                holder.stored.save_if_changed()
        news = drainer.advance(trusted, now, holder.unheld)
        return replace(news, problem=problem or unknown_zones(settings, trusted.report.zones), landings=landings)

    def _make(self, changes: Iterable[Change]) -> str | None:
        """One host that cannot be held does not stop the others. Returns the last error."""
        changed, problem = False, None
        for host, make in changes:
            if self._parts.leadership.term() is None:
                break
            try:
                changed |= make()
            except SparehostError as error:
                problem = f"cannot hold or release {host}: {error}"
        if changed:
            self._parts.look_again()
        return problem


def _interrupted(news: DrainNews, problem: str) -> DrainNews:
    """The last sentences may say that VMs are moving, which we no longer know."""
    return replace(news, problem=problem, progress=dict.fromkeys(news.progress, paused(f"of an error: {problem}")))
