"""The two rows of links above every page: what the reader wants to do, and then the pages for that."""

from typing import NamedTuple

from dash import html
from dash.development.base_component import Component

from sparehost_dashboard.feed import Reading
from sparehost_dashboard.urls import url
from sparehost_dashboard.widgets import attributes


class Group(NamedTuple):
    title: str
    pages: dict[str, str]
    """The titles by path. The group's link leads to the first."""
    details: tuple[str, ...] = ()
    """The pages of one thing, to which only a list or the search leads."""


_GROUPS = (
    Group("Overview", {"": "Overview"}),
    Group("Look back", {"incidents": "Incidents", "events": "Events"}, ("incident",)),
    Group(
        "Fix risks",
        {
            "unprotected": "Unprotected",
            "advice": "Advice",
            "pools": "Pools",
            "masakari": "Masakari",
            "caveats": "Caveats",
        },
    ),
    Group("What if", {"what-if": "What if"}),
    Group(
        "Explore",
        {"graph": "Graph", "spares": "Spares", "domains": "Domains"},
        ("host", "vm", "partition", "domain", "search"),
    ),
    Group("Troubleshooting", {"troubleshooting": "Reasons and symptoms", "docs": "Runbooks and guides"}),
)
PAGES = tuple(path for group in _GROUPS for path in group.pages)
DETAILS = tuple(path for group in _GROUPS for path in group.details)


def group_links(page: str) -> list[Component]:
    current = _group_of(page)
    return [_link(group.title, next(iter(group.pages)), "true" if group is current else None) for group in _GROUPS]


def page_links(reading: Reading, page: str) -> Component | None:
    """The pages of the current group, for the cloud at hand."""
    group = _group_of(page)
    if group is None or len(group.pages) == 1:
        return None
    titles = dict(group.pages)
    if "unprotected" in titles and reading.status and not reading.status.wants_spares:
        titles["unprotected"] = "Recovery"
    if not (reading.snapshot and reading.snapshot.masakari):
        titles.pop("masakari", None)
    links = [_link(title, path, "page" if path == _first_part(page) else None) for path, title in titles.items()]
    return html.Nav(links, **attributes(aria_label=group.title))


def _group_of(page: str) -> Group | None:
    return next((group for group in _GROUPS if _first_part(page) in (*group.pages, *group.details)), None)


def _first_part(page: str) -> str:
    return page.partition("/")[0]


def _link(title: str, path: str, current: str | None) -> Component:
    return html.A(title, href=url(path), **attributes(aria_current=current))
