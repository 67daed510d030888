"""Small, tangled fleets from a seeded generator."""

from tests.support.fleets import host, numbered, reserved, vm

TRAITS = ("CUSTOM_A", "CUSTOM_B", "CUSTOM_C", "CUSTOM_D")
# The first three are each under 1 GiB from the next, but the first and third are not.
MEMORY = ("1048576Mi", "1049276Mi", "1049976Mi", "2Ti")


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
