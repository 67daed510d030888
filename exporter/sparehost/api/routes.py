"""Version 1 of the JSON API. Each route is declared once, for both the server and its OpenAPI description."""

from werkzeug.exceptions import BadRequest, NotFound

from sparehost.api import advice_routes, history_routes
from sparehost.api.call import Call, Route
from sparehost.errors import InputError
from sparehost.report.activity import ExporterStatus
from sparehost.report.details import (
    HostDetail,
    LinkDetail,
    Match,
    NamedVM,
    PartitionDetail,
    Project,
    StoredReservation,
    VMStory,
)
from sparehost.report.masakari import MasakariReport
from sparehost.report.reasons import Reason
from sparehost.report.report import (
    BookingReport,
    Domain,
    Drain,
    HostVerdict,
    PartitionReport,
    Pool,
    Recovery,
    Report,
    Spare,
    Status,
)
from sparehost.report.whatif import Simulation, Sizing, WorstCases
from sparehost.text import shortened, suggestion
from sparehost.verdict.failover import check_failover
from sparehost.verdict.lookup import find_vms, list_projects, list_vms, search
from sparehost.verdict.story import tell
from sparehost.verdict.vm_story import tell_vm
from sparehost.whatif.sizing import parse_proposal

PREFIX = "/api/v1"
WHAT_IF_PATH = "/whatif"
EVACUATIONS_PATH = "/evacuations"
FAULTS_PATH = "/demo/faults"


def _hosts(call: Call) -> dict[str, HostVerdict]:
    call.check("status", Status)
    call.check("reason", Reason)
    call.check("recovery", Recovery)
    return {
        name: v
        for name, v in call.judgement.report.hosts.items()
        if call.selects(zone=v.zone, status=v.status, reason=v.reason, recovery=v.recovery, partition=v.partition)
    }


def _partition(call: Call) -> PartitionDetail:
    report, wanted = call.judgement.report, call.required("id")
    partition = next((p for p in report.partitions if p.id == wanted), None)
    if partition is None:
        hint = suggestion(wanted, (p.id for p in report.partitions))
        raise NotFound(f"there is no partition {shortened(wanted)!r}{hint}")
    return PartitionDetail(
        partition=partition,
        members={name: report.hosts[name] for name in partition.hosts if name in report.hosts},
        spares=tuple(spare for spare in report.spares if spare.partition == wanted),
        drains=tuple(drain for drain in report.drains if drain.partition == wanted),
    )


def _reservations(call: Call) -> list[StoredReservation]:
    report, _, cover, *_ = call.judgement
    first_choices = call.judgement.recoveries().sources_by_first_choice()
    return [
        StoredReservation(
            name=r.name,
            target_host=r.target,
            source_hosts=r.sources,
            zone=s.zone,
            partition=s.partition,
            phase=r.phase,
            first_choice_of=tuple(first_choices.get(r.target, ())),
        )
        for r, s in zip(cover.stored, report.spares, strict=True)
        if call.selects(zone=s.zone, partition=s.partition)
    ]


def _pools(call: Call) -> dict[str, Pool]:
    for name in ("violated", "degraded"):
        if call.arguments.get(name, "true") not in ("true", "false"):
            raise BadRequest(f"{name}: must be true or false")
    return {
        name: pool
        for name, pool in call.judgement.report.pools.items()
        if call.selects(violated=str(pool.violated).lower(), degraded=str(pool.degraded).lower())
    }


def _link(call: Call) -> LinkDetail:
    return check_failover(call.judgement, call.host("source"), call.host("target"))


def _vm(call: Call) -> VMStory:
    judgement, wanted = call.judgement, call.required("id")
    if not (found := find_vms(judgement.links.fleet, [wanted])):
        raise NotFound(f"there is no VM with the id {shortened(wanted)!r}; {PREFIX}/search finds a VM by its name")
    return tell_vm(judgement, found[0])


def _vms(call: Call) -> list[NamedVM]:
    fleet, wanted = call.judgement.links.fleet, list(map(call.arguments.getlist, _VM_FILTERS))
    return list_vms(fleet, *wanted) if any(wanted) else list_vms(fleet, (), fleet.hosts)


def _search(call: Call) -> list[Match]:
    return search(call.judgement.links.fleet, call.required("q"), call.number("limit", 20))


def _simulation(call: Call) -> Simulation:
    try:
        return call.what_if.simulator(call.judgement).fail(*map(call.arguments.getlist, ("fail", "domain")))
    except InputError as error:
        raise NotFound(str(error)) from error


def _sizing(call: Call) -> Sizing:
    try:
        proposal = parse_proposal(call.arguments)
    except InputError as error:
        raise BadRequest(str(error)) from error
    return call.what_if.sizing(call.judgement, *proposal)


_ZONE = {"zone": "Only this zone."}
_PARTITION = {"partition": "Only this partition."}
_VM_FILTERS = {
    "id": "The VM with this id.",
    "host": "The VMs on this host.",
    "project": "The VMs of the project with this id.",
    "group": "The members of the server group with this id.",
}

ROUTES = (
    Route("/status", "The exporter's health and totals", ExporterStatus, lambda c: c.controller.status(c.view)),
    Route("/plan", "The whole report", Report, lambda call: call.judgement.report),
    Route(
        "/hosts",
        "Verdicts by host name",
        dict[str, HostVerdict],
        _hosts,
        {
            **_ZONE,
            **_PARTITION,
            "status": "Only this status.",
            "reason": "Only this reason.",
            "recovery": "Only `short`, `unknown`, `room` or `spare`.",
        },
    ),
    Route(
        "/hosts/{name}",
        "Where one host's VMs would go, and its way through the five steps",
        HostDetail,
        lambda c: c.adviser.for_host(tell(c.judgement, c.host("name")), c.view),
    ),
    Route(
        "/vms",
        "The names, hosts, projects and server groups of all VMs, or of those that match any parameter",
        list[NamedVM],
        _vms,
        _VM_FILTERS,
        repeatable=tuple(_VM_FILTERS),
    ),
    Route("/vms/{id}", "Whether one VM would come back if its host failed, and where", VMStory, _vm),
    Route("/projects", "The projects that have VMs", list[Project], lambda c: list_projects(c.judgement.links.fleet)),
    Route(
        "/partitions",
        "The partitions",
        list[PartitionReport],
        lambda call: [p for p in call.judgement.report.partitions if call.selects(zone=p.zone)],
        _ZONE,
    ),
    Route("/partitions/{id}", "One partition, with its members and spares", PartitionDetail, _partition),
    Route(
        "/spares",
        "The stored spares, without their sources",
        list[Spare],
        lambda c: c.judgement.report.spares,
    ),
    Route(
        "/drains",
        "What it takes to empty each spare",
        list[Drain],
        lambda call: [d for d in call.judgement.report.drains if call.selects(partition=d.partition)],
        _PARTITION,
    ),
    Route(
        "/reservations",
        "The stored reservations",
        list[StoredReservation],
        _reservations,
        {**_ZONE, **_PARTITION},
    ),
    Route(
        "/pools",
        "Server groups, and what one failure would take from each",
        dict[str, Pool],
        _pools,
        dict.fromkeys(("violated", "degraded"), "Only those that are (`true`), or are not (`false`)."),
    ),
    Route("/domains", "The failure domains by name", dict[str, Domain], lambda call: call.judgement.report.domains),
    Route("/bookings", "The bookings, and how each stands", list[BookingReport], lambda c: c.judgement.report.bookings),
    Route(
        "/masakari",
        "The audit of Masakari, or null without one",
        MasakariReport | None,
        lambda c: c.judgement.report.masakari,
    ),
    Route(
        WHAT_IF_PATH,
        "Where the VMs would go, and which would stay down, if these hosts failed now",
        Simulation,
        _simulation,
        {"fail": "A host that fails.", "domain": "A failure domain whose hosts all fail."},
        repeatable=("fail", "domain"),
    ),
    Route(
        f"{WHAT_IF_PATH}/worst",
        "The single host and the failure domain whose failure would hurt most",
        WorstCases,
        lambda call: call.what_if.worst(call.judgement),
    ),
    Route(
        f"{WHAT_IF_PATH}/sizing",
        "What another ratio or minimum would cost, protect and tolerate, beside today's",
        Sizing,
        _sizing,
        {"ratio": "From 0 to 1. Today's, if left out.", "minimum": "Today's, if left out."},
    ),
    Route(
        "/link",
        "Whether one host could fail over to another, and why not",
        LinkDetail,
        _link,
        {"source": "The host that would fail.", "target": "The host that would take over."},
        ("source", "target"),
    ),
    Route(
        "/search",
        "Hosts and VMs by a part of a name or an id, also that of a project or a server group; exact matches first",
        list[Match],
        _search,
        {"q": "The text to find.", "limit": "At most this many (20)."},
        ("q",),
    ),
    *advice_routes.ROUTES,
    *history_routes.ROUTES,
)
