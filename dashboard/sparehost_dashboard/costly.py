"""Questions that cost the exporter seconds in a large fleet. An open page must not keep it from healing."""

import threading
import time
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from sparehost.client import ExporterClient
from sparehost.errors import ExporterError

_T = TypeVar("_T")
_REST_PER_SECOND_OF_WORK, _LONGEST_REST = 10, 120.0
_SECONDS_A_PAGE_WAITS = 1.0
_MOST_KEPT, _MOST_AT_ONCE = 16, 2


class Answer(NamedTuple, Generic[_T]):
    value: _T
    age: float | None
    """Seconds since it was asked for, if the report has changed since."""


@dataclass
class _Question:
    asking: threading.Thread | None = None
    outcome: Any = None
    """The last answer, or an ExporterError."""
    revision: str | None = None
    asked_at: float = 0.0
    rests_until: float = 0.0

    @property
    def under_way(self) -> bool:
        return self.asking is not None and self.asking.is_alive()

    def answers(self, revision: str | None) -> bool:
        return revision is not None and revision == self.revision


class CostlyQuestions:
    """Each is asked in the background, and again only after a rest in proportion to what it took."""

    def __init__(self, client: ExporterClient) -> None:
        self._client = client
        self._lock = threading.Lock()
        self._questions: dict[object, _Question] = {}

    def ask(self, revision: str | None, path: str, shape: type[_T], **query: str) -> Answer[_T] | None:
        """None while the first answer is being worked out."""
        with self._lock:
            key = (path, *query.items())
            question = self._questions[key] = self._questions.pop(key, _Question())
            busy = sum(other.under_way for other in self._questions.values())
            due = not question.answers(revision) and time.monotonic() >= question.rests_until
            if due and not question.under_way and busy < _MOST_AT_ONCE:
                if isinstance(question.outcome, ExporterError):
                    question.outcome = None
                arguments = question, revision, path, shape, query
                question.asking = threading.Thread(target=self._fetch, args=arguments, daemon=True)
                question.asking.start()
            if len(self._questions) > _MOST_KEPT:
                del self._questions[next(key for key, other in self._questions.items() if not other.under_way)]
        if question.asking is not None:
            question.asking.join(_SECONDS_A_PAGE_WAITS)
        with self._lock:
            if isinstance(question.outcome, ExporterError):
                raise ExporterError(str(question.outcome), question.outcome.status)
            age = None if question.answers(revision) else time.monotonic() - question.asked_at
            return None if question.outcome is None else Answer(question.outcome, age)

    def _fetch(
        self, question: _Question, revision: str | None, path: str, shape: type[object], query: dict[str, str]
    ) -> None:
        started = time.monotonic()
        try:
            outcome = self._client.get(path, shape, **query)
        except ExporterError as error:
            outcome, revision = error, None
        with self._lock:
            now = time.monotonic()
            question.outcome, question.revision, question.asked_at = outcome, revision, started
            question.rests_until = now + min(_REST_PER_SECOND_OF_WORK * (now - started), _LONGEST_REST)
