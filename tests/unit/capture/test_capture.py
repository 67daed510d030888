import json
import random
import stat
import time
from contextlib import closing

import pytest
import yaml

from sparehost.backends.kubernetes.kinds import HYPERVISORS, VIRTUAL_MACHINES
from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.capture import allow_list
from sparehost.control.state import ControllerState
from sparehost.model.plan import Census
from sparehost.model.reservation import Phase, Reservation
from sparehost.ports.documents import pack
from sparehost.ports.store import MEMORY_KEY
from tests.support import fleets
from tests.support.commands import capture, command, dump_of, plan
from tests.support.cortex import DATA, CortexStandIn
from tests.support.fleets import numbered, simple, write
from tests.support.random_fleets import random_fleet, random_policy, random_reservations
from tests.support.tools import ROOT

CASES = sorted(path for path in (ROOT / "tests" / "cases").glob("*.yaml") if path.stem != "expected")


@pytest.fixture
def saved(tmp_path):
    return tmp_path / "capture.json"


@pytest.fixture
def fleet(tmp_path):
    return write(tmp_path / "fleet.json", simple("abc", "de"))


def state_with(folder, memory, *spares):
    folder.mkdir()
    with closing(SQLiteStore(folder)) as store:
        store.save(MEMORY_KEY, pack(memory))
        for target in spares:
            store.create(Reservation(f"failover-host-{target}", target, ("a", "b", "c"), "az1", phase=Phase.ACTIVE))
    return folder


def spares(report):
    return [reservation["targetHost"] for reservation in report["reservations"]]


def refusing(*hosts):
    """A Cortex that knows of a reason against these hosts."""
    return CortexStandIn(fleets.with_state(simple("abc", "de"), "disabled", *hosts))


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_a_capture_of_a_file_replays_to_the_same_report(case, saved):
    assert plan(capture(saved, case)) == plan(case)


def test_captures_of_generated_fleets_replay_to_the_same_report(tmp_path, saved):
    for seed in range(40):
        rng = random.Random(seed)
        fleet = write(tmp_path / "fleet.json", random_reservations(rng, random_fleet(rng)))
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in random_policy(rng).items()]
        assert plan(capture(saved, fleet, *flags)) == plan(fleet, *flags), seed


def test_cortex_is_replayed_without_being_asked_and_is_named_as_who_answered(fleet, saved):
    with refusing("d") as cortex:
        live = plan(fleet, "--scheduler-url", cortex.url)
        capture(saved, fleet, "--scheduler-url", cortex.url)
    assert plan(saved) == live
    assert (live["scheduler"], spares(live)) == ("cortex", ["e"])

    by_rules = plan(saved, "--scheduler", "builtin")
    assert (by_rules["scheduler"], spares(by_rules)) == ("builtin", ["d"])
    with refusing("d", "e") as cortex:
        assert spares(plan(saved, "--scheduler-url", cortex.url)) == ["a"]


def test_a_rejected_question_is_replayed_without_the_token(tmp_path, saved):
    document = fleets.with_vms(simple("abc", "d"), fleets.vm("a", "-odd", project="odd"))
    (token := tmp_path / "token").write_text("s3cr3t")
    with CortexStandIn(document, token="s3cr3t") as cortex:
        cortex.interfere = lambda request: (400, "no s3cr3t") if request["spec"][DATA]["project_id"] == "odd" else None
        source = (write(tmp_path / "f.json", document), "--scheduler-url", cortex.url, "--scheduler-token-file", token)
        live = plan(*source)
        assert plan(capture(saved, *source)) == live
    assert live["hosts"]["a"]["reason"] == "vm-rejected"
    assert "s3cr3t" not in saved.read_text()


def test_recorded_answers_are_not_used_for_hosts_that_were_edited(fleet, saved):
    with refusing() as cortex:
        document = json.loads(capture(saved, fleet, "--scheduler-url", cortex.url).read_text())
    assert spares(plan(write(saved, fleets.with_state(document, "down", "d")))) == ["e"]
    document["hosts"][3]["allowedProjects"] = ["other"]
    assert "no longer those that Cortex answered for" in command("plan", write(saved, document)).error()


def test_the_policy_is_replayed_unless_a_flag_says_otherwise(fleet, saved, monkeypatch):
    capture(saved, fleet, "--minimum", "2")
    assert spares(plan(saved)) == ["d", "e"]
    assert spares(plan(saved, "--minimum", "1")) == ["d"]
    monkeypatch.setenv("SPAREHOST_MINIMUM", "3")
    result = command("plan", saved, "--output", "json")
    assert spares(result.json()) == ["d", "e"]
    assert "Only --minimum overrides it" in result.err


@pytest.mark.parametrize(
    ("memory", "stored"),
    [
        (ControllerState(), "e"),
        (ControllerState(cooling_since={"d": time.time()}), ""),
        (ControllerState(surplus_since={"d": 1.0}), "de"),
        (ControllerState(spare_count="1/10 2"), "de"),
        (ControllerState(censuses={"az1": Census(tuple(numbered(12)), 3)}), ""),
    ],
    ids=["reservation", "cooldown", "surplus", "changed-settings", "freeze"],
)
@pytest.mark.parametrize("anonymize", [False, True])
def test_what_sqlite_holds_is_replayed(memory, stored, anonymize, fleet, saved, tmp_path):
    state = state_with(tmp_path / "state", memory, *stored)
    live = plan(fleet, "--state-dir", state)
    baseline = state_with(tmp_path / "baseline", ControllerState(), *(stored if memory != ControllerState() else ""))
    assert spares(live) != spares(plan(fleet, "--state-dir", baseline))
    if anonymize:
        replayed = plan(capture(saved, fleet, "--state-dir", state, "--anonymize"))
        aliases = dict(zip(live["hosts"], replayed["hosts"], strict=True))
        assert spares(replayed) == [aliases[host] for host in spares(live)]
        assert bool(replayed["frozen"]) == bool(live["frozen"])
    else:
        assert plan(capture(saved, fleet, "--state-dir", state)) == live
        assert plan(saved, "--state-dir", baseline) == plan(fleet, "--state-dir", baseline)


def test_timers_stand_still_in_a_capture(fleet, saved, tmp_path, monkeypatch):
    now = time.time()
    state = state_with(tmp_path / "state", ControllerState(cooling_since={"d": now - 5400}))
    capture(saved, fleet, "--state-dir", state, "--cooldown", "2h")
    monkeypatch.setattr(time, "time", lambda: now + 86400)
    assert spares(plan(fleet, "--state-dir", state, "--cooldown", "2h")) == ["d"]
    assert spares(plan(saved)) == ["e"]


def test_plan_counts_the_slots_of_a_dump():
    (dump,) = (case for case in CASES if case.stem == "kubectl-dump")
    total = plan(dump)["total"]
    assert (total["slots"], total["slotCapacity"]["cpu"]) == (1, 4)


def test_what_could_hold_a_secret_is_left_out(tmp_path, saved):
    host = fleets.hypervisor(
        "a",
        {"maintenance": "manual", "maintenanceReason": "SECRET"},
        aggregates=[{"name": "g", "metadata": {"ipmi_password": "SECRET", "ssd": "true"}}],
        conditions=[fleets.condition("Ready") | {"message": "SECRET"}],
        operatingSystem={"kernelCommandLine": "SECRET"},
    )
    host["metadata"]["annotations"] = {"note": "SECRET"}
    host["metadata"]["labels"] |= {"join-token": "SECRET", "row": "7"}
    vm = fleets.virtual_machine("v", "a", userData="SECRET", image={"properties": {"note": "SECRET", "os_type": "bsd"}})
    vm["spec"]["nova"]["flavor"]["extraSpecs"] |= {"license": "https://user:SECRET@licenses", "api_key": "SECRET"}
    other = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "stringData": {"k": "SECRET"}}
    text = capture(saved, write(tmp_path / "dump.json", dump_of(host, vm, other))).read_text()
    assert "SECRET" not in text
    assert [item["kind"] for item in json.loads(text)["items"]] == [HYPERVISORS.kind, VIRTUAL_MACHINES.kind]
    assert all(harmless in text for harmless in ('"row": "7"', '"ssd": "true"', '"os_type": "bsd"'))


def test_a_capture_that_would_not_replay_is_not_saved(tmp_path, saved, monkeypatch):
    document = simple("ab", "c")
    document["hosts"][2]["excluded"] = True
    monkeypatch.setattr(allow_list, "flag", lambda *_: None)
    assert "would not replay" in command("capture", write(tmp_path / "f.json", document), "--to", saved).error()
    assert not saved.exists()


def test_a_failed_write_leaves_the_earlier_capture_and_no_draft(fleet, saved, monkeypatch):
    earlier = capture(saved, fleet).read_text()
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert "No space left" in command("capture", fleet, "--to", saved, "--minimum", "2").error()
    assert saved.read_text() == earlier
    assert set(saved.parent.iterdir()) == {fleet, saved}


def test_a_capture_still_replays_as_yaml(fleet, saved, tmp_path):
    state = state_with(tmp_path / "state", ControllerState(surplus_since={"d": 1.5}), "d", "e")
    with refusing("a") as cortex:
        capture(saved, fleet, "--scheduler-url", cortex.url, "--state-dir", state)
    (converted := tmp_path / "capture.yaml").write_text(yaml.safe_dump(json.loads(saved.read_text())))
    assert plan(converted) == plan(saved)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 1 only"),
        ({"version": None}, "'version' is missing"),
        ({"settings": {"ratio": "7"}}, "capture.settings.ratio"),
        ({"memory": []}, "is damaged"),
        ({"capturedAt": "yesterday"}, "is damaged"),
    ],
)
def test_a_damaged_or_newer_capture_is_refused(change, message, fleet, saved):
    document = json.loads(capture(saved, fleet).read_text())
    document["capture"] |= change
    assert message in command("plan", write(saved, document)).error()


def test_mistakes_get_one_line(fleet, saved, tmp_path):
    assert "no inventory" in command("capture").error()
    assert "cannot be written" in command("capture", fleet, "--to", tmp_path / "missing" / "c.json").error()
    assert "not a regular file" in command("capture", fleet, "--to", tmp_path).error()
    assert "would be lost" in command("capture", fleet, "--to", fleet).error()
    assert "cannot be mixed" in command("plan", capture(saved, fleet), fleet).error()


@pytest.mark.parametrize("name", ["doctor", "capture", "mirror"])
def test_help_has_examples(name):
    assert f"\n    sparehost {name} " in command(name, "--help").out


@pytest.mark.parametrize(
    ("resources", "recorded", "held"),
    [
        ([], {}, False),
        ([], {"store": "kubernetes"}, True),
        ([fleets.foreign_reservation("c", "ab")], {"store": "sqlite"}, False),
        ([fleets.foreign_reservation("c", "ab")], {}, True),
    ],
    ids=["old-and-unclear", "kubernetes", "sqlite", "old-with-reservations-in-the-cluster"],
)
def test_a_replay_calls_a_spare_held_only_if_cortex_could_read_the_store(resources, recorded, held, tmp_path, saved):
    dump = dump_of(*map(fleets.hypervisor, "abc"), *(fleets.virtual_machine(f"vm-{n}", n) for n in "ab"), *resources)
    with CortexStandIn(simple("ab", "c")) as cortex:
        source = write(tmp_path / "dump.json", dump), "--scheduler-url", cortex.url
        document = json.loads(capture(saved, *source).read_text())
        assert plan(saved) == plan(*source)

    def is_held(*flags):
        (spare,) = plan(saved, *flags)["spares"]
        return spare["held"]

    document["capture"].pop("store", None)
    write(saved, document | {"capture": document["capture"] | recorded})
    assert is_held() == held
    assert not is_held("--scheduler", "builtin")
    assert not is_held("--store", "sqlite", "--state-dir", tmp_path)


def test_the_store_is_recorded_only_for_cortex(tmp_path, saved):
    dump = dump_of(*map(fleets.hypervisor, "abc"), fleets.foreign_reservation("c", "ab"))
    assert "store" not in json.loads(capture(saved, write(tmp_path / "dump.json", dump)).read_text())["capture"]
