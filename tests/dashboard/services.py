"""Exporters and dashboards for the tests, and the fleets that they serve."""

import re

from tests.support.fleets import host, simple, vm, write
from tests.support.processes import Service

MARKUP = '<img src=x onerror="alert(1)"><a href="//example.invalid">é & ü</a>'
FORMULAS = ("=1+1", "+1", "-1", "@SUM(A1)")
ODD_NAMES = (MARKUP, "a/b?c=d#e %41", "..", *FORMULAS)


def start_demo(folder, *arguments):
    return Service(folder / "demo.log", "demo", "--dashboard-listen", "127.0.0.1:0", *arguments)


def dashboard_of(demo):
    return demo.until(lambda: re.search(r"Open the dashboard: +(\S+)/\n", demo.log))[1]


def run_arguments(folder, fleet, interval="1h"):
    path = write(folder / "fleet.json", fleet)
    return "run", "--fleet", path, "--state-dir", folder / "state", "--interval", interval


def settled(exporter):
    exporter.until(lambda: exporter.api("passes"))
    return exporter


def pinned(name, flavor, **fields):
    """A host, and a VM on it that no other host accepts."""
    trait = f"CUSTOM_{name.encode().hex().upper()}"
    own = vm(name, needs=[trait])
    own["flavor"]["name"] = flavor
    return host(name, traits=[trait], **fields), own


def with_hosts(fleet, *pairs):
    return fleet | {"hosts": [*fleet["hosts"], *(h for h, _ in pairs)], "vms": [*fleet["vms"], *(v for _, v in pairs)]}


def eventful_fleet():
    """Over 200 hosts, with every status, one flavor that blocks 40, and names that want to be markup or formulas."""
    fleet = simple([f"n{number:03}" for number in range(200)], ["spare-1", "spare-2", "spare-3"])
    marked = {"zone": MARKUP, "aggregates": [MARKUP]}
    fleet["aggregates"] = [{"name": MARKUP}]
    fleet["hosts"] += [host("empty-twin", **marked), host("lab", excluded=True), host("huge", memory="8Ti", zone="az3")]
    fleet["vms"].append(vm("n007", "-paused", state="paused"))
    return with_hosts(
        fleet,
        (host("twin", **marked), vm("twin")),
        (host("fallen", state="down"), vm("fallen")),
        (host("stranded", zone="az4", state="down"), vm("stranded")),
        (host("full-1", zone="az2"), vm("full-1")),
        (host("full-2", zone="az2"), vm("full-2", memory_mb=65536)),
        *(pinned(f"dongle-{number:02}", "dongle") for number in range(40)),
        *(pinned(name, MARKUP, zone=MARKUP, memory="2Ti") for name in ODD_NAMES),
    )
