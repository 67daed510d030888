"""What the graph and the pages of partitions, spares and domains say as hosts fail, with no browser."""

import random
import re

import pytest

from sparehost.model.policy import CoverKind, DomainRule
from sparehost.model.reservation import Phase
from sparehost.report.activity import Event, EventKind
from sparehost.report.replacements import replacements
from sparehost_dashboard.charts import plotly_script
from sparehost_dashboard.feed import Feed
from sparehost_dashboard.urls import url
from tests.support.fleets import host, numbered, simple, with_state
from tests.support.pages import plainly, scene
from tests.unit.dashboard.site import DirectClient


def nodes(drawn):
    return {node["title"].split("\n")[0]: node for node in drawn["nodes"]}


def arrows(drawn, source):
    """Without the faint ones."""
    names = {node["id"]: node["title"].split("\n")[0] for node in drawn["nodes"]}
    return {names[e["to"]] for e in drawn["edges"] if names[e["from"]] == source and e["tone"] != "line"}


@pytest.mark.parametrize("cover", list(CoverKind))
def test_the_graph_shows_each_host_with_an_arrow_to_the_spare_that_its_page_names(site, cover):
    rng, busy = random.Random(3), numbered(30)
    fleet = simple(busy) | {"hosts": [host(n, rng.choice(["512Gi", "1Ti"])) for n in (*busy, *numbered(7, "e"))]}
    reading = site.show(with_state(fleet, "down", "h04"), cover=cover, minimum=3)
    named = set()
    for name in (name for name in busy if name not in reading.snapshot.spares):
        drawn = scene(reading, url("graph", host=name))
        assert drawn["sought"] == nodes(drawn)[name]["id"]
        detail = reading.host(name)
        on_its_page = set(re.findall(r"[tT]he spare (\w+)", f"{detail.recovery_headline} {detail.headline}"))
        assert arrows(drawn, name) == on_its_page == {detail.vms[0].destination}
        named |= on_its_page
    assert len(named) >= 3
    for spare in reading.snapshot.spares:
        assert scene(reading, url("graph", host=spare))["sought"].endswith(f"/{spare}")


def test_a_host_that_waits_points_at_the_spare_that_its_page_names_and_that_spare_is_hollow(site):
    reading = site.show(simple(numbered(60)), minimum=4)
    drawn = scene(reading, "graph")
    for name, verdict in reading.snapshot.hosts.items():
        assert nodes(drawn)[name]["hollow"] == (name in reading.snapshot.spares)
        assert name in reading.snapshot.spares or arrows(drawn, name) == {verdict.peer}
    assert "still runs 1 VM" in {caption["text"] for caption in drawn["captions"]}
    assert all(edge["dashes"] for edge in drawn["edges"])


def test_a_dead_spare_looks_down_and_shows_with_its_replacement(site):
    fleet = simple("ab", "cd")
    partition = site.show(fleet | {"hosts": fleet["hosts"][:3]}).snapshot.hosts["a"].partition
    reading = site.show(with_state(fleet, "down", "c"))
    dead = nodes(scene(reading, "graph?status=down"))["c"]
    assert (dead["shape"], dead["tone"], dead["hollow"]) == ("triangleDown", "down", False)
    spares = plainly(reading, "spares?only=broken")
    assert "broken 1" in spares and "No spare matches" not in spares
    assert re.search(rf"c down \S+ ago The host is down. {partition} d ready", spares)
    own = plainly(reading, url("partition", id=partition))
    assert re.search(r"Down now .* c down ", own) and "c reservation active → broken" in own


def test_a_dissolved_partition_tells_where_its_hosts_are(site):
    fleet = simple("ab", "c")
    partition = site.show(fleet).snapshot.hosts["a"].partition
    reading = site.show(with_state(fleet | {"hosts": fleet["hosts"][:2]}, "down", "b"))
    for link in (url("partition", id=partition), url("graph", partition=partition)):
        page = plainly(reading, link)
        assert "This partition no longer exists. It dissolved" in page
        assert re.search(r"Now b .*down .* a .* In no partition\. .* c It is no longer in the inventory", page)
    assert "There is no partition 'never'" in plainly(reading, "partition?id=never")


def test_an_unavailable_domain_says_what_its_spare_needs(site):
    fleet = simple("a") | {"hosts": [host("a", labels={"rack": "r1"}), host("b", labels={"rack": "r2"})]}
    site.show(fleet, failure_domain_label="rack")
    site.rig.restart(failure_domain_label="rack", failure_domains=(DomainRule("r2", unavailable="Flooded."),))
    site.rig.run_pass()
    page = plainly(Feed(DirectClient(site.rig.controller)).read(), "domain?name=r2")
    assert "Flooded." in page and "It still has 1 spare" in page
    assert "Remove unavailable from the entry r2 of failureDomains" in page


@pytest.mark.parametrize(
    ("story", "expected"),
    [
        ("a:broken b:new", {0: "b"}),
        ("a:broken b:broken c:new d:new", {1: "c", 0: "d"}),
        ("a:broken b:in-use c:new", {}),
        ("a:broken b:active", {}),
        ("a:broken a:active b:new", {0: "a"}),
        ("a:broken x:new", {}),
    ],
)
def test_a_new_spare_replaces_the_one_that_its_partition_lost_last(story, expected):
    def event(number, name, what):
        change = {"created": True} if what == "new" else {"phase": Phase(what)}
        where = {"host": name, "zone": "az1", "partition": "other" if name == "x" else "p"}
        return Event(id=number, time=0, kind=EventKind.RESERVATION, change="", cause="", **where, **change)

    assert replacements(event(number, *step.split(":")) for number, step in enumerate(story.split())) == expected


def test_the_installed_plotly_starts_without_its_other_chart_types():
    assert plotly_script().count(b".register([])") == 1
