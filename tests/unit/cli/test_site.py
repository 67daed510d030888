"""Labels, cells and instance storage, through `plan`."""

import pytest

from sparehost.assembly import site
from sparehost.assembly.site import SiteInventory
from sparehost.backends.files.inventory import FileInventory
from sparehost.config.settings import Settings
from sparehost.errors import InputError
from sparehost.model.fleet import HostState
from tests.support.commands import capture, command, plan
from tests.support.fleets import host, simple, vm, with_state, write
from tests.support.waiting import Gate


@pytest.fixture
def fleet(tmp_path):
    return write(tmp_path / "fleet.json", simple("a", "b"))


@pytest.fixture
def labelled(tmp_path):
    def arguments(text):
        (path := tmp_path / "labels.yaml").write_text(text)
        return "--host-labels", path, "--cell-label", "cell"

    return arguments


@pytest.mark.parametrize(("cell_of_b", "status"), [("one", "protected"), ("two", "unprotected")])
def test_a_labels_file_gives_the_hosts_of_a_fleet_file_their_cells(fleet, labelled, cell_of_b, status):
    assert plan(fleet, *labelled(f"a: {{cell: one}}\nb: {{cell: {cell_of_b}}}"))["hosts"]["a"]["status"] == status


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no labels"),
        ("# nothing yet\n", "has no labels"),
        ("{}", "has no labels"),
        ("a:\nb: {}\n", "has no labels"),
        ("a.example.com: {cell: one}", "names no host of the cloud: it has 'a.example.com'"),
        ("a: {Cell: one}", "no host has the label 'cell'; did you mean 'Cell'?"),
    ],
)
def test_labels_that_would_have_no_effect_are_an_error(fleet, labelled, text, cause):
    assert cause in command("plan", fleet, *labelled(text)).error()


def test_hosts_without_the_cell_label_do_not_share_a_cell(tmp_path, labelled):
    report = plan(write(tmp_path / "f.json", simple("ac", "bd")), *labelled("c: {cell: x}\nd: {cell: x}\ne: {cell: x}"))
    assert [report["hosts"][name]["recovery"] for name in "ac"] == ["short", "spare"]
    assert "names e, but there is no such host" in report["warnings"][0]
    assert "'cell' is missing on a and b" in report["warnings"][1]


def test_a_failure_domain_label_that_no_host_has_is_a_warning(fleet):
    assert "No host has the failure domain label 'row'" in plan(fleet, "--failure-domain-label", "row")["warnings"][0]


def test_an_emptied_labels_file_aborts_the_pass_but_a_dead_host_still_shows(fleet, labelled):
    _, path, *_ = labelled("a: {cell: one}\nb: {cell: two}")
    inventory = SiteInventory(FileInventory([fleet]), Settings(host_labels=path, cell_label="cell"))
    assert inventory.snapshot() is inventory.snapshot(afresh=True)
    path.write_text("")
    write(fleet, with_state(simple("a", "b"), "down", "a"))
    with pytest.raises(InputError, match="has no labels"):
        inventory.snapshot(afresh=True)
    seen = inventory.snapshot()
    assert (seen.hosts["a"].state, seen.hosts["b"].cell) == (HostState.DOWN, "two")
    assert "has no labels" in seen.warnings[0]


def test_a_hung_read_of_the_labels_holds_up_no_other_thread_and_both_get_one_fleet(fleet, tmp_path, monkeypatch):
    (labels := tmp_path / "labels.yaml").write_text("a: {cell: one}\nb: {cell: one}\n")
    inventory, gate = SiteInventory(FileInventory([fleet]), Settings(host_labels=labels)), Gate()
    read = site.read_labels
    monkeypatch.setattr(site, "read_labels", lambda path: (gate.wait(), read(path))[-1])
    with gate.holding(inventory.snapshot) as hung:
        seen = inventory.snapshot()
    assert hung.result() is seen


@pytest.fixture
def with_disks(tmp_path):
    document = {"hosts": [host("a"), host("b")], "vms": [vm("a", localDisks=True), vm("a", "-volume")]}
    return write(tmp_path / "fleet.json", document)


def test_local_disks_are_a_caveat_until_the_storage_is_given(with_disks):
    report = plan(with_disks)
    assert (report["hosts"]["a"]["status"], report["total"]["caveatVMs"]) == ("protected", 1)
    assert any("--instance-storage" in caveat for caveat in report["hosts"]["a"]["caveats"])
    assert "1 of those protected has needs that were not checked" in command("plan", with_disks).out
    assert plan(with_disks, "--instance-storage", "shared")["total"]["caveatVMs"] == 0


@pytest.mark.parametrize(
    "how", [("--instance-storage", "local"), ("--host-rules", "{names: a, instanceStorage: local}")]
)
def test_a_vm_that_would_lose_its_disks_counts_as_staying_down(with_disks, how):
    verdict = plan(with_disks, *how)["hosts"]["a"]
    assert (verdict["status"], verdict["recovery"], verdict["unplacedVMs"]) == ("partial", "short", ["vm-a"])
    assert verdict["evidence"] == "An evacuation would lose the disks of 1 VM of 2: vm-a."


def test_disks_on_shared_storage_do_not_reach_a_host_with_storage_of_its_own(with_disks):
    mixed = "--instance-storage", "shared", "--host-rules", "{names: b, instanceStorage: local}"
    verdict = plan(with_disks, *mixed)["hosts"]["a"]
    assert (verdict["status"], verdict["unplacedVMs"]) == ("unprotected", ["vm-a"])


@pytest.mark.parametrize("options", [(), ("--anonymize",)])
def test_a_capture_replays_with_its_labels_storage_and_rules(tmp_path, labelled, options):
    document = simple("acx", "bdy")
    document["vms"] += [vm("a", "-disk", localDisks=True), vm("c", "-ci", name="ci-1", metadata={"key": "s3cret"})]
    settings = (
        *labelled("\n".join(f"{name}: {{cell: {cell}}}" for name, cell in zip("abcdxy", "112233", strict=True))),
        *("--instance-storage", "local", "--vm-rules", "{names: 'ci-*', protect: false}"),
        *("--host-rules", "{names: y, spare: never}"),
    )
    path = write(tmp_path / "fleet.json", document)
    saved = capture(tmp_path / "capture.json", path, *settings, *options)
    assert plan(saved)["total"] == plan(path, *settings)["total"] != plan(path)["total"]
    assert "s3cret" not in saved.read_text()
    assert plan(saved, "--instance-storage", "shared")["total"]["hosts"]["partial"] == 0


def test_the_advice_for_a_down_host_names_the_options_that_work_there(tmp_path):
    vms = [vm("a", localDisks=True), vm("a", "-paused", state="paused"), vm("b"), vm("c")]
    path = write(tmp_path / "fleet.json", with_state(simple("abc") | {"vms": vms}, "down", "a"))
    remedy = command("explain", "a", path, "--instance-storage", "local", "-o", "json").json()["remedy"]
    assert "`sparehost evacuate a --without-spare --reset-paused` boots vm-a-paused" in remedy
    assert "--rebuild-local-disks` loses them" in remedy and "Resume" not in remedy


def test_a_capture_of_a_file_keeps_the_obstacles_and_caveats_of_its_vms(tmp_path):
    document = simple("", "ab") | {"vms": [vm("a", obstacles=["attached share"]), vm("a", "2", caveats=["Look."])]}
    verdict = plan(capture(tmp_path / "capture.json", write(tmp_path / "fleet.json", document)))["hosts"]["a"]
    assert (verdict["status"], verdict["caveatVMs"]) == ("partial", 1)
