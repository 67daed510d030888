"""One VM: whether it would come back, and where."""

from http import HTTPStatus

from dash import html
from dash.development.base_component import Component

from sparehost.client import path_segment
from sparehost.errors import ExporterError
from sparehost.report.details import Fate, VMStory
from sparehost.report.report import Recovery, Status
from sparehost_dashboard import risks
from sparehost_dashboard import widgets as ui
from sparehost_dashboard.feed import Reading, Snapshot
from sparehost_dashboard.names import group_link, project_link, titled
from sparehost_dashboard.pages.search import find, matches
from sparehost_dashboard.tones import Tone
from sparehost_dashboard.urls import View, url
from sparehost_dashboard.widgets import Page
from sparehost_dashboard.words import as_known, memory

_TONES: dict[Fate, Tone] = {
    Fate.SHORT: Recovery.SHORT,
    Fate.UNKNOWN: Recovery.UNKNOWN,
    Fate.ROOM: Recovery.ROOM,
    Fate.SPARE: Status.PROTECTED,
    Fate.IGNORED: Status.IDLE,
}
_MASAKARI_FIRST = "Masakari would act first, and would lose VMs of this host. This VM may be one of them."


def page(reading: Reading, snapshot: Snapshot, view: View) -> Page:
    wanted = view["id"].strip()
    if not wanted:
        return matches(reading, snapshot, "", "Find a VM")
    try:
        story = reading.ask(f"vms/{path_segment(wanted)}", VMStory)
    except ExporterError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
        return _without_a_story(reading, snapshot, wanted)
    vm, down = story.vm, story.host_verdict.is_down
    links = [
        ui.button("The steps for its host" if down else "Its host", url("host", name=story.host, vm=vm.id)),
        None if down else ui.button("What if its host fails?", url("what-if", fail=story.host)),
    ]
    sections = [
        ui.heading(titled(vm.id, vm.name), above="VM", aside=html.Div(links, className="controls")),
        _answer(story, reading.stale, harmed=story.host in risks.harmed_by_masakari(snapshot)),
        _masakari(story, reading.stale),
        _caveats(story),
        _facts(story),
    ]
    return Page(vm.name or vm.id, sections)


def _answer(story: VMStory, stale: bool, *, harmed: bool) -> Component:
    tone, lines = _TONES[story.fate], [*story.notes]
    title = story.headline
    if harmed and story.fate is not Fate.SHORT:
        tone, title, lines = Recovery.SHORT, _MASAKARI_FIRST, [f"Without Masakari: {story.headline}", *lines]
    tone = Status.DOWN if story.host_verdict.is_down else tone
    return ui.verdict_box(tone, html.H2(as_known(title, stale)), *map(ui.advice, lines))


def _masakari(story: VMStory, stale: bool) -> Component | None:
    if story.masakari is None:
        return None
    return ui.card("What Masakari would do with its host", html.P(as_known(story.masakari.explanation, stale)))


def _caveats(story: VMStory) -> Component | None:
    if not story.caveats:
        return None
    return ui.card("Caveats", ui.bullets(map(ui.advice, story.caveats)), kind=f"problem {Status.PARTIAL}")


def _facts(story: VMStory) -> Component:
    vm = story.vm
    own = ui.facts(
        Host=[ui.host_link(story.host, vm=vm.id), " ", ui.badge(story.host_verdict)],
        Would_go_to=vm.destination and not vm.unchecked and ui.host_link(vm.destination),
        Also_takes_room_on=story.also_on and ui.host_links(story.also_on),
        Evacuated_from=story.evacuated_from and ui.host_link(story.evacuated_from),
        State="rebuilding" if vm.rebuilding else vm.state.value,
        Zone=story.host_verdict.zone,
        Project=vm.project and project_link(vm.project, vm.project_name),
        Server_group=vm.server_group and group_link(vm.server_group, vm.server_group_name),
        Flavor=f"{vm.flavor} ({memory(vm.memory)}, {vm.vcpus} vCPUs)" if vm.flavor else "unknown",
        Priority=vm.priority if vm.protect else None,
    )
    return ui.card("Facts", own, aside=html.A("Its incidents", href=url("incidents", vm=vm.id)))


def _without_a_story(reading: Reading, snapshot: Snapshot, wanted: str) -> Page:
    """The id is unknown, or the exporter is an older one, which tells of a VM only on the page of its host."""
    host = next((match.host for match in find(reading, snapshot, wanted) if match.vm == wanted), None)
    if host is None:
        return matches(reading, snapshot, wanted, "No VM has this id")
    where = ["The page of its host, ", ui.host_link(host, vm=wanted), ", says where it would go."]
    return Page(wanted, [ui.heading(wanted, above="VM"), ui.message("The exporter gives no page for this VM.", where)])
