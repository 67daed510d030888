"""Placement's resource providers: what each has, and who takes it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from sparehost.backends.openstack.client import NOT_FOR_US, Cloud, Reply
from sparehost.errors import CloudError

PLACEMENT_VERSION = "1.14"
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"

_AT_ONCE = 8
_LISTED = ("uuid", "root_provider_uuid", "generation")
_SHARING_TRAIT = "MISC_SHARES_VIA_AGGREGATE"
_FILTER_BY_TRAIT = "1.18"


class Provider(NamedTuple):
    """A resource provider in Placement: a hypervisor's own, or one that is nested in it."""

    uuid: str
    root: str
    generation: int
    inventories: Mapping[str, Reply]
    traits: frozenset[str]
    allocations: Mapping[str, Mapping[str, int]]
    """What each consumer takes."""


class Storage(NamedTuple):
    """A sharing provider of disks."""

    name: str
    provider: Provider
    members: Set[str]
    """The providers that share an aggregate with it."""


def allocations_of(tree: Iterable[Provider]) -> dict[str, Counter[str]]:
    taken: dict[str, Counter[str]] = {}
    for provider in tree:
        for consumer, amounts in provider.allocations.items():
            taken.setdefault(consumer, Counter()).update(amounts)
    return taken


class Providers:
    def __init__(self, cloud: Cloud) -> None:
        self._placement = cloud.placement
        self._known: dict[str, Provider] = {}

    def listing(self) -> dict[str, Reply]:
        """Every provider's root and generation, in one request."""
        return {entry["uuid"]: {key: entry[key] for key in _LISTED} for entry in self._list()}

    def trees(
        self, roots: Mapping[str, str], listing: Mapping[str, Reply] | None = None
    ) -> dict[str, Sequence[Provider]]:
        """The providers of each host that Placement knows. `roots` gives each host's root provider."""
        wanted = set(roots.values())
        listed = [entry for entry in (listing or self.listing()).values() if entry["root_provider_uuid"] in wanted]
        with ThreadPoolExecutor(_AT_ONCE, "placement") as pool:
            providers = list(pool.map(self._read, listed))
        trees: dict[str, Sequence[Provider]] = {}
        for provider in providers:
            self._known[provider.uuid] = provider
            trees[provider.root] = [*trees.get(provider.root, ()), provider]
        return {host: trees[root] for host, root in roots.items() if root in trees}

    def sharing_disks(self, hypervisors: Set[str]) -> list[Storage]:
        """The providers of storage that several hosts share."""
        if not self._placement.supports(_FILTER_BY_TRAIT):
            return []
        listed = self._list(_FILTER_BY_TRAIT, required=_SHARING_TRAIT)
        found = []
        for entry in (entry for entry in listed if entry["root_provider_uuid"] not in hypervisors):
            provider = self._known[entry["uuid"]] = self._read(entry)
            if _SHARING_TRAIT in provider.traits and "DISK_GB" in provider.inventories:
                found.append(Storage(entry.get("name") or provider.uuid, provider, self._sharing_with(provider.uuid)))
        return found

    def _sharing_with(self, uuid: str) -> set[str]:
        try:
            return {member for aggregate in self._part(uuid, "aggregates") for member in self.members_of(aggregate)}
        except CloudError as error:
            if error.status not in NOT_FOR_US:
                raise
            return set()

    def members_of(self, aggregate: str) -> set[str]:
        return {entry["uuid"] for entry in self._list(member_of=aggregate)}

    def allocations(self, uuid: str) -> dict[str, Mapping[str, int]]:
        return {consumer: taken["resources"] for consumer, taken in self._part(uuid, "allocations").items()}

    def _list(self, version: str = PLACEMENT_VERSION, /, **query: str) -> Iterable[Reply]:
        return self._placement.pages("/resource_providers", "resource_providers", query, version)

    def _part(self, uuid: str, name: str) -> Any:
        return self._placement.request("GET", f"/resource_providers/{uuid}/{name}", version=PLACEMENT_VERSION)[name]

    def _read(self, entry: Reply) -> Provider:
        uuid, generation = entry["uuid"], entry["generation"]
        part = partial(self._part, uuid)
        # The generation counts every change but the removal of an allocation.
        allocations = self.allocations(uuid)
        if (known := self._known.get(uuid)) and known.generation == generation:
            return known._replace(allocations=allocations)
        root = entry["root_provider_uuid"]
        return Provider(uuid, root, generation, part("inventories"), frozenset(part("traits")), allocations)
