"""The built-in rules, with a switch that breaks them."""

from collections.abc import Callable

from sparehost.errors import SchedulerError
from sparehost.model.answers import Answers
from sparehost.model.fleet import Fleet
from sparehost.scheduler.base import Progress
from sparehost.scheduler.builtin import BuiltinScheduler


class DemoScheduler(BuiltinScheduler):
    def __init__(self, observe: Callable[[str, float], None]) -> None:
        self._observe = observe
        self.broken = False

    def ask(self, fleet: Fleet, progress: Progress | None = None) -> Answers:
        if self.broken:
            self._observe("503", 0)
            raise SchedulerError("the demo's scheduler answered 503: it was broken on purpose")
        return super().ask(fleet, progress)
