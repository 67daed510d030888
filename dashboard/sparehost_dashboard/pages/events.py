"""What changed, and why."""

from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Page


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    raise NotImplementedError
