"""One host: whether its VMs would come back and where, its result in each of the five steps, and its spares."""

from dataclasses import replace

from dash import html
from dash.development.base_component import Component

from sparehost.errors import ExporterError
from sparehost.report.activity import Event
from sparehost.report.details import Answer, HostDetail, LinkDetail, Match, Outcome, StepResult, VMDetail
from sparehost.report.reasons import REASONS
from sparehost.report.report import HostVerdict, Recovery, Status
from sparehost.text import counted, listed
from sparehost_dashboard import checklist, maintenance, remedies, risks, tones
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import project_link, vm_link
from sparehost_dashboard.pages import masakari
from sparehost_dashboard.pages.advice import commands_for, with_latest_remedy
from sparehost_dashboard.pages.search import matches, of_project, only_match
from sparehost_dashboard.pages.spares import FLAPPING, drain_card, spare_table
from sparehost_dashboard.pages.vm import page as vm_page
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Column, Content, Page, Row
from sparehost_dashboard.words import as_known, left_out, memory, resources, sentence

_VMS_ON_A_PAGE, _SPARES_ON_A_PAGE, _MOST_EVENTS, _MOST_BLOCKING = 15, 5, 10, 5
_OUTCOMES = {Outcome.PASSED: "passed", Outcome.FAILED: "stops here", Outcome.SKIPPED: "not reached"}
_ANSWERS: dict[Answer, tuple[str, tones.Tone]] = {
    Answer.YES: ("Yes", Status.SPARE),
    Answer.PARTLY: ("Only in part", Status.PARTIAL),
    Answer.IF_EMPTIED: ("If emptied", Status.PENDING),
    Answer.UNKNOWN: ("Not known", Recovery.UNKNOWN),
    Answer.NO: ("No", Status.UNPROTECTED),
    Answer.NO_VMS: ("Nothing to move", Status.IDLE),
}


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    name = view["name"]
    if name not in snapshot.hosts:
        return matches(reading, snapshot, name, "No such host" if name else "Find a host")
    try:
        detail = with_latest_remedy(reading, reading.host(name))
    except ExporterError:
        verdict = snapshot.hosts[name]
        last = ui.message(
            "Its details cannot be read from the exporter now.", verdict.recovery_evidence or verdict.evidence
        )
        return Page(name, [ui.heading([name, ui.badge(verdict)], above="Host"), last])
    about_spares = snapshot.wants_spares or bool(detail.spares or detail.reservation)
    # That an emptied host is in no partition meanwhile needs no advice.
    resting = name in snapshot.maintenance and detail.verdict.status is Status.IDLE
    # The five steps of a host that is down matter only if they tell why its VMs have no spare.
    is_down = detail.verdict.is_down
    with_steps = about_spares and not resting and (not is_down or bool(detail.verdict.vms and detail.verdict.reason))
    to_do = checklist.host_card(reading, snapshot, name)
    # The checklist says it all, except how to make room for VMs that would stay down.
    lacks_room = any(vm.unplaced and not vm.obstacle for vm in detail.vms)
    is_covered = to_do and is_down and (not lacks_room or remedies.is_left_to_masakari(snapshot, name))
    calm = "calm" if tones.of_host(detail.verdict) in (Recovery.ROOM, Status.IDLE) else ""
    status = ui.badge(detail.verdict) if about_spares or detail.verdict.status not in tones.LACKING_SPARE else None
    away = ui.tag("in maintenance") if name in snapshot.maintenance else None
    lead = None if detail.recovery_headline or is_down else ui.advice(as_known(detail.headline, reading.stale))
    steps = html.Ol([_step(step, detail) for step in detail.steps], className="way")
    in_graph = url("graph", host=name)
    what_if = None if is_down else ui.button("What if it fails?", url("what-if", fail=name))
    links = [what_if, ui.button("Show in the graph", in_graph)]
    history = reading.recent("events", list[Event], host=name, limit=_MOST_EVENTS)
    sections = [
        ui.heading([name, status, away], lead, above="Host", aside=html.Div(links, className="controls")),
        _recovery(detail, reading.stale, about_spares, harmed=name in risks.harmed_by_masakari(snapshot)),
        to_do,
        maintenance.host_card(reading, snapshot, name),
        None if resting or is_covered else _action(reading, detail, about_spares),
        masakari.host_card(detail, reading.stale),
        _vms(detail, view, about_spares),
        ui.card("The five steps to a spare", steps, kind=f"wide {calm}") if with_steps else None,
        _facts(detail, reading.now, about_spares, kind="narrow" if with_steps else ""),
        _rules(detail),
        _domain(detail, reading.stale),
        ui.card(
            "Could it fail over to another host?",
            ui.form(view.changed(), "to", "Name of the other host", view["to"], "Check"),
            kind="question",
        ),
        _pair(reading, detail, view["to"].strip()),
        _spares(detail, snapshot, view, reading.now, calm) if about_spares else None,
        *(drain_card(reading, detail.verdict.partition, name) if detail.reservation else ()),
        ui.card("History", ui.event_list(history, reading.now, with_hosts=False), aside=_further_back(name)),
    ]
    return Page(name, sections)


def _further_back(name: str) -> Component:
    links = (html.A(f"All its {what}", href=url(what, host=name)) for what in ("incidents", "events"))
    return html.Span(ui.joined(links, " · "))


def _recovery(detail: HostDetail, stale: bool, about_spares: bool, *, harmed: bool) -> Component | None:
    verdict = detail.verdict
    if not (verdict.recovery and detail.recovery_headline):
        return (
            ui.verdict_box(Status.DOWN, html.H2(ui.advice(as_known(detail.headline, stale))))
            if verdict.is_down
            else None
        )
    tone = Status.DOWN if verdict.status is Status.DOWN else tones.of_recovery(verdict.recovery)
    if harmed:
        title = html.H2(as_known("Masakari would act first, and would lose VMs of this host.", stale))
        otherwise = f"Without Masakari: {detail.recovery_headline}"
        return ui.verdict_box(
            tone if tone is Status.DOWN else Recovery.SHORT, title, otherwise, verdict.recovery_evidence
        )
    title = html.H2(as_known(detail.recovery_headline, stale))
    spare = about_spares and as_known(detail.headline, stale)
    return ui.verdict_box(tone, title, verdict.recovery_evidence, detail.room_warning, spare)


def _action(reading: Reading, detail: HostDetail, about_spares: bool) -> Component | None:
    verdict, reason = detail.verdict, risks.relevant_reason(detail.verdict, about_spares)
    blocking = [vm for vm in detail.vms if vm.blocking and reason]
    parts: list[Content] = []
    if detail.remedy:
        parts += [html.P(ui.advice(detail.remedy), className="remedy"), commands_for(reading, detail)]
    if blocking:
        parts += [html.H3("Blocking VMs"), _vm_table(blocking[:_MOST_BLOCKING], kind="blocking")]
    if len(blocking) > _MOST_BLOCKING:
        parts.append(ui.note(f"{len(blocking) - _MOST_BLOCKING:,} more are marked in the list below."))
    if verdict.caveats:
        parts += [html.H3("Caveats") if parts else None, ui.bullets(map(ui.advice, verdict.caveats))]
    if not parts:
        return None
    if not detail.remedy:
        return ui.card("Caveats", *parts, kind=f"problem {Status.PARTIAL}")
    more = reason and html.A("More on this reason", href=url("troubleshooting", reason=reason))
    tone = tones.of_host(verdict)
    title = "For the VMs that would stay down" if verdict.is_down and verdict.unplaced_vms else "What to do"
    return ui.card("To protect it" if tone is Recovery.ROOM else title, *parts, aside=more, kind=f"problem {tone}")


def _step(step: StepResult, detail: HostDetail) -> Component:
    verdict = detail.verdict
    body: list[Content] = [html.H3([step.title, html.Span(_OUTCOMES[step.outcome], className="outcome")])]
    reason = verdict.reason if step.step == verdict.step else None
    if reason:
        body.append(html.P(html.B(REASONS[reason].title)))
    body.append(html.P(step.text))
    if reason and verdict.peer:
        compare = html.A("Compare the two", href=url("host", name=detail.name, to=verdict.peer))
        body.append(html.P(["The other host: ", ui.host_link(verdict.peer), " · ", compare]))
        body.append(ui.bullets(detail.peer_differences))
    return html.Li(body, className=step.outcome.value)


def _facts(detail: HostDetail, now: float, about_spares: bool, *, kind: str) -> Component:
    verdict = detail.verdict
    own = ui.facts(
        State=[_state(verdict), html.P(FLAPPING, className="alarm") if detail.flapping else None],
        Status_since=ui.ago(now, verdict.since),
        Zone=verdict.zone,
        Partition=ui.partition_link(verdict.partition) if verdict.partition else "none",
        Domain=detail.domain and ui.domain_link(detail.domain),
        Evacuate_to=verdict.landing and ui.host_link(verdict.landing),
        Not_protected=about_spares
        and verdict.vms
        and verdict.status is not Status.EXCLUDED
        and f"{risks.Entry(detail.name, verdict).vms_at_risk:,} of {counted(verdict.vms, 'VM')}",
        Not_checked=verdict.caveat_vms and f"Some needs of {counted(verdict.caveat_vms, 'protected VM')}",
        Not_counted=verdict.ignored_vms and left_out(verdict.ignored_vms),
        Capacity=resources(detail.capacity) if detail.capacity else "not reported",
        Allocated=resources(detail.load),
        Aggregates=", ".join(detail.aggregates),
        Traits=_folded(list(detail.traits)),
        Labels=_folded([f"{key}={value}" for key, value in detail.labels.items()]),
    )
    return ui.card("Facts", own, kind=kind)


def _state(verdict: HostVerdict) -> str:
    if not verdict.is_down:
        return verdict.state.value
    return listed(["down", *["forced down"] * bool(verdict.forced_down), *["disabled"] * verdict.disabled_too])


def _rules(detail: HostDetail) -> Component | None:
    if not detail.rules:
        return None
    order = ui.note("If two rules set the same thing, the later one wins.") if detail.rules[1:] else None
    return ui.card("Rules that apply", ui.bullets(detail.rules), order)


def _folded(items: list[str]) -> Content:
    """A real hypervisor has about a hundred traits."""
    if len(items) <= 4:
        return ", ".join(items)
    return html.Details([html.Summary(listed(items, 2)), ", ".join(items[2:])])


def _pair(reading: Reading, detail: HostDetail, target: str) -> Component:
    body: list[Content] = [ui.note("Enter a host name to see whether that host could take these VMs, and if not, why.")]
    if target:
        try:
            body = _link(reading.ask("link", LinkDetail, source=detail.name, target=target), detail, reading.stale)
        except ExporterError as error:
            body = [html.P(sentence(str(error)), className="alarm")]
    return html.Section(body, className="card answer sought" if target else "card answer", role="status")


def _link(link: LinkDetail, detail: HostDetail, stale: bool) -> list[Content]:
    # An older exporter tells only whether there is a link, which is no promise.
    word, tone = (
        _ANSWERS[link.answer] if link.answer else ("Linked", Status.IDLE) if link.linked else _ANSWERS[Answer.NO]
    )
    body: list[Content] = [html.P([ui.pill(word, tone), " ", *ui.advice(as_known(link.summary, stale))])]
    names = {vm.id: vm.name for vm in detail.vms}
    blocking = [vm_link(vm, names.get(vm)) for vm in link.blocking_vms[:_MOST_BLOCKING]]
    more = [f"and {rest:,} more"] if (rest := len(link.blocking_vms) - len(blocking)) else []
    for title, lines in (
        ("Other obstacles", [line for line in (*link.obstacles, *link.hindrances) if line not in link.summary]),
        ("Blocking VMs", [*blocking, *more]),
        ("How they differ", list(link.differences)),
    ):
        if lines:
            body += [html.H3(title), ui.bullets(lines)]
    return [*body, ui.note(html.A("Check the opposite direction", href=url("host", name=link.target, to=link.source)))]


def _spares(detail: HostDetail, snapshot: Snapshot, view: View, now: float, kind: str) -> Component:
    spares = sorted(detail.spares, key=lambda spare: (spare.needed_by != detail.name, not spare.ready))
    shown, pager = ui.paged(view, spares, _SPARES_ON_A_PAGE, "spares", "spares")
    body = [spare_table(shown, snapshot, now), pager] if spares else [ui.note("No spare is reserved for it.")]
    useful, ready = detail.verdict.ready_spares, sum(spare.ready for spare in spares)
    if useful < ready and detail.verdict.vms and detail.verdict.status is not Status.DOWN:
        warning = f"Ready spares that could take this host's current VMs: {useful:,} of {ready:,}."
        body.insert(0, html.P(warning, className="alarm"))
    if detail.reservation:
        body += [html.H3("Its own reservation"), spare_table([detail.reservation], snapshot, now)]
    return ui.card("Its spares", *body, kind=kind)


def _domain(detail: HostDetail, stale: bool) -> Component | None:
    if not detail.domain_notes:
        return None
    text = as_known(" ".join(detail.domain_notes), stale)
    what_if = detail.domain and html.A(f"What if {detail.domain} fails?", href=url("what-if", domain=detail.domain))
    kind = f"problem {Status.PARTIAL}" if detail.self_reliant else ""
    return ui.card("Its failure domain", html.P(text), aside=what_if, kind=kind)


def _vms(detail: HostDetail, view: View, about_spares: bool) -> Component | None:
    def worst_first(vm: VMDetail) -> tuple[int, ...]:
        trouble = not vm.unplaced, not vm.unchecked, not vm.blocking, not vm.caveats
        return vm.id != view["vm"], not vm.protect, *trouble, -vm.priority, -vm.memory

    if not detail.vms:
        return None
    shown, pager = ui.paged(view, sorted(detail.vms, key=worst_first), _VMS_ON_A_PAGE, "VMs")
    title = "Where its VMs would go" if detail.verdict.recovery else "Its VMs"
    return ui.card(title, _vm_table(list(shown), view["vm"], "vms", tags=about_spares), pager)


def _vm_table(vms: list[VMDetail], wanted: str = "", kind: str = "", *, tags: bool = False) -> Component:
    def row(vm: VMDetail) -> Row:
        name = [vm_link(vm.id, vm.name), ui.tag("blocking") if vm.blocking and tags else None]
        name.append(ui.tag(f"priority {vm.priority}") if vm.priority and vm.protect else None)
        size = f"{memory(vm.memory)}, {vm.vcpus} vCPUs" if vm.flavor else "unknown"
        project = vm.project and project_link(vm.project, vm.project_name)
        cells = [name, vm.flavor or "unknown", size, project, "rebuilding" if vm.rebuilding else vm.state.value]
        return Row([*cells, _fate(vm, said)], "found" if vm.id == wanted else "")

    said: set[str] = set()
    columns = [Column("VM"), Column("Flavor"), Column("Size", "tight"), Column("Project"), Column("State")]
    return ui.table([*columns, Column("Would go to", "prose")], map(row, vms), kind)


def _fate(vm: VMDetail, said: set[str]) -> list[Content]:
    """`said` are the caveats in the rows above. This adds the VM's own."""
    if vm.passing:
        return [ui.soft("It only takes room here, while it moves or boots.")]
    if vm.abandoned:
        return [ui.soft("Nowhere, because its owner was deleting it.")]
    if not vm.protect:
        return [ui.soft(ui.advice("sparehost leaves it, because it has `protect: false`."))]
    notes = [f"Obstacle: {vm.obstacle}"] if vm.obstacle and not vm.unplaced else []
    notes += dict.fromkeys("A caveat as above." if caveat in said else f"Caveat: {caveat}" for caveat in vm.caveats)
    said.update(vm.caveats)
    return [html.P(ui.vm_fate(vm.destination, vm.unplaced, vm.unchecked) or "not checked"), *map(ui.soft, notes)]


def search(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    """Goes straight to a host or a VM if it alone has exactly that name or id."""
    if view["project"]:
        return of_project(reading, snapshot, view)
    text = view["q"].strip()
    match only_match(reading, snapshot, text):
        case None:
            return matches(reading, snapshot, text, "Search")
        case Match(vm=str(vm_id)):
            return vm_page(reading, snapshot, replace(view, page="vm", query={"id": vm_id}))
        case Match(host=name):
            return page(reading, snapshot, replace(view, page="host", query={"name": name}))
