"""The parts of a pass that are timed."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from enum import StrEnum


class Step(StrEnum):
    COLLECT = "collect"
    DISCOVER = "discover"
    GROUP = "group"
    SEPARATE = "separate"
    PICK = "pick"
    MAKE_READY = "make-ready"


StepTimer = Callable[[Step], AbstractContextManager[object]]
"""The planner only says which step it is in. The clock stays with the caller."""

UNTIMED: StepTimer = nullcontext
