"""Keeps the what-if answers for as long as their report is the latest."""

import threading
from collections.abc import Callable
from fractions import Fraction
from functools import cache, lru_cache, partial
from typing import NamedTuple

from sparehost.report.whatif import Sizing, WorstCases
from sparehost.verdict.judge import Judgement
from sparehost.whatif.failures import Simulator
from sparehost.whatif.sizing import size_up
from sparehost.whatif.worst import worst_cases

MOST_SIZINGS = 32


class _Answers(NamedTuple):
    simulator: Simulator
    worst: Callable[[], WorstCases]
    sizing: Callable[[Fraction | None, int | None], Sizing]


class WhatIfCache:
    """Costly questions take turns, so that many viewers of one page cause the work once."""

    def __init__(self) -> None:
        self._latest: _Answers | None = None
        self._renewing = threading.Lock()
        self._ranking = threading.Lock()
        self._planning = threading.Lock()

    def simulator(self, judgement: Judgement) -> Simulator:
        return self._answers(judgement).simulator

    def worst(self, judgement: Judgement) -> WorstCases:
        answers = self._answers(judgement)
        with self._ranking:
            return answers.worst()

    def sizing(self, judgement: Judgement, ratio: Fraction | None, minimum: int | None) -> Sizing:
        answers = self._answers(judgement)
        with self._planning:
            return answers.sizing(ratio, minimum)

    def _answers(self, judgement: Judgement) -> _Answers:
        with self._renewing:
            if self._latest is None or self._latest.simulator.judgement is not judgement:
                simulator = Simulator(judgement)
                sizing = lru_cache(MOST_SIZINGS)(partial(size_up, judgement, judgement.cover.stored))
                self._latest = _Answers(simulator, cache(partial(worst_cases, simulator)), sizing)
            return self._latest
