"""The demo's cloud under the real controller, one tick at a time."""

import random

import pytest

from sparehost.config.settings import Settings
from sparehost.demo.cloud import TICKS_BEFORE_EVACUATION
from sparehost.demo.exporter import Demo
from sparehost.demo.scenario import Layout, configured
from sparehost.errors import InputError
from sparehost.model.reservation import Phase
from sparehost.report.activity import Fault, FaultKind
from sparehost.report.reasons import STEPS, Reason
from sparehost.report.report import Recovery, Status
from tests.unit.demo.stepped import SteppedDemo


def test_it_has_about_a_hundred_hosts_in_three_zones(demo):
    assert 90 <= len(demo.report.hosts) <= 110
    assert len(demo.report.zones) == 3


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_hosts_with_vms_drop_out_at_each_step_and_go_on_doing_so(store, seed):
    demo = SteppedDemo(store, seed)
    for _ in range(2):
        assert {verdict.step for verdict in demo.report.hosts.values() if verdict.vms} == {None, *STEPS}
        demo.live(60)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_it_has_hosts_of_each_recovery_and_goes_on_doing_so(store, seed):
    demo = SteppedDemo(store, seed)
    expected = {
        "az1-hana-01": Recovery.SPARE,
        "az2-giant-01": Recovery.ROOM,
        "az1-dense-02": Recovery.SHORT,
        "az2-legacy-01": Recovery.UNKNOWN,
    }
    for _ in range(4):
        assert {host: demo.report.hosts[host].recovery for host in expected} == expected
        assert "lacks" in demo.report.hosts["az1-dense-02"].recovery_evidence
        demo.live(30)


def test_it_shows_unchecked_needs_a_rule_and_a_host_in_maintenance(demo):
    assert (demo.report.hosts["az3-hana-01"].caveat_vms, demo.report.total.ignored_vms) == (1, 2)
    assert [(own.host, own.overdue) for own in demo.report.maintenance] == [("az1-repair-01", False)]
    assert not demo.report.warnings


def test_the_labels_of_a_real_cloud_do_not_stop_it(store, tmp_path):
    settings = configured(Settings(host_labels=tmp_path / "labels.yaml", cell_label="cell"))
    assert Demo(settings, 1, store, store).report().total.protected_vms


def test_the_same_seed_gives_the_same_cloud():
    first, again, other = (Layout(random.Random(seed)) for seed in (7, 7, 8))
    assert (first.hosts, first.vms) == (again.hosts, again.vms)
    assert first.vms != other.vms


def test_vms_come_and_go(demo):
    before = demo.vm_ids
    demo.live(20)
    assert demo.vm_ids - before
    assert before - demo.vm_ids


def test_spares_drain_but_for_the_one_whose_vms_fit_nowhere(demo):
    assert demo.report.total.spares[Phase.DESIGNATED] > 1
    demo.live(30)
    assert [spare.host for spare in demo.report.spares if not spare.ready] == ["az1-dense-01"]


def test_a_failed_host_gets_a_landing_and_can_recover(demo):
    host = demo.inject(FaultKind.FAIL_HOST).host
    assert demo.report.hosts[host].status is Status.DOWN
    assert demo.report.hosts[host].landing
    assert demo.inject(FaultKind.RECOVER_HOST).host == host
    assert demo.report.hosts[host].status is Status.PROTECTED


def test_a_host_that_stays_down_is_evacuated_onto_its_spare(demo):
    demo.inject(FaultKind.FAIL_HOST, "az1-hana-01")
    landing, vms = demo.report.hosts["az1-hana-01"].landing, demo.cloud.snapshot().vms["az1-hana-01"]
    assert demo.report.hosts["az1-hana-01"].forced_down is False
    demo.live(TICKS_BEFORE_EVACUATION + 5)
    assert demo.report.hosts["az1-hana-01"].forced_down
    assert {vm.id for vm in demo.cloud.snapshot().vms[landing]} == {vm.id for vm in vms}
    assert demo.report.hosts["az1-hana-01"].vms == 0


@pytest.mark.parametrize(("host", "left"), [("az2-giant-01", 0), ("az1-fpga-01", 1)])
def test_a_host_without_a_spare_is_evacuated_as_the_report_promised(demo, host, left):
    demo.inject(FaultKind.FAIL_HOST, host)
    judgement = demo.controller.view.judgement
    promised = judgement.recoveries().outlook(judgement.links.index.position[host])
    for _ in range(TICKS_BEFORE_EVACUATION + 20):
        demo.cloud.tick(judgement)
    hosts = {vm.id: vm.host for vms in demo.cloud.snapshot().vms.values() for vm in vms}
    arrived = {vm: hosts[vm] for vm in promised.placements if vm in hosts}
    assert arrived
    assert arrived.items() <= promised.placements.items()
    assert len(promised.unplaced) == left
    assert {vm.id for vm in demo.cloud.snapshot().vms[host]} == promised.unplaced.keys()


def test_a_broken_scheduler_aborts_passes_until_it_is_fixed(demo):
    demo.inject(FaultKind.BREAK_SCHEDULER)
    demo.inject(FaultKind.MEND_SCHEDULER)
    assert [record.aborted for record in demo.controller.view.passes[-3:]] == [None, "pathfinding", None]


def test_a_pinning_vm_blocks_its_host(demo):
    before = demo.vm_ids
    host = demo.inject(FaultKind.PIN_HOST).host
    verdict = demo.report.hosts[host]
    assert (verdict.status, verdict.reason) == (Status.UNPROTECTED, Reason.VM_HAS_NO_TARGET)
    assert set(verdict.blocking_vms) == demo.vm_ids - before


def test_a_deleted_reservation_is_written_again(demo):
    host = demo.faults.inject(Fault(kind=FaultKind.DELETE_RESERVATION)).host
    assert host not in [reservation.target for reservation in demo.store.reservations()]
    demo.live(0)
    assert host in [reservation.target for reservation in demo.store.reservations()]


@pytest.mark.parametrize(
    ("kind", "host", "message"),
    [
        (FaultKind.FAIL_HOST, "az1-gen-001", "did you mean 'az1-gen-01'"),
        (FaultKind.RECOVER_HOST, None, "no host is down"),
        (FaultKind.PIN_HOST, "az1-repair-01", "no VM can boot"),
        (FaultKind.DELETE_RESERVATION, "az1-fpga-01", "has no reservation"),
        (FaultKind.FAIL_SPARE, "az1-fpga-01", "is not a spare"),
        (FaultKind.FAIL_DRAIN, "az1-fpga-01", "is not being drained"),
        (FaultKind.FAIL_BOOKED_HOST, "az1-fpga-01", "is not booked"),
    ],
)
def test_a_fault_that_cannot_happen_says_why(demo, kind, host, message):
    with pytest.raises(InputError, match=message):
        demo.inject(kind, host)
