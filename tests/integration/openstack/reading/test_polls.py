"""After each kind of change in a real cloud, one poll shows what a whole reading shows."""

from pathlib import Path

import pytest

from sparehost.backends.openstack import survey
from sparehost.backends.openstack.client import Cloud
from sparehost.backends.openstack.fleet import assemble
from sparehost.config.settings import Settings
from tests.integration.openstack.reading.clouds import PAGE, read
from tests.integration.openstack.reading.test_access import add_reader
from tests.support.openstack import host_of
from tests.support.waiting import until

STRANGER = "00000000-0000-4000-8000-000000000002"


class Poller:
    def __init__(self, cloud, yardstick):
        # Until the first heartbeat of a new cloud, each poll is a whole reading.
        until(lambda: any(each["updated_at"] for each in survey.read_services(cloud) if each["state"] == "up"))
        self._surveyor, self._yardstick, self._paths = survey.Surveyor(cloud), yardstick, []
        self.fleet = assemble(self._surveyor.survey(), Settings())
        request = cloud.compute.request
        cloud.compute.request = lambda method, path, **options: (
            self._paths.append(path) or request(method, path, **options)
        )

    def poll(self, *, whole=False):
        self._paths.clear()
        self.fleet = assemble(self._surveyor.poll(), Settings())
        assert ("/os-hypervisors/detail" in self._paths) == whole
        return self.fleet

    def sees_it(self, *, whole=False):
        before, expected = self.fleet, read(self._yardstick)
        assert self.poll(whole=whole) == expected != before

    def ages(self):
        """Until the list of changes has none of the servers, so that the next change has to bring one back."""
        until(lambda: self.poll() and self._paths.count("/servers/detail") == 1, "a poll without any change")


@pytest.fixture
def poller(openstack, cloud, monkeypatch):
    """All of the lab has one clock. Without the margin, the servers of earlier tests soon leave the list of changes."""
    monkeypatch.setattr(survey, "CLOCK_SKEW", 1)
    openstack.flavor("m")
    return Poller(cloud, Cloud("admin"))


def allocated(openstack, host):
    return openstack.placement("GET", f"{openstack.provider(host)}/allocations")["allocations"]


def test_a_quiet_poll_lists_no_server_and_the_next_one_sees_a_vm_on_a_spare(openstack, poller, sent):
    openstack.boot("a", "m")
    poller.sees_it()
    poller.ages()
    sent.clear()
    poller.poll()
    assert len(sent) == 4
    openstack.boot("b", "m", group=openstack.group("anti-affinity"))
    poller.sees_it()


@pytest.mark.long
def test_each_step_in_the_life_of_a_vm(openstack, poller):
    (vm,) = openstack.boot("a", "m")
    large = openstack.flavor("large", 2, 1024)
    steps = (
        lambda: openstack.nova("PUT", f"/servers/{vm}", {"server": {"name": "db"}}),
        lambda: openstack.nova("POST", f"/servers/{vm}/metadata", {"metadata": {"tier": "gold"}}),
        lambda: openstack.act(vm, "pause"),
        lambda: openstack.act(vm, "unpause"),
        lambda: openstack.act(vm, "rebuild", {"imageRef": openstack.images["windows"]}),
        lambda: openstack.act(vm, "migrate", {"host": "b"}),
        lambda: (openstack.act(vm, "revertResize"), until(lambda: not allocated(openstack, "b"))),
        lambda: openstack.act(vm, "resize", {"flavorRef": large}),
        lambda: (openstack.act(vm, "confirmResize"), until(lambda: not allocated(openstack, "a"))),
        lambda: (openstack.act(vm, "shelve"), until(lambda: not host_of(openstack.server(vm)))),
        lambda: openstack.act(vm, "unshelve", {"host": "c"}),
        lambda: (openstack.delete([vm]), until(lambda: not allocated(openstack, "c"))),
    )
    poller.sees_it()
    for step in steps:
        poller.ages()
        step()
        poller.sees_it()


@pytest.mark.long
def test_a_deleted_key_of_the_metadata_shows_only_once_the_vm_changes(openstack, poller):
    (vm,) = openstack.boot("a", "m", metadata={"tier": "gold"})
    poller.sees_it()
    poller.ages()
    openstack.nova("DELETE", f"/servers/{vm}/metadata/tier")
    assert poller.poll().vms["a"][0].metadata
    openstack.act(vm, "pause")
    assert not poller.poll().vms["a"][0].metadata


@pytest.mark.long
def test_a_live_migration_and_an_evacuation(openstack, poller):
    (vm,) = openstack.boot("a", "m", metadata={"lab_delay": "8"})
    poller.sees_it()
    openstack.nova("POST", f"/servers/{vm}/action", {"os-migrateLive": {"host": "b", "block_migration": "auto"}})
    until(lambda: allocated(openstack, "b"))
    poller.sees_it()
    until(lambda: not allocated(openstack, "a"))
    openstack.settled(vm)
    poller.sees_it()
    openstack.force_down("b")
    poller.sees_it(whole=True)
    openstack.act(vm, "evacuate", {"host": "c"})
    poller.sees_it()
    assert poller.fleet.evacuated == {vm: "b"}
    openstack.delete([vm])
    until(lambda: not allocated(openstack, "c"))
    poller.sees_it()


@pytest.mark.long
def test_several_pages_of_changes_with_a_credential_of_the_released_recipe(openstack):
    add_reader(openstack, "polling", Path(__file__).with_name("released_recipe.json").read_text())
    poller = Poller(Cloud("polling"), Cloud("polling"))
    ids = openstack.boot("large", openstack.flavor("m"), 2 * PAGE + 1)
    poller.sees_it()
    openstack.delete(ids)
    until(lambda: not allocated(openstack, "large"))
    poller.sees_it()


@pytest.mark.long
def test_changes_in_placement_alone(openstack, poller):
    openstack.aggregate("east", ["a", "b"], {"availability_zone": "east"})
    poller.sees_it(whole=True)
    provider = openstack.provider("b")
    openstack.change_traits("b", ["CUSTOM_FAST"])
    poller.sees_it()

    memory = openstack.placement("GET", f"{provider}/inventories/MEMORY_MB")
    for part, change, back in (
        ("inventories/MEMORY_MB", {"reserved": 8192}, {"reserved": memory["reserved"]}),
        (
            "aggregates",
            {"aggregates": []},
            {"aggregates": [openstack.nova("GET", "/os-aggregates")["aggregates"][0]["uuid"]]},
        ),
    ):
        for fields in (change, back):
            openstack.placement("PUT", path := f"{provider}/{part}", openstack.placement("GET", path) | fields)
            poller.sees_it()

    allocation = {"allocations": {provider.rpartition("/")[2]: {"resources": {"VCPU": 1}}}}
    owner = {"project_id": "p", "user_id": "u", "consumer_generation": None, "consumer_type": "INSTANCE"}
    openstack.placement("PUT", f"/allocations/{STRANGER}", allocation | owner)
    try:
        poller.sees_it()
    finally:
        openstack.placement("DELETE", f"/allocations/{STRANGER}")
    poller.sees_it()
