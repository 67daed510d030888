"""From a name to its VM, the pair check and a pool's members, in a real browser. Tenants choose these names."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import SHOWS_GREEN, Visitor
from tests.support.fleets import host, reserved, vm
from tests.support.processes import Service
from tests.support.services import MARKUP, run_arguments, settled

LONG = "x" * 255
FITS = "document.documentElement.scrollWidth <= innerWidth"


def fleet():
    """`dead` has the only spare. One member of the pool is on it, and the other two share a rack."""
    hosts = [host(name, labels={"rack": "r1"}) for name in ("a", "b", "vault")]
    hosts += [host("dead", state="down", labels={"rack": "r2"}), host("spare"), host("gone", state="down")]
    hosts += [host(f"idle{number}", "64Gi") for number in range(8)]
    vms = [
        vm("a", name=f"db {MARKUP}", serverGroup="g1"),
        vm("b", name=LONG, serverGroup="g1"),
        vm("dead", id="../a?b#c", name="`reboot`", serverGroup="g1"),
        vm("vault", name=f"keys {MARKUP}", specs={"hw:tpm_version": "2.0"}),
    ]
    return {
        "hosts": hosts,
        "vms": vms,
        "projects": [{"id": "p1", "name": f"shop {MARKUP}"}],
        "serverGroups": [{"id": "g1", "name": f"orders {MARKUP}", "policy": "soft-anti-affinity"}],
        "reservations": [reserved("spare", ["a", "b", "dead", "vault"])],
    }


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "config.yaml").write_text("failureDomainLabel: rack\npools: [{id: g1, k: 1}]\n")
    exporter = Service(folder / "exporter.log", *run_arguments(folder, fleet()), "--config", folder / "config.yaml")
    try:
        service = Service(folder / "dashboard.log", "dashboard", "--exporter", settled(exporter).url)
        yield service
        service.stop()
    finally:
        exporter.stop()


@pytest.mark.long
def test_a_search_for_a_project_leads_to_a_vm_and_its_answer(browser, dashboard):
    with Visitor(browser, dashboard.url, width=390) as visitor:
        page = visitor.open("search?q=shop")
        page.locator(".card li").get_by_role("link", name=f"shop {MARKUP}").click()
        expect(page.locator(".lead")).to_contain_text("It has 4 VMs. On a host that is down: 1.")
        assert page.evaluate(FITS)
        page.get_by_role("link", name="`reboot`").click()
        expect(page.locator(".verdict h2")).to_have_text(
            "Its host dead is down. If you evacuate the host, this VM would come back on the spare spare."
        )
        page = visitor.open(f"search?q={LONG}")
        expect(page.locator("h1")).to_have_text(f"{LONG} (vm-b)")
        assert page.evaluate(FITS) and not page.locator("main img").count()


@pytest.mark.long
def test_the_pair_check_says_no_for_a_vtpm_and_for_a_spare_that_a_down_host_has(browser, dashboard):
    with Visitor(browser, dashboard.url) as visitor:
        for source, target, why in (("vault", "a", f"keys {MARKUP}"), ("a", "spare", "kept for the VMs of dead")):
            page = visitor.open(f"host?name={source}")
            page.get_by_placeholder("Name of the other host").fill(target)
            page.get_by_role("button", name="Check").click()
            expect(page.locator(".answer .badge")).to_have_text("No")
            expect(page.locator(".answer")).to_contain_text(why)
            assert not page.locator("main img").count()
        expect(visitor.open("host?name=gone").locator(".verdict.down")).to_contain_text("gone is down, and runs no VMs")


@pytest.mark.long
def test_a_pool_shows_its_members_by_domain_and_host_and_counts_the_one_that_is_down(browser, dashboard):
    with Visitor(browser, dashboard.url, width=390) as visitor:
        page = visitor.open("pools")
        page.get_by_role("link", name=f"orders {MARKUP}").click()
        expect(page.locator(".verdict")).to_contain_text("1 of its 3 members is down")
        expect(page.locator(".members [data-label=Members] a")).to_have_text(["`reboot`", f"db {MARKUP}", LONG])
        expect(page.locator(".members [data-label='In its domain'] a")).to_have_text(["r2", "r1", "r1"])
        assert page.evaluate(FITS) and not page.evaluate(SHOWS_GREEN) and not page.locator("main img").count()
