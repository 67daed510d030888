"""The page of a VM, the search, the pair check and the members of a pool."""

import csv
import random
from dataclasses import replace

import pytest
from werkzeug.test import Client

from sparehost.config.rule_parsers import vm_rule
from sparehost.model.masakari import Masakari, Member, Method, Segment
from sparehost.model.policy import PoolRule
from sparehost.reading.fields import Fields
from sparehost.report.details import Answer, Fate, LinkDetail, VMStory
from sparehost_dashboard.app import create_app
from sparehost_dashboard.urls import url
from tests.support.fleets import host, simple, vm, with_state, with_vms
from tests.support.pages import classes, plainly
from tests.unit.verdict.test_consistency import RULES, odd_fleet

VTPM = {"hw:tpm_version": "2.0"}
GREEN = "verdict mark protected"
NOT_CI = (vm_rule(Fields({"project": "ci", "protect": False}, "test")),)


def cloud(*more, **sections):
    """a and b share the spare e."""
    vms = [vm("a", name="db-1", serverGroup="g1"), vm("b", name="db-2", serverGroup="g1"), *more]
    return {
        "hosts": [host(name, labels={"rack": f"rack-{name}"}) for name in "abe"],
        "vms": vms,
        "projects": [{"id": "p1", "name": "shop"}],
        "serverGroups": [{"id": "g1", "name": "orders", "policy": "soft-anti-affinity"}],
        **sections,
    }


def excluding(document, name):
    return document | {"hosts": [own | {"excluded": own["name"] == name} for own in document["hosts"]]}


def test_a_vms_page_says_first_where_it_would_come_back(site):
    reading = site.show(cloud())
    page = plainly(reading, "vm?id=vm-a")
    assert page.startswith("VM db-1 (vm-a)") and "If a fails now, this VM would come back on the spare e." in page
    assert "shop (p1)" in page and "orders (g1)" in page and GREEN in classes(reading, "vm?id=vm-a")
    assert "Last known: If a fails now" in plainly(replace(reading, error="away"), "vm?id=vm-a")
    assert "needs an answer from the exporter" in plainly(replace(reading, error="away"), "vm?id=vm-b")


@pytest.mark.parametrize(
    ("document", "said"),
    [
        (cloud(vm("a", "-x", specs=VTPM)), "this VM would stay down. Nova would not evacuate it (vTPM)."),
        (cloud(vm("a", "-x", project="ci")), "would leave this VM where it is. A rule gives it protect: false"),
        (excluding(cloud(vm("a", "-x")), "a"), "not known whether this VM would come back. Its host is excluded"),
        (cloud(occupants=[{"id": "vm-a-x", "host": "a"}]), "Its details are unknown."),
        (cloud(occupants=[{"id": "vm-a-x", "host": "a", "shadow": True}]), "It takes room on a, but no host"),
        (
            with_state(cloud(vm("a", "-x")), "down", "a"),
            "Its host a is down. If you evacuate the host, this VM would come back",
        ),
        (
            with_state(cloud(vm("a", "-x", abandoned=True)), "down", "a"),
            "will not come back. Its owner was deleting it.",
        ),
        (excluding(with_state(cloud(vm("a", "-x")), "down", "a"), "a"), "Its host a is down."),
    ],
)
def test_a_vm_that_no_spare_is_sure_to_take_is_not_green(site, document, said):
    reading = site.show(document, vm_rules=NOT_CI)
    assert said in plainly(reading, "vm?id=vm-a-x") and GREEN not in classes(reading, "vm?id=vm-a-x")


def test_a_moving_vm_is_judged_on_its_own_host(site):
    reading = site.show(cloud(occupants=[{"id": "vm-b", "host": "a"}]))
    assert "If b fails now" in (page := plainly(reading, "vm?id=vm-b")) and "also takes room on a" in page
    assert "It only takes room here" in plainly(reading, "host?name=a")
    evacuating = cloud(vm("a", "-x", rebuilding=True), occupants=[{"id": "vm-a-x", "host": "e"}])
    assert "Nova is evacuating it to e." in plainly(site.show(with_state(evacuating, "down", "a")), "vm?id=vm-a-x")


def test_a_vm_is_not_green_if_masakari_would_lose_vms_of_its_host(site):
    members = (Member(name="a"), Member(name="b"), Member(name="tiny", reserved=True))
    masakari = Masakari(segments=(Segment(name="s", method=Method.RESERVED_HOST, members=members),))
    reading = site.show(cloud(hosts=[*map(host, "abe"), host("tiny", "4Gi", state="disabled")]), masakari)
    assert "Masakari would act first" in plainly(reading, "vm?id=vm-a")
    assert GREEN not in classes(reading, "vm?id=vm-a")


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ("vm?id=nope", "No VM has this id"),
        ("vm?id=db-1", "db-1 (vm-a)"),
        ("vm", "Find a VM"),
        ("search?q=DB-2", "If b fails now, this VM"),
        ("search?q=db-1", "These match 'db-1'."),
        ("search?q=sho", "Project shop (p1) : 3 VMs"),
        ("search?q=orders", "Server group orders (g1) : 2 VMs"),
        ("search?project=p1", "It has 3 VMs."),
        ("search?project=nope", "There is no project 'nope'."),
        ("pools?id=nope", "There is no pool 'nope'."),
        ("what-if?fail=a&fail=e", "db-1 (vm-a)"),
    ],
)
def test_things_are_found_by_name(site, link, said):
    assert said in plainly(site.show(cloud(vm("b", "-twin", name="db-1"))), link)


def test_an_exporter_without_the_new_routes_still_leads_to_a_vms_host(site, monkeypatch):
    reading = site.show(cloud())
    exchange = reading.client.exchange

    def older(method, path, query=None):
        is_new = path.startswith(("/api/v1/vms", "/api/v1/projects"))
        return (404, b'{"error": "not found"}') if is_new else exchange(method, path, query)

    monkeypatch.setattr(reading.client, "exchange", older)
    assert "The page of its host, a , says" in plainly(reading, "search?q=vm-a")
    assert "vm-b" in plainly(reading, "search?q=vm-")
    assert "does not list them" in plainly(reading, "pools?id=g1")


@pytest.mark.parametrize(
    ("document", "target", "answer", "said"),
    [
        (cloud(), "e", Answer.YES, "which is its spare"),
        (cloud(), "b", Answer.IF_EMPTIED, "if that host were emptied"),
        (cloud(vm("a", "-x", name="vault", specs=VTPM)), "e", Answer.PARTLY, "not evacuate vault (vm-a-x) (vTPM)"),
        (with_vms(simple("b", "ae"), vm("a", specs=VTPM)), "e", Answer.NO, "or to any host"),
        (with_vms(simple("b", "ae"), vm("a", state="paused")), "b", Answer.NO, "(paused)"),
        (with_state(cloud(), "down", "b"), "e", Answer.NO, "e is kept for the VMs of b"),
        (with_state(cloud(), "down", "e"), "e", Answer.NO, "e is down"),
        (simple("ab"), "b", Answer.YES, "the free room of b"),
        (excluding(cloud(), "a"), "e", Answer.UNKNOWN, "a is excluded"),
        (simple("b", "ae"), "b", Answer.NO_VMS, "nothing to move"),
    ],
)
def test_the_pair_check_gives_the_verdicts_answer_with_the_reason(site, document, target, answer, said):
    site.show(with_state(document, "up", "b"))
    reading = site.show(document)
    link = reading.ask("link", LinkDetail, source="a", target=target)
    assert link.answer is answer and said in link.summary and link.linked != bool(link.obstacles)
    assert link.summary in plainly(reading, url("host", name="a", to=target))


def test_a_host_that_is_down_without_vms_is_said_to_be_down(site):
    site.show(cloud())
    reading = site.show(with_state(cloud(), "down", "e"))
    assert (
        "e is down, and runs no VMs." in (page := plainly(reading, "host?name=e")) and "nothing is at risk" not in page
    )
    assert "verdict mark down" in classes(reading, "host?name=e")


@pytest.mark.parametrize(("k", "tone"), [(1, "down"), (2, "partial")])
def test_a_pool_with_a_member_down_is_not_green_and_shows_which(site, k, tone):
    reading = site.show(cloud(), pools=(PoolRule("g1", k=k),), failure_domain_label="rack")
    assert GREEN in classes(reading, "pools?q=orders")
    reading = site.show(with_state(cloud(), "down", "b"))
    page = plainly(reading, "pools?id=g1")
    assert "1 of its 2 members is down." in page and ("One more failure could make that 2" in page) == (k == 1)
    assert page.index("db-2 (vm-b)") < page.index("rack-b") < page.index("db-1 (vm-a)") < page.index("rack-a")
    assert f"badge mark {tone}" in classes(reading, "pools") and "badge mark protected" not in classes(reading, "pools")


def test_on_random_fleets_the_csv_and_the_pages_of_the_vms_agree_with_the_report(site):
    client, rows_seen = None, 0
    for seed in range(12):
        reading = site.show(odd_fleet(random.Random(seed)), vm_rules=RULES)
        client = client or Client(create_app(reading.client, reading.client))
        rows = {row["host"]: row for row in csv.DictReader(client.get("/unprotected.csv").text.splitlines())}
        hosts, rows_seen = reading.snapshot.hosts, rows_seen + len(rows)
        assert rows.keys() >= {name for name, verdict in hosts.items() if verdict.unplaced_vms}, seed
        total = reading.snapshot.total
        judged = [row for row in rows.values() if row["status"] != "excluded"]
        assert sum(int(row["vms_at_risk"]) for row in judged) == total.judged_vms - total.protected_vms, seed
        for name, row in rows.items():
            assert (row["status"], row["recovery"]) == (hosts[name].status, hosts[name].recovery or ""), seed
            for vm_id in row["unplaced_vms"].split()[:2]:
                assert reading.ask(f"vms/{vm_id}", VMStory).fate is Fate.SHORT, seed
                assert "this VM would stay down" in plainly(reading, url("vm", id=vm_id)), seed
    assert rows_seen > 20
