"""Every name in these fleets holds MARK, in either case, so one search finds any that got through."""

import json
import random
from contextlib import closing

import pytest

from sparehost.backends.kubernetes.kinds import HYPERVISORS
from sparehost.backends.sqlite.store import SQLiteStore
from sparehost.model.reservation import Phase, Reservation
from tests.support import fleets
from tests.support.commands import capture, command, dump_of, plan
from tests.support.cortex import DATA, CortexStandIn
from tests.support.fleets import reserved, simple, with_state, write
from tests.support.random_fleets import random_fleet, random_reservations
from tests.support.tools import ROOT

MARK = "acme"
CASES = sorted(path for path in (ROOT / "tests" / "cases").glob("*.yaml") if path.stem != "expected")
FLAGS = ("--failure-domain-label", "acme.example/row", "--ratio", "0.34")
SPECS = (
    *({"aggregate_instance_extra_specs:acme_tier": wanted} for wanted in ("acme-gold", "<in> gold", "s!= acme-tin")),
    {"aggregate_instance_extra_specs:acme_tier": "<or> acme-gold <or> acme-tin"},
    *({"aggregate_instance_extra_specs:acme_speed": wanted} for wanted in (">= 10", "== 25", "acme-none")),
    {"trait_acme:CUSTOM_ACME_A": "forbidden"},
    {"resources_acme:CUSTOM_ACME_CARD": "1"},
    {"hw:tpm_version": "2.0"},
    {"hw:cpu_policy": "dedicated", "hw:numa_cpus.acme": "0-3"},
    {"pci_passthrough:alias": "acme:1"},
    {"capabilities:acme": "yes", "acme:owner": "acme"},
)
AGGREGATES = [
    {"name": "acme-1", "metadata": {"acme_tier": "acme-gold, acme-tin", "acme_speed": "25"}},
    {"name": "acme-2", "metadata": {"acme_tier": "acme-tin", "acme_speed": "9", "trait:CUSTOM_ACME_B": "required"}},
    {"name": "acme-3", "metadata": {"filter_tenant_id_acme": "acme-p1,acme-p3", "availability_zone": "acme-az1"}},
]


def marked_fleet(rng):
    """Hosts get names of uneven length, whose order as text is not their order as numbers."""
    document = random_reservations(rng, random_fleet(rng))
    text = json.dumps(document).replace("CUSTOM_", "CUSTOM_ACME_").replace('"rack"', '"acme.example/row"')
    for host, number in zip(document["hosts"], rng.sample(range(120), len(document["hosts"])), strict=True):
        text = text.replace(host["name"], f"acme{number}")
    for word in ("az1", "az2", "p1", "p2", "x", "y", "z", "f"):
        text = text.replace(f'"{word}"', f'"acme-{word}"')
    document = json.loads(text)
    for host in document["hosts"]:
        host["aggregates"] = [aggregate["name"] for aggregate in AGGREGATES if rng.random() < 0.4]
        if "capacity" in host and rng.random() < 0.5:
            host["capacity"]["CUSTOM_ACME_CARD"] = 2
    for vm in document["vms"]:
        vm |= {"domain": "acme-domain", "name": f"acme {vm['id']}"}
        if rng.random() < 0.3:
            vm["flavor"]["extraSpecs"] |= rng.choice(SPECS)
        if rng.random() < 0.2:
            vm["imageProperties"] = rng.choice(({"acme_build": "acme"}, {"trait:CUSTOM_ACME_C": "required"}))
        if rng.random() < 0.2:
            vm["serverGroup"] = rng.choice(("acme-db", "acme-web"))
    for number, reservation in enumerate(document["reservations"]):
        reservation["partitionDescription"] = "acme"
        if rng.random() < 0.4:
            reservation["name"] = rng.choice(("acme-{}", "failover-host-acme5-{}", "z-acme-{}")).format(number)
    groups = [{"id": "acme-db", "policy": "affinity"}, {"id": "acme-web", "policy": "anti-affinity"}]
    groups[0]["name"] = "acme orders"
    projects = [{"id": "acme-p1", "name": "acme shop"}]
    return document | {"aggregates": AGGREGATES, "serverGroups": groups, "projects": projects}


def as_dump(document):
    """With fields that sparehost does not read, and some that no release has heard of."""
    resources, policies = [], {group["id"]: group["policy"] for group in document["serverGroups"]}
    for host in document["hosts"]:
        maintenance = {"down": "ha", "disabled": "manual"}.get(host["state"], "")
        spec = {"maintenance": maintenance, "maintenanceReason": "acme", "highAvailability": not host["excluded"]}
        spec |= {"customTraits": host["traits"], "allowedProjects": host.get("allowedProjects", []), "acme": "acme"}
        status = {
            "capacity": host.get("capacity", {}),
            "aggregates": [a | {"uuid": a["name"]} for a in AGGREGATES if a["name"] in host["aggregates"]],
            "instances": [{"id": vm["id"], "name": "acme"} for vm in document["vms"] if vm["host"] == host["name"]],
            "conditions": [
                fleets.condition(kind) | {"reason": "Acme", "message": "acme"} for kind in ("Ready", "Acme")
            ],
            "internalIp": "acme-address",
            "operatingSystem": {"hardwareSerial": "acme-serial"},
        }
        labels = host["labels"] | {"topology.kubernetes.io/zone": host["zone"], "kubernetes.io/hostname": host["name"]}
        resources.append(fleets.resource(HYPERVISORS, host["name"], labels, spec=spec, status=status))
    for vm in document["vms"]:
        group = vm.get("serverGroup")
        resource = fleets.virtual_machine(
            vm["id"],
            vm["host"],
            vm["state"].upper(),
            flavor=vm["flavor"],
            ownership={"project": vm["project"], "domain": vm["domain"], "user": "acme"},
            image={"uuid": "acme", "properties": vm.get("imageProperties", {})},
            instanceGroup={"uuid": group, "policy": policies.get(group)},
        )
        resource["spec"] |= {"az": "", "region": "acme"}
        resources.append(resource)
    for entry in document["reservations"]:
        conditions = {"active": ["FailoverHostActive"], "in-use": ["FailoverHostInUse"]}.get(entry["phase"], [])
        resource = fleets.foreign_reservation(entry["targetHost"], entry["sourceHosts"], *conditions)
        resource["metadata"]["name"] = entry.get("name", resource["metadata"]["name"])
        resource["metadata"]["annotations"] = {"sparehost/partition": f"acme-{len(entry['sourceHosts'])}", "by": "acme"}
        resource["spec"]["availabilityZone"] = "acme-az1"
        resource["status"]["failoverHostReservation"] = {"sourceHost": entry.get("sourceHost")}
        resources.append(resource)
    slot = fleets.slot_reservation("acme-slot", document["hosts"][0]["name"])
    slot["status"] = {"failoverReservation": {"allocations": {"acme-vm": "acme-gone"}}}
    return dump_of(*resources, slot, fleets.virtual_machine("acme-stray", "acme-gone"))


def nameless(report):
    """The report with a position for each name, and without its sentences."""
    hosts, zones = list(report["hosts"]), list(report["zones"])
    partitions = [partition["id"] for partition in report["partitions"]]
    positions = {
        **dict.fromkeys(
            ("hosts", "targets", "sourceHosts", "targetHost", "host", "landing", "peer", "neededBy"), hosts
        ),
        **dict.fromkeys(("spare", "spares", "fullestHost", "selfReliant", "borrowed", "waitsFor"), hosts),
        **{key: list(report["domains"]) for key in ("domain", "fullestDomain")},
        "to": hosts,
        "zone": zones,
        "id": partitions,
        "partition": partitions,
    }

    def strip(key, value):
        if key == "labels":
            return len(value)
        if isinstance(value, list):
            counted = "blockingVMs", "unplacedVMs", "caveats", "warnings", "lentTo", "sharesWith"
            return len(value) if key in counted else [strip(key, v) for v in value]
        if isinstance(value, dict):
            return [strip(k, v) for k, v in value.items()]
        if key in ("evidence", "cause", "description", "partitionDescription", "frozen", "name", "reservation"):
            return bool(value)
        if key in ("vm", "obstacle", "explanation", "recoveryEvidence"):
            return bool(value)
        return positions[key].index(value) if key in positions and isinstance(value, str) else value

    return strip("", report)


@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_the_plan_is_the_same_but_for_its_names(case, tmp_path):
    flags = ("--failure-domain-label", "rack")
    original, replayed = plan(case, *flags), plan(capture(tmp_path / "c.json", case, *flags, "--anonymize"))
    assert nameless(replayed) == nameless(original)
    assert not replayed["hosts"].keys() & original["hosts"].keys()


@pytest.mark.parametrize("form", [lambda document: document, as_dump], ids=["fleet-file", "dump"])
def test_generated_fleets_keep_their_plan_and_lose_every_name(form, tmp_path):
    reasons = set()
    for seed in range(80):
        fleet = write(tmp_path / "fleet.json", form(marked_fleet(random.Random(seed))))
        saved, original = capture(tmp_path / "c.json", fleet, *FLAGS, "--anonymize"), plan(fleet, *FLAGS)
        assert MARK not in saved.read_text().lower(), seed
        assert nameless(plan(saved)) == nameless(original), seed
        reasons |= {verdict["reason"] for verdict in original["hosts"].values()}
    assert {None, "vm-has-no-target", "one-way-links", "vm-not-evacuable", "host-data-missing"} <= reasons


@pytest.mark.parametrize("anonymize", [(), ("--anonymize",)], ids=["plain", "anonymized"])
def test_answers_that_no_rule_explains_stay_with_their_vms(anonymize, tmp_path):
    def whimsical(request):
        spec = request["spec"][DATA]
        if spec["image"][DATA]["properties"][DATA].get("acme_build") and spec["project_id"] == "acme-p2":
            return 400, "acme forbids it"
        rng = random.Random(json.dumps(spec | {"instance_uuid": ""}))
        return 200, json.dumps({"hosts": [entry["host"] for entry in request["hosts"] if rng.random() < 0.8]})

    reasons = set()
    with CortexStandIn({}) as cortex:
        cortex.interfere = whimsical
        for seed in range(12):
            fleet = write(tmp_path / "fleet.json", as_dump(marked_fleet(random.Random(seed))))
            source = (fleet, *FLAGS, "--scheduler-url", cortex.url, "--scheduler-concurrency", "1")
            saved, original = capture(tmp_path / "c.json", *source, *anonymize), plan(*source)
            assert (MARK in saved.read_text().lower()) != bool(anonymize), seed
            assert nameless(plan(saved)) == nameless(original) if anonymize else plan(saved) == original, seed
            reasons |= {verdict["reason"] for verdict in original["hosts"].values()}
    assert "vm-rejected" in reasons


@pytest.mark.parametrize("place", ["file", "store"])
def test_a_spare_outside_any_partition_stays_the_landing(tmp_path, place):
    document, descriptions = with_state(simple("ab", "ef"), "down", "a"), {"e": "acme", "f": "outside any partition"}
    if place == "file":
        document["reservations"] = [reserved(t, "ab", partitionDescription=text) for t, text in descriptions.items()]
    else:
        with closing(SQLiteStore(tmp_path)) as store:
            for t, text in descriptions.items():
                store.create(Reservation(f"failover-host-{t}", t, ("a", "b"), description=text, phase=Phase.ACTIVE))
    flags = ("--state-dir", tmp_path) if place == "store" else ()
    result = command("capture", write(tmp_path / "fleet.json", document), *flags, "--anonymize")
    assert result.code == 0, result.err
    assert MARK not in result.out
    replayed = command("plan", write(tmp_path / "capture.json", json.loads(result.out)), "--output", "json")
    assert json.loads(replayed.out)["hosts"]["host-1"]["landing"] == "host-4"


@pytest.mark.parametrize("key", ["os_type", "hw_watchdog_action", "img_config_drive"])
def test_an_aggregate_for_other_images_still_refuses_a_vm(tmp_path, key):
    document = {
        "aggregates": [{"name": "others", "metadata": {key: "one"}}],
        "hosts": [fleets.host("a"), fleets.host("b", aggregates=["others"])],
        "vms": [fleets.vm("a", imageProperties={key: "two"})],
    }
    saved = capture(tmp_path / "capture.json", write(tmp_path / "fleet.json", document), "--anonymize")
    assert plan(saved)["total"]["hosts"]["unprotected"] == 1
