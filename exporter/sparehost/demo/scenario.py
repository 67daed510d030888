"""How the demo's cloud starts: its hosts and VMs, its settings and its bookings.

Each zone has three ordinary kinds of host. A few unusual hosts show each reason why a host can be unprotected,
and each recovery.
"""

import dataclasses
import random
import uuid
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.model.fleet import (
    RACK_LABEL,
    VM,
    Aggregate,
    Flavor,
    GroupPolicy,
    Host,
    HostState,
    Kind,
    ServerGroup,
    VMState,
)
from sparehost.model.operator_rules import Names, VMRule
from sparehost.model.policy import EVERY_POOL, DomainRule, PoolRule
from sparehost.model.units import GIB, MIB

ZONES = ("az1", "az2", "az3")
PROJECTS = {
    "d41c7a09be5f4e3c8a26f1b7c09e5d34": "shop",
    "b87e52c1f04a4d96a3c5e8d217f6b0a9": "search",
    "3f9a6d28c1b74e05b8d4a7e2905c6f13": "billing",
    "0c5e8b73a9d24f61be07c3f4d8a21e96": "analytics",
    "6a2d4f90e7c34b18a5f9b0c6e3d7482b": "ci",
    "92b0e6f5d38c47a1bc64f2a8057e9d3c": "mail",
}
_WEB = {
    zone: ServerGroup(str(uuid.uuid5(uuid.NAMESPACE_DNS, zone)), GroupPolicy.ANTI_AFFINITY, 2, f"web-{zone}")
    for zone in ZONES
}
_ORDERS = ServerGroup("7e1b94c6-52d8-4a3f-9c07-d6f85a20b1e4", GroupPolicy.ANTI_AFFINITY, name="orders-db")
GROUPS = (*_WEB.values(), _ORDERS)
_ROLES = {"g.small": "cache", "g.medium": "api", "g.large": "worker"}
"""What the VMs of a flavor are called. The others are called after their flavor."""
IN_MAINTENANCE = "az1-repair-01"
_HOUR = 3600

_RULES: dict[str, Any] = {
    "failure_domains": (
        DomainRule("az1-r2", weight=Fraction(10)),
        DomainRule("az3-r4", unavailable="Its power feed is being replaced."),
    ),
    "pools": (PoolRule(_ORDERS.id, k=1), PoolRule(EVERY_POOL, max_share=Fraction(1, 2))),
    "vm_rules": (VMRule(text="{flavor: hana.test, protect: false}", flavors=Names(("hana.test",)), protect=False),),
}
_QUICK_TIMERS = {"interval": 5.0, "grace_period": 20.0, "release_delay": 120.0, "cooldown": 120.0, "flap_window": 120.0}


def flavor(name: str, vcpus: int, memory_gib: int, *traits: str, **specs: str) -> Flavor:
    extra_specs = {f"trait:{trait}": "required" for trait in traits} | {f"hw:{k}": v for k, v in specs.items()}
    return Flavor(name, vcpus, memory_gib * 1024, tuple(sorted(extra_specs.items())))


GENERAL = (flavor("g.small", 2, 8), flavor("g.medium", 8, 32), flavor("g.large", 16, 64))
HANA = (flavor("hana.512", 48, 512, "CUSTOM_HANA"), flavor("hana.768", 64, 768, "CUSTOM_HANA"))
GPU = (flavor("gpu.one", 16, 96, "CUSTOM_GPU"),)


class Model(NamedTuple):
    name: str
    cpu: int
    memory_gib: int
    flavors: Sequence[Flavor]
    vms: tuple[int, int]
    """The least and the most VMs on a host at the start."""
    traits: tuple[str, ...] = ()
    aggregate: str | None = None


_GENERAL = Model("gen", 256, 1024, GENERAL, (8, 16))
_HANA = Model("hana", 448, 4096, HANA, (2, 4), ("CUSTOM_HANA",), "hana")
_GPU = Model("gpu", 128, 768, GPU, (2, 4), ("CUSTOM_GPU",), "gpu")


class Layout:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._booted = Counter[str]()
        self.hosts: dict[str, Host] = {}
        self.vms: dict[str, VM] = {}
        self.flavors: dict[str, Sequence[Flavor]] = {}
        """For the ordinary hosts, on which VMs come and go."""
        for zone in ZONES:
            # With 20, one failure would lower the count of spares, and nothing would need healing.
            self._ordinary(zone, _GENERAL, 21, empty=1)
            self._ordinary(zone, _HANA, 5, empty=1)
            self._ordinary(zone, _GPU, 4, empty=zone != "az2")
            for number in range(1, 7):
                self.boot(f"{zone}-gen-{number:02}", GENERAL[0], group=_WEB[zone])
        self._unusual_hosts()
        self._pool_and_booking_cases()
        self._recovery_cases()
        self._caveat_and_rule_cases()

    def boot(self, host: str, size: Flavor, state: VMState = VMState.ACTIVE, group: ServerGroup | None = None) -> VM:
        vm_id = str(uuid.UUID(int=self._rng.getrandbits(128), version=4))
        project = self._rng.choice(list(PROJECTS))
        stem = f"{PROJECTS[project]}-{_ROLES.get(size.name) or size.name.partition('.')[0]}"
        if group:  # A server group belongs to one project.
            project, stem = next(iter(PROJECTS)), group.name
        self._booted[stem] += 1
        kind, name = Kind(self.hosts[host].zone, project, size), f"{stem}-{self._booted[stem]:02}"
        vm = self.vms[vm_id] = VM(vm_id, host, kind, state, group.id if group else None, name=name)
        return vm

    def _ordinary(self, zone: str, model: Model, count: int, empty: int) -> None:
        for number in range(1, count + 1):
            name = self._host(zone, model if number <= count - empty else model._replace(vms=(0, 0)), number)
            self.flavors[name] = model.flavors

    def _host(self, zone: str, model: Model, number: int = 1) -> str:
        name = f"{zone}-{model.name}-{number:02}"
        # Hosts of one model report memory a few MiB apart.
        memory = model.memory_gib * GIB - self._rng.randrange(40) * MIB
        self.hosts[name] = Host(
            name=name,
            zone=zone,
            capacity={"cpu": model.cpu, "memory": memory},
            traits=frozenset(model.traits),
            aggregates=(Aggregate(model.aggregate),) if model.aggregate else (),
            labels={RACK_LABEL: f"{zone}-r{number % 4 + 1}"},
        )
        for _ in range(self._rng.randint(*model.vms)):
            self.boot(name, self._rng.choice(model.flavors))
        return name

    def _unusual_hosts(self) -> None:
        # Step 1: a VM that no other host takes, two that no host takes together, a very large host, and a new one.
        fpga = self._host("az1", _GENERAL._replace(name="fpga", traits=("CUSTOM_FPGA",)))
        self.boot(fpga, flavor("fpga.one", 16, 64, "CUSTOM_FPGA"))
        mixed = self._host("az1", _GENERAL._replace(name="mixed", traits=("CUSTOM_NVME", "CUSTOM_SGX")))
        for number, trait in enumerate(("CUSTOM_NVME", "CUSTOM_SGX"), 1):
            self.boot(mixed, flavor(f"{trait[7:].lower()}.medium", 8, 32, trait))
            name = f"az1-gen-{number:02}"
            self.hosts[name] = replace(self.hosts[name], traits=frozenset({trait}))
        self._host("az2", _GENERAL._replace(name="giant", cpu=896, memory_gib=8192, vms=(30, 30)))
        new = self._host("az3", _GENERAL._replace(name="new", vms=(0, 0)))
        self.hosts[new] = replace(self.hosts[new], capacity={})

        # Step 2: a host smaller than all others, and an empty one of a size of its own.
        self._host("az2", Model("legacy", 96, 384, GENERAL[:2], (5, 5)))
        self._host("az3", _GENERAL._replace(name="large", memory_gib=2048, vms=(0, 0)))

        # Step 3: the second edge host suits both others, which do not suit each other.
        wifi, radio = flavor("edge.wifi", 4, 16, "CUSTOM_WIFI"), flavor("edge.radio", 4, 16, "CUSTOM_RADIO")
        self._host("az3", Model("edge", 64, 256, [wifi], (2, 2), ("CUSTOM_WIFI",), "edge"), 1)
        self._host("az3", Model("edge", 64, 256, GENERAL[:1], (1, 1), ("CUSTOM_WIFI", "CUSTOM_RADIO"), "edge"), 2)
        self._host("az3", Model("edge", 64, 256, [radio], (2, 2), ("CUSTOM_RADIO",), "edge"), 3)

        # Step 4: every member holds a VM that cannot be migrated.
        vault = Model("vault", 64, 512, [flavor("vault.tpm", 8, 32, tpm_version="2.0")], (3, 3), (), "vault")
        for number in (1, 2):
            self._host("az2", vault, number)

        # Step 5: hosts too full to drain one of them, and a paused VM.
        dense = Model(
            "dense",
            128,
            640,
            [flavor("dense.150", 24, 150, "CUSTOM_DENSE")],
            (4, 4),
            ("CUSTOM_DENSE",),
            "dense",
        )
        for number in (1, 2, 3):
            self._host("az1", dense, number)
        self.boot("az3-gen-07", GENERAL[1], VMState.PAUSED)

        lab = self._host("az3", _GENERAL._replace(name="lab"))
        self.hosts[lab] = replace(self.hosts[lab], excluded=True)
        repair = self._host("az1", _GENERAL._replace(name="repair", vms=(0, 0)))
        self.hosts[repair] = replace(self.hosts[repair], state=HostState.DISABLED)

    def _pool_and_booking_cases(self) -> None:
        # Two of the three are in one rack, which anti-affinity alone allows.
        for number in (9, 13, 14):
            self.boot(f"az2-gen-{number:02}", GENERAL[1], group=_ORDERS)

        # So few hosts that the booking gets a replacement after one failure, and is degraded after two.
        batch = Model(
            "batch", 192, 896, [flavor("batch.64", 16, 64, "CUSTOM_BATCH")], (2, 2), ("CUSTOM_BATCH",), "batch"
        )
        for number in (1, 2, 3, 4):
            self._host("az2", batch if number <= 2 else batch._replace(vms=(0, 0)), number)

    def _recovery_cases(self) -> None:
        # The giant host's VMs fit into free room, and those of the dense hosts do not. For this VM it is unknown.
        self.boot("az2-legacy-01", flavor("numa.medium", 8, 32, numa_nodes="2"))

    def _caveat_and_rule_cases(self) -> None:
        for number in (1, 2, 3):
            self.boot(f"az3-hana-{number:02}", flavor("hana.huge", 16, 128, "CUSTOM_HANA", mem_page_size="1GB"))
        for number in (1, 2):
            self.boot(f"az2-hana-{number:02}", flavor("hana.test", 8, 64, "CUSTOM_HANA"))


class Work(NamedTuple):
    member: str
    """Any host of the partition that gets the extra spares."""
    spares: int
    starts_in: int
    seconds: int
    note: str


BOOKINGS = (
    Work("az2-batch-01", 1, 0, 24 * _HOUR, "Disk swaps on the batch hosts"),
    Work("az1-gen-10", 2, 6 * _HOUR, 4 * _HOUR, "Firmware night"),
)


def configured(settings: Settings) -> Settings:
    """Adds the demo's settings, except where the user has set a value."""
    own: dict[str, Any] = {
        name: value
        for name, value in (_RULES | _QUICK_TIMERS).items()
        if getattr(settings, name) == getattr(Settings, name)
    }
    # The labels of a real cloud name no host of this one, which would abort every pass.
    return dataclasses.replace(settings, host_labels=None, cell_label=None, **own)
