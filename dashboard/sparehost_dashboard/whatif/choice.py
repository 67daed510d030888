"""Choosing the hosts and domains that fail. The choice lives in the URL."""

import re
from collections.abc import Sequence
from typing import NamedTuple, Self

from dash import html
from dash.development.base_component import Component

from sparehost.text import counted, listed, shortened
from sparehost_dashboard.feed import Snapshot
from sparehost_dashboard.pages.matches import likeliest
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Content, card, form, note

_MOST_OFFERS, _MOST_CHIPS = 12, 30
_MOST_ADDED_AT_ONCE = 100
"""Each makes the URL longer, and proxies refuse long ones."""


class Choice(NamedTuple):
    hosts: tuple[str, ...]
    domains: tuple[str, ...]
    sought: str = ""
    """Typed text that names nothing exactly."""

    @classmethod
    def of(cls, view: View, snapshot: Snapshot) -> Self:
        """Typed or pasted names count as chosen, but only if every one of them is known, and known as one thing."""
        choice, text = cls(view.every("fail"), view.every("domain")), view["q"].strip()
        for names in ([text], _names(text)):
            if names and all((name in snapshot.hosts) != (name in snapshot.domains) for name in names):
                return choice.plus(
                    [n for n in names if n in snapshot.hosts], [n for n in names if n in snapshot.domains]
                )
        return choice._replace(sought=text)

    def plus(self, hosts: Sequence[str] = (), domains: Sequence[str] = ()) -> Self:
        return type(self)(tuple(dict.fromkeys([*self.hosts, *hosts])), tuple(dict.fromkeys([*self.domains, *domains])))

    @property
    def url(self) -> str:
        return url("what-if", fail=self.hosts, domain=self.domains)


def picker(choice: Choice, snapshot: Snapshot) -> list[Component]:
    field = form(choice.url, "q", "Host or domain, or a part of it", choice.sought, "Add")
    question = card("What fails?", html.Div(field, className="picker"), kind="question")
    rows = [_chosen(choice), *(_offers(choice, snapshot) if choice.sought else ())]
    return [question, html.Section(rows, className="card answer picker", role="status")]


def _names(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", text)


def _row(title: str, *chips: Content) -> Component:
    return html.Div([html.Span(title, className="label"), *chips], className="chips")


def _chosen(choice: Choice) -> Component:
    def chip(text: str, *, host: str | None = None, domain: str | None = None) -> Component:
        rest = Choice(tuple(h for h in choice.hosts if h != host), tuple(d for d in choice.domains if d != domain))
        return html.A(shortened(text, 80), href=rest.url, className="chip removable", title="Remove")

    if not (choice.hosts or choice.domains):
        return note("Add any number of hosts and domains. Several names can be pasted at once.")
    chips = [chip(f"domain {name}", domain=name) for name in choice.domains[:_MOST_CHIPS]]
    chips += [chip(name, host=name) for name in choice.hosts[-_MOST_CHIPS:]]
    hidden = len(choice.hosts) + len(choice.domains) - len(chips)
    more = html.Span(f"and {hidden:,} more", className="soft") if hidden else None
    return _row("Failing", *chips, more, html.A("Clear", href=url("what-if"), className="clear"))


def _offers(choice: Choice, snapshot: Snapshot) -> list[Component]:
    def offer(text: str, hosts: Sequence[str] = (), domains: Sequence[str] = ()) -> Component:
        return html.A(text, href=choice.plus(hosts, domains).url, className="chip addable")

    wanted = choice.sought.lower()
    hosts = sorted(name for name in snapshot.hosts if wanted in name.lower())
    domains = sorted(name for name, domain in snapshot.domains.items() if wanted in name.lower() and domain.hosts)
    rows: list[Component] = []
    if not (hosts or domains):
        unknown = [n for n in _names(choice.sought) if n not in snapshot.hosts and n not in snapshot.domains]
        names = listed([repr(shortened(name, 80)) for name in unknown or [choice.sought]])
        rows.append(html.P(f"No host or domain matches {names}, so nothing was added.", className="alarm"))
        if len(_names(choice.sought)) == 1 and (
            meant := likeliest(choice.sought, [*snapshot.hosts, *snapshot.domains])
        ):
            rows.append(
                _row("Perhaps", offer(meant, [meant]) if meant in snapshot.hosts else offer(meant, (), [meant]))
            )
    if domains:
        rows.append(_row("Domains", *(offer(name, (), [name]) for name in domains[:_MOST_OFFERS])))
    if hosts:
        everyone = offer(f"all {counted(len(hosts), 'host')}", hosts) if 1 < len(hosts) <= _MOST_ADDED_AT_ONCE else None
        rows.append(_row("Hosts", everyone, *(offer(name, [name]) for name in hosts[:_MOST_OFFERS])))
    if max(len(hosts), len(domains)) > _MOST_OFFERS:
        rows.append(
            note(f"Of {len(hosts) + len(domains):,} matches, only the first are shown. Type more to narrow them.")
        )
    return rows
