"""A part that runs beside the controller, and has its own metrics and problems."""

from collections.abc import Sequence
from typing import Protocol

from sparehost.report.activity import Problem


class Attachment(Protocol):
    """Both are called for each scrape, so neither may wait."""

    def metrics(self) -> bytes: ...

    def problems(self) -> Sequence[Problem]: ...
