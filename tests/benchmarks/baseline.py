"""The method taken literally: one question for each VM, cliques over single hosts, and the smallest group wins.

It is as quick as that allows: the file is parsed once, and a question looks only at the hosts of its zone.
It neither checks its input nor explains its result, and knows nothing of stored reservations.
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import networkx

from tests.support.oracle import memory_mb

SLACK_MB = 1024


class Host:
    def __init__(self, entry):
        self.name, self.zone = entry["name"], entry["zone"]
        self.cpu, self.memory = entry["capacity"]["cpu"], memory_mb(entry)
        self.hypervisor = entry.get("hypervisorType", "QEMU")
        self.traits = frozenset(entry.get("traits", ()))
        self.projects = frozenset(entry.get("allowedProjects", ()))
        self.flavors = []
        self.accepted = None

    @property
    def load(self):
        return sum(flavor["memoryMB"] for flavor in self.flavors), sum(flavor["vcpus"] for flavor in self.flavors)

    def is_size_of(self, other):
        return self.cpu == other.cpu and abs(self.memory - other.memory) < SLACK_MB


def ask(hosts, flavor, project):
    """Where one VM could go."""
    cpu, memory, specs = flavor["vcpus"], flavor["memoryMB"], flavor.get("extraSpecs", {})
    hypervisor = specs.get("capabilities:hypervisor_type")
    traits = {key.removeprefix("trait:"): value for key, value in specs.items() if key.startswith("trait:")}
    required = {trait for trait, value in traits.items() if value == "required"}
    forbidden = traits.keys() - required
    return {
        host
        for host in hosts
        if (not required or required <= host.traits)
        and (not forbidden or forbidden.isdisjoint(host.traits))
        and cpu <= host.cpu
        and memory <= host.memory
        and (not hypervisor or hypervisor == host.hypervisor)
        and (not host.projects or project in host.projects)
    }


def discover(document):
    """Where each host can move."""
    hosts = {e["name"]: Host(e) for e in document["hosts"] if e.get("state", "up") == "up" and not e.get("excluded")}
    flavors = {flavor["name"]: flavor for flavor in document.get("flavors", ())}
    zones = defaultdict(list)
    for host in hosts.values():
        zones[host.zone].append(host)
    for vm in document["vms"]:
        if host := hosts.get(vm["host"]):
            flavor = vm["flavor"] if isinstance(vm["flavor"], dict) else flavors[vm["flavor"]]
            answer = ask(zones[host.zone], flavor, vm["project"])
            host.accepted = answer if host.accepted is None else host.accepted & answer
            host.flavors.append(flavor)
    links = {}
    for host in hosts.values():
        memory, cpu = host.load
        memory, cpu = max(memory, host.memory - SLACK_MB + 1), max(cpu, host.cpu)
        links[host] = {t for t in host.accepted or () if t.cpu >= cpu and t.memory >= memory and t is not host}
    return links


def partitions(links):
    loaded = {host.name: host for host in links if host.flavors}
    graph = networkx.Graph(
        (a.name, b.name) for a in loaded.values() for b in links[a] if a.name < b.name and a in links[b]
    )
    groups, free = [], set(loaded)
    for clique in sorted(map(sorted, networkx.find_cliques(graph)), key=lambda clique: (len(clique), clique)):
        if len(group := [name for name in clique if name in free]) > 1:
            groups.append([loaded[name] for name in group])
            free.difference_update(group)
    groups += [[loaded[name]] for name in sorted(free)]
    for empty in sorted((host for host in links if not host.flavors), key=lambda host: host.name):
        homes = [g for g in groups if all(m.is_size_of(empty) and (empty in links[m] or not m.flavors) for m in g)]
        if homes:
            min(homes, key=len).append(empty)
    return [group for group in groups if len(group) > 1]


def plan(document):
    """In the form of `plan --output json`, with the default ratio and minimum."""
    result = {"partitions": [], "reservations": []}
    for group in partitions(discover(document)):
        names = sorted(host.name for host in group)
        cheapest = sorted(group, key=lambda host: (host.load, host.name))
        targets = sorted(host.name for host in cheapest[: max(len(group) // 10, 1)])
        result["partitions"].append({"hosts": names, "targets": targets})
        result["reservations"] += [{"targetHost": t, "sourceHosts": [n for n in names if n != t]} for t in targets]
    return result


if __name__ == "__main__":
    print(json.dumps(plan(json.loads(Path(sys.argv[1]).read_bytes()))))
