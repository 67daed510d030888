"""Turns Nova's servers into VMs, with all that Nova's scheduler would ask for on behalf of each."""

from collections.abc import Container, Iterator, Mapping, Set
from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec import Struct, field

from sparehost.backends.openstack.attachments import UNLISTED, Attachments, Volume
from sparehost.backends.openstack.hints import Hints, caveats_of, hints_of, traits_required
from sparehost.backends.openstack.records import HOST, LAUNCHED, ROOT_DEVICE, STATE, TASK, VOLUMES, ZONE, image_of
from sparehost.model.fleet import VM, Flavor, Kind, Obstacle, VMState
from sparehost.model.nova_config import NovaConfig
from sparehost.model.request import Request, as_pairs, scheduled_properties
from sparehost.model.vms import VM_COUNT

LONGEST_BOOT = timedelta(hours=1)

ENCRYPTED = "Some VMs have encrypted volumes. They come back only if whoever evacuates them may read the keys."
VOLUMES_UNREAD = "Some volumes could not be read from Cinder. They may be encrypted."
SHARES_UNREAD = "The shares of some VMs could not be read. Nova does not evacuate a VM that has one."
PORTS_UNREAD = "The ports of some VMs with devices could not be read. Nova does not evacuate an accelerator port."
DEVICE_PORTS = "Some VMs have SR-IOV or vDPA ports. The built-in rules do not check PCI devices."

_STATES = {state.value: state for state in VMState}
_REBUILD_TASKS = frozenset({"rebuilding", "rebuild_block_device_mapping", "rebuild_spawning"})
_FROM_THE_FLAVOR = ("VCPU", "PCPU", "MEMORY_MB", "DISK_GB")
_ACCELERATOR_PORTS = frozenset({"accelerator-direct", "accelerator-direct-physical"})
_PCI_PORTS = frozenset({"direct", "direct-physical", "macvtap", "remote-managed", "vdpa", "virtio-forwarder"})

Server = Mapping[str, Any]


class Surroundings(Struct, frozen=True):
    """What a VM depends on beside its own record."""

    config: NovaConfig
    images: Mapping[str, Mapping[str, Any] | None]
    traits: Set[str]
    """Of all hosts together."""
    counts_vms: bool
    attachments: Attachments = Attachments()
    servers: Container[str] = ()
    now: datetime = field(default_factory=lambda: datetime.now(UTC))


def read_server(
    server: Server,
    zone: str | None,
    group: str | None,
    around: Surroundings,
    allocated: Mapping[str, int],
    storage: str | None = None,
) -> VM:
    """One server of a reply at 2.47 or later. `zone` is its host's. A server on no host has the host "".

    If its disks come from a sharing provider, `storage` is the trait of the hosts that reach that provider.
    """
    state = _STATES.get(server.get(STATE) or "", VMState.UNKNOWN)
    flavor, hints = server.get("flavor") or {}, hints_of(server, around.config)
    kind = None
    if "extra_specs" in flavor:  # If a policy hides them, any answer would be a guess.
        required = {*traits_required(hints), *_required_traits(server, around), *filter(None, [storage])}
        kind = _kind(server, zone, around, allocated, required)
    return VM(
        server["id"],
        server.get(HOST) or "",
        kind,
        state,
        group or next(iter(server.get("server_groups") or ()), None),
        name=server.get("name") or "",
        metadata=as_pairs(server.get("metadata") or {}),
        local_disks=bool(image_of(server) or flavor.get("ephemeral")) and not storage,
        obstacles=tuple(_obstacles(server, state, hints, around)),
        caveats=(*_caveats(server, state, around, allocated), *caveats_of(hints, around.servers)),
        rebuilding=server.get(TASK) in _REBUILD_TASKS,
    )


def is_being_deleted(server: Server) -> bool:
    return server.get(TASK) in ("deleting", "soft-deleting") or server.get(STATE) == VMState.SOFT_DELETED


def _obstacles(server: Server, state: VMState, hints: Hints, around: Surroundings) -> Iterator[Obstacle]:
    if around.attachments.shares.known.get(server["id"]):
        yield Obstacle.SHARE
    if not _ACCELERATOR_PORTS.isdisjoint(_ports(server, around)):
        yield Obstacle.ACCELERATOR_PORT
    if "same_host" in hints:
        yield Obstacle.SAME_HOST_HINT
    if state is VMState.ERROR and LAUNCHED in server and not server[LAUNCHED]:
        yield Obstacle.NEVER_STARTED
    began = server.get("created") if state is VMState.BUILDING else None
    if began and around.now - datetime.fromisoformat(began).replace(tzinfo=UTC) > LONGEST_BOOT:
        yield Obstacle.BUILDING


def _caveats(server: Server, state: VMState, around: Surroundings, allocated: Mapping[str, int]) -> Iterator[str]:
    attached, volumes = around.attachments, _volumes(server, around)
    if any(volume.encrypted for volume in volumes):
        yield ENCRYPTED
    if any(volume is UNLISTED for volume in volumes) and state is not VMState.BUILDING:
        yield VOLUMES_UNREAD
    if server["id"] in attached.shares.unread:
        yield SHARES_UNREAD
    if not _PCI_PORTS.isdisjoint(_ports(server, around)):
        yield DEVICE_PORTS
    # An accelerator port takes its device in Placement.
    if server["id"] in attached.ports.unread and any(name not in _FROM_THE_FLAVOR for name in allocated):
        yield PORTS_UNREAD


def _required_traits(server: Server, around: Surroundings) -> Iterator[str]:
    if "remote-managed" in _ports(server, around):
        yield "COMPUTE_REMOTE_MANAGED_PORTS"
    # The scheduler does not ask for these, but a host that lacks them fails the rebuild.
    if server.get("trusted_image_certificates") and "COMPUTE_TRUSTED_CERTS" in around.traits:
        yield "COMPUTE_TRUSTED_CERTS"
    if (
        any(volume.multiattach for volume in _volumes(server, around))
        and "COMPUTE_VOLUME_MULTI_ATTACH" in around.traits
    ):
        yield "COMPUTE_VOLUME_MULTI_ATTACH"


def _ports(server: Server, around: Surroundings) -> tuple[str, ...]:
    return around.attachments.ports.known.get(server["id"], ())


def _volumes(server: Server, around: Surroundings) -> list[Volume]:
    return [around.attachments.volumes.known.get(volume, UNLISTED) for volume in server.get(VOLUMES, ())]


def _image_of_boot_volume(server: Server, around: Surroundings) -> dict[str, str] | None:
    volumes = _volumes(server, around)
    if len(volumes) > 1:
        if root := server.get(ROOT_DEVICE):
            volumes = [volume for volume in volumes if (server["id"], root) in volume.devices]
        elif all(volume is not UNLISTED for volume in volumes):
            volumes = [volume for volume in volumes if volume.image is not None]
    return dict(volumes[0].image) if len(volumes) == 1 and volumes[0].image is not None else None


def _image(server: Server, around: Surroundings) -> tuple[dict[str, str], bool]:
    """Its properties, and whether those are all."""
    if not (image_id := image_of(server)):
        of_volume = _image_of_boot_volume(server, around)
        return of_volume or {}, of_volume is not None
    in_glance = around.images.get(image_id)
    image = scheduled_properties(in_glance or {})
    if (embedded := server["image"].get("properties")) is not None:
        image = scheduled_properties(embedded) | {key: v for key, v in image.items() if key.startswith("trait:")}
    return image, in_glance is not None


def _kind(
    server: Server, zone: str | None, around: Surroundings, allocated: Mapping[str, int], required: Set[str]
) -> Kind:
    flavor, in_glance = server["flavor"], around.images.get(image_of(server) or "")
    image, image_known = _image(server, around)
    request = Request(flavor, image)
    # Ports and PCI aliases take resources that only the allocation shows.
    amounts = {name: amount for name, amount in allocated.items() if name not in _FROM_THE_FLAVOR}
    amounts |= request.amounts(volume_backed=not image_of(server)) | ({VM_COUNT: 1} if around.counts_vms else {})
    if "PCPU" in allocated and "PCPU" not in amounts:  # Pinned by an image that we cannot see.
        amounts.pop("VCPU", None)
        amounts |= {name: allocated[name] for name in ("VCPU", "PCPU") if name in allocated}
    optional = request.optional_traits(around.config, in_glance.get("disk_format") if in_glance else None)
    traits = {trait: "required" for trait in optional if trait in around.traits or not around.config.assumed}
    specs = dict(flavor["extra_specs"])
    if bits := specs.get("hw:maxphysaddr_bits"):
        specs["capabilities:cpu_info:maxphysaddr:bits"] = f">= {bits}"
    if not _PCI_PORTS.isdisjoint(_ports(server, around)):
        specs["pci_passthrough:port"] = "true"  # So that free room is not taken for proof.
    return Kind(
        zone=server.get("pinned_availability_zone") or zone or server.get(ZONE) or "",
        project=server["tenant_id"],
        flavor=Flavor(
            flavor["original_name"], flavor["vcpus"], flavor["ram"], as_pairs(specs), tuple(sorted(amounts.items()))
        ),
        image_properties=as_pairs(image),
        implied_traits=as_pairs(traits | dict.fromkeys(required, "required") | request.implied_traits()),
        image_unknown=not image_known,
    )
