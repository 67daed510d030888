"""Puts the host monitor together."""

from contextlib import ExitStack

from sparehost.config.settings import Settings
from sparehost.control.wiring import Wiring


def attach_monitor(settings: Settings, wiring: Wiring, stack: ExitStack) -> None:
    pass
