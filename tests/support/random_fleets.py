"""Small, tangled fleets from a seeded generator."""

from collections import defaultdict

from tests.support.fleets import host, numbered, reserved, vm

TRAITS = ("CUSTOM_A", "CUSTOM_B", "CUSTOM_C", "CUSTOM_D")
# The first three are each under 1 GiB from the next, but the first and third are not.
MEMORY = ("1048576Mi", "1049276Mi", "1049976Mi", "2Ti")
GPU_SIZE = 16, 96


def random_vm(rng, on, suffix):
    needs = sorted(trait for trait in on["traits"] if rng.random() < 0.3)
    state = rng.choices(("active", "stopped", "paused", "suspended"), (90, 4, 3, 3))[0]
    project = rng.choice(on.get("allowedProjects") or ("p1", "p2"))
    return vm(on["name"], f"-{suffix}", needs, rng.choice((4096, 65536, 262144)), state=state, project=project)


def random_fleet(rng, troubled=True):
    """With `troubled`, some hosts are down, disabled, excluded or without capacity."""
    zones, richness = rng.choice((["az1"], ["az1"], ["az1", "az2"])), rng.choice((0.2, 0.6, 0.9))
    hosts, vms = [], []
    for name in numbered(rng.randint(2, 16)):
        entry = host(name, rng.choices(MEMORY, (75, 10, 5, 10))[0], zone=rng.choice(zones))
        entry["traits"] = [trait for trait in TRAITS if rng.random() < richness]
        entry["labels"] = {"rack": rng.choice("xyz")}
        if rng.random() < 0.05:
            entry["allowedProjects"] = ["p1"]
        if troubled:
            entry["state"] = rng.choices(("up", "down", "disabled"), (86, 8, 6))[0]
            entry["excluded"] = rng.random() < 0.02
            if rng.random() < 0.03:
                del entry["capacity"]
        hosts.append(entry)
        vms += [random_vm(rng, entry, number) for number in range(rng.choice((0, 1, 1, 2, 3)))]
    return {"hosts": hosts, "vms": vms}


def random_reservations(rng, document):
    """Whatever a store might hold, sensible or not."""
    names = [entry["name"] for entry in document["hosts"]]
    stored = []
    for target in rng.sample(names, rng.randint(0, len(names) // 2)):
        sources = [name for name in names if name != target and rng.random() < 0.7]
        phase = rng.choices(("active", "designated", "in-use"), (70, 25, 5))[0]
        claim = {"sourceHost": rng.choice(sources)} if sources and phase == "in-use" else {}
        stored.append(reserved(target, sources, phase if claim or phase != "in-use" else "active", **claim))
    return document | {"reservations": stored}


def random_policy(rng):
    return {
        "ratio": rng.choice(("0.1", "0.1", "0.34")),
        "minimum": rng.choice((1, 1, 2)),
        "failure_domain_label": "rack",
    }


def crowded_fleet(rng, troubled=True, most_hosts=8):
    """Few models and little room, with server groups, a trait, a device, and now and then two cells."""
    models = rng.sample([(16, 64), (16, 96), (24, 96), (32, 128), (48, 192)], rng.randint(1, 3))
    groups = [{"id": name, "policy": "anti-affinity", "maxServerPerHost": rng.choice((1, 1, 2))} for name in "fg"]
    full, cells, hosts, vms = rng.choice((0.5, 0.7, 0.8, 0.9)), rng.choice(("x", "x", "x", "xxy")), [], []
    for name in numbered(rng.randint(2, most_hosts)):
        cpu, gib = rng.choice(models)
        special = rng.random() < 0.3
        entry = host(name, f"{gib * 1024 - rng.choice((0, 0, 300))}Mi", cpu, cell=rng.choice(cells))
        entry["traits"] = ["CUSTOM_A"] if special else []
        entry["capacity"] |= {"VGPU": 2} if special else {}
        entry["state"] = rng.choices(("up", "down", "disabled"), (90, 6, 4))[0] if troubled else "up"
        hosts.append(entry)
        budget, gpus = min(1, rng.gauss(full, 0.15)) * (gib - 1) * (rng.random() > 0.08), 2
        for number in range(6):
            vcpus, size = rng.choice(((1, 4), (2, 8), (6, 8), (4, 16), (4, 24), (8, 32), (8, 48)))
            if size > budget or vcpus > cpu:
                continue
            budget, cpu = budget - size, cpu - vcpus
            takes_gpu = special and gpus > 0 and rng.random() < 0.15
            gpus -= takes_gpu
            needs = ["CUSTOM_A"] if special and rng.random() < 0.15 else []
            own = vm(name, f"-{number}", needs, size * 1024, {"resources:VGPU": "1"} if takes_gpu else None)
            own["flavor"]["vcpus"] = vcpus
            own |= {"serverGroup": rng.choice("fg")} if rng.random() < 0.12 else {}
            own["state"] = rng.choices(("active", "stopped", "paused"), (94, 4, 2 * troubled))[0]
            vms.append(own)
    return {"hosts": hosts, "vms": vms, "serverGroups": groups}


def awkward_fleet(rng):
    """A crowded fleet with some of all that can stand in the way of a migration."""
    document = crowded_fleet(rng, troubled=rng.random() < 0.5)
    document["serverGroups"] += [{"id": "pool", "policy": "soft-anti-affinity"}, {"id": "pair", "policy": "affinity"}]
    for key, values in (
        ("zone", ("az1", "az2")),
        ("aggregates", ([], ["Neutron segment id 1"])),
        ("architecture", ("x86_64", "aarch64")),
        ("hypervisorVersion", (8002000, 6002000)),
        ("allowedProjects", ([], ["p1"])),
        ("allowedProjects", ([], ["p1"])),
        ("excluded", (False, True)),
    ):
        for entry in document["hosts"] if rng.random() < 0.12 else ():
            entry[key] = values[rng.random() < 0.3]
    for entry in document["hosts"]:
        entry["labels"] = {"rack": rng.choice("xyz")}
        for own in (own for own in document["vms"] if own["host"] == entry["name"]):
            own["project"] = rng.choice(entry.get("allowedProjects") or ("p1", "p2"))
    for own in document["vms"] if rng.random() < 0.5 else ():
        own |= {"state": rng.choice(("paused", "suspended", "rescued", "resized"))} if rng.random() < 0.05 else {}
        own |= {"serverGroup": rng.choices(("pool", "pair"), (9, 1))[0]} if rng.random() < 0.12 else {}
        own["flavor"]["extraSpecs"] |= {"hw:tpm_version": "2.0"} if rng.random() < 0.01 else {}
    return document


def private_cloud(rng, size, full, zones=3):
    """Zones of hosts that were bought in lots, some with GPUs. No host is empty."""
    sizes = {(1, 2): 6, (2, 4): 12, (2, 8): 10, (4, 8): 10, (4, 16): 10, (8, 32): 7, (16, 64): 4, (32, 128): 2}
    sizes[48, 240] = 0.5
    lots = []
    while len(lots) < size:
        gib = rng.choice((256, 384, 512, 768, 1024, 1536, 2048))
        lots += [(gib, rng.random() < 0.12)] * rng.randint(1, max(3, size // 6))
    hosts, vms = [], []
    for number, (gib, gpu) in enumerate(lots[:size]):
        name, usable = f"compute-{number:04}.dc1.example.org", gib - 16 - 32 * (rng.random() < 0.04)
        entry = host(name, f"{usable * 1024 - rng.randrange(200)}Mi", gib // 3, f"az{number % zones}")
        hosts.append(entry | {"traits": ["CUSTOM_GPU"] * gpu})
        memory, cpu = usable * min(0.98, max(0.5, rng.gauss(full, 0.08))), gib // 3
        for vcpus, wanted in [GPU_SIZE] * 30 if gpu else rng.choices(list(sizes), list(sizes.values()), k=gib // 10):
            if wanted <= memory and vcpus <= cpu:
                memory, cpu = memory - wanted, cpu - vcpus
                vms.append({"id": f"vm{len(vms):06}", "host": name, "flavor": f"c{vcpus}m{wanted}", "project": "p1"})
    flavors = [
        {"name": f"c{vcpus}m{gib}", "vcpus": vcpus, "memoryMB": gib * 1024, "extraSpecs": {"trait:CUSTOM_GPU": how}}
        for (vcpus, gib), how in (dict.fromkeys(sizes, "forbidden") | {GPU_SIZE: "required"}).items()
    ]
    return {"flavors": flavors, "hosts": hosts, "vms": vms}


def with_anti_affinity(rng, document):
    """About 8% of the VMs join groups of up to five, each within a zone."""
    zones, members, vms = {entry["name"]: entry["zone"] for entry in document["hosts"]}, defaultdict(set), []
    for own in document["vms"]:
        group = f"{zones[own['host']]}-group-{rng.randrange(len(zones))}"
        joins = rng.random() < 0.08 and len(members[group]) < 5 and own["host"] not in members[group]
        members[group] |= {own["host"]} if joins else set()
        vms.append(own | {"serverGroup": group} if joins else own)
    groups = [{"id": group, "policy": "anti-affinity"} for group, hosts in members.items() if hosts]
    return document | {"vms": vms, "serverGroups": groups}
