"""The pages, by their path."""

import logging
from collections.abc import Callable

from sparehost.errors import ExporterError, InputError
from sparehost.text import shortened, suggestion
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.navigation import PAGES
from sparehost_dashboard.pages import (
    advice,
    caveats,
    docs,
    domains,
    events,
    graph,
    host,
    incident,
    incidents,
    masakari,
    overview,
    partition,
    pools,
    spares,
    troubleshooting,
    unprotected,
    vm,
    whatif,
)
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Content, Page
from sparehost_dashboard.words import sentence

log = logging.getLogger(__name__)

_PAGES_OF_A_PLAN: dict[str, Callable[[Reading, Snapshot, View], Page]] = {
    "": overview.page,
    "graph": graph.page,
    "unprotected": unprotected.page,
    "host": host.page,
    "partition": partition.page,
    "search": host.search,
    "what-if": whatif.page,
    "spares": spares.page,
    "domains": domains.page,
    "domain": domains.one,
    "pools": pools.page,
    "caveats": caveats.page,
    "masakari": masakari.page,
    "advice": advice.page,
    "vm": vm.page,
}
_OTHER_PAGES: dict[str, Callable[[Reading, View], Page]] = {
    "troubleshooting": troubleshooting.page,
    "incidents": incidents.page,
    "incident": incident.page,
    "events": events.page,
}


def render(reading: Reading, view: View) -> Page:
    """Never raises, because a failed refresh would leave old verdicts on the screen."""
    try:
        return _render(reading, view)
    except InputError as error:
        return _error_page(
            "This link does not match the fleet", str(error), ui.button("Clear the filters", url(view.page))
        )
    except ExporterError as error:
        return _error_page("This page needs an answer from the exporter", sentence(str(error)))
    except Exception:
        log.exception("A bug stopped the page %r from being drawn", view.page)
        return _error_page(
            "This page could not be drawn", "This is a bug in sparehost. See the dashboard's log for details."
        )


def _render(reading: Reading, view: View) -> Page:
    if view.page in _OTHER_PAGES:
        return _OTHER_PAGES[view.page](reading, view)
    if view.page.partition("/")[0] == "docs":
        return docs.page(view)
    if view.page not in _PAGES_OF_A_PLAN:
        hint = suggestion(view.page, [*_PAGES_OF_A_PLAN, *_OTHER_PAGES, *PAGES]) or "."
        return _error_page("No such page", f"There is no page {shortened(view.page, 80)!r}{hint}")
    if reading.snapshot is None:
        return overview.without_a_plan(reading, view)
    return _PAGES_OF_A_PLAN[view.page](reading, reading.snapshot, view)


def _error_page(title: str, text: str, link: Content = None) -> Page:
    return Page(title, [ui.heading(title), ui.message(text, link or ui.button("Go to the overview", url("")))])
