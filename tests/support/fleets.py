"""Small fleets in a few readable lines, as fleet files or as Kubernetes resources."""

import json

from sparehost.backends.files.fleet_file import read_fleet_documents
from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS, VIRTUAL_MACHINES
from sparehost.model.scheduling import as_scheduled
from sparehost.reading.fields import Fields


def host(name, memory="1Ti", cpu=128, zone="az1", **fields):
    return {"name": name, "zone": zone, "capacity": {"cpu": cpu, "memory": memory}, **fields}


def vm(host_name, suffix="", needs=(), memory_mb=8192, specs=None, cpus=4, **fields):
    """`needs` are traits."""
    extra_specs = {"capabilities:hypervisor_type": "QEMU"} | {f"trait:{trait}": "required" for trait in needs}
    flavor = {
        "name": "-".join(["f", *needs]),
        "vcpus": cpus,
        "memoryMB": memory_mb,
        "extraSpecs": extra_specs | (specs or {}),
    }
    return {"id": f"vm-{host_name}{suffix}", "host": host_name, "flavor": flavor, "project": "p1", **fields}


def reserved(target, sources, phase="active", **fields):
    return {"targetHost": target, "sourceHosts": list(sources), "phase": phase, **fields}


def simple(busy, empty="", **sections):
    """Equal hosts, named by the items of `busy` and `empty`, with one VM on each busy one."""
    return {"hosts": [host(name) for name in (*busy, *empty)], "vms": [vm(name) for name in busy], **sections}


def numbered(count, prefix="h"):
    return [f"{prefix}{number:02}" for number in range(count)]


def with_state(document, state, *names):
    return document | {"hosts": [h | {"state": state} if h["name"] in names else h for h in document["hosts"]]}


def without_vms(document, *names):
    return document | {"vms": [entry for entry in document["vms"] if entry["host"] not in names]}


def with_vms(document, *vms):
    return document | {"vms": [*document["vms"], *vms]}


def with_vm(document, vm_id, **changes):
    return document | {"vms": [entry | changes if entry["id"] == vm_id else entry for entry in document["vms"]]}


def as_fleet(document):
    return as_scheduled(read_fleet_documents([Fields(document, "test")]))


def write(path, document):
    """By rename, as a careful writer would."""
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps(document))
    draft.replace(path)
    return path


def resource(kind, name, labels=None, **parts):
    metadata = {"name": name} | ({"labels": labels} if labels else {})
    return {"apiVersion": f"{kind.group}/{kind.version}", "kind": kind.kind, "metadata": metadata, **parts}


def hypervisor(name, spec=None, **status):
    status = {"capacity": {"cpu": "128", "memory": "1Ti"}, "numInstances": 0, **status}
    return resource(HYPERVISORS, name, {"topology.kubernetes.io/zone": "az1"}, spec=spec or {}, status=status)


def virtual_machine(name, host_name, status="ACTIVE", **nova):
    flavor = {"name": "small", "extraSpecs": {"capabilities:hypervisor_type": "QEMU"}}
    nova = {"flavor": flavor, "ownership": {"project": "p1"}, **nova}
    spec = {"az": "az1", "resources": {"cpu": "4", "memory": "8Gi"}, "nova": nova}
    return resource(VIRTUAL_MACHINES, name, spec=spec, status={"nova": {"host": host_name, "status": status}})


def condition(kind, status="True"):
    return {
        "type": kind,
        "status": status,
        "reason": "Test",
        "message": "",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    }


def foreign_reservation(target, sources, *conditions):
    """As Cortex's own controller writes it."""
    spec = {
        "type": "FailoverHostReservation",
        "schedulingDomain": "nova",
        "availabilityZone": "az1",
        "targetHost": target,
        "failoverHostReservation": {"sourceHosts": list(sources)},
    }
    labels = {"reservations.cortex.cloud/type": "failover-host"}
    status = {"conditions": [condition(kind) for kind in conditions]}
    return resource(RESERVATIONS, f"failover-host-{target}", labels, spec=spec, status=status)


def slot_reservation(name, target):
    spec = {"type": "FailoverReservation", "targetHost": target, "failoverReservation": {"resourceGroup": "small"}}
    return resource(RESERVATIONS, name, {"reservations.cortex.cloud/type": "failover"}, spec=spec)


def populate(cluster, busy, empty=""):
    for name in (*busy, *empty):
        cluster.create(HYPERVISORS, hypervisor(name))
    for name in busy:
        cluster.create(VIRTUAL_MACHINES, virtual_machine(f"vm-{name}", name))


def pods(one="abe", two="xyz", empty="ez", **sections):
    hosts = [host(name, labels={"pod": pod}) for pod, names in (("1", one), ("2", two)) for name in names]
    return {"hosts": hosts, "vms": [vm(name) for name in (*one, *two) if name not in empty], **sections}
