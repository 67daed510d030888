"""What a browser shows while things change and break."""

import re

from playwright.sync_api import expect

from tests.support.browser import SHOWS_GREEN, SHOWS_RED_OR_AMBER, Visitor
from tests.support.fleets import simple, vm, with_state, with_vms, write
from tests.support.services import run_arguments, settled


def inject(page, fault, host=""):
    if not page.locator(".faults[open]").count():
        page.get_by_text("Inject a fault").click()
    page.locator("#fault-host").fill(host)
    page.get_by_role("button", name=fault).click()


def test_two_clicks_lead_from_a_changed_overview_to_the_blocking_vm(visitor):
    page = visitor.open()
    before = page.locator("h1").inner_text()
    inject(page, "Boot a VM that no other host accepts", "az2-gen-04")
    expect(page.locator("#fault-result")).to_contain_text("has booted on az2-gen-04")
    vm_id = re.search(r"VM (\S+)", page.locator("#fault-result").inner_text())[1]
    expect(page.locator("h1")).not_to_have_text(before)
    page.locator(".short").get_by_role("link", name=re.compile(r"All \d+ hosts")).click()
    expect(page.locator(".stack")).to_contain_text("dongle.small")
    page.locator(".problem").get_by_role("link", name="az2-gen-04").click()
    expect(page.locator(".blocking")).to_contain_text(vm_id)


def test_a_failed_host_comes_first_with_its_landing_and_what_to_do(visitor, demo):
    page = visitor.open()
    inject(page, "Fail a host", "nowhere")
    expect(page.locator("#fault-result")).to_contain_text("There is no host named 'nowhere'")
    inject(page, "Fail a host", "az1-hana-01")
    expect(page.locator("h1")).to_contain_text("1 host is down")
    landing = demo.api("hosts")["az1-hana-01"]["landing"]
    expect(page.locator(".urgent")).to_contain_text(f"The spare {landing} is kept for this host.")
    expect(page.locator(".urgent .next")).to_contain_text("Power the host off")
    inject(page, "Recover a host")
    expect(page.locator("h1")).not_to_contain_text("is down")
    expect(page.locator(".urgent h2")).to_have_text("az1-hana-01 is up again")
    expect(page.locator(".urgent .next")).to_contain_text("Check that every VM is back")


def test_vms_that_come_back_in_free_room_look_neither_protected_nor_alarming(browser, start, tmp_path):
    names = [f"compute-{number}.production.region-one.example.org" for number in range(3)]
    exporter = settled(start(*run_arguments(tmp_path, simple(names), "1s"), "--ratio", 0, "--minimum", 0))
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url, width=375) as visitor:
        page = visitor.open("graph")
        assert {"compute-0", "compute-1"} < {caption["text"] for caption in visitor.scene()["captions"]}
        assert not page.evaluate(SHOWS_GREEN) and not page.evaluate(SHOWS_RED_OR_AMBER)
        for path in ("unprotected", f"host?name={names[0]}", f"what-if?fail={names[0]}", ""):
            page = visitor.open(path)
            assert not page.evaluate(SHOWS_GREEN) and not page.evaluate(SHOWS_RED_OR_AMBER), path
            assert page.evaluate("document.documentElement.scrollWidth") == 375, path
        write(tmp_path / "fleet.json", with_vms(simple(names), vm(names[0], "-paused", state="paused")))
        expect(page.locator("h1")).to_have_text("1 VM would stay down if its host failed.")
        assert page.evaluate(SHOWS_RED_OR_AMBER)


def test_the_long_name_of_a_spare_stays_in_its_column(browser, start, tmp_path):
    down, up, spare = (f"compute-0000{number}.production.region-one.example.org" for number in range(3))
    exporter = settled(start(*run_arguments(tmp_path, with_state(simple([down, up], [spare]), "down", down))))
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        name = visitor.open(f"what-if?fail={up}").locator("[data-label='Evacuate to'] .name", has_text=spare)
        assert name.evaluate("name => name.scrollWidth - name.clientWidth") == 0


def test_a_failed_spare_shows_as_broken_and_leaves_the_list_of_spares(visitor):
    page = visitor.open("spares")
    spare = page.locator(".spares").get_by_role("link", name="az3-gen-21")
    expect(spare).to_be_visible()
    inject(page, "Fail a spare", "az3-gen-21")
    expect(page.locator(".breakages")).to_contain_text("az3-gen-21")
    expect(spare).to_have_count(0)
    inject(page, "Recover a host", "az3-gen-21")
    expect(page.locator("#fault-result")).to_contain_text("az3-gen-21 is up")


def test_a_refresh_keeps_the_zoom_of_a_chart_the_scroll_and_half_typed_text(visitor):
    page = visitor.open()
    page.get_by_placeholder("Host, VM, project or group").fill("half")
    area = page.locator("#pass-times .nsewdrag")
    area.hover(position={"x": 100, "y": 50})
    page.mouse.down()
    box = area.bounding_box()
    page.mouse.move(box["x"] + 250, box["y"] + 50, steps=3)
    page.mouse.up()
    plot = "document.querySelector('#pass-times .js-plotly-plot')"
    page.wait_for_function(f"() => !{plot}.layout.xaxis.autorange")
    state = f"() => [scrollY, {plot}.layout.xaxis.range]"
    before, passes = page.evaluate(state), page.evaluate(f"() => {plot}.data[0].x.length")
    page.wait_for_function(f"count => {plot}.data[0].x.length > count", arg=passes)
    assert before[0] > 0
    assert page.evaluate(state) == before
    expect(page.get_by_placeholder("Host, VM, project or group")).to_have_value("half")


def test_a_refresh_keeps_the_filter_the_zoom_and_the_layout_of_the_graph(browser, start, tmp_path):
    exporter = settled(start(*run_arguments(tmp_path, simple("abcd", "e"), "1s")))
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        page = visitor.open("graph?zone=az1")
        page.wait_for_selector("#graph canvas")
        state = "() => ['getScale', 'getViewPosition', 'getPositions'].map((what) => sparehost.graph.network[what]())"
        fitted = page.evaluate(state)
        page.get_by_role("button", name="Zoom in").click()
        page.get_by_text("The graph as a list of links").click()
        zoomed = page.evaluate(state)
        write(tmp_path / "fleet.json", with_vms(simple("abcd", "e"), vm("c", "-paused", state="paused")))
        page.wait_for_function("() => sparehost.graph.nodes.get().some((node) => node.shape === 'square')")
        expect(page.get_by_role("link", name="c (partial)")).to_be_visible()
        assert page.evaluate(state) == zoomed != fitted
        assert page.url.endswith("graph?zone=az1")


def test_an_old_plan_is_said_on_every_page_and_nothing_is_green(visitor, demo):
    page = visitor.open()
    assert page.evaluate(SHOWS_GREEN)
    inject(page, "Break the scheduler")
    expect(page.locator("#banner")).to_contain_text("The plan is old")
    expect(page.locator("h1")).to_contain_text("Protection is unknown")
    assert not page.evaluate(SHOWS_GREEN)
    partition = demo.api("hosts")["az1-gen-05"]["partition"]
    for path in (
        "unprotected?status=protected",
        "troubleshooting",
        "host?name=az1-gen-05",
        f"partition?id={partition}",
        "spares",
        "pools",
        "what-if?fail=az1-gen-05",
    ):
        expect(visitor.open(path).locator("#banner")).to_contain_text("The plan is old")
        assert not page.evaluate(SHOWS_GREEN)
    expect(visitor.open("graph").locator("#banner")).to_contain_text("The plan is old")
    assert visitor.scene()["nodes"]
    assert not page.evaluate(SHOWS_GREEN)
    inject(page, "Fix the scheduler")
    expect(page.locator("#banner")).to_be_empty()
    page.wait_for_function(SHOWS_GREEN)


def test_green_goes_when_the_exporter_does(browser, start, tmp_path):
    exporter = settled(start(*run_arguments(tmp_path, simple("ab", "c"))))
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        page = visitor.open()
        expect(page.locator("h1")).to_have_text("Every VM is protected.")
        assert page.evaluate(SHOWS_GREEN)
        assert page.locator(".faults").count() == 0
        exporter.stop()
        expect(page.locator("#banner")).to_contain_text("Cannot reach the exporter")
        expect(page.locator("h1")).to_contain_text("Protection is unknown")
        assert not page.evaluate(SHOWS_GREEN)
        page.locator("#banner").get_by_role("link", name="What to do").click()
        expect(page.locator(".highlight")).to_contain_text("The exporter does not answer")
        expect(page.locator(".highlight [data-label=Now]")).to_have_text("yes")
        expect(page.locator(".highlight")).to_contain_text("Cannot reach the exporter")


def test_green_goes_when_the_browser_loses_the_dashboard_and_returns_with_it(browser, dashboard):
    with Visitor(browser, dashboard.url) as visitor:
        page = visitor.page
        page.clock.install()
        visitor.open("graph?zone=az1&q=n01")
        page.wait_for_selector("#graph canvas")
        assert page.evaluate(SHOWS_GREEN)
        page.route(refresh := re.compile("_dash-update-component"), lambda request: None)
        page.clock.fast_forward("00:20")
        expect(page.locator("#lost")).to_be_visible()
        assert not page.evaluate(SHOWS_GREEN)
        page.unroute(refresh)
        page.clock.fast_forward("00:20")
        expect(page.locator("#lost")).to_be_hidden()
        assert page.evaluate(SHOWS_GREEN)
