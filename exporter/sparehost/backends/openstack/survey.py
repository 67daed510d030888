"""Reads all that a fleet is made of. The cloud moves on meanwhile, so the order of the reads matters."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from sparehost.backends.openstack import hints
from sparehost.backends.openstack.attachments import AttachmentReader, Attachments
from sparehost.backends.openstack.client import NOT_FOR_US, Cloud, Reply
from sparehost.backends.openstack.projects import ProjectNames
from sparehost.backends.openstack.records import HOST, essentials, image_of
from sparehost.errors import CloudError
from sparehost.model.vms import cannot_evacuate

PLACEMENT_VERSION = "1.14"
DISABLED_TRAIT = "COMPUTE_STATUS_DISABLED"
_AT_ONCE = 8

OLDEST = "2.69"
"""The first to show a cell that is down. Hypervisors are read with it too: 2.88 drops their CPUs' details."""
OLDEST_RELEASE = "Stein"
TRAIT_DELAY = 2.0
"""How long a service that was just enabled may take to drop its trait."""
_SERVER_VERSIONS = (hints.VERSION, "2.98", "2.96", OLDEST)
_IDS_IN_A_REQUEST = 50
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

    def trees(self, roots: Mapping[str, str]) -> dict[str, Sequence[Provider]]:
        """The providers of each host that Placement knows. `roots` gives each host's root provider."""
        wanted = set(roots.values())
        listed = [entry for entry in self._list() if entry["root_provider_uuid"] in wanted]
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

    def _list(self, version: str = PLACEMENT_VERSION, /, **query: str) -> Iterable[Reply]:
        return self._placement.pages("/resource_providers", "resource_providers", query, version)

    def _part(self, uuid: str, name: str) -> Any:
        return self._placement.request("GET", f"/resource_providers/{uuid}/{name}", version=PLACEMENT_VERSION)[name]

    def _read(self, entry: Reply) -> Provider:
        uuid, generation = entry["uuid"], entry["generation"]
        part = partial(self._part, uuid)
        # The generation counts every change but the removal of an allocation.
        allocations = {consumer: taken["resources"] for consumer, taken in part("allocations").items()}
        if (known := self._known.get(uuid)) and known.generation == generation:
            return known._replace(allocations=allocations)
        root = entry["root_provider_uuid"]
        return Provider(uuid, root, generation, part("inventories"), frozenset(part("traits")), allocations)


class Images:
    """Nova embeds an image's standard properties from 2.98, but only Glance has its required traits.

    Each image is read once, because Nova also schedules by an image as it was at boot.
    """

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._known: dict[str, Reply | None] = {}
        self.refusal: str | None = None

    def read(self, ids: Iterable[str]) -> Mapping[str, Reply | None]:
        """None for an image that is deleted. If Glance refuses us, `refusal` says how."""
        wanted = set(ids)
        self._known = {image: reply for image, reply in self._known.items() if image in wanted}
        new, self.refusal = sorted(wanted - self._known.keys()), None
        try:
            for start in range(0, len(new), _IDS_IN_A_REQUEST):
                self._known |= self._batch(new[start : start + _IDS_IN_A_REQUEST])
        except CloudError as error:
            if error.status not in NOT_FOR_US:
                raise
            self.refusal = str(error)
        return self._known

    def _batch(self, ids: list[str]) -> dict[str, Reply | None]:
        found: dict[str, Reply | None] = dict.fromkeys(ids)
        for hidden in ("false", "true"):
            if missing := [image for image in ids if found[image] is None]:
                query = {"id": f"in:{','.join(missing)}", "visibility": "all", "os_hidden": hidden, "limit": 100}
                found |= {image["id"]: image for image in self._cloud.image.pages("/v2/images", "images", query)}
        return found


class Survey(NamedTuple):
    services: Sequence[Reply]
    nodes: Mapping[str, Sequence[Reply]]
    """The hypervisors of each service's host."""
    trees: Mapping[str, Sequence[Provider]]
    """The providers of each host that has one hypervisor."""
    aggregates: Sequence[Reply]
    unmirrored: frozenset[str]
    """Hosts that Placement does not have in the aggregate of their zone or tenant."""
    servers: Mapping[str, Reply]
    groups: Sequence[Reply]
    guests: Mapping[str, Mapping[str, str | None]]
    """For each host, its consumers that are not its servers, each with the server that it stands for, if any."""
    images: Mapping[str, Reply | None]
    glance_refusal: str | None
    shared_disks: Sequence[Storage] = ()
    attachments: Attachments = Attachments()
    shows_hints: bool = True
    project_names: Mapping[str, str] = {}


def is_excluded(nodes: Sequence[Reply]) -> bool:
    return any(cannot_evacuate(node["hypervisor_type"] or "") for node in nodes)


def check_access(cloud: Cloud) -> None:
    for service, version in ((cloud.compute, OLDEST), (cloud.placement, PLACEMENT_VERSION)):
        if not service.supports(version):
            offer = f"{service.title} offers microversions up to {service.versions()[1]}"
            raise cloud.error(f"{offer}, but sparehost needs {version}: OpenStack {OLDEST_RELEASE} or later")
    # Without the admin role, Nova would hide other projects' server groups in silence. This request fails instead.
    cloud.compute.request("GET", "/servers", query={"status": "DELETED", "limit": 1}, version=OLDEST)


def read_services(cloud: Cloud) -> list[Reply]:
    """One request, however large the cloud."""
    services = list(cloud.compute.pages("/os-services", "services", {"binary": "nova-compute"}, OLDEST))
    if silent := sorted(service["host"] for service in services if "state" not in service):
        raise cloud.error(f"Nova's answer is incomplete: the cell of {silent[0]} does not respond")
    if not services:
        raise cloud.error("Nova lists no compute service")
    return services


class Surveyor:
    """Remembers between surveys what need not be read again. Not thread-safe."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._providers = Providers(cloud)
        self._images = Images(cloud)
        self._attachments = AttachmentReader(cloud)
        self._projects = ProjectNames(cloud)
        self._stale: set[str] = set()

    def survey(self) -> Survey:
        check_access(self._cloud)
        nodes: dict[str, list[Reply]] = {}
        for node in self._list("/os-hypervisors/detail", "hypervisors"):
            nodes.setdefault(node["service"]["host"], []).append(node)
        roots = {host: own[0]["id"] for host, own in nodes.items() if len(own) == 1 and not is_excluded(own)}
        aggregates = self._list("/os-aggregates", "aggregates")
        unmirrored = self._unmirrored(aggregates, roots)
        trees = self._providers.trees(roots)
        servers = self._servers()
        shared_disks = self._providers.sharing_disks({node["id"] for own in nodes.values() for node in own})
        groups = self._list("/os-server-groups", "server_groups", all_projects=1)
        guests = self._guests(trees, servers, roots)
        images = self._images.read(filter(None, (image_of(server) for server in servers.values() if server[HOST])))
        host_traits = {host: frozenset[str]().union(*(each.traits for each in tree)) for host, tree in trees.items()}
        attachments = self._attachments.read(servers.values(), host_traits)
        project_names = self._projects.read(server["tenant_id"] for server in servers.values() if server[HOST])

        # After the traits: a hold then never looks like an enabled service with the trait of a disabled one.
        services = read_services(self._cloud)
        if (suspects := _enabled_with_disabled_trait(services, trees)) - self._stale:
            self._cloud.closed.wait(TRAIT_DELAY)
            for host, tree in self._providers.trees({host: roots[host] for host in suspects}).items():
                traits = {provider.uuid: provider.traits for provider in tree}
                trees[host] = [old._replace(traits=traits.get(old.uuid, old.traits)) for old in trees[host]]
            services = read_services(self._cloud)
        self._stale = _enabled_with_disabled_trait(services, trees)
        return Survey(
            services,
            nodes,
            trees,
            aggregates,
            unmirrored,
            servers,
            groups,
            guests,
            images,
            self._images.refusal,
            shared_disks,
            attachments,
            self._cloud.compute.supports(hints.VERSION),
            project_names,
        )

    def _list(self, path: str, key: str, **query: object) -> list[Reply]:
        return list(self._cloud.compute.pages(path, key, query, OLDEST))

    def _servers(self) -> dict[str, Reply]:
        compute, servers = self._cloud.compute, {}
        version = next(filter(compute.supports, _SERVER_VERSIONS))
        for server in compute.pages("/servers/detail", "servers", {"all_tenants": 1}, version):
            if server.get("status") == "UNKNOWN" and "flavor" not in server:
                raise self._cloud.error(f"Nova's answer is incomplete: the cell of VM {server['id']} does not respond")
            if HOST not in server:
                raise self._cloud.error(f"Nova's policy hides the hosts of servers from cloud {self._cloud.name!r}")
            servers[server["id"]] = essentials(server)
        return servers

    def _unmirrored(self, aggregates: Sequence[Reply], roots: Mapping[str, str]) -> frozenset[str]:
        found: set[str] = set()
        for aggregate in aggregates:
            keys = aggregate.get("metadata") or ()
            if aggregate["hosts"] and any(key.startswith(("availability_zone", "filter_tenant_id")) for key in keys):
                members = self._providers.members_of(aggregate["uuid"])
                found.update(host for host in aggregate["hosts"] if host in roots and roots[host] not in members)
        return frozenset(found)

    def _guests(
        self, trees: Mapping[str, Sequence[Provider]], servers: Mapping[str, Reply], roots: Mapping[str, str]
    ) -> dict[str, dict[str, str | None]]:
        suspects = {
            host: others
            for host, tree in trees.items()
            if (others := {c for c in allocations_of(tree) if c not in servers or servers[c][HOST] != host})
        }
        guests: dict[str, dict[str, str | None]] = {}
        occupied = {server[HOST] for server in servers.values()}
        # Those that have gone by now were deleted or had moved while the servers were read.
        for host, tree in (self._providers.trees({host: roots[host] for host in suspects}) if suspects else {}).items():
            # A newcomer waits for the next survey, unless its host would pass for empty.
            present = set(allocations_of(tree))
            still = suspects[host] & present if host in occupied else present
            moving = self._migrating(host, {consumer for consumer in still if consumer not in servers})
            guests[host] = {consumer: consumer if consumer in servers else moving.get(consumer) for consumer in still}
        return guests

    def _migrating(self, host: str, consumers: set[str]) -> dict[str, str]:
        """A migration holds the room on its source under its own id. The newest are listed first."""
        found: dict[str, str] = {}
        migrations = self._cloud.compute.pages("/os-migrations", "migrations", {"host": host}, OLDEST)
        while len(found) < len(consumers) and (migration := next(migrations, None)) is not None:
            if migration["uuid"] in consumers:
                found[migration["uuid"]] = migration["instance_uuid"]
        return found


def _enabled_with_disabled_trait(services: Sequence[Reply], trees: Mapping[str, Sequence[Provider]]) -> set[str]:
    enabled = (service["host"] for service in services if (service["status"], service["state"]) == ("enabled", "up"))
    return {host for host in enabled if any(DISABLED_TRAIT in provider.traits for provider in trees.get(host, ()))}
