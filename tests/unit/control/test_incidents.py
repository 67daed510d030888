"""Incidents follow the inventory, so each test only changes the fleet, as Nova would."""

import pytest

from sparehost.control.incident_course import PATIENCE_SECONDS, SETTLE_SECONDS
from sparehost.report.incidents import Ending, Outcome
from tests.support.fleets import host, pods, simple, vm, with_state, with_vm, with_vms, without_vms


def later(rig, seconds, document):
    rig.now += seconds
    rig.change(document)


def fail(rig, *names):
    later(rig, 10, with_state(rig.document, "down", *names))
    return rig.now


def restart(rig):
    rig.restart()
    rig.run_pass()


def fates(incident):
    return {vm.id: (vm.outcome, vm.host) for vm in incident.vms}


@pytest.fixture
def rig(planned):
    document = with_vms(simple("ab", "ef", projects=[{"id": "p1", "name": "shop"}]), vm("a", "2", name="db-1"))
    return planned(document)


def test_an_evacuation_is_recorded_with_what_was_promised_and_when_each_vm_ran_again(rig):
    began = fail(rig, "a")
    (incident,) = rig.incidents
    assert (incident.promise.status, incident.opened_at, incident.found_down) == ("protected", began, False)
    assert [(vm.name, vm.project_name, vm.promised) for vm in incident.vms] == [
        ("", "shop", "comes-back"),
        ("db-1", "shop", "comes-back"),
    ]
    assert rig.metrics().total("sparehost_incident_start_timestamp_seconds", host="a") == began
    assert rig.metrics().total("sparehost_incident_evacuation_begun") == 0

    later(rig, 100, with_vm(rig.document, "vm-a", rebuilding=True))
    assert rig.metrics().total("sparehost_incident_evacuation_begun") == 1
    later(rig, 15, with_vm(rig.document, "vm-a", rebuilding=False, host="e"))
    assert rig.metrics().total("sparehost_incident_vms_down") == 1
    later(rig, 200, with_vm(rig.document, "vm-a2", host="b"))
    (incident,) = rig.incidents
    assert [(vm.host, vm.running_at - began) for vm in incident.vms] == [("e", 115), ("b", 315)]
    assert (incident.ending, incident.closed_at - began, incident.evacuation_began_at - began) == (
        "evacuated",
        315,
        100,
    )
    metrics = rig.metrics()
    assert metrics.total("sparehost_incidents_open") == 0
    assert metrics.total("sparehost_vm_recovery_seconds_sum") == 430
    assert metrics.total("sparehost_vm_recovery_seconds_bucket", le="120.0") == 1
    assert metrics.total("sparehost_incidents_closed_total", ending="evacuated") == 1

    later(rig, 1000, with_state(rig.document, "disabled", "a"))
    later(rig, 1000, with_state(rig.document, "up", "a"))
    assert (rig.incidents[0].host_back_at - began, rig.incidents[0].enabled_at - began) == (1315, 2315)


def test_an_excluded_host_opens_one_but_an_empty_host_and_a_spare_do_not(planned):
    document = simple("abc", "efg")
    document["hosts"][0] |= {"excluded": True}
    rig = planned(document)
    fail(rig, "a", *"efg")
    assert [(own.host, own.excluded, own.vms[0].promised) for own in rig.incidents] == [("a", True, "unknown")]


def test_a_vm_without_room_was_promised_nothing(planned):
    rig = planned(
        {"hosts": [host("a"), host("b", memory="16Gi")], "vms": [vm("a"), vm("a", "2", memory_mb=65536), vm("b")]}
    )
    fail(rig, "a")
    assert {vm.id: vm.promised for vm in rig.incidents[0].vms} == {"vm-a": "comes-back", "vm-a2": "stays-down"}


def test_a_host_that_is_back_is_believed_only_after_its_vms_have_stayed_active(rig):
    began = fail(rig, "a")
    later(rig, 300, with_state(rig.document, "up", "a"))
    later(rig, 20, with_vm(rig.document, "vm-a", state="stopped"))
    rig.advance(SETTLE_SECONDS)
    assert rig.incidents[0].is_open and rig.incidents[0].vms_not_back == 1
    later(rig, 60, with_vm(rig.document, "vm-a", state="active"))
    rig.advance(SETTLE_SECONDS)
    assert (rig.incidents[0].ending, rig.incidents[0].recovered_at - began) == (Ending.HOST_RETURNED, 500)
    assert rig.metrics().total("sparehost_vm_recovery_seconds_sum") == 300 + 500


def test_a_host_that_fails_again_at_once_is_the_same_incident(rig):
    fail(rig, "a")
    later(rig, 30, with_state(rig.document, "up", "a"))
    again = fail(rig, "a")
    (incident,) = rig.incidents
    assert (incident.failures, incident.down_since, incident.outcomes) == (2, again, {Outcome.WAITING: 2})
    assert rig.metrics().total("sparehost_vm_recovery_seconds_count") == 0


def test_deleted_vms_end_it(rig):
    fail(rig, "a")
    later(rig, 60, without_vms(rig.document, "a"))
    rig.advance(SETTLE_SECONDS)
    assert (rig.incidents[0].ending, rig.incidents[0].recovered_at) == (Ending.DELETED, None)


def test_a_host_that_is_removed_with_its_vms_is_no_recovery(rig):
    fail(rig, "a")
    later(rig, 60, without_vms(rig.document, "a") | {"hosts": rig.document["hosts"][1:]})
    assert not rig.metrics().series("sparehost_incident_start_timestamp_seconds")
    rig.advance(PATIENCE_SECONDS)
    assert (rig.incidents[0].ending, rig.incidents[0].outcomes) == (Ending.HOST_GONE, {Outcome.UNKNOWN: 2})


def test_a_vm_that_arrives_stopped_is_not_back(rig):
    fail(rig, "a")
    later(rig, 60, with_vm(with_vm(rig.document, "vm-a", host="e", state="stopped"), "vm-a2", host="e"))
    assert rig.incidents[0].is_open
    rig.advance(PATIENCE_SECONDS)
    assert (rig.incidents[0].ending, fates(rig.incidents[0])["vm-a"]) == (Ending.INCOMPLETE, ("not-started", "e"))


def test_a_failed_rebuild_keeps_it_open_and_no_longer_counts_as_begun(rig):
    fail(rig, "a")
    later(rig, 60, with_vm(rig.document, "vm-a", rebuilding=True))
    later(rig, 60, with_vm(rig.document, "vm-a", rebuilding=False, state="error"))
    rig.advance(2 * PATIENCE_SECONDS)
    (incident,) = rig.incidents
    assert incident.is_open and incident.evacuation_began_at is None and fates(incident)["vm-a"] == ("failed", "a")


def test_a_vm_that_fails_twice_is_in_two_incidents(rig):
    fail(rig, "a")
    later(rig, 60, with_vm(rig.document, "vm-a", host="b"))
    fail(rig, "b")
    later(rig, 60, with_vm(rig.document, "vm-a", host="f"))
    second, first = rig.incidents
    assert (fates(first)["vm-a"], fates(second)["vm-a"]) == (("running", "b"), ("running", "f"))
    assert rig.metrics().total("sparehost_vm_recovery_seconds_sum") == 120


def test_it_goes_on_after_a_restart_and_nothing_is_counted_twice(rig):
    fail(rig, "a")
    later(rig, 60, with_vm(rig.document, "vm-a", host="e"))
    before = rig.incidents
    rig.restart()
    assert "sparehost_incident" not in rig.controller.metrics().decode()
    rig.run_pass()
    assert rig.incidents == before
    later(rig, 60, with_vm(rig.document, "vm-a2", host="e"))
    restart(rig)
    assert [incident.ending for incident in rig.incidents] == [Ending.EVACUATED]
    assert rig.metrics().total("sparehost_vm_recovery_seconds_count") == 2


def test_a_vm_that_ran_again_while_the_exporter_was_away_has_no_time_to_recover(rig):
    fail(rig, "a")
    rig.restart()
    later(rig, 86400, with_vm(with_vm(rig.document, "vm-a", host="e"), "vm-a2", host="e"))
    (incident,) = rig.incidents
    assert incident.ending is Ending.EVACUATED and all(vm.seen_late for vm in incident.vms)
    assert rig.metrics().total("sparehost_vm_recovery_seconds_count") == 0
    assert rig.metrics().total("sparehost_incident_duration_seconds_count") == 0


def test_a_host_that_failed_while_the_exporter_was_away_is_found_down(rig):
    rig.restart()
    fail(rig, "a")
    rig.run_pass()
    later(rig, 60, with_vm(rig.document, "vm-a", host="e"))
    assert (rig.incidents[0].found_down, rig.incidents[0].promise) == (True, None)
    assert rig.metrics().total("sparehost_vm_recovery_seconds_count") == 0


def test_a_failure_and_its_evacuation_between_two_readings_are_recorded(rig):
    later(rig, 10, with_vm(with_state(rig.document, "down", "a"), "vm-a", host="e"))
    assert fates(rig.incidents[0]) == {"vm-a": ("running", "e"), "vm-a2": ("waiting", "a")}


def test_it_opens_while_no_pass_succeeds_and_the_store_refuses_writes(rig):
    rig.scheduler.broken, rig.store.refused = True, {"save"}
    fail(rig, "a")
    assert rig.metrics().total("sparehost_incident_vms_down") == 2
    rig.scheduler.broken, rig.store.refused = False, set()
    rig.advance(5)
    restart(rig)
    assert rig.incidents[0].promise.status == "protected"


def test_setting_the_clock_does_not_change_the_time_to_recover(rig):
    fail(rig, "a")
    rig.set_clock(-3600)
    later(rig, 60, with_vm(rig.document, "vm-a", host="e"))
    assert rig.metrics().total("sparehost_vm_recovery_seconds_sum") == 60


def test_a_shard_records_its_own_hosts_and_follows_their_vms_into_another(planned):
    rig = planned(pods(), host_selector=(("pod", "1"),))
    fail(rig, "a", "x")
    later(rig, 60, with_vm(rig.document, "vm-a", host="y"))
    assert [(own.host, own.ending, fates(own)) for own in rig.incidents] == [
        ("a", "evacuated", {"vm-a": ("running", "y")})
    ]
