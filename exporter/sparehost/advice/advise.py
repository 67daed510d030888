"""The search for advice."""

from collections.abc import Callable
from typing import NamedTuple

from sparehost.report.advice import Advice, Goal
from sparehost.verdict.judge import Judgement


class Wish(NamedTuple):
    goal: Goal = Goal.RECOVERY
    models: tuple[str, ...] = ()
    """Hosts like these can still be bought. Without any, a host like each one can."""
    buy: bool = True
    """False to advise no new host."""


def advise(today: Judgement, wish: Wish, go_on: Callable[[Advice], bool] = lambda so_far: True) -> Advice:
    """`go_on` gets the advice so far, often. If it says False, that is the result."""
    raise NotImplementedError
