"""The graph under a mouse and under a finger."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visitor
from tests.support.fleets import simple
from tests.support.services import run_arguments, settled

UNDER = """([x, y]) => {
  const { left, top } = document.querySelector("#graph canvas").getBoundingClientRect();
  return Object.values(sparehost.graph.network.DOMtoCanvas({ x: x - left, y: y - top }));
}"""
SCALE = "() => sparehost.graph.network.getScale()"


def on_screen(visitor, name):
    point, graph = visitor.point_at(name), visitor.page.locator("#graph").bounding_box()
    return round(graph["x"] + point["x"]), round(graph["y"] + point["y"])


def wait_until_in_view(visitor, name):
    expect(visitor.page.locator("#graph .sought")).to_be_in_viewport()
    assert 0 < on_screen(visitor, name)[1] < visitor.page.viewport_size["height"]


def test_zoom_keeps_what_is_under_the_pointer_and_no_tooltip_stays_behind(browser, dashboard):
    with Visitor(browser, dashboard.url, height=600) as visitor:
        page = visitor.open("graph?host=n140")
        wait_until_in_view(visitor, "n140")
        tooltip, spot = page.locator("[role=tooltip]"), on_screen(visitor, "n140")
        page.mouse.move(*spot)
        expect(tooltip).to_contain_text("n140")
        page.mouse.move(2, 2)
        expect(tooltip).to_be_hidden()

        page.mouse.move(*spot)
        before, scale = page.evaluate(UNDER, spot), page.evaluate(SCALE)
        page.keyboard.down("Control")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
        page.wait_for_function(f"scale => ({SCALE})() > scale", arg=scale)
        assert page.evaluate(UNDER, spot) == pytest.approx(before, abs=1)
        expect(tooltip).to_be_hidden()

        middle = [page.evaluate("document.documentElement.clientWidth") / 2, 300]
        page.evaluate("scrollTo(0, scrollY + document.querySelector('#graph').getBoundingClientRect().top + 20)")
        before = page.evaluate(UNDER, middle)
        expect(page.get_by_role("button", name="Zoom in")).to_be_in_viewport()
        page.get_by_role("button", name="Zoom in").click()
        assert page.evaluate(UNDER, middle) == pytest.approx(before, abs=1)


@pytest.mark.long
def test_a_phone_finds_the_host_on_a_later_page_and_a_tap_leaves_no_tooltip(browser, dashboard):
    with Visitor(browser, dashboard.url, width=390, height=700, has_touch=True) as visitor:
        page = visitor.open("host?name=n199")
        page.get_by_role("link", name="Show in the graph").tap()
        wait_until_in_view(visitor, "n199")
        expect(page.get_by_role("button", name="Fit")).to_be_in_viewport()
        page.touchscreen.tap(*on_screen(visitor, "n199"))
        expect(page.locator("h1")).to_contain_text("n199")
        page.go_back()
        wait_until_in_view(visitor, "n199")
        expect(page.locator("[role=tooltip]")).to_be_hidden()


@pytest.mark.long
def test_among_2000_long_names_the_graph_agrees_with_the_page_of_a_host(browser, start, tmp_path):
    names = [f"overcloud-novacompute-{number}.localdomain" for number in range(1900)]
    names += [f"overcloud-computehci-{number}.localdomain" for number in range(100)]
    exporter = settled(start(*run_arguments(tmp_path, simple(names[20:], names[:20]))))
    name = max(host for host, verdict in exporter.api("hosts").items() if verdict["status"] == "protected")
    spares = {spare["host"]: spare["ready"] for spare in exporter.api("spares")}
    with Visitor(browser, start("dashboard", "--exporter", exporter.url).url) as visitor:
        page = visitor.open(f"host?name={name}")
        spare = re.search(r"on the spare (\S+)\.$", page.locator(".verdict h2").inner_text())[1]
        page.get_by_role("link", name="Show in the graph").click()
        wait_until_in_view(visitor, name)
        scene = visitor.scene()
        hosts = {node["id"]: node["title"].split("\n")[0] for node in scene["nodes"]}
        assert [hosts[edge["to"]] for edge in scene["edges"] if hosts[edge["from"]] == name] == [spare]
        stars = {hosts[node["id"]]: not node["hollow"] for node in scene["nodes"] if node["shape"] == "star"}
        assert stars.items() <= spares.items() and set(stars.values()) == {True, False}
        page.evaluate("""() => {
          const { fillText } = CanvasRenderingContext2D.prototype;
          window.painted = [];
          CanvasRenderingContext2D.prototype.fillText = function (text, ...rest) {
            painted.push(text);
            fillText.call(this, text, ...rest);
          };
          sparehost.graph.network.redraw();
        }""")
        labels = {host.removeprefix("overcloud-").removesuffix(".localdomain") for host in hosts.values()}
        assert labels <= set(page.evaluate("painted"))
