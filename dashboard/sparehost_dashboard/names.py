"""VMs, projects and server groups by name, with the id beside it. The report has only ids, so pages ask for names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.model.names import named
from sparehost.report.details import NamedVM
from sparehost.text import printable
from sparehost_dashboard.feed import Reading
from sparehost_dashboard.urls import url
from sparehost_dashboard.widgets import Content, joined

_IN_ONE_REQUEST = 100
"""Keeps the URL below the 8 KiB that proxies allow."""


def vm_link(vm_id: str, name: str | None = None) -> Component:
    return _link(url("vm", id=vm_id), vm_id, name)


def project_link(project: str, name: str | None = None) -> Component:
    return _link(url("search", project=project), project, name)


def group_link(group: str, name: str | None = None) -> Component:
    return _link(url("pools", id=group), group, name)


def titled(identifier: str, name: str | None) -> Content:
    """For a heading."""
    return _with_id(html.Bdi(printable(name)), identifier) if name and name != identifier else identifier


def _link(href: str, identifier: str, name: str | None) -> Component:
    if not name or name == identifier:
        return html.A(identifier, href=href, className="name")
    return _with_id(html.A(printable(name), href=href, className="name"), identifier)


def _with_id(name: Component, identifier: str) -> Component:
    return html.Span([name, " ", html.Span(f"({identifier})", className="id")], className="named")


@dataclass(frozen=True)
class VMNames:
    """Ask once for all the VMs that a page shows. One that the exporter does not know is shown by its id."""

    known: Mapping[str, NamedVM]

    @classmethod
    def of(cls, reading: Reading, ids: Iterable[str]) -> Self:
        return cls(_ask(reading, "id", ids))

    @classmethod
    def on_hosts(cls, reading: Reading, hosts: Iterable[str]) -> Self:
        """Fewer requests, where most VMs of these hosts are wanted."""
        return cls(_ask(reading, "host", hosts))

    @classmethod
    def in_groups(cls, reading: Reading, groups: Iterable[str]) -> Self:
        return cls(_ask(reading, "group", groups))

    def name(self, vm_id: str) -> str | None:
        return self.known[vm_id].name if vm_id in self.known else None

    def text(self, vm_id: str) -> str:
        return named(vm_id, self.name(vm_id))

    def link(self, vm_id: str) -> Component:
        return vm_link(vm_id, self.name(vm_id))

    def links(self, ids: Sequence[str], most: int = 3) -> list[Content]:
        rest = f" and {len(ids) - most:,} more" if len(ids) > most else None
        return [*joined(map(self.link, ids[:most])), rest]


def _ask(reading: Reading, parameter: str, values: Iterable[str]) -> dict[str, NamedVM]:
    wanted = sorted(set(values))
    known: dict[str, NamedVM] = {}
    for start in range(0, len(wanted), _IN_ONE_REQUEST):
        query = {parameter: tuple(wanted[start : start + _IN_ONE_REQUEST])}
        try:
            known |= {vm.id: vm for vm in reading.ask("vms", list[NamedVM], **query)}
        except ExporterError as error:
            # An older exporter lacks the route. Without an exporter, the last answers may still be there.
            if error.status == HTTPStatus.NOT_FOUND or reading.error is None:
                break
    return known
