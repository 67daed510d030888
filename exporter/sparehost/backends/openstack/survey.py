"""Reads all that a fleet is made of. The cloud moves on meanwhile, so the order of the reads matters.

`survey` reads everything. `poll` brings the last survey up to date, from two signs of change:

- Placement raises a provider's generation when its inventories, traits or aggregates change, and when an allocation
  is written. That needs no clock, so a host that gains a VM never passes for empty.
- Nova lists the servers whose record has changed since a given time, the deleted ones too.

Nothing shows that an allocation was removed, so a poll asks a few providers where it expects that. Until then the
allocation takes room. When hosts or aggregates change, or the two signs disagree, the poll makes a survey instead.
"""

import logging
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from sparehost.backends.openstack import hints
from sparehost.backends.openstack.attachments import AttachmentReader, Attachments
from sparehost.backends.openstack.client import NOT_FOR_US, Cloud, Query, Reply
from sparehost.backends.openstack.projects import ProjectNames
from sparehost.backends.openstack.providers import (
    DISABLED_TRAIT,
    PLACEMENT_VERSION,
    Provider,
    Providers,
    Storage,
    allocations_of,
)
from sparehost.backends.openstack.records import HOST, essentials, image_of
from sparehost.errors import CloudError
from sparehost.model.vms import cannot_evacuate

log = logging.getLogger(__name__)

OLDEST = "2.69"
"""The first to show a cell that is down. Hypervisors are read with it too: 2.88 drops their CPUs' details."""
OLDEST_RELEASE = "Stein"
TRAIT_DELAY = 2.0
"""How long a service that was just enabled may take to drop its trait."""
CLOCK_SKEW = 60.0
"""How far apart the clocks of Nova's controllers may be. With more, Nova by default takes healthy hosts for down."""
MOST_RECHECKS = 10
"""How many providers a poll asks whether an allocation has gone."""
_SERVER_VERSIONS = (hints.VERSION, "2.98", "2.96", OLDEST)
_IDS_IN_A_REQUEST = 50
_UNLISTED_STATUSES = ("DELETED", "SOFT_DELETED")
"""Only a list of changes has these servers."""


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
    images: Mapping[str, Reply | None] = {}
    glance_refusal: str | None = None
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


class _Last(NamedTuple):
    survey: Survey
    listing: Mapping[str, Reply]
    """Placement's providers, as they were listed before any of them was read."""
    since: datetime
    """By Nova's clock, a time before the servers were read."""


class Surveyor:
    """Remembers between surveys what need not be read again. Not thread-safe."""

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud
        self._providers = Providers(cloud)
        self._images = Images(cloud)
        self._attachments = AttachmentReader(cloud)
        self._projects = ProjectNames(cloud)
        self._stale: set[str] = set()
        self._last: _Last | None = None

    def survey(self) -> Survey:
        self._last, began = None, time.monotonic()
        check_access(self._cloud)
        nodes: dict[str, list[Reply]] = {}
        for node in self._list("/os-hypervisors/detail", "hypervisors"):
            nodes.setdefault(node["service"]["host"], []).append(node)
        roots = _roots(nodes)
        aggregates = self._list("/os-aggregates", "aggregates")
        listing = self._providers.listing()
        unmirrored = self._unmirrored(aggregates, roots)
        trees = self._providers.trees(roots, listing)
        servers = {server["id"]: essentials(server) for server in self._servers()}
        shared_disks, groups = self._shared_disks(nodes), self._groups()
        guests = self._guests(trees, servers, roots)
        survey = Survey((), nodes, trees, aggregates, unmirrored, servers, groups, guests, shared_disks=shared_disks)
        return self._completed(survey, listing, began, whole=True)

    def poll(self) -> Survey:
        """If nothing has changed, the number of requests does not depend on the size of the cloud."""
        try:
            updated = self._updated()
        except CloudError as error:
            if error.status is None:
                raise
            # Only a list of changes has deleted servers, and one broken record among them fails all of it.
            log.warning("Reading the whole cloud, because reading its changes failed: %s", error)
            updated = None
        return updated or self.survey()

    def _updated(self) -> Survey | None:
        """None if it takes a survey."""
        last, self._last, began = self._last, None, time.monotonic()
        if last is None or self._list("/os-aggregates", "aggregates") != last.survey.aggregates:
            return None
        old, roots, listing = last.survey, _roots(last.survey.nodes), self._providers.listing()
        if listing.keys() != last.listing.keys():
            return None
        written = {entry["root_provider_uuid"] for uuid, entry in listing.items() if entry != last.listing[uuid]}
        rewritten = {host: root for host, root in roots.items() if root in written}
        unmirrored = old.unmirrored.difference(rewritten) | self._unmirrored(old.aggregates, rewritten)
        new_trees = self._providers.trees(rewritten, listing)
        servers, listed = self._changed_servers(old.servers, last.since)
        if any(server in old.servers and server not in listed for server in _newly_allocated(old.trees, new_trees)):
            return None

        changed = {server for server in listed if servers.get(server) != old.servers.get(server)}
        survey = old._replace(trees={**old.trees, **new_trees}, unmirrored=unmirrored, servers=servers)
        if written or changed:
            survey = survey._replace(shared_disks=self._shared_disks(old.nodes))
        if changed:  # A group gains a member only at a boot, and its policy never changes.
            survey = survey._replace(groups=self._groups())
        touched = {*rewritten, *_hosts_of(changed, old), *_hosts_of(changed, survey), *self._left_by_a_guest(old)}
        guests = self._guests({host: tree for host, tree in survey.trees.items() if host in touched}, servers, roots)
        guests |= {host: dict(own) for host, own in old.guests.items() if host not in touched}
        survey = self._completed(survey._replace(guests=guests), listing, began, whole=False)
        return survey if _standing(survey.services) == _standing(old.services) else None

    def _changed_servers(self, before: Mapping[str, Reply], since: datetime) -> tuple[dict[str, Reply], set[str]]:
        """All servers as they are now, and the ids of those that Nova has listed."""
        servers, listed = dict(before), set()
        for server in self._servers({"changes-since": since.isoformat(timespec="seconds")}):
            listed.add(server["id"])
            if server.get("status") in _UNLISTED_STATUSES:
                servers.pop(server["id"], None)
            else:
                servers[server["id"]] = essentials(server)
        return servers, listed

    def _left_by_a_guest(self, survey: Survey) -> Iterator[str]:
        """The hosts that changed last come first in `guests`. Allocations that leaked long ago may be many."""
        held = (
            (host, provider.uuid, own)
            for host, guests in survey.guests.items()
            for provider in survey.trees[host]
            if (own := guests.keys() & provider.allocations.keys())
        )
        for host, provider, own in islice(held, MOST_RECHECKS):
            if not own <= self._providers.allocations(provider).keys():
                yield host

    def _completed(self, survey: Survey, listing: Mapping[str, Reply], began: float, *, whole: bool) -> Survey:
        """Adds what the servers refer to, and the services. The next poll starts from the result."""
        servers, trees, roots = survey.servers, dict(survey.trees), _roots(survey.nodes)
        images = self._images.read(filter(None, (image_of(server) for server in servers.values() if server[HOST])))
        host_traits = {host: frozenset[str]().union(*(each.traits for each in tree)) for host, tree in trees.items()}
        attachments = self._attachments.read(servers.values(), host_traits, whole=whole)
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
        survey = survey._replace(
            services=services,
            trees=trees,
            images=images,
            glance_refusal=self._images.refusal,
            attachments=attachments,
            shows_hints=self._cloud.compute.supports(hints.VERSION),
            project_names=project_names,
        )
        # Nova's controllers stamp both heartbeats and servers, so our own clock may be wrong by any amount.
        if heartbeats := [each["updated_at"] for each in services if each["state"] == "up" and each.get("updated_at")]:
            margin = timedelta(seconds=time.monotonic() - began + CLOCK_SKEW)
            self._last = _Last(survey, listing, datetime.fromisoformat(min(heartbeats)) - margin)
        return survey

    def _list(self, path: str, key: str, **query: object) -> list[Reply]:
        return list(self._cloud.compute.pages(path, key, query, OLDEST))

    def _groups(self) -> list[Reply]:
        return self._list("/os-server-groups", "server_groups", all_projects=1)

    def _shared_disks(self, nodes: Mapping[str, Sequence[Reply]]) -> list[Storage]:
        return self._providers.sharing_disks({node["id"] for own in nodes.values() for node in own})

    def _servers(self, filters: Query | None = None) -> Iterator[Reply]:
        compute = self._cloud.compute
        version = next(filter(compute.supports, _SERVER_VERSIONS))
        for server in compute.pages("/servers/detail", "servers", {"all_tenants": 1, **(filters or {})}, version):
            if server.get("status") == "UNKNOWN" and "flavor" not in server:
                raise self._cloud.error(f"Nova's answer is incomplete: the cell of VM {server['id']} does not respond")
            if HOST not in server:
                raise self._cloud.error(f"Nova's policy hides the hosts of servers from cloud {self._cloud.name!r}")
            yield server

    def _unmirrored(self, aggregates: Sequence[Reply], roots: Mapping[str, str]) -> frozenset[str]:
        found: set[str] = set()
        for aggregate in aggregates:
            keys = aggregate.get("metadata") or ()
            hosts = [host for host in aggregate["hosts"] if host in roots]
            if hosts and any(key.startswith(("availability_zone", "filter_tenant_id")) for key in keys):
                members = self._providers.members_of(aggregate["uuid"])
                found.update(host for host in hosts if roots[host] not in members)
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


def _roots(nodes: Mapping[str, Sequence[Reply]]) -> dict[str, str]:
    return {host: own[0]["id"] for host, own in nodes.items() if len(own) == 1 and not is_excluded(own)}


def _standing(services: Iterable[Reply]) -> set[tuple[str, str, str]]:
    """A host that comes back, or is enabled again, may have other hardware or another hypervisor."""
    return {(service["host"], service["state"], service["status"]) for service in services}


def _newly_allocated(old: Mapping[str, Sequence[Provider]], new: Mapping[str, Sequence[Provider]]) -> Iterator[str]:
    for host, tree in new.items():
        before = allocations_of(old.get(host, ()))
        yield from (consumer for consumer, taken in allocations_of(tree).items() if taken != before.get(consumer))


def _hosts_of(servers: Set[str], survey: Survey) -> Iterator[str]:
    """The hosts on which these servers run or take room."""
    yield from (survey.servers[server][HOST] for server in servers if server in survey.servers)
    yield from (host for host, guests in survey.guests.items() if not servers.isdisjoint({*guests, *guests.values()}))


def _enabled_with_disabled_trait(services: Sequence[Reply], trees: Mapping[str, Sequence[Provider]]) -> set[str]:
    enabled = (service["host"] for service in services if (service["status"], service["state"]) == ("enabled", "up"))
    return {host for host in enabled if any(DISABLED_TRAIT in provider.traits for provider in trees.get(host, ()))}
