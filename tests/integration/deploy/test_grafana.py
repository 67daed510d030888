"""Every panel's query, on a real Prometheus that scrapes real exporters."""

import json
import re
import time
from contextlib import ExitStack, closing

import pytest

from deploy.grafana.dashboard import dashboard_json
from tests.support.alerts.targets import serving
from tests.support.cortex import CortexStandIn
from tests.support.exported import TROUBLED_FLEET, exposition
from tests.support.fleets import simple, vm, with_state, write
from tests.support.monitoring import prometheus
from tests.support.processes import Service
from tests.support.rig import Rig
from tests.support.waiting import until

DASHBOARD = json.loads(dashboard_json())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
RECOVERY_FIGURES = (
    "VMs that would stay down",
    "Hosts with such VMs",
    "VMs that could not be checked",
    "VMs that would come back",
)


def filled(query, job="troubled", zone=".*"):
    """As Grafana would send it."""
    query = query.replace("$job", job).replace("$namespace", ".*").replace("$zone", zone)
    query = query.replace("$__range:1m", "1h:1s")
    assert not re.search(r"\$[a-z_{]", query)
    return query


def rows(server, title, target=0, **variables):
    return server.query(filled(PANELS[title]["targets"][target]["expr"], **variables))


def value(server, title, **variables):
    [(_, number)] = rows(server, title, **variables)
    return number


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """One installation is troubled, one wants no spares, and one lost its fleet file while healthy.

    A fleet file has no Masakari and no maintenance, so a fourth replays the metrics of an exporter that has both.
    In a fifth, a host has failed and has been evacuated four minutes later.
    """
    folder = tmp_path_factory.mktemp("grafana")
    with ExitStack() as stack:
        cortex, exporters = stack.enter_context(CortexStandIn(TROUBLED_FLEET)), {}
        for job, fleet, options in (
            ("troubled", TROUBLED_FLEET, ("--scheduler-url", cortex.url)),
            ("frugal", simple("pq"), ("--ratio", "0", "--minimum", "0")),
            ("blind", simple("mn", "o"), ()),
        ):
            files = ("--fleet", write(folder / f"{job}.json", fleet), "--state-dir", folder / job)
            exporters[job] = Service(folder / f"{job}.log", "run", *files, "--interval", "5s", *options)
            stack.callback(exporters[job].stop)
        jobs = [
            {"job_name": job, "static_configs": [{"targets": [exporter.ready().url.removeprefix("http://")]}]}
            for job, exporter in exporters.items()
        ]
        recorded = exposition()
        rig = Rig(tmp_path_factory.mktemp("recovered"), simple("abc", "s"))
        stack.enter_context(closing(rig.store))
        rig.run_pass()
        for job, metrics in (("replayed", lambda: recorded), ("recovered", lambda: rig.metrics().text)):
            jobs.append({"job_name": job, "static_configs": [{"targets": [stack.enter_context(serving(metrics))]}]})
        (folder / "blind.json").unlink()
        running = stack.enter_context(prometheus(folder, {"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}))
        until(lambda: running.query('rate(cortex_failover_host_calculation_runs_total{job="troubled"}[1m]) > 0'))
        until(lambda: running.query('sparehost_problem{job="blind",symptom="inventory-unreadable"} == 1'))
        until(lambda: running.query('sparehost_recoverable_vms{job="frugal"}'))
        until(lambda: running.query("sparehost_masakari_readable"))
        until(lambda: running.query('sparehost_headroom_vms{job="troubled"}'))
        until(lambda: rows(running, "Closed incidents", job="recovered"))
        rig.change(with_state(rig.document, "down", "a"))
        rig.advance(240)
        rig.change(rig.document | {"vms": [vm("a") | {"host": "s"}, vm("b"), vm("c")]})
        until(lambda: rows(running, "Mean length of an incident", job="recovered"))
        yield running


@pytest.mark.parametrize("title", PANELS)
def test_every_query_of_a_panel_gives_numbers(server, title):
    for target in PANELS[title]["targets"]:
        job = "replayed" if re.search("sparehost_(masakari|maintenance)_", target["expr"]) else "troubled"
        job = "recovered" if title.startswith("Mean") else job
        query, now = filled(target["expr"], job), time.time()
        # Asked over time, a query can fail where it would not for an instant.
        over_time = server.api("query_range", query=query, start=now - 30, end=now, step=1)["result"]
        assert any(number != "NaN" for row in over_time for _, number in row["values"]), query
        for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
            assert all(label in row["metric"] for row in over_time)


def test_the_variables_offer_the_installations_and_their_zones(server):
    variables = {variable["name"]: variable for variable in DASHBOARD["templating"]["list"]}

    def choices(name):
        series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", variables[name]["query"]).groups()
        return server.api(f"label/{label}/values", **{"match[]": filled(series)})

    assert choices("job") == ["blind", "frugal", "recovered", "replayed", "troubled"]
    assert choices("namespace") == []
    assert choices("zone") == ["az1", "az2", "az3"]
    assert variables["datasource"]["type"] == "datasource"
    assert {panel["datasource"]["uid"] for panel in PANELS.values()} == {"${datasource}"}


def test_the_figures_are_those_of_the_chosen_zone(server):
    assert value(server, "Protected VMs", zone="az1") == 0.666
    assert value(server, "Hosts at risk", zone="az1") == 1
    assert value(server, "VMs on down hosts", zone="az2") == 1
    assert value(server, "VMs on down hosts") == 4
    assert value(server, "Frozen zones") == 1


def test_it_leads_with_the_vms_that_would_stay_down(server):
    assert tuple(PANELS)[:4] == RECOVERY_FIGURES
    assert [value(server, title, zone="az1") for title in RECOVERY_FIGURES] == [1, 1, 0, 0.666]
    assert [value(server, title, zone="az2") for title in RECOVERY_FIGURES] == [0, 0, 0, 1]
    assert rows(server, "Short hosts", zone="az1") == [({"host": "big", "zone": "az1"}, 1)]
    needed, free = (value(server, "Memory for the worst failure", target=n, zone="az1") for n in (0, 1))
    assert (needed, free) == (2 << 40, 0)


def test_incidents_show_while_they_are_open_and_then_with_their_time_to_recover(server):
    assert rows(server, "Hosts with an open incident", zone="az2") == [({"host": "b1", "zone": "az2"}, 1)]
    figures = ("Open incidents", "Closed incidents", "Mean time to recover a VM", "Mean length of an incident")
    assert [value(server, title, job="recovered") for title in figures] == [0, 1, 240, 240]
    assert rows(server, "Mean time to recover a VM", job="frugal") == []


def test_a_partition_tolerates_one_number_of_failures_now_and_another_after_the_drains(server):
    assert [value(server, "Partitions", target=n, zone="az2") for n in (0, 1)] == [0, 1]


def test_no_figure_asks_for_spares_where_none_are_wanted(server):
    assert value(server, "VMs that would come back", job="frugal") == 1
    for title in ("Protected VMs", "Hosts at risk"):
        [mapping] = PANELS[title]["fieldConfig"]["defaults"]["mappings"]
        assert mapping["options"][f"{value(server, title, job='frugal'):.0f}"]["text"] == "No spares wanted"


def test_maintenance_shows_with_what_it_costs(server):
    figures = ("Hosts in maintenance", "Overdue", "Pause ends in")
    assert [value(server, title, job="replayed") for title in figures] == [1, 0, 0]
    assert [value(server, title) for title in figures] == [0, 0, 0]
    assert rows(server, "Each host in maintenance", job="replayed") == [({"host": "m1", "zone": "az4"}, 0)]
    assert [value(server, "What maintenance costs", target=n, job="replayed") for n in range(3)] == [1, 2, 2]


def test_masakari_has_figures_only_in_a_cloud_that_has_it(server):
    title = "Hosts that Masakari would not recover"
    assert value(server, title, job="replayed", zone="az1") == 2
    assert rows(server, title) == rows(server, "Masakari's API") == []


def test_an_unprotected_host_is_listed_with_its_reason(server):
    [(labels, _)] = rows(server, "Unprotected hosts", zone="az1")
    assert labels == {"host": "big", "zone": "az1", "status": "unprotected", "step": "1", "reason": "vm-has-no-target"}


@pytest.mark.parametrize("job", ["blind", ".*"])
def test_old_verdicts_show_as_unknown_and_not_as_protected(server, job):
    assert server.query('sparehost_protected_vms{job="blind"}')[0][1] == 2
    for title in ("Protected VMs", "Hosts at risk", "VMs on down hosts", *RECOVERY_FIGURES):
        assert rows(server, title, job=job) == []
        assert PANELS[title]["fieldConfig"]["defaults"]["noValue"] == "Unknown"


def test_the_node_graph_has_the_zones_hosts_and_only_edges_between_them(server):
    assert [target["refId"] for target in PANELS["Stored reservations"]["targets"]] == ["nodes", "edges"]
    nodes, edges = ([labels for labels, _ in rows(server, "Stored reservations", n, zone="az1")] for n in (0, 1))
    assert sorted((node["id"], node["mainstat"]) for node in nodes) == [
        ("a1", "host"),
        ("a2", "host"),
        ("a3", "spare"),
        ("big", "at risk"),
    ]
    assert sorted((edge["id"], edge["source"], edge["target"]) for edge in edges) == [
        ("a1 -> a3", "a1", "a3"),
        ("a2 -> a3", "a2", "a3"),
    ]
