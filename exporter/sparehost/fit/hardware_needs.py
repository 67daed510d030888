"""The needs of a VM that cannot be checked by adding up amounts: NUMA cells, huge pages and PCI devices."""

import re
from collections.abc import Collection
from functools import lru_cache

from sparehost.model.fleet import Flavor, Kind, Pairs

_NUMA = re.compile(
    r"hw[:_](numa_|mem_page_size|cpu_policy=(dedicated|mixed)|cpu_realtime=(?i:1|t|true|on|y|yes)$|pmem=)"
    r"|resources[\w-]*:PCPU=(?!0+$)"
)
UNCHECKED_SPECS = {
    "NUMA placement, CPU pinning and huge pages": _NUMA,
    "PCI and accelerator devices": re.compile(r"pci_passthrough:|accel:"),
}


def needs_more_than_sums(kind: Kind) -> bool:
    """Whether it fits beside other VMs depends on NUMA cells, huge pages or PCI devices, which no inventory shows."""
    return _flavor_is_unchecked(kind.flavor) or bool(kind.image_properties and _is_unchecked(kind.image_properties))


def needing_more_than_sums(kinds: Collection[Kind]) -> set[Kind]:
    """The same for many kinds, which have few flavors and images."""
    flavors = set(filter(_flavor_is_unchecked, {kind.flavor for kind in kinds}))
    images = set(filter(_is_unchecked, {kind.image_properties for kind in kinds}))
    return {k for k in kinds if k.flavor in flavors or k.image_properties in images} if flavors or images else set()


@lru_cache(maxsize=4096)
def _flavor_is_unchecked(flavor: Flavor) -> bool:
    return "PCPU" in flavor.needs or _is_unchecked(flavor.extra_specs)


@lru_cache(maxsize=4096)
def _is_unchecked(specs: Pairs) -> bool:
    return any(pattern.match(f"{key}={value}") for key, value in specs for pattern in UNCHECKED_SPECS.values())


def has_numa_needs(kind: Kind) -> bool:
    """Such a VM is sure to fit only on a host that is laid out like its own."""
    return needs_more_than_sums(kind) and (
        "PCPU" in kind.flavor.needs or _is_numa(kind.flavor.extra_specs) or _is_numa(kind.image_properties)
    )


@lru_cache(maxsize=4096)
def _is_numa(specs: Pairs) -> bool:
    return any(_NUMA.match(f"{key}={value}") for key, value in specs)
