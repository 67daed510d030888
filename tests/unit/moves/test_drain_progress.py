"""What the report says of a drain of ours. Without a sentence, the pages tell the operator to empty the spare."""

from msgspec.structs import replace

from sparehost.control.state import ControllerState
from sparehost.errors import CloudError
from sparehost.moves.drain_progress import CATCHING_UP
from sparehost.ports.inbox import DrainNews
from tests.support.fleets import simple, vm

FLEET = simple("abcde") | {"vms": [vm(host, name=f"web-{host}") for host in "abcde"]}


def progress(site):
    site.rig.poll()
    return [drain["progress"] for drain in site.rig.report["drains"]]


def migrating(build):
    site = build(FLEET)
    site.cloud.paused = True
    site.tick()
    site.tick()
    assert progress(site) == ["Draining, 1 VM left: migrating VM web-a (vm-a) to b."]
    return site


def test_a_drain_is_still_ours_while_the_report_is_not_safe_to_act_on(build):
    site = migrating(build)
    site.rig.controller.trusted = lambda: None
    site.restart_drain_loop()
    assert site.tick().moving == {"vm-a"}
    assert progress(site) == [CATCHING_UP]


def test_no_vm_is_said_to_be_moving_while_nova_does_not_answer(build):
    def fail(*_):
        raise CloudError("Nova does not answer")

    site = migrating(build)
    site.once_before("latest_move", fail)
    site.tick()
    assert progress(site) == ["The drain is paused because of an error: Nova does not answer."]
    site.cloud.finish()
    site.tick()
    assert progress(site) == []
    assert "VM web-a (vm-a) has moved to b." in [event.cause for event in site.rig.controller.view.events]


def test_a_zone_without_drains_is_left_to_the_operator(build):
    site = build(FLEET, drain=())
    site.tick()
    assert progress(site) == [None]


def test_no_drain_passes_its_deadline_while_the_report_is_not_safe_to_act_on():
    state, news = ControllerState(draining_since={"a": 0}), DrainNews({"a": CATCHING_UP})
    assert state.failed_drains(news, deadline=10, now=20).keys() == {"a"}
    assert state.failed_drains(replace(news, catching_up=True), deadline=10, now=20) == {}
