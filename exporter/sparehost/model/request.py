"""What Nova asks Placement for on behalf of a VM, worked out from its flavor and its image."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from sparehost.model.fleet import Flavor, Pairs, is_true
from sparehost.model.nova_config import NovaConfig

_OLD_NAMES = {
    "architecture": "hw_architecture",
    "hypervisor_type": "img_hv_type",
    "hypervisor_version_requires": "img_hv_requested_version",
    "vm_mode": "hw_vm_mode",
    "vmware_ostype": "os_distro",
}
# Glance's own fields and an image's signature differ from image to image, and would make each a kind of its own.
_SCHEDULED = re.compile(r"hw_|img_(?!signature|block_device|mappings|owner)|os_(?!hash_|hidden|glance)")
_DECIDING = re.compile(r"hw[:_]|img_hv_|trait|os_secure_boot|disk_format")
_CASELESS = re.compile(r"os_type|img_hv_type|hw_(architecture|vm_mode|vif_model|video_model|\w+_bus)")
_BOOLEAN = re.compile(
    r"hw_(boot_menu|firmware_stateless|ipxe_boot|locked_memory|(mem|ephemeral)_encryption|pmu|qemu_guest_agent"
    r"|time_hpet|vif_multiqueue_enabled|virtio_packed_ring)|os_(require_quiesce|skip_agent_inject_\w+)"
    r"|img_(bittorrent|bdm_v2|cache_in_nova|linked_clone|use_agent|hide_hypervisor_id)"
)
_ARCHITECTURES = dict.fromkeys(("i386", "i486", "i586", "x86_32", "x86_32p"), "i686") | {
    "amd64": "x86_64",
    "x64": "x86_64",
    "arm64": "aarch64",
}
_ALIASES = {"hw_architecture": _ARCHITECTURES, "hw_vm_mode": {"hv": "hvm", "baremetal": "hvm", "pv": "xen"}}
_RESOURCE_KEY = re.compile(r"resources[\w-]{0,64}:(.+)")
_TRAIT_PREFIXES = {
    "hw_cdrom_bus": "COMPUTE_STORAGE_BUS",
    "hw_disk_bus": "COMPUTE_STORAGE_BUS",
    "hw_video_model": "COMPUTE_GRAPHICS_MODEL",
    "hw_vif_model": "COMPUTE_NET_VIF_MODEL",
    "hw_architecture": "HW_ARCH",
    "hw_emulation_architecture": "COMPUTE_ARCH",
    "hw_viommu_model": "COMPUTE_VIOMMU",
}
_TRAITS_BY_VALUE = {
    ("hw:cpu_thread_policy", "require"): "HW_CPU_HYPERTHREADING",
    ("hw:maxphysaddr_mode", "emulate"): "COMPUTE_ADDRESS_SPACE_EMULATED",
    ("hw:maxphysaddr_mode", "passthrough"): "COMPUTE_ADDRESS_SPACE_PASSTHROUGH",
    ("hw:pci_numa_affinity_policy", "socket"): "COMPUTE_SOCKET_PCI_NUMA_AFFINITY",
    ("hw:sound_model", "virtio"): "COMPUTE_SOUND_MODEL_VIRTIO",
    ("os:secure_boot", "required"): "COMPUTE_SECURITY_UEFI_SECURE_BOOT",
}
_MEMORY_ENCRYPTION_TRAITS = {"amd-sev": "HW_CPU_X86_AMD_SEV", "intel-tdx": "HW_CPU_X86_INTEL_TDX"}


def as_pairs(values: Mapping[str, object]) -> Pairs:
    return tuple(sorted((key, str(value)) for key, value in values.items()))


def scheduled_properties(properties: Mapping[str, Any]) -> dict[str, str]:
    """The properties of an image that Nova keeps for its scheduler, named and spelled as Nova does."""
    renamed = {new: properties[old] for old, new in _OLD_NAMES.items() if old in properties} | dict(properties)
    found = {}
    for key, raw in renamed.items():
        value = "" if raw is None else str(raw)
        if key.startswith("trait:") and value == "required":
            found[key] = value
        elif _BOOLEAN.fullmatch(key):
            found |= {key: "True"} if is_true(value) else {}
        elif value and _SCHEDULED.match(key):
            value = value.lower() if _CASELESS.fullmatch(key) else value
            found[key] = _ALIASES.get(key, {}).get(value, value)
    return found


@lru_cache(maxsize=4096)
def scheduled_pairs(properties: Pairs) -> Pairs:
    return as_pairs(scheduled_properties(dict(properties)))


@lru_cache(maxsize=4096)
def deciding_properties(properties: Pairs, matched: frozenset[str] = frozenset()) -> Pairs:
    """Without those that only describe an image, such as `os_version`, unless aggregates are `matched` against them."""
    return tuple(
        (key, value) for key, value in properties if _DECIDING.match(key) or key in _OLD_NAMES or key in matched
    )


def canonical_architecture(name: str) -> str:
    return _ARCHITECTURES.get(name.lower(), name.lower())


def request_of(flavor: Flavor, image_properties: Pairs) -> "Request":
    """Without the disks, which only Nova shows."""
    sizes = {"vcpus": flavor.vcpus, "ram": flavor.memory_mb, "disk": 0, "ephemeral": 0}
    return Request(sizes | {"extra_specs": dict(flavor.extra_specs)}, dict(scheduled_pairs(image_properties)))


def amounts_of(flavor: Flavor, image_properties: Pairs) -> dict[str, int]:
    return dict(flavor.request) or request_of(flavor, image_properties).amounts(volume_backed=True)


class Request:
    """What Nova asks Placement for on behalf of one VM: amounts of resources, and traits that no spec names."""

    def __init__(self, flavor: Mapping[str, Any], image: Mapping[str, str]) -> None:
        self._flavor = flavor
        self._specs: Mapping[str, str] = flavor["extra_specs"]
        self._image = image

    def amounts(self, *, volume_backed: bool) -> dict[str, int]:
        """A spec such as `resources:VCPU=2` replaces the flavor's own figure, even with 0."""
        flavor, amounts = self._flavor, Counter[str]()
        for key, value in self._specs.items():
            if (match := _RESOURCE_KEY.fullmatch(key)) and re.fullmatch(r"\s*\+?[0-9]{1,18}\s*", value):
                amounts[match[1]] += int(value)
        if pinned := self._pinned_cpus():
            amounts["VCPU"] = max(0, flavor["vcpus"] - pinned)
            amounts["PCPU"] = pinned + (self._specs.get("hw:emulator_threads_policy") == "isolate")
        if "PCPU" not in amounts:
            amounts.setdefault("VCPU", flavor["vcpus"])
        amounts.setdefault("MEMORY_MB", flavor["ram"])
        swap_gb = -(-int(flavor.get("swap") or 0) // 1024)
        amounts.setdefault("DISK_GB", (0 if volume_backed else flavor["disk"]) + flavor["ephemeral"] + swap_gb)
        if self._is_on("hw:mem_encryption"):
            amounts["MEM_ENCRYPTION_CONTEXT"] = 1
        for label in filter(None, map(str.strip, self._specs.get("hw:pmem", "").split(","))):
            amounts[f"CUSTOM_PMEM_NAMESPACE_{_as_name(label)}"] += 1
        return dict(+amounts)

    def implied_traits(self) -> dict[str, str]:
        traits = dict.fromkeys(self._required_traits(), "required")
        if "isolate" in self._values("hw:cpu_thread_policy"):
            traits["HW_CPU_HYPERTHREADING"] = "forbidden"
        return traits

    def optional_traits(self, config: NovaConfig, disk_format: str | None) -> Iterator[str]:
        """Those that Nova requires only if it is set up to."""
        if config.image_metadata_prefilter:
            yield from (
                f"{start}_{_as_name(self._image[key])}" for key, start in _TRAIT_PREFIXES.items() if key in self._image
            )
        if config.query_placement_for_image_type_support and disk_format:
            yield f"COMPUTE_IMAGE_TYPE_{_as_name(disk_format)}"

    def _required_traits(self) -> Iterator[str]:
        yield from (trait for (key, value), trait in _TRAITS_BY_VALUE.items() if value in self._values(key))
        if self._specs.get("accel:device_profile"):
            yield "COMPUTE_ACCELERATORS"
        if self._is_on("hw:virtio_packed_ring"):
            yield "COMPUTE_NET_VIRTIO_PACKED"
        if self._is_on("hw:firmware_stateless"):
            yield "COMPUTE_SECURITY_STATELESS_FIRMWARE"
        if self._is_on("hw:ephemeral_encryption"):
            yield "COMPUTE_EPHEMERAL_ENCRYPTION"
            for disk_format in self._values("hw:ephemeral_encryption_format"):
                yield f"COMPUTE_EPHEMERAL_ENCRYPTION_{_as_name(disk_format)}"
        if self._is_on("hw:mem_encryption"):
            for model in self._values("hw:mem_encryption_model") or ["amd-sev"]:
                yield _MEMORY_ENCRYPTION_TRAITS.get(model, f"HW_CPU_X86_{_as_name(model)}")

    def _pinned_cpus(self) -> int:
        policy = next(iter(self._values("hw:cpu_policy")), None)
        vcpus: int = self._flavor["vcpus"]
        if policy != "mixed":
            return vcpus if policy == "dedicated" else 0
        masks = self._values("hw:cpu_dedicated_mask") or self._values("hw:cpu_realtime_mask")[::-1]
        return _count_in_mask(masks[0], vcpus) if masks else vcpus

    def _values(self, key: str) -> list[str]:
        """The flavor's, then the image's."""
        return [value for value in (self._specs.get(key), self._image.get(key.replace(":", "_"))) if value]

    def _is_on(self, key: str) -> bool:
        return any(map(is_true, self._values(key)))


def _count_in_mask(mask: str, vcpus: int) -> int:
    """A mask such as `0-3,^2`. One that begins with an exclusion starts from all CPUs."""
    included: set[int] = set(range(vcpus)) if mask.strip().startswith("^") else set()
    excluded: set[int] = set()
    for negated, low, high in re.findall(r"(\^?)\s*([0-9]+)(?:\s*-\s*([0-9]+))?", mask):
        (excluded if negated else included).update(range(int(low), min(int(high or low) + 1, vcpus)))
    return len(included - excluded)


def _as_name(text: str) -> str:
    return re.sub("[^0-9A-Za-z]+", "_", text).upper()
