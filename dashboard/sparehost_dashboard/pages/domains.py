"""The failure domains: all of them, and each by itself."""

from collections import Counter
from collections.abc import Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.report.report import Domain, Spare, Status
from sparehost.text import counted, shortened
from sparehost_dashboard import risks
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.pages.search import likeliest
from sparehost_dashboard.pages.spares import spare_table, worst_first
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import agreeing, as_known

_ROWS_ON_A_PAGE, _SPARES_ON_A_PAGE = 25, 8
_WHY_MISPLACED_SPARES_STAY = (
    "Each stays until its replacement is ready. "
    "If one stays long, the replacement is still being drained, or there is none."
)


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    domains = snapshot.domains
    if not domains:
        how = ui.advice("Set --failure-domain-label to the host label that names the domain, such as the rack.")
        return Page(
            "Domains", [ui.heading("Failure domains"), ui.message("No host is known to be in a failure domain.", how)]
        )
    misplaced = sorted((spare for spare in snapshot.spares.values() if spare.misplaced), key=worst_first)
    shown, pager = ui.paged(view, misplaced, _SPARES_ON_A_PAGE, "spares", "spares")
    why = ui.soft(_WHY_MISPLACED_SPARES_STAY)
    sections = [
        ui.heading("Failure domains", as_known(_summary(snapshot), reading.stale)),
        ui.card("Misplaced spares", why, spare_table(shown, snapshot, reading.now), pager, kind="problem pending")
        if shown
        else None,
        ui.name_filter(view, "Filter by domain name"),
        _domains(snapshot, view, Counter(spare.domain for spare in misplaced)),
    ]
    return Page("Domains", sections)


def one(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    name = view["name"]
    if (domain := snapshot.domains.get(name)) is None:
        meant = likeliest(name, snapshot.domains)
        return ui.not_found(
            "failure domain", name, meant and ui.domain_link(meant), ui.button("See all domains", url("domains"))
        )
    spares = sorted((snapshot.spares[host] for host in domain.spares if host in snapshot.spares), key=worst_first)
    shown, pager = ui.paged(view, spares, _SPARES_ON_A_PAGE, "spares", "spares")
    labels = " and ".join(f"{key}={value}" for key, value in domain.labels.items())
    what_if = ui.button("What if it fails?", url("what-if", domain=name)) if domain.hosts else None
    down = _down(snapshot, domain)
    tiles = [
        ui.tile(
            "Hosts",
            f"{len(domain.hosts):,}",
            f"with {counted(domain.vms, 'VM')}",
            down and html.B(f"{down:,} down", className="alarm"),
        ),
        ui.tile("Spares ready", f"{sum(spare.ready for spare in spares):,} of {len(spares):,}", "in this domain"),
        ui.tile("Weight", _weight(domain), "sets its share of a partition's spares"),
        ui.tile(
            "Spares only here",
            counted(len(domain.self_reliant), "host"),
            "with all ready spares in this domain",
        ),
    ]
    sections = [
        ui.heading(name, f"The hosts with {labels}.", above="Failure domain", aside=what_if),
        _unavailable(name, domain.unavailable, spares) if domain.unavailable else None,
        html.Div(tiles, className="tiles"),
        ui.card(
            "Spares",
            spare_table(shown, snapshot, reading.now, with_partitions=True) if shown else ui.note("It has no spare."),
            pager,
        ),
        _hosts(snapshot, domain, view),
    ]
    return Page(f"Domain {name}", sections)


def _unavailable(name: str, reason: str, spares: Sequence[Spare]) -> Component:
    meaning = (
        "This is an operator's setting, and not a failure. sparehost picks no new spare here, "
        "and its drains send VMs here last. It disables no host, so Nova still places new VMs here."
    )
    todo = "Nothing, while its hosts keep running."
    if spares:
        todo = (
            f"It still has {counted(len(spares), 'spare')}. {agreeing(len(spares), 'That', 'Each')} stays until "
            "its replacement is ready. If sparehost does not drain, empty the replacement yourself: "
            "the spare's partition shows which host that is."
        )
    before_work = " Before you switch off a host, move its VMs away with `sparehost maintain HOST`."
    lifting = [
        *ui.advice("Remove `unavailable` from the entry "),
        html.Code(name),
        *ui.advice(
            " of `failureDomains` in the exporter's configuration, and restart the exporter. With Helm, "
            "that is `config.failureDomains`, and as a flag --failure-domains. Spares do not move back by themselves."
        ),
    ]
    facts = ui.facts(Reason=reason, What_it_means=meaning, What_to_do=ui.advice(todo + before_work), To_lift_it=lifting)
    return ui.card("Marked as unavailable, so it gets no new spares", facts, kind="problem pending")


def _summary(snapshot: Snapshot) -> str:
    domains = snapshot.domains.values()
    unavailable, reliant = sum(bool(d.unavailable) for d in domains), sum(len(d.self_reliant) for d in domains)
    outside = len(snapshot.hosts) - sum(len(domain.hosts) for domain in domains)
    text = counted(len(domains), "domain") + (f", {unavailable:,} of them unavailable." if unavailable else ".")
    if reliant:
        text += f" For {counted(reliant, 'host')}, every ready spare is in the same domain and would fail with it."
    return f"{text} {counted(outside, 'host')} {agreeing(outside, 'is', 'are')} in no domain." if outside > 0 else text


def _down(snapshot: Snapshot, domain: Domain) -> int:
    return sum(snapshot.hosts[name].is_down for name in domain.hosts if name in snapshot.hosts)


def _weight(domain: Domain) -> str:
    return "by host count" if domain.weight is None else f"{domain.weight:g}"


def _domains(snapshot: Snapshot, view: View, misplaced: Counter[str | None]) -> Component:
    def worst(item: tuple[str, Domain]) -> tuple[int, int, bool, int, str]:
        name, domain = item
        return -_down(snapshot, domain), -misplaced[name], not domain.unavailable, -len(domain.self_reliant), name

    def row(name: str, domain: Domain) -> Row:
        notes: list[Content] = []
        if down := _down(snapshot, domain):
            notes.append(html.P(ui.pill(f"{counted(down, 'host')} down", Status.DOWN)))
        if domain.unavailable:
            more = html.A("What to do", href=url("domain", name=name))
            notes.append(html.P([ui.pill("unavailable", Status.PENDING), " ", domain.unavailable, " ", more]))
        if misplaced[name]:
            notes.append(html.P(counted(misplaced[name], "misplaced spare"), className="alarm"))
        if domain.self_reliant:
            notes.append(html.P(["No ready spare outside it: ", *ui.host_links(domain.self_reliant, 2)]))
        numbers = [f"{number:,}" for number in (len(domain.hosts), domain.vms, len(domain.spares))]
        weight = html.Span(_weight(domain), className="soft" if domain.weight is None else "")
        what_if = html.A("What if?", href=url("what-if", domain=name)) if domain.hosts else None
        return Row([ui.domain_link(name), *numbers, weight, notes, what_if])

    wanted = view["q"].strip().lower()
    chosen = sorted((item for item in snapshot.domains.items() if wanted in item[0].lower()), key=worst)
    if not chosen:
        return ui.message(
            f"No domain matches {shortened(view['q'], 80)!r}.", ui.button("Show all domains", url("domains"))
        )
    shown, pager = ui.paged(view, chosen, _ROWS_ON_A_PAGE, "domains")
    figures = [Column(title, "number") for title in ("Hosts", "VMs", "Spares", "Weight")]
    columns = [Column("Domain"), *figures, Column("Note", "prose"), Column("If it fails", "tight")]
    return html.Section([ui.table(columns, (row(*item) for item in shown), "domains"), pager], className="card")


def _hosts(snapshot: Snapshot, domain: Domain, view: View) -> Component:
    def row(entry: risks.Entry) -> Row:
        v = entry.verdict
        reliant = html.B("all in this domain", className="alarm") if entry.name in self_reliant else None
        partition = ui.partition_link(v.partition) if v.partition else "none"
        spares = [f"{v.ready_spares:,}", reliant and ", ", reliant]
        return Row(
            [ui.host_link(entry.name), ui.recovery_badge(v.recovery), ui.badge(v), partition, ui.vm_count(v), spares]
        )

    self_reliant = set(domain.self_reliant)
    entries = [risks.Entry(name, snapshot.hosts[name]) for name in domain.hosts if name in snapshot.hosts]
    entries.sort(key=lambda e: (risks.worst_first(e)[:5], e.name not in self_reliant, risks.worst_first(e)))
    shown, pager = ui.paged(view, entries, _ROWS_ON_A_PAGE, "hosts")
    columns = [
        Column("Host"),
        Column("Recovery"),
        Column("Status"),
        Column("Partition"),
        Column("VMs", "number"),
        Column("Ready spares"),
    ]
    return ui.card(
        "Hosts", ui.table(columns, map(row, shown)) if shown else ui.note("No host has these labels."), pager
    )
