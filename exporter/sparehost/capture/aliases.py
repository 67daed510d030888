"""Replaces names and possible secrets in a capture, so that it still gives the same plan.

Aliases sort as the names do, because the planner breaks ties by name. `Specs` rewrites extra specs, image properties,
aggregate metadata and labels so that the rules decide as before.
"""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from enum import Enum
from functools import partial

from msgspec.structs import replace

from sparehost.backends.kubernetes.reservations import resource_name
from sparehost.backends.kubernetes.workloads import ZONE_LABEL
from sparehost.fit.boundaries import LEASE_KEY_PREFIX, SEGMENT_PREFIX, is_lease
from sparehost.fit.operators import satisfies
from sparehost.model.customers import CUSTOMER_TRAIT
from sparehost.model.fleet import RACK_LABEL
from sparehost.model.nova_config import ASSUMED, KNOWN_FILTERS, NovaConfig
from sparehost.model.policy import Policy
from sparehost.model.reservation import OUTSIDE_PARTITIONS, reservation_name
from sparehost.model.scheduling import VM_LIMIT


class Role(Enum):
    """What a text stands for. The value is the form of its aliases."""

    HOST = "host-{}"
    VM = "vm-{}"
    VM_NAME = "vm-name-{}"
    INSTANCE = "instance-{}"
    PROJECT = "project-{}"
    PROJECT_NAME = "project-name-{}"
    DOMAIN = "domain-{}"
    REGION = "region-{}"
    ZONE = "zone-{}"
    CELL = "cell-{}"
    RACK = "rack-{}"
    AGGREGATE = "aggregate-{}"
    FLAVOR = "flavor-{}"
    SEGMENT = "segment-{}"
    GROUP = "group-{}"
    GROUP_NAME = "group-name-{}"
    TRAIT = "CUSTOM_TRAIT_{}"
    RESOURCE = "CUSTOM_RESOURCE_{}"
    RESERVATION = "{}"
    PARTITION = "partition-{}"
    DESCRIPTION = "description-{}"
    MESSAGE = "message-{}"
    UUID = "00000000-0000-4000-8000-{:0>12}"
    KEY = "key_{}"
    REQUIREMENT = "requirement-{}"
    VALUE = "hidden-{}"


# Anything that could be a secret is replaced in every capture.
_ALWAYS_REPLACED = frozenset({Role.VALUE, Role.REQUIREMENT})

_SECRET_KEY = re.compile(r"pass(?!through)|pwd|secret|token|credential|private|auth|cert|key(?!board)", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"://|-----BEGIN")

_STANDARD_TRAIT = re.compile(r"(COMPUTE|HW_(ARCH|CPU|GPU|NIC|NUMA|PCI)|STORAGE_DISK|MISC_SHARES)_[A-Z0-9_]+")
_STANDARD_RESOURCE = re.compile(
    r"cpu|memory|VMS|hugepages-\d+[KMG]i|[VP]CPU|[VP]GPU|MEMORY_MB|DISK_GB|FPGA|PCI_DEVICE|SRIOV_NET_VF|IPV4_ADDRESS"
    r"|MEM_ENCRYPTION_CONTEXT|CUSTOM_PMEM_NAMESPACE_(\d{1,4}[KMG]B?|SMALL|LARGE)"
)
_TRAIT_SPEC = re.compile(r"trait([\w-]*):(.+)")
_RESOURCE_SPEC = re.compile(r"resources([^:]*):(.*)")
_AGGREGATE_SPEC = "aggregate_instance_extra_specs:"
_CAPABILITY_SPEC = "capabilities:"
_IMAGE_KEY = re.compile(r"hw_|img_|os_")
_TENANTS = "filter_tenant_id"

_HYPERVISOR_KEYS: tuple[str, ...] = (
    "capabilities:hypervisor_type",
    "img_hv_type",
    "hypervisor_type",
    "hw_architecture",
    "hw_vm_mode",
)
_HYPERVISOR_KEYS += ("architecture", "vm_mode", "capabilities:cpu_info:arch")
_STANDARD_KEY = re.compile(
    r"hw[:_](numa_nodes|mem_(page_size|encryption)|cpu_(policy|realtime|cores|sockets|threads)|pmem|tpm_(version|model))"
    r"|hw[:_](cpu_(thread_policy|dedicated_mask|realtime_mask)|emulator_threads_policy|mem_encryption_model)"
    r"|hw[:_](maxphysaddr_mode|pci_numa_affinity_policy|virtio_packed_ring|firmware_stateless|(disk|cdrom)_bus)"
    r"|hw[:_](ephemeral_encryption(_format)?|(sound|video|vif|viommu)_model)"
    r"|accel:device_profile|os[:_]secure_boot|disk_format|blazar:preemptible|pci_passthrough:alias"
    r"|hw[:_]maxphysaddr_bits|hw_machine_type|hw_emulation_architecture|img_hv_requested_version"
    r"|hypervisor_version_requires"
)
_STANDARD_VALUE = re.compile(
    r"dedicated|mixed|shared?|small|large|any|true|false|yes|no|on|off|[tyfn]|\d{1,4}([.]\d|[KMG]i?B?)?"
    r"|required?|optional|disabled|isolate|prefer|emulate|passthrough|socket|amd-sev(-es|-snp)?|intel-tdx|luks|plain"
    r"|virtio|scsi|sata|ide|usb|vga|qxl|cirrus|bochs|e1000e?|igb|vmxnet3|intel|smmuv3|qcow2|raw|iso|vmdk"
    r"|rtl8139|ne2k_pci|pcnet|netfront|spapr-vlan|lan9118|vmxnet|vmvga|xen|gop|none|ramfb|fdc|auto|vdi|vhdx?|ploop"
    r"|(pc(-q35|-i440fx)?|virt|pseries|s390-ccw-virtio)-(rhel)?\d{1,2}([.]\d{1,2}){1,2}|x86_64|aarch64|ppc64le|s390x"
    r"|(\^?\d{1,3}[-,]){0,8}\^?\d{1,3}",
    re.IGNORECASE,
)
# The rules give a caveat for any key that starts like this, or match it against aggregates.
_TELLING_START = re.compile(r"hw[:_](numa_|mem_page_size)|pci_passthrough:|accel:|capabilities:|hw_|img_|os_|")
_SCHEDULED_PROPERTY = re.compile(r"hw_|img_hv_|os_(type|distro)$|architecture$|vm_mode$|hypervisor_version_requires$")

_STANDARD_METADATA = ("availability_zone", "instance_type", "hypervisor_type", "reservation", VM_LIMIT)
_STANDARD_LABELS = {ZONE_LABEL: Role.ZONE, RACK_LABEL: Role.RACK, "rack": Role.RACK}


class Aliases:
    """Go over the data twice: once to show every name, and after `settle` again to get the aliases."""

    def __init__(self, *, anonymous: bool) -> None:
        self.anonymous = anonymous
        self._replaced = frozenset(Role) if anonymous else _ALWAYS_REPLACED
        self._shown: dict[Role, set[str]] = defaultdict(set)
        self._given: dict[Role, dict[str, str]] | None = None
        self._usual_names: list[str] = []

    def __call__(self, role: Role, name: str) -> str:
        # This description is a stored value that the planner reads, and names nothing in the cloud.
        if not name or role not in self._replaced or (role, name) == (Role.DESCRIPTION, OUTSIDE_PARTITIONS):
            return name
        # The rules know these aggregates by their names.
        if role is Role.AGGREGATE and name == ASSUMED.aggregate_freepool_name:
            return name
        if role is Role.AGGREGATE and name.startswith(SEGMENT_PREFIX):
            return SEGMENT_PREFIX + self(role, name.removeprefix(SEGMENT_PREFIX))
        if self._given is None:
            self._shown[role].add(name)
            return name
        return self._given[role][name]

    def settle(self) -> None:
        self._given = {}
        for role, names in self._shown.items():
            width = len(str(len(names)))
            self._given[role] = {n: role.value.format(f"{i:0{width}}") for i, n in enumerate(sorted(names), 1)}
        self._usual_names = sorted(map(reservation_name, self._shown[Role.HOST]))

    def reservation(self, name: str, target: str) -> str:
        """The usual name follows its target. Any other keeps its place among the usual names of all hosts."""
        if not self.anonymous:
            return name
        usual = reservation_name(target)
        if target and name in (usual, resource_name(usual)):
            return reservation_name(self(Role.HOST, target))
        number, place = self(Role.RESERVATION, name), bisect_right(self._usual_names, name)
        if not place:
            return f"failover-{number}"
        before = self._usual_names[place - 1].removeprefix(reservation_name(""))
        return f"{reservation_name(self(Role.HOST, before))}-{number}"


class Specs:
    def __init__(self, alias: Aliases, policy: Policy) -> None:
        self._alias = alias
        self._failure_domain_label = policy.failure_domain_label
        self._combined_labels = {key for rule in policy.domain_rules for key, _ in rule.labels}
        self._metadata_values: dict[str, set[str]] = defaultdict(set)

    def trait(self, name: str) -> str:
        return name if _STANDARD_TRAIT.fullmatch(name) or name == CUSTOMER_TRAIT else self._alias(Role.TRAIT, name)

    def resource(self, name: str) -> str:
        return name if _STANDARD_RESOURCE.fullmatch(name) else self._alias(Role.RESOURCE, name)

    def label_key(self, key: str) -> str:
        if key in _STANDARD_LABELS or not self._alias.anonymous:
            return key
        return "failure-domain" if key == self._failure_domain_label else self._alias(Role.KEY, key)

    def domain(self, name: str) -> str:
        return self._alias(_STANDARD_LABELS.get(self._failure_domain_label, Role.RACK), name)

    def host_labels(self, labels: Mapping[str, str]) -> dict[str, str]:
        needed = dict.fromkeys((self._failure_domain_label, *self._combined_labels), Role.RACK) | _STANDARD_LABELS
        return {
            self.label_key(key): self._alias(needed.get(key, Role.RACK), value)
            for key, value in labels.items()
            if key in needed or not self._hides(key, value)
        }

    def metadata(self, metadata: Mapping[str, str]) -> dict[str, str]:
        rewritten = {}
        for key, text in metadata.items():
            values = [value.strip() for value in text.split(",")]
            self._metadata_values[key].update(values)
            new_values = [self._metadata_value(key, value) for value in values]
            rewritten[self._metadata_key(key)] = text if new_values == values else ",".join(new_values)
        if is_lease(metadata) and not is_lease(rewritten):
            rewritten[f"{LEASE_KEY_PREFIX}owner"] = "hidden"
        return rewritten

    def nova(self, config: NovaConfig) -> NovaConfig:
        alias, namespace = self._alias, config.aggregate_image_properties_isolation_namespace
        return replace(
            config,
            enabled_filters=tuple(f if f in KNOWN_FILTERS else alias(Role.KEY, f) for f in config.enabled_filters),
            isolated_hosts=tuple(map(partial(alias, Role.HOST), config.isolated_hosts)),
            isolated_images=tuple(map(partial(alias, Role.UUID), config.isolated_images)),
            aggregate_freepool_name=alias(Role.AGGREGATE, config.aggregate_freepool_name),
            aggregate_image_properties_isolation_namespace=alias(Role.KEY, namespace),
        )

    def capabilities(self, capabilities: Mapping[str, str]) -> dict[str, str]:
        """They share their aliases with metadata, because a spec without a scope is matched against both."""
        for key, value in capabilities.items():
            self._metadata_values[key].add(value)
        return {
            self._metadata_key(key): value and self._metadata_value(key, value) for key, value in capabilities.items()
        }

    def extra_specs(self, specs: Mapping[str, str]) -> dict[str, str]:
        return dict(self._extra_spec(key, value) for key, value in specs.items())

    def _extra_spec(self, key: str, value: str) -> tuple[str, str]:
        name = key.removeprefix(_CAPABILITY_SPEC)
        if name in self._metadata_values and (name != key or ":" not in key) and name not in _HYPERVISOR_KEYS:
            return key.removesuffix(name) + self._metadata_key(name), self._requirement(name, value)
        return self._spec(key, value, trusted=True)

    def image_properties(self, properties: Mapping[str, str]) -> dict[str, str]:
        """Any tenant can put anything here, so only the values that Nova schedules by stay readable."""
        return dict(self._spec(key, v, trusted=bool(_SCHEDULED_PROPERTY.match(key))) for key, v in properties.items())

    def _spec(self, key: str, value: str, *, trusted: bool) -> tuple[str, str]:
        """No two specs become one, because Cortex may have answered differently for them."""
        alias = self._alias
        if key in _HYPERVISOR_KEYS:
            return key, value
        if key.startswith(_AGGREGATE_SPEC) and trusted:
            name = key.removeprefix(_AGGREGATE_SPEC)
            return _AGGREGATE_SPEC + self._metadata_key(name), self._requirement(name, value)
        if match := _TRAIT_SPEC.fullmatch(key):
            new_key = f"trait{alias(Role.KEY, match[1])}:{self.trait(match[2])}"
            readable = value.lower() in ("required", "forbidden")
        elif match := _RESOURCE_SPEC.fullmatch(key):
            new_key = f"resources{alias(Role.KEY, match[1])}:{self.resource(match[2])}"
            readable = value.isdigit()
        elif _STANDARD_KEY.fullmatch(key):
            new_key, readable = key, bool(_STANDARD_VALUE.fullmatch(value.strip()))
        else:
            start = match[0] if (match := _TELLING_START.match(key)) else ""
            # Without a scope, Nova's filters would match it against aggregates.
            scope = "scope:" if alias.anonymous and ":" in key and ":" not in start else ""
            new_key, readable = start + scope + alias(Role.KEY, key.removeprefix(start)), False
        readable = readable or (trusted and not self._hides(key, value))
        return new_key, value if readable else alias(Role.VALUE, value)

    def _requirement(self, key: str, requirement: str) -> str:
        """An operator such as `>= 4` means nothing for aliases, so name the values that satisfy it."""
        values = sorted(self._metadata_values[key])
        own = self._alias(Role.REQUIREMENT, requirement) or "requirement-empty"
        renamed = any(self._metadata_value(key, value) != value for value in values)
        if not renamed and not any(self._hides(key, value) for value in (requirement, *values)):
            return requirement
        fitting = [value for value in values if satisfies(value, requirement)]
        if fitting == [requirement]:
            return self._metadata_value(key, requirement)
        return " <or> ".join(["", own, *(self._metadata_value(key, v) for v in fitting)]).strip() if fitting else own

    def _metadata_key(self, key: str) -> str:
        if key.startswith(_TENANTS):
            return _TENANTS + self._alias(Role.KEY, key.removeprefix(_TENANTS))
        if key.startswith("trait:"):
            return f"trait:{self.trait(key.removeprefix('trait:'))}"
        if _IMAGE_KEY.match(key):  # Nova may compare it with an image's property.
            return self._spec(key, "", trusted=False)[0]
        return key if key in _STANDARD_METADATA else self._alias(Role.KEY, key)

    def _metadata_value(self, key: str, value: str) -> str:
        if key.startswith(_TENANTS):
            return self._alias(Role.PROJECT, value)
        if key == "availability_zone":
            return self._alias(Role.ZONE, value)
        if key == VM_LIMIT and value.isdigit():
            return value
        if key == "instance_type" and value:
            return self._alias(Role.FLAVOR, value)
        if (_IMAGE_KEY.match(key) or key == "hypervisor_type") and value:
            return self._spec(key, value, trusted=bool(_SCHEDULED_PROPERTY.match(key)))[1]
        if not self._hides(key, value) or (key.startswith("trait:") and value == "required"):
            return value
        # Even an empty value needs an alias, because `<or>` cannot name one.
        return self._alias(Role.VALUE, value or " ")

    def _hides(self, key: str, value: str) -> bool:
        return self._alias.anonymous or bool(_SECRET_KEY.search(key) or _SECRET_VALUE.search(value))
