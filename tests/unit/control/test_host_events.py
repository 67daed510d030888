"""Every death is told once, and its effects do not bury it."""

from sparehost.model.fleet import HostState
from tests.support.fleets import numbered, simple, with_state, without_vms


def events_after(rig, document):
    seen = len(rig.controller.view.events)
    rig.change(document)
    rig.run_pass()
    return rig.controller.view.events[seen:]


def deaths(events):
    return [(event.host, event.change, event.cause) for event in events if event.state is HostState.DOWN]


def test_an_excluded_host_that_dies_and_returns_has_an_event_for_each(planned):
    document = simple("abc", "e")
    document["hosts"][0] |= {"excluded": True}
    rig = planned(document)
    cause = "The host is down. It has 1 VM. It is excluded, so sparehost has kept no room for it."
    assert deaths(events_after(rig, with_state(document, "down", "a"))) == [("a", "excluded → down", cause)]
    assert [(event.host, event.change) for event in events_after(rig, document)] == [("a", "down → excluded")]


def test_a_spare_that_dies_is_called_down_and_not_idle(planned):
    rig = planned(simple("ab", "ef"))
    events = events_after(rig, with_state(rig.document, "down", "e"))
    assert deaths(events) == [("e", "spare → down", "The spare is down. No VM is on it.")]
    assert not [event for event in events if "idle" in event.change]


def test_a_death_is_not_told_again_after_the_evacuation_or_a_restart(planned):
    rig = planned(simple("ab", "ef"))
    events_after(rig, with_state(rig.document, "down", "a"))
    events_after(rig, without_vms(rig.document, "a"))
    rig.restart()
    rig.run_pass()
    assert [host for host, *_ in deaths(rig.controller.view.events)] == ["a"]


def test_hosts_that_die_together_each_have_their_own_event(planned):
    rig = planned(simple(numbered(10), "e"))
    events = events_after(rig, with_state(rig.document, "down", "h07", "h08"))
    assert [host for host, *_ in deaths(events)] == ["h07", "h08"]


def test_the_neighbours_of_a_dead_host_share_one_event(planned):
    rig = planned(simple(numbered(60), "e"))
    protected = {name for name, verdict in rig.report["hosts"].items() if verdict["status"] == "protected"}
    death, *effects = events_after(rig, with_state(rig.document, "down", "h50"))
    assert (death.host, death.change) == ("h50", "protected → down") and len(effects) < 8
    changed = {name for name in protected - {"h50"} if rig.verdict(name)[0] != "protected"}
    told = {name for event in effects if event.kind == "status" for name in event.hosts or [event.host]}
    assert changed <= told and len(changed) > 50
