"""Finding a host by its name, or by the id of a VM on it."""

from dataclasses import replace

from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.pages import host
from sparehost_dashboard.pages.matches import find, matches
from sparehost_dashboard.urls import View
from sparehost_dashboard.widgets import Page


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    """An exact match needs no further click."""
    text = view["q"].strip()
    found = find(reading, snapshot, text)
    if found and (found[0].vm or found[0].host).lower() == text.lower():
        query = {"name": found[0].host, "vm": found[0].vm or ""}
        return host.page(reading, snapshot, replace(view, page="host", query=query))
    return matches(reading, snapshot, text, "Search")
