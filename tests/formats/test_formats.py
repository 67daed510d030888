"""What a release stored opens, whole, in every later one. The files here are never edited."""

import json
import shutil
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from msgspec.structs import replace

from sparehost.backends.files.inventory import read_fleet
from sparehost.backends.kubernetes.reservations import read_reservation
from sparehost.backends.kubernetes.store import ConfigMapState
from sparehost.backends.sqlite.store import FILE_NAME, SQLiteStore
from sparehost.control.journal import load_events
from sparehost.control.state import recall
from sparehost.reading.fields import Fields
from tests.support.commands import command, plan
from tests.support.rig import Rig

V1, V2 = (Path(__file__).parent / name for name in ("v1", "v2"))
"""Named after the version of the state file. The other formats are of their first version, unless their name tells."""
STORED = [
    ("e", ("a", "b"), "in-use", "a"),
    ("f", ("a", "b", "g"), "active", None),
    ("g", ("a", "b", "f"), "active", None),
]


def essentials(reservations):
    return [(r.target, r.sources, r.phase, r.claimed_by) for r in reservations]


def test_a_fleet_file_of_version_1():
    fleet = read_fleet([V1 / "fleet.yaml"])
    assert (list(fleet.hosts), essentials(fleet.reservations)) == (list("abefg"), STORED)
    assert (fleet.vms["a"][0].kind.domain, fleet.groups["web"].limit) == ("d1", 2)


def test_a_state_file_of_version_1_keeps_its_reservations_events_and_timers(tmp_path):
    shutil.copy(V1 / FILE_NAME, tmp_path)
    rig = Rig(tmp_path, yaml.safe_load((V1 / "fleet.yaml").read_text()))
    with closing(rig.store):
        rig.advance(60)
        rig.run_pass()
        assert (essentials(rig.store.reservations()), len(rig.events)) == (STORED, 5)
        assert rig.report["hosts"]["b"]["since"] == rig.now - 60
        rig.advance(rig.settings.release_delay - 60)
        rig.run_pass()
        assert list(rig.sources) == ["e", "f"]


def test_a_reader_leaves_a_state_file_of_version_1_as_it_is(tmp_path):
    shutil.copy(V1 / FILE_NAME, tmp_path)
    assert command("plan", V1 / "fleet.yaml", "--state-dir", tmp_path).code == 0
    assert command("book", "--list", "--state-dir", tmp_path).code == 0
    assert (tmp_path / FILE_NAME).read_bytes() == (V1 / FILE_NAME).read_bytes()


def test_a_state_file_of_version_2_keeps_its_domains_bookings_and_counts(tmp_path):
    shutil.copy(V2 / FILE_NAME, tmp_path)
    rig = Rig(tmp_path, yaml.safe_load((V2 / "fleet.yaml").read_text()), failure_domain_label="rack")
    with closing(rig.store):
        rig.advance(60)
        rig.run_pass()
        assert [(r.target, r.domain) for r in rig.store.reservations()] == [("b", "r1"), ("e", "row 3/left")]
        assert ([b["hosts"] for b in rig.report["bookings"]], rig.report["flapping"]) == ([["b"]], ["d"])
        assert rig.metrics().total("sparehost_spare_terminal_failures_total") == 1
        assert {op for op, _ in rig.store.writes} <= {"save"}


@pytest.mark.parametrize("version", [1, 2])
def test_a_state_config_map_says_what_the_state_file_says(tmp_path, version):
    config_map = json.loads((V2 / f"configmap-{version}.json").read_text())
    state = ConfigMapState(SimpleNamespace(namespace="default", shard="", find=lambda _: config_map))
    shutil.copy(V2 / FILE_NAME, tmp_path)
    with closing(SQLiteStore(tmp_path)) as store:
        assert (recall(state), load_events(state)) == (recall(store), load_events(store))
    assert recall(state).standings and recall(state).bookings


def test_a_capture_of_version_1():
    report = plan(V2 / "capture.json")
    assert [(spare["host"], bool(spare["booking"])) for spare in report["spares"]] == [("b", True), ("e", False)]
    assert report["domains"]["r9"]["weight"] == 2


@pytest.mark.parametrize("folder", [V1, V2], ids=["v1", "v2"])
def test_reservation_resources_of_v1alpha1_say_what_the_state_file_says(tmp_path, folder):
    shutil.copy(folder / FILE_NAME, tmp_path)
    read = [read_reservation(Fields(item, "")) for item in json.loads((folder / "reservations.json").read_text())]
    with closing(SQLiteStore(tmp_path)) as store:
        assert read == [replace(reservation, version="") for reservation in store.reservations()]
