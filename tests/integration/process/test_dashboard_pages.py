"""What the pages say, read from a real exporter but with no browser."""

import csv
from contextlib import closing
from dataclasses import replace

import msgspec
import pytest

from sparehost.client import ExporterClient
from sparehost.report.activity import Problem
from sparehost.report.report import Recovery, Status
from sparehost.report.symptoms import SYMPTOMS, Symptom
from sparehost_dashboard import navigation, risks
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.frame import banner
from sparehost_dashboard.headline import headline
from sparehost_dashboard.pages import render
from sparehost_dashboard.urls import url
from tests.support.fleets import numbered, reserved, simple, vm, with_state, with_vms, write
from tests.support.pages import parts, said, scene, text, view_of
from tests.support.services import FORMULAS, ODD_NAMES, pinned, run_arguments, settled, with_hosts
from tests.support.waiting import free_port

PAGES = (*navigation.PAGES, "host?name=a", "partition?id=p", "search?q=a", "domain?name=r", "what-if?fail=a")


@pytest.fixture(scope="module")
def reading(exporter):
    with closing(ExporterClient(exporter.url)) as client:
        yield Feed(client).read()


def test_hosts_blocked_by_one_flavor_are_one_problem_and_the_worst_come_first(reading):
    groups = risks.by_cause(risks.at_risk(reading.snapshot), wants_spares=True)
    assert [(group.status, len(group.entries)) for group in groups] == [
        (Status.DOWN, 1),
        (Status.DOWN, 1),
        (Status.UNPROTECTED, 40),
        (Status.UNPROTECTED, len(ODD_NAMES)),
        (Status.PARTIAL, 1),
        (Status.PENDING, 1),
        (Status.SPARE, 1),
    ]
    assert groups[0].entries[0].name == "stranded"
    for group in groups:
        assert sorted(risks.select(reading.snapshot, view_of(group.list_url({})))) == sorted(group.entries)


def test_vms_on_a_spare_that_is_not_yet_empty_are_said_to_be_at_risk(reading):
    total, listed = reading.snapshot.total, sum(entry.vms_at_risk for entry in risks.at_risk(reading.snapshot))
    assert total.judged_vms - total.protected_vms == listed
    assert "full-1 1 It is a spare that still runs VMs" in said(reading, "unprotected")


@pytest.mark.parametrize(
    ("link", "message"),
    [
        ("grpah", "did you mean 'graph'?"),
        ("host?name=strnaded", "Did you mean  stranded"),
        ("host", "Type part of a host name"),
        ("host?name=n001&to=nowhere", "There is no host named 'nowhere'"),
        ("partition?id=gone", "There is no partition 'gone'"),
        ("unprotected?status=unprotcted", "did you mean 'unprotected'?"),
        ("unprotected?zone=mars", "There is no zone 'mars'"),
        ("unprotected?sort=colour", "There is no sort 'colour'"),
        ("unprotected?view=list&page=999999999999999", "51 to 52 of 52 hosts"),
        ("unprotected?view=list&page=-²", "1 to 25 of 52 hosts"),
        ("graph?partition=gone", "There is no partition 'gone'"),
        ("graph?q=zzz", "No host matches"),
        ("troubleshooting?reason=luck", "There is no reason 'luck'"),
        ("search?q=dongle", "These are the first 30"),
    ],
)
def test_a_link_that_leads_nowhere_gets_a_helpful_message(reading, link, message):
    assert message in said(reading, link)


@pytest.mark.parametrize("name", ODD_NAMES)
def test_a_host_has_its_page_whatever_its_name(reading, name):
    assert f"{name} is not protected" in said(reading, url("host", name=name))


def test_a_reason_also_lists_the_idle_hosts_that_troubleshooting_counts(reading):
    assert "huge" in said(reading, "unprotected?reason=not-recruited")
    assert "huge" not in said(reading, "unprotected")


def test_the_export_makes_formulas_inert_and_refuses_a_misspelt_filter(dashboard):
    rows = list(csv.reader(dashboard.get("/unprotected.csv").text.splitlines()))
    assert {f"'{formula}" for formula in FORMULAS} <= {row[0] for row in rows}
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "+", "-", "@"))]
    assert dashboard.get("/unprotected.csv?status=dwon").status_code == 400


def test_the_export_has_the_recovery(dashboard):
    rows = csv.DictReader(dashboard.get("/unprotected.csv?recovery=short&q=n007").text.splitlines())
    assert [(row["host"], row["recovery"], row["unplaced_vms"]) for row in rows] == [
        ("n007", "short", "vm-n007-paused")
    ]


def test_every_arrow_is_a_stored_reservation_and_every_covered_host_has_one(reading, exporter):
    stored = {(source, r["targetHost"]) for r in exporter.api("reservations") for source in r["sourceHosts"]}
    partition, hosts = reading.snapshot.hosts["n000"].partition, reading.snapshot.hosts
    drawn, sources = set(), set()
    for link in (f"graph?partition={partition}", f"graph?partition={partition}&page=2", "graph?status=down"):
        own = scene(reading, link)
        names = {node["id"]: node["title"].split("\n")[0] for node in own["nodes"]}
        assert {(names[edge["from"]], names[edge["to"]]) for edge in own["edges"]} <= stored
        drawn |= set(names.values())
        sources |= {names[edge["from"]] for edge in own["edges"] if not edge["dashes"]}
    assert drawn >= set(reading.snapshot.partitions[partition].hosts)
    assert sources == {n for n in drawn if hosts[n].status in (Status.PROTECTED, Status.PARTIAL)} | {"fallen"}


def test_a_ready_spare_that_merely_lists_a_host_is_not_shown_as_its_cover(start, tmp_path, feed_of):
    fleet = with_hosts(simple("b", "c", reservations=[reserved("c", "ab")]), pinned("a", "dongle"))
    reading = feed_of(settled(start(*run_arguments(tmp_path, fleet), "--mode", "observe")).url).read()
    assert {edge["from"][-1]: bool(edge["dashes"]) for edge in scene(reading, "graph")["edges"]} == {
        "a": True,
        "b": False,
    }
    assert "could take this host's current VMs: 0 of 1" in said(reading, "host?name=a")
    assert "could take this host" not in said(reading, "host?name=b")


def test_the_layout_of_the_graph_ignores_the_order_of_the_hosts(reading):
    backwards = replace(reading.snapshot, hosts=dict(reversed(reading.snapshot.hosts.items())))
    assert scene(replace(reading, snapshot=backwards), "graph?q=n0") == scene(reading, "graph?q=n0")


def test_slot_reservations_show_beside_the_capacity_reserved(reading):
    total = msgspec.structs.replace(reading.snapshot.total, slots=3, slot_capacity={"cpu": 12, "memory": 24 << 30})
    with_slots = replace(reading, snapshot=replace(reading.snapshot, total=total))
    assert "3 slot reservations: 24 GiB, 12 CPUs" in said(with_slots, "")
    assert "slot" not in said(reading, "")


def test_no_symptom_leaves_the_headline_green_or_goes_without_a_banner(start, tmp_path, feed_of):
    well = feed_of(settled(start(*run_arguments(tmp_path, simple("ab", "c")))).url).read()
    assert (headline(well, well.snapshot).tone, banner(well)) == (Status.PROTECTED, None)
    for symptom in Symptom:
        status = msgspec.structs.replace(well.status, problems=(Problem(symptom=symptom, message="Why."),))
        unwell = replace(well, status=status)
        assert headline(unwell, unwell.snapshot).tone is not Status.PROTECTED
        assert f"{SYMPTOMS[symptom].title}.  Why." in text(banner(unwell))


def test_one_vm_without_cover_keeps_the_headline_from_green_though_no_host_is_at_risk(reading):
    hosts, vms = (dict.fromkeys(Status, 0) | {Status.PROTECTED: 2, Status.SPARE: 1} for _ in range(2))
    total = msgspec.structs.replace(
        reading.snapshot.total, hosts=hosts, vms=vms, protected_vms=2, recoverable_vms=3, unplaced_vms=0
    )
    top = headline(reading, replace(reading.snapshot, total=total, hosts={}))
    assert top.tone is Recovery.ROOM
    assert top.detail.startswith("No host is down. 1 VM is not protected")


def test_the_headline_does_not_deny_that_an_empty_host_is_down(reading):
    hosts = dict.fromkeys(Status, 0) | {Status.UNPROTECTED: 1}
    total = msgspec.structs.replace(
        reading.snapshot.total, hosts=hosts, vms=hosts, protected_vms=0, recoverable_vms=1, unplaced_vms=0
    )
    fallen = msgspec.structs.replace(reading.snapshot.hosts["fallen"], status=Status.IDLE, vms=0)
    top = headline(reading, replace(reading.snapshot, total=total, hosts={"fallen": fallen}))
    assert top.detail.startswith("fallen is down, with no VMs.")


def test_the_overview_says_that_a_vm_would_not_arrive_on_its_spare(start, tmp_path, feed_of):
    fleet = with_state(with_vms(simple("ab", "cd"), vm("a", "-paused", state="paused")), "down", "a")
    overview = said(feed_of(settled(start(*run_arguments(tmp_path, fleet))).url).read(), "")
    assert "1 host is down with 2 VMs, and 1 of them would stay down." in overview
    assert "vm-a-paused : paused or suspended, so it stays down." in " ".join(overview.split())


def test_a_frozen_zone_is_said_and_may_not_look_good(start, tmp_path, feed_of):
    names = numbered(6)
    exporter = settled(start(*run_arguments(tmp_path, simple(names, "s"), "1s")))
    feed = feed_of(exporter.url)
    assert feed.read().may_look_good
    write(tmp_path / "fleet.json", with_state(simple(names, "s"), "down", *names[:4]))
    exporter.until(lambda: "frozen" in exporter.symptoms())
    assert "A zone is frozen" in text(banner(feed.read()))
    assert not feed.read().may_look_good


def test_without_a_plan_every_page_says_so_and_troubleshooting_still_helps(start, tmp_path, feed_of):
    scheduler = ("--scheduler-url", f"http://127.0.0.1:{free_port()}", "--scheduler-retries", 0)
    reading = feed_of(settled(start(*run_arguments(tmp_path, simple("ab")), *scheduler)).url).read()
    assert "There is no plan yet" in text(banner(reading))
    assert "Passes abort" in text(banner(reading))
    working = [link for link in PAGES if "Protection is unknown" not in said(reading, link)]
    assert working == ["incidents", "events", "troubleshooting", "docs"]
    assert "The last pass aborted" in said(reading, "troubleshooting")


def test_an_exporter_that_never_answered_is_named_without_its_password(feed_of):
    address = f"127.0.0.1:{free_port()}"
    reading = feed_of(f"http://user:hunter2@{address}").read()
    everything = text(banner(reading)) + "".join(said(reading, link) for link in PAGES)
    assert f"Cannot reach the exporter at http://{address}" in everything
    assert "hunter2" not in everything


def test_the_last_report_outlives_its_exporter_as_stale(start, tmp_path, feed_of):
    exporter = settled(start(*run_arguments(tmp_path, simple("ab", "c"))))
    feed = feed_of(exporter.url)
    first = feed.read()
    assert "a is protected" in said(first, "host?name=a")
    assert feed.read().snapshot is first.snapshot
    exporter.stop()
    reading = feed.read()
    assert reading.stale
    assert "Last known: a is protected" in said(reading, "host?name=a")
    assert "Its details cannot be read" in said(reading, "host?name=b")
    assert "when the data was last current" in said(reading, "unprotected")
    assert len(scene(reading, "graph")["nodes"]) == 3


def test_the_dashboard_is_healthy_without_an_exporter(start):
    dashboard = start("dashboard", "--exporter", f"http://127.0.0.1:{free_port()}")
    assert [dashboard.get(path).status_code for path in ("/healthz", "/", "/unprotected.csv")] == [200, 200, 503]
    assert dashboard.stop() == 0


def test_a_spare_that_still_runs_vms_shows_where_they_would_go(exporter):
    with closing(ExporterClient(exporter.url)) as client:
        reading = Feed(client).read()
        for link in (url("host", name="full-1"), url("partition", id=reading.snapshot.hosts["full-1"].partition)):
            assert "They fit on full-2." in said(reading, link) and "does not drain it" in said(reading, link)
        assert "They fit on" not in said(reading, url("host", name="full-2"))


def test_every_link_leads_to_a_page_that_exists(reading):
    def links(link):
        drawn = parts([banner(reading), *render(reading, view_of(link)).sections])
        return {part.href for part in drawn if getattr(part, "href", None)}

    first = {link for page in (*navigation.PAGES, "host?name=stranded") for link in links(page)}
    one_of_each = {view_of(link).page: link for link in sorted(first)}
    found = {view_of(link).page for link in first.union(*map(links, one_of_each.values()))}
    assert found > {"host", "partition", "troubleshooting", "unprotected.csv"}
    assert not [page for page in found - {"unprotected.csv", "incidents.csv"} if "No such page" in said(reading, page)]
