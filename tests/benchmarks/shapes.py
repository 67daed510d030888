"""Fleets that are not tidy. Each quirk changes one ordinary thing about a tidy fleet, and quirks can be mixed."""

import random

from sparehost.model.fleet import RACK_LABEL

MODELS = {192: 768, 256: 1024, 320: 1280, 384: 1536}
"""GiB of memory, by the number of cores."""
FLAGS = [f"HW_CPU_X86_FLAG{number}" for number in range(12)]

QUIRKS = {
    "memory-spread": "one model's memory differs by up to 2 GiB",
    "cpu-flags": "12 traits, each missing on a tenth of the hosts",
    "many-kinds": "400 flavors, 300 images, and half of the hosts in tenant aggregates",
    "full": "one model, with hardly a free core",
    "many-models": "60 models, some with a failed memory module",
    "pinned": "half of the hosts in aggregates of 15, each with a flavor of its own",
    "isolated-images": "300 images of 20 systems, with an aggregate for each system",
    "server-groups": "a third of the VMs in anti-affinity groups of five",
    "racks": "racks of 16 as failure domains, in three zones",
    "outage": "one host in 50 is down",
}
SHAPES = [
    *((quirk,) for quirk in QUIRKS),
    ("memory-spread", "cpu-flags"),
    ("many-kinds", "full"),
    ("many-kinds", "isolated-images"),
    ("server-groups", "racks", "full"),
    ("memory-spread", "cpu-flags", "many-kinds", "server-groups", "racks", "outage"),
    ("many-kinds", "isolated-images", "racks"),
    tuple(QUIRKS),
]


def shaped(size, *quirks, seed=1):
    """With no quirk: one zone, four models, six flavors, 20 VMs on a host, and one host in 25 empty."""
    return _Builder(size, frozenset(quirks), random.Random(seed)).document


class _Builder:
    def __init__(self, size, quirks, rng):
        assert quirks <= QUIRKS.keys()
        self.size, self.quirks, self.rng = size, quirks, rng
        self.document = {"flavors": [], "aggregates": [], "serverGroups": [], "hosts": [], "vms": []}
        self.projects = [f"project-{number}" for number in range(max(2, size // 2))]
        if "many-kinds" in quirks:
            sizes = [(2 ** rng.randrange(4), rng.randint(1, 23)) for _ in range(400)]
            self.flavors = [self.flavor(*own, {"quota:vif_outbound_peak": str(n)}) for n, own in enumerate(sizes)]
        else:
            self.flavors = [self.flavor(cores, 2 * cores) for cores in (2, 4, 8) * 2]
        self.by_flag = {flag: self.flavor(2, 4, {f"trait:{flag}": "required"}) for flag in FLAGS}
        many_images = quirks & {"many-kinds", "isolated-images"}
        self.images = [{"os_distro": f"os{n % 20}", "os_version": str(n)} for n in range(300)] if many_images else []
        self.aggregates, self.pinned, self.open_groups = {}, {}, {}
        for number in range(size):
            self.add_host(number)

    def flavor(self, cores, gib, specs=None):
        flavors = self.document["flavors"]
        flavors.append({"name": f"m{len(flavors)}", "vcpus": cores, "memoryMB": gib * 1024, "extraSpecs": specs or {}})
        return flavors[-1]

    def join(self, host, name, metadata):
        """The metadata that the aggregate has, which is that of its first host."""
        if name not in self.aggregates:
            self.aggregates[name] = metadata
            self.document["aggregates"].append({"name": name, "metadata": metadata})
        host.setdefault("aggregates", []).append(name)
        return self.aggregates[name]

    def add_host(self, number):
        rng, quirks = self.rng, self.quirks
        cores, gib = (96, 1024) if "full" in quirks else rng.choice(list(MODELS.items()))
        if "many-models" in quirks:
            cores, gib = cores + 8 * rng.randrange(15), gib - 32 * (rng.random() < 0.05)
        mib = gib * 1024 - rng.randrange(2048 if "memory-spread" in quirks else 64)
        host = {
            "name": f"hypervisor-{number:05}.region-one.example.org",
            "capacity": {"cpu": cores, "memory": f"{mib}Mi"},
        }
        self.document["hosts"].append(host)
        if "racks" in quirks:
            host |= {"zone": f"az{number // 16 % 3}", "labels": {RACK_LABEL: f"rack{number // 16}"}}
        if "cpu-flags" in quirks:
            host["traits"] = [flag for flag in FLAGS if rng.random() >= 0.1]
        if "outage" in quirks and number % 50 == 7:
            host["state"] = "down"
        self.fill(host, *self.restrict(host, number))

    def restrict(self, host, number):
        """The projects, the flavors and the images of its VMs."""
        projects, flavors, images, first_half = self.projects, self.flavors, self.images, number < self.size // 2
        if "many-kinds" in self.quirks and first_half:
            tenants = {"filter_tenant_id": ",".join(self.rng.sample(projects, 2))}
            projects = self.join(host, f"tenant{number // 5}", tenants)["filter_tenant_id"].split(",")
        if "pinned" in self.quirks and first_half:
            key = f"class{number // 15}"
            self.join(host, key, {key: "true"})
            if key not in self.pinned:
                self.pinned[key] = self.flavor(4, 8, {f"aggregate_instance_extra_specs:{key}": "true"})
            flavors = [*flavors, self.pinned[key]]
        if "isolated-images" in self.quirks and not first_half:
            system = self.join(host, f"licensed{number % 20}", {"os_distro": f"os{number % 20}"})["os_distro"]
            images = [image for image in images if image["os_distro"] == system]
        return projects, flavors, images

    def fill(self, host, projects, flavors, images):
        rng, vms, free = self.rng, self.document["vms"], host["capacity"]["cpu"]
        for _ in range(40 if "full" in self.quirks else 0 if rng.random() < 0.04 else 20):
            needs_flag = host.get("traits") and rng.random() < 0.02
            flavor = self.by_flag[rng.choice(host["traits"])] if needs_flag else rng.choice(flavors)
            if (free := free - flavor["vcpus"]) < 0:
                return
            vm = {
                "id": f"vm{len(vms):06}",
                "host": host["name"],
                "flavor": flavor["name"],
                "project": rng.choice(projects),
            }
            if images:
                vm["imageProperties"] = rng.choice(images)
            if "server-groups" in self.quirks and rng.random() < 1 / 3:
                vm["serverGroup"] = self.group_for(host)
            vms.append(vm)

    def group_for(self, host):
        """One of its zone that has fewer than five members, and none on this host."""
        groups, started = self.document["serverGroups"], self.open_groups.setdefault(host.get("zone"), {})
        name = next((name for name, hosts in started.items() if host["name"] not in hosts), None)
        if name is None:
            groups.append({"id": (name := f"group{len(groups)}"), "policy": "anti-affinity"})
        started.setdefault(name, []).append(host["name"])
        if len(started[name]) == 5:
            del started[name]
        return name
