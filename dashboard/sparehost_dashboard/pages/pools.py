"""The server groups, and whether one failure would take down more members than a group's limit."""

from collections import Counter

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.report import Pool, Status
from sparehost.text import counted, shortened
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import VMNames, group_link, titled
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import agreeing, as_known

_POOLS_ON_A_PAGE = 25
_COLUMNS = (
    Column("Pool"),
    Column("One failure"),
    Column("Members", "number"),
    Column("Most on one host"),
    Column("Most in one domain"),
    Column("Why", "prose"),
)
_EVACUATE = "Evacuate or repair each host that is down. Its page has the steps."
_REMEDY = "To fix a violated pool, migrate members away from the host or domain that has the most of them."


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    try:
        pools = reading.ask("pools", dict[str, Pool])
    except ExporterError:
        if not snapshot.violated_pools:
            raise
        pools, lead = (
            snapshot.violated_pools,
            "Only the violated pools are shown, because the others cannot be read now.",
        )
    else:
        lead = _summary(pools)
    wanted = view["q"].strip().lower()
    chosen = {id_: pool for id_, pool in pools.items() if wanted in id_.lower() or wanted in (pool.name or "").lower()}
    if view["id"]:
        if view["id"] not in pools:
            return ui.not_found("pool", view["id"], None, ui.button("Show all pools", url("pools")))
        return _one(reading, snapshot, view, view["id"], pools[view["id"]])
    if wanted and len(chosen) == 1:
        return _one(reading, snapshot, view, *chosen.popitem())
    title = ui.heading("Pools", as_known(lead, reading.stale))
    if not pools:
        return Page("Pools", [title, ui.message("The inventory lists no server group.")])
    return Page("Pools", [title, ui.name_filter(view, "Filter by pool"), _list(chosen, view)])


def _summary(pools: dict[str, Pool]) -> str:
    known = [pool for pool in pools.values() if pool.known]
    violated, lead = sum(pool.violated or pool.degraded for pool in known), "Each server group is a pool."
    if hit := sum(pool.down > 0 for pool in known):
        lead += f" {counted(hit, 'pool')} {agreeing(hit, 'has', 'have')} members that are down."
    if violated:
        return f"{lead} {violated:,} of {counted(len(known), 'pool')} would lose too many members in one failure."
    return f"{lead} None of {counted(len(known), 'pool')} is over a limit." if known else lead


def _list(pools: dict[str, Pool], view: View) -> Component:
    chosen = sorted(pools.items(), key=_worst_first)
    if not chosen:
        return ui.message(f"No pool matches {shortened(view['q'], 80)!r}.", ui.button("Show all pools", url("pools")))
    shown, pager = ui.paged(view, chosen, _POOLS_ON_A_PAGE, "pools")
    remedy = ui.note(_REMEDY) if any(pool.violated for _, pool in shown) else None
    return html.Section([ui.table(_COLUMNS, (_row(*item) for item in shown), "pools"), remedy, pager], className="card")


def _worst_first(item: tuple[str, Pool]) -> tuple[bool, bool, bool, bool, float, str]:
    name, pool = item
    largest_loss = max(pool.max_on_one_host, pool.max_in_one_domain) / (pool.members or 1)
    return not pool.degraded, not pool.violated, not pool.down, pool.known, -largest_loss, pool.name or name


def _row(name: str, pool: Pool) -> Row:
    host, domain = pool.fullest_host, pool.fullest_domain
    scenario = {"domain": domain} if domain and not _is_over(pool.max_on_one_host, pool.host_limit) else {"fail": host}
    what_if: list[Content] = [" ", html.A("What if?", href=url("what-if", **scenario))] if pool.violated else []
    return Row(
        [
            [group_link(name, pool.name), html.P(pool.policy, className="soft tight")],
            ui.pill(*_state(pool)),
            f"{pool.members:,}",
            _most(pool.max_on_one_host, pool.host_limit, ui.host_link(host)) if host else None,
            _most(pool.max_in_one_domain, pool.domain_limit, ui.domain_link(domain)) if domain else None,
            html.P([pool.explanation, *what_if]),
        ]
    )


def _state(pool: Pool) -> tuple[str, Status]:
    if pool.down:
        return f"{pool.down:,} down", Status.DOWN if pool.degraded or pool.violated else Status.PARTIAL
    if pool.violated:
        return "loses too many", Status.UNPROTECTED
    if not pool.known:
        return "no such group", Status.PARTIAL
    if pool.host_limit is None or not pool.members:
        return "no limit" if pool.members else "no members", Status.IDLE
    return "within limits", Status.PROTECTED


def _one(reading: Reading, snapshot: Snapshot, view: View, group: str, pool: Pool) -> Page:
    text, tone = _state(pool)
    limits = ui.facts(
        Policy=pool.policy,
        Members=f"{pool.members:,}",
        Most_on_one_host="no limit" if pool.host_limit is None else f"{pool.host_limit:,}",
        Most_in_one_domain="no limit" if pool.domain_limit is None else f"{pool.domain_limit:,}",
    )
    heading = ui.heading(
        [titled(group, pool.name), ui.pill(text, tone)], above="Pool", aside=ui.button("All pools", url("pools"))
    )
    remedies = [_EVACUATE if pool.down else None, _REMEDY if pool.violated else None]
    verdict = ui.verdict_box(tone, html.H2(as_known(pool.explanation, reading.stale)), *remedies)
    members = _members(snapshot, view, pool, VMNames.in_groups(reading, [group])) if pool.members else None
    return Page(pool.name or group, [heading, verdict, members, ui.card("What it allows", limits)])


def _members(snapshot: Snapshot, view: View, pool: Pool, names: VMNames) -> Component:
    """A row for each host. The hosts that are down come first, and then the fullest domains."""

    def worst_first(host: str) -> tuple[bool, int, str, int, str]:
        domain = domain_of.get(host, "")
        return not snapshot.hosts[host].is_down, -in_domain[domain], domain, -len(on_host[host]), host

    def row(host: str) -> Row:
        domain, vms, verdict = domain_of.get(host), on_host[host], snapshot.hosts[host]
        down = ui.badge(verdict) if verdict.is_down else None
        return Row(
            [
                [html.P(names.link(vm)) for vm in sorted(vms, key=names.text)],
                _most(in_domain[domain], pool.domain_limit, ui.domain_link(domain)) if domain else "none",
                _most(len(vms), pool.host_limit, html.Span([ui.host_link(host), " ", down])),
                None if verdict.is_down else html.A("What if it fails?", href=url("what-if", fail=host)),
            ]
        )

    on_host: dict[str, list[str]] = {}
    for vm in names.known.values():
        if vm.host in snapshot.hosts:
            on_host.setdefault(vm.host, []).append(vm.id)
    if not on_host:
        return ui.card("Its members", ui.note("The exporter does not list them now."))
    domain_of = {host: name for name, domain in snapshot.domains.items() for host in domain.hosts}
    in_domain = Counter(domain_of[host] for host, vms in on_host.items() if host in domain_of for _ in vms)
    shown, pager = ui.paged(view, sorted(on_host, key=worst_first), _POOLS_ON_A_PAGE, "hosts")
    columns = [Column("Members"), Column("In its domain"), Column("On its host"), Column("Try", "tight")]
    return ui.card("Its members", ui.table(columns, map(row, shown), "members"), pager)


def _is_over(count: int, limit: int | None) -> bool:
    return limit is not None and count > limit


def _most(count: int, limit: int | None, place: Content) -> list[Content]:
    figure = html.B(f"{count:,}", className="alarm" if _is_over(count, limit) else "")
    return [
        html.P([figure, html.Span(", no limit" if limit is None else f", limit {limit:,}", className="soft")]),
        place,
    ]
