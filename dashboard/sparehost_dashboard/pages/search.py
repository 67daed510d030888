"""Finding hosts, VMs, projects and server groups by part of a name or an id, and suggesting a name after a typo."""

from collections.abc import Callable, Iterable, Sequence

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.details import Match, NamedVM, Project
from sparehost.report.report import Pool, Recovery
from sparehost.text import counted, nearest, shortened
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import VMNames, group_link, project_link, titled
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import as_known

MOST_MATCHES = 30
_MOST_OWNERS = 8
_MOST_NAMES_COMPARED = 500


def find(reading: Reading, snapshot: Snapshot, text: str) -> list[Match]:
    """Exact matches first. Without the exporter, only the names of hosts can be searched."""
    if not text.strip():
        return []
    if reading.error is not None:
        names = [name for name in snapshot.hosts if text.strip().lower() in name.lower()]
        return [Match(host=name) for name in sorted(names, key=len)[: MOST_MATCHES + 1]]
    found = reading.ask("search", list[Match], q=text[:300], limit=MOST_MATCHES + 1)
    return [match for match in found if match.host in snapshot.hosts]


def only_match(reading: Reading, snapshot: Snapshot, text: str) -> Match | None:
    """A host's name and a VM's id are unique. A VM's name may be that of other VMs, a project or a group too."""
    found, wanted = find(reading, snapshot, text), text.lower()
    if found and (found[0].vm or found[0].host).lower() == wanted:
        return found[0]
    names = _names(reading, found)
    same = [match for match in found if match.vm and (names.name(match.vm) or "").lower() == wanted]
    return same[0] if len(same) == 1 and not _owners(reading, text) else None


def matches(reading: Reading, snapshot: Snapshot, text: str, title: str) -> Page:
    found, quoted, owners = find(reading, snapshot, text), repr(shortened(text, 80)), _owners(reading, text)
    body: Component | None = None
    if found:
        more = ui.note(f"These are the first {MOST_MATCHES}. Type more to see fewer.") if found[MOST_MATCHES:] else None
        body = html.Section([_table(snapshot, found[:MOST_MATCHES], _names(reading, found)), more], className="card")
    elif text.strip() and not owners:
        meant = likeliest(text, snapshot.hosts)
        body = ui.message(
            f"No host matches {quoted}." if reading.error else f"No host or VM matches {quoted}.",
            meant and ["Did you mean ", ui.host_link(meant), "?"],
            "VMs cannot be searched without the exporter."
            if reading.error
            else "It may have been removed from the inventory.",
        )
    elif not owners:
        body = ui.message("Type part of a host name, or of the name or id of a VM, a project or a server group.")
    sections = [
        ui.heading(title, f"These match {quoted}." if found or owners else None),
        ui.form(url("search"), "q", "Host, VM, project or group", text),
        ui.card("Projects and server groups", ui.bullets(owners)) if owners else None,
        body,
    ]
    return Page(title, sections)


def of_project(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    """Its VMs, those on the worst hosts first."""

    def worst_first(vm: NamedVM) -> tuple[bool, bool, bool, str]:
        verdict = snapshot.hosts[vm.host]
        return not verdict.is_down, vm.id not in verdict.unplaced_vms, not verdict.leaves_vms_unprotected, vm.name or ""

    project = view["project"]
    names = VMNames({vm.id: vm for vm in reading.ask("vms", list[NamedVM], project=project)})
    vms = sorted((vm for vm in names.known.values() if vm.host in snapshot.hosts), key=worst_first)
    if not vms:
        return ui.not_found("project", project, None, "sparehost knows only the projects that have VMs.")
    down = sum(snapshot.hosts[vm.host].is_down for vm in vms)
    short = sum(vm.id in snapshot.hosts[vm.host].unplaced_vms for vm in vms)
    lead = f"It has {counted(len(vms), 'VM')}. On a host that is down: {down:,}. Would stay down: {short:,}."
    shown, pager = ui.paged(view, [Match(host=vm.host, vm=vm.id) for vm in vms], MOST_MATCHES, "VMs")
    title = titled(project, vms[0].project_name)
    heading = ui.heading(title, as_known(lead, reading.stale), above="Project")
    table = _table(snapshot, shown, names, projects=False)
    return Page(vms[0].project_name or project, [heading, html.Section([table, pager], className="card")])


def _names(reading: Reading, found: Iterable[Match]) -> VMNames:
    return VMNames.of(reading, (match.vm for match in found if match.vm))


def _owners(reading: Reading, text: str) -> list[Content]:
    """A line for each project and each server group that matches."""

    def has_text(identifier: str, name: str | None) -> bool:
        return wanted in identifier.lower() or wanted in (name or "").lower()

    if not (wanted := text.strip().lower()):
        return []
    try:
        projects, pools = reading.ask("projects", list[Project]), reading.ask("pools", dict[str, Pool])
    except ExporterError:  # It is an older one, or away.
        return []
    found: list[tuple[str, Callable[[str, str | None], Component], str, str | None, int]]
    found = [("Project ", project_link, p.id, p.name, p.vms) for p in projects if has_text(p.id, p.name)]
    found += [
        ("Server group ", group_link, group, pool.name, pool.members)
        for group, pool in pools.items()
        if pool.known and has_text(group, pool.name)
    ]
    found.sort(key=lambda own: len(own[3] or own[2]))
    lines: list[Content] = [
        [noun, link(id_, name), f": {counted(vms, 'VM')}"] for noun, link, id_, name, vms in found[:_MOST_OWNERS]
    ]
    return [*lines, f"and {len(found) - len(lines):,} more"] if found[_MOST_OWNERS:] else lines


def _table(snapshot: Snapshot, found: Sequence[Match], names: VMNames, *, projects: bool = True) -> Component:
    def row(match: Match) -> Row:
        verdict, vm = snapshot.hosts[match.host], names.known.get(match.vm or "")
        short = ui.pill("would stay down", Recovery.SHORT) if match.vm in verdict.unplaced_vms else None
        project = vm and vm.project and project_link(vm.project, vm.project_name)
        own = [match.vm and [names.link(match.vm), " ", short], *([project] if projects else [])] if has_vms else []
        return Row([*own, ui.host_link(match.host, vm=match.vm), ui.badge(verdict)])

    has_vms = any(match.vm for match in found)
    titles = ["VM", *["Project"] * projects, "Host", "Host's status"] if has_vms else ["Host", "Status"]
    return ui.table(list(map(Column, titles)), map(row, found), "matches")


def likeliest(text: str, names: Iterable[str]) -> str | None:
    """Comparing with every name of a large fleet is slow, so keep those that share the most letter pairs."""
    pairs = {text[i : i + 2] for i in range(min(len(text), 100) - 1)}
    likely = sorted(names, key=lambda name: -sum(pair in name for pair in pairs))
    return nearest(text, likely[:_MOST_NAMES_COMPARED])
