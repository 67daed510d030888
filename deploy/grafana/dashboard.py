"""What the Grafana dashboard shows, row by row."""

from collections.abc import Iterator, Mapping

from grafana_foundation_sdk.builders import common, dashboard, stat
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    Panel,
    VariableOption,
    VariableRefresh,
    VariableSort,
)

from deploy.grafana import queries as q
from deploy.grafana.panels import DATA_SOURCE, figure, history, in_words, listing, node_graph
from deploy.grafana.queries import ZONE

Panels = Iterator[Builder[Panel]]

_STAY_DOWN = "VMs that would stay down"


def dashboard_json() -> str:
    inbox = (
        dashboard.Dashboard("sparehost")
        .uid("sparehost")
        .description(
            "Whether the VMs would come back, which hosts a ready spare protects, and how the exporter is doing."
        )
        .tags(["sparehost"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .with_variable(dashboard.DatasourceVariable("datasource").label("Data source").type("prometheus"))
        .with_variable(_variable("job", "sparehost_leader"))
        .with_variable(_variable("namespace", 'sparehost_leader{job=~"$job"}'))
        .with_variable(_variable("zone", q.series("sparehost_zone_frozen")))
        .with_variable(dashboard.AdHocVariable("filters").label("Other labels").datasource(DATA_SOURCE))
    )
    rows = {
        "Would the VMs come back?": _recovery(),
        "Coverage": _coverage(),
        "Incidents": _incidents(),
        "Hosts at risk": _risks(),
        "Maintenance": _maintenance(),
        "Masakari": _masakari(),
        "Healing, domains and pools": _healing(),
        "Sources and spares": _graph(),
        "The loop, in all zones": _loop(),
        "The scheduler, in all zones": _scheduler(),
        "The reconciler": _reconciler(),
    }
    for title, panels in rows.items():
        inbox.with_row(dashboard.Row(title))
        for panel in panels:
            inbox.with_panel(panel)
    built = inbox.build()
    for number, built_panel in enumerate(built.panels or (), 1):
        built_panel.id_val = number
    return JSONEncoder(sort_keys=True, indent=2).encode(built) + "\n"


def _variable(label: str, series: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(label)
        .label(label.title())
        .datasource(DATA_SOURCE)
        .query(f"label_values({series}, {label})")
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(VariableSort.ALPHABETICAL_ASC)
        .multi(True)
        .include_all(True)
        .all_value(".*")
        .current(VariableOption(selected=True, text="All", value="$__all"))
    )


def _verdict(title: str, about: str, query: str, colors: Mapping[float, str], unit: str = "none") -> stat.Panel:
    return figure(title, f"{about} Unknown while the verdicts are old.", q.while_current(query), colors, unit)


def _recovery() -> Panels:
    yield _verdict(
        "VMs that would stay down",
        "If their host alone failed. No other host can take them, or Nova would not evacuate them.",
        q.total("sparehost_zone_unplaced_vms", ZONE),
        {1: "red"},
    ).span(6)
    short = q.total("sparehost_hosts_by_recovery", ZONE, 'recovery="short"')
    yield _verdict("Hosts with such VMs", "Their recovery is `short`.", short, {1: "red"}).span(6)
    yield _verdict(
        "VMs that could not be checked",
        "Data is missing, or they have NUMA, huge-page or PCI needs.",
        q.total("sparehost_unchecked_vms", ZONE),
        {1: "orange"},
    ).span(6)
    yield _verdict(
        "VMs that would come back",
        "The share that is sure to, on a spare or in free room. Nothing holds free room.",
        q.share_of_vms("sparehost_recoverable_vms"),
        {0: "red", 0.9: "orange", 1: "green"},
        "percentunit",
    ).span(6)
    yield listing(
        "Short hosts",
        "`sparehost explain HOST` names the VMs, and says what is lacking.",
        ["host", "zone"],
        {
            _STAY_DOWN: q.gauge("sparehost_unplaced_vms", ZONE),
            "Of these, not evacuable": q.gauge("sparehost_not_evacuable_vms", ZONE),
        },
    ).sort_by([common.TableSortByFieldState().display_name(_STAY_DOWN).desc(True)])
    by_recovery = q.while_current(q.total("sparehost_hosts_by_recovery", ZONE, by="recovery"))
    yield (
        history(
            "Hosts by recovery",
            "`spare`: a ready spare takes the VMs. `room`: they fit into free room. `short`: some would stay down.",
            {"{{recovery}}": by_recovery},
        )
        .span(12)
        .height(9)
    )
    for title, name, unit in (("Memory", "memory_bytes", "bytes"), ("CPUs", "cpus", "short")):
        needed, free = (q.gauge(f"sparehost_worst_failure_{name}", ZONE, f'use="{use}"') for use in ("needed", "free"))
        yield history(
            f"{title} for the worst failure",
            "What the VMs of each zone's worst host need, and what is free on the hosts with room for one of them. "
            "Enough in total does not prove that each VM fits.",
            {"{{zone}} needed": q.while_current(needed), "{{zone}} free": q.while_current(free)},
            unit,
        ).span(8)
    yield history(
        "Room that is left",
        "How many more VMs of a flavor fit before a failure would leave more VMs down than now.",
        {"{{zone}} {{flavor}}": q.while_current(q.gauge("sparehost_headroom_vms", ZONE))},
    )


def _incidents() -> Panels:
    yield _verdict("Open incidents", "In all zones.", q.total("sparehost_incidents_open"), {1: "red"}).span(6)
    yield figure(
        "Closed incidents",
        "In the chosen time range, in all zones.",
        q.added("sparehost_incidents_closed_total"),
        {},
    ).span(6)
    for title, about, name in (
        ("Mean time to recover a VM", "From when its host was seen down until it ran again.", "vm_recovery"),
        ("Mean length of an incident", "From when the host was seen down until it closed.", "incident_duration"),
    ):
        mean = f"{q.added(f'sparehost_{name}_seconds_sum')} / ({q.added(f'sparehost_{name}_seconds_count')} > 0)"
        yield figure(title, f"{about} In the chosen time range, in all zones.", mean, {}, "s").no_value("None").span(6)
    since = q.gauge("sparehost_incident_start_timestamp_seconds", ZONE)
    yield listing(
        "Hosts with an open incident",
        "The page Incidents of sparehost's own dashboard names the VMs.",
        ["host", "zone"],
        {
            "VMs not back": q.gauge("sparehost_incident_vms_down", ZONE),
            "Minutes down": f"floor((time() - {since}) / 60)",
            "Evacuation begun": q.gauge("sparehost_incident_evacuation_begun", ZONE),
        },
    )
    yield (
        history(
            "VMs that are not back",
            "On a down host, being rebuilt, in error or not started.",
            {"{{host}}": q.total("sparehost_incident_vms_down", ZONE, by="host")},
        )
        .span(12)
        .height(9)
    )


def _coverage() -> Panels:
    unwanted = in_words(q.NO_SPARES_WANTED, "No spares wanted")
    yield _verdict(
        "Protected VMs",
        "The share of VMs that a ready spare would take.",
        q.if_spares_are_wanted(q.share_of_vms("sparehost_protected_vms")),
        {0: "red", 0.9: "orange", 1: "green"},
        "percentunit",
    ).mappings([unwanted])
    at_risk = q.if_spares_are_wanted(q.total("sparehost_hosts", ZONE, 'status=~"unprotected|pending|partial"'))
    yield _verdict("Hosts at risk", "Unprotected, pending or partial.", at_risk, {1: "orange"}).mappings([unwanted])
    down = q.total("sparehost_vms", ZONE, 'status="down"')
    yield _verdict("VMs on down hosts", "They wait for evacuation.", down, {1: "red"})
    yield _verdict("Frozen zones", "Plans change nothing there.", q.total("sparehost_zone_frozen", ZONE), {1: "red"})
    active = q.total("sparehost_spares", ZONE, 'phase="active"')
    yield _verdict("Active spares", "Reserved, up and empty. A down host may already need one.", active, {})
    age = f"time() - min({q.LAST_GOOD_PASS} > 0)"
    yield figure("Age of the plan", "Time since the last completed pass.", age, {}, "s")
    yield _verdict(
        "Protected VMs with unchecked needs",
        "They have a ready spare, but needs such as huge pages were not checked. `sparehost explain HOST` names them.",
        q.total("sparehost_caveat_vms", ZONE),
        {1: "orange"},
    ).span(12)
    ignored = q.total("sparehost_ignored_vms", ZONE)
    yield _verdict("Ignored VMs", "They have `protect: false`, and no other figure counts them.", ignored, {}).span(12)
    by_zone = q.while_current(q.share_of_vms("sparehost_protected_vms", "zone"))
    yield history("Protected VMs by zone", "A gap means old verdicts.", {"{{zone}}": by_zone}, "percentunit")
    yield history(
        "Hosts by status", "The verdict on each host.", {"{{status}}": q.total("sparehost_hosts", ZONE, by="status")}
    )
    yield history(
        "Reserved memory",
        "What spares hold, beside the deprecated slot-based reservations.",
        {
            "spares": q.total("sparehost_reserved_memory_bytes", ZONE),
            "slots": q.total("sparehost_slot_reserved_memory_bytes", ZONE),
        },
        "bytes",
    )


def _risks() -> Panels:
    hosts = q.gauge("sparehost_unprotected_host", ZONE)
    yield listing(
        "Unprotected hosts",
        "`sparehost explain HOST` gives the evidence and the remedy.",
        ["host", "zone", "status", "step", "reason"],
        {"": hosts},
    )
    yield listing(
        "Down hosts",
        "`landing` is the spare that is matched to the host, if there is one.",
        ["host", "zone", "landing"],
        {"VMs": q.gauge("sparehost_down_host_vms", ZONE)},
    )
    reasons = {"{{reason}}": f"count by (reason) ({hosts})"}
    yield history("Hosts by reason", "Why hosts are not protected.", reasons).span(12).height(9)
    yield listing(
        "Partitions",
        "How many members can fail at once, and each get a ready spare: now, and once the drains that fit have ended.",
        ["partition", "zone"],
        {
            "tolerates now": q.gauge("sparehost_partition_tolerated_failures", ZONE),
            "after the drains": q.gauge("sparehost_partition_tolerated_failures_after_drains", ZONE),
            "borrowed spares": q.gauge("sparehost_partition_borrowed_spares", ZONE),
        },
    )


def _maintenance() -> Panels:
    away = q.total("sparehost_maintenance_hosts", ZONE)
    yield figure("Hosts in maintenance", "Between `sparehost maintain` and `--done`.", away, {1: "blue"}).span(8)
    overdue = f"{q.total('sparehost_maintenance_overdue', ZONE)} or 0 * {away}"
    yield figure("Overdue", "In maintenance for longer than `--maintenance-limit`.", overdue, {1: "orange"}).span(8)
    pause = f"clamp_min(max({q.series('sparehost_paused_until_timestamp_seconds')}) - time(), 0)"
    yield (
        figure("Pause ends in", "During `sparehost pause`, no hold and no drain starts.", pause, {1: "orange"}, "s")
        .mappings([in_words(0, "Not paused")])
        .span(8)
    )
    since, due = (q.gauge(f"sparehost_maintenance_{name}_timestamp_seconds", ZONE) for name in ("since", "due"))
    yield listing(
        "Each host in maintenance",
        "Once no hours are left, its partition drains another spare.",
        ["host", "zone"],
        {
            "VMs still on it": q.gauge("sparehost_maintenance_vms", ZONE),
            "hours so far": f"round((time() - {since}) / 3600, 0.1)",
            "hours left": f"clamp_min(round(({due} - time()) / 3600, 0.1), 0)",
        },
    )
    waiting = q.total("sparehost_unprotected_host", ZONE, 'reason="maintenance"')
    unplaced = q.total("sparehost_maintenance_unplaced_vms", ZONE)
    yield (
        history(
            "What maintenance costs",
            "These gaps are real, but cause no alert until the maintenance is overdue.",
            {
                "hosts in maintenance": away,
                "hosts that wait for a spare": f"{waiting} or 0 * {away}",
                _STAY_DOWN: f"{unplaced} or 0 * {away}",
            },
        )
        .span(12)
        .height(9)
    )


def _masakari() -> Panels:
    readable = f"min({q.series('sparehost_masakari_readable')})"
    yield (
        figure("Masakari's API", "While it cannot be read, there is no audit.", readable, {0: "orange", 1: "green"})
        .mappings([in_words(0, "Unreadable"), in_words(1, "Readable")])
        .no_value("No Masakari seen")
        .span(8)
    )
    failing = q.total("sparehost_masakari_hosts", ZONE, 'outcome=~"fails|ignored"')
    about = "Masakari would do nothing, or would not bring back all their VMs."
    yield _verdict("Hosts that Masakari would not recover", about, q.while_audited(failing), {1: "red"}).span(8)
    recovering = q.while_audited(q.total("sparehost_masakari_recovering_hosts"))
    yield _verdict("Recoveries under way", "In all zones.", recovering, {1: "orange"}).span(8)
    yield listing(
        "VMs that Masakari would lose",
        "If that host alone failed. `sparehost explain HOST` says why.",
        ["host", "zone"],
        {"VMs": q.gauge("sparehost_masakari_lost_vms", ZONE)},
    ).span(8)
    yield history(
        "Hosts by Masakari's outcome",
        "`reserved-host` and `room`: all VMs fit. `fails`: some do not come back. `ignored`: it does nothing.",
        {"{{outcome}}": q.while_current(q.total("sparehost_masakari_hosts", ZONE, by="outcome"))},
    ).height(9)
    yield history(
        "Findings in all zones",
        "`sparehost doctor` gives the remedy for each.",
        {"{{fault}}": f"{q.total('sparehost_masakari_findings', by='fault')} > 0"},
    ).height(9)


def _healing() -> Panels:
    yield history(
        "Healing",
        "Plans made between passes, the hosts that flap, and the drains that have ever failed for good.",
        {
            "healings per hour": q.per_hour("sparehost_healings_total"),
            "flapping hosts": q.total("sparehost_flapping_hosts", ZONE),
            "failed drains": q.total("sparehost_spare_terminal_failures_total"),
        },
    ).span(6)
    silence = f"time() - max by (method) ({q.series('sparehost_monitor_last_success_timestamp_seconds')} > 0)"
    yield history("Host monitor", "Time since its last success.", {"{{method}}": silence}, "s").span(6)
    yield history(
        "Bookings", "A degraded one has too few hosts.", {"{{state}}": q.total("sparehost_bookings", by="state")}
    ).span(6)
    yield history(
        "Domains and pools",
        "Spares in the wrong failure domain, and pools of which one failure would take too much.",
        {
            "misplaced spares": q.total("sparehost_misplaced_spares", ZONE),
            "violated pools": q.total("sparehost_violated_pools"),
        },
    ).span(6)


def _graph() -> Panels:
    yield node_graph(
        "Stored reservations",
        "An arrow leads from a source to its spare, ready or not. Grafana draws 200 hosts at most: pick one zone.",
        q.graph_nodes(),
        q.graph_edges(),
    )


def _loop() -> Panels:
    yield history(
        "Passes per hour",
        "An aborted pass leaves the last plan in force.",
        {
            "completed": q.per_hour("cortex_failover_host_calculation_runs_total"),
            "aborted: {{reason}}": q.per_hour("cortex_failover_host_calculation_aborts_total", by="reason"),
        },
    ).span(6)
    yield history(
        "Duration of a pass",
        "Completed passes only.",
        _percentiles("cortex_failover_host_calculation_duration_seconds"),
        "s",
    ).span(6)
    leader = q.series("sparehost_leader")
    steps = f"max by (step) ({q.series('sparehost_pass_step_duration_seconds')} and ignoring (step) {leader} == 1)"
    yield history("Duration of each step", "In the leader's last completed pass.", {"{{step}}": steps}, "s").span(6)
    problems = q.series("sparehost_problem", 'symptom!="standby"')
    yield history(
        "Leaders and problems",
        "Each installation should have one leader and no problem.",
        {"leaders": f"sum({leader})", "{{symptom}}": f"max by (symptom) ({problems}) > 0"},
    ).span(6)


def _scheduler() -> Panels:
    requests = "cortex_failover_host_scheduler_requests_total"
    failed = q.rate(requests, 'status!~"200|400"')
    yield history(
        "Requests",
        "By HTTP code. The built-in rules make none.",
        {"{{status}}": q.rate(requests, by="status")},
        "reqps",
    )
    yield history(
        "Failed requests",
        "Errors and timeouts. A 400 is an answer.",
        {"failed": f"{failed} / ({q.rate(requests)} > 0)"},
        "percentunit",
    )
    yield history(
        "Duration of a request",
        "Failed requests included.",
        _percentiles("cortex_failover_host_scheduler_request_duration_seconds"),
        "s",
    )


def _reconciler() -> Panels:
    prefix = "cortex_failover_host_reservations"
    yield history(
        "Reservations in all zones",
        "The plan against the store.",
        {
            "desired": q.total("cortex_failover_host_desired_reservations"),
            "existing": q.total("cortex_failover_host_existing_reservations"),
            "foreign": q.total("sparehost_foreign_reservations"),
        },
    )
    yield history(
        "Spares by phase",
        "Only an active spare protects.",
        {"{{phase}}": q.total("sparehost_spares", ZONE, by="phase")},
    )
    writes = {done: q.per_hour(f"{prefix}_{done}_total") for done in ("created", "updated", "deleted")}
    writes["failed: {{op}}"] = q.per_hour(f"{prefix}_errors_total", by="op")
    yield history("Writes per hour in all zones", "A fleet at rest causes none.", writes)


def _percentiles(histogram: str) -> dict[str, str]:
    return {"median": q.quantile(0.5, histogram), "95th percentile": q.quantile(0.95, histogram)}
