"""`sparehost capture`: saves the inputs of one pass in one file."""

import os
import tempfile
from collections.abc import Callable, Collection, Sequence, Set
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from sparehost.assembly.cluster_and_cloud import nova_beside_cluster
from sparehost.assembly.connections import Connections
from sparehost.assembly.deployment import Deployment, FleetSource
from sparehost.assembly.one_pass import Inputs, collector_paused, read_inputs, recorded_inputs, run_pass
from sparehost.assembly.recorded_site import RecordedSite
from sparehost.assembly.recording import RecordedAnswers
from sparehost.backends.files.documents import (
    CAPTURE_KEY,
    Contents,
    fleet_of,
    is_dump,
    known_resources,
    nova_document,
    nova_views,
)
from sparehost.backends.files.fleet_writer import fleet_document
from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS, VIRTUAL_MACHINES
from sparehost.backends.kubernetes.reservations import TYPE
from sparehost.capture.aliases import Aliases, Role, Specs
from sparehost.capture.rewriter import Rewriter
from sparehost.capture.site import aliased_site
from sparehost.errors import ClusterError, InputError, SetupError
from sparehost.model.fleet import Fleet, HostState, Kind
from sparehost.model.hostset import HostSet
from sparehost.model.policy import SchedulerKind
from sparehost.ports.scheduler import Progress
from sparehost.reading.fields import Fields
from sparehost.report.report import Report

_UNFAITHFUL = "nothing was saved, because the capture would not replay to the same plan. This is a bug in sparehost"


class Capture(NamedTuple):
    content: bytes
    fleet: Fleet


def take_capture(deployment: Deployment, flagged: Set[str], progress: Progress | None, *, anonymize: bool) -> Capture:
    deployment.require_inventory()
    with collector_paused():
        with Connections(deployment) as connections:
            inputs, documents = _read_in_scope(connections, flagged)
        report, links, *_ = run_pass(inputs, progress)

        alias = Aliases(anonymous=anonymize)
        rewriter = Rewriter(alias, documents, inputs, links.answers)
        site = partial(
            aliased_site, RecordedSite.of(inputs.site, inputs.fleet), alias, Specs(alias, inputs.settings.policy)
        )
        rewriter.rewrite()
        site()
        alias.settle()
        document, recording, messages = rewriter.rewrite()
        recording = replace(recording, site=site())

        saved = Fields(document, "the capture")
        contents = Contents(fleet_of([saved]), [saved])
        fleet = recording.site.site().apply(contents.fleet)
        if recording.reservations == [replace(reservation, version="") for reservation in fleet.reservations]:
            recording = replace(recording, reservations=None)
        if inputs.deployment.scheduler is SchedulerKind.CORTEX:
            if recording.store_of(contents) is not inputs.deployment.store:
                recording = replace(recording, store=inputs.deployment.store)
            answers = _by_new_kind({**links.answers.by_cortex, **messages}, inputs.fleet, fleet, alias)
            recording = replace(recording, cortex=RecordedAnswers.of(fleet, answers, links.answers.holds_spares))
        # The rules may read a field that the allow-list or the aliases do not know yet. Such a capture would mislead.
        replayed = run_pass(recorded_inputs(recording, contents, "the capture")).report
        if _outline(replayed, str) != _outline(report, partial(alias, Role.HOST)):
            raise InputError(_UNFAITHFUL)
        content = msgspec.json.format(msgspec.json.encode({CAPTURE_KEY: recording} | document), indent=1)
    return Capture(content + b"\n", fleet)


def write_whole(path: Path, content: bytes) -> None:
    """A reader sees the old file or the new one, never a part. Only its owner may read it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a regular file; name a file, or leave out --to for stdout")
        target = Path(os.path.realpath(path))
        descriptor, draft = tempfile.mkstemp(dir=target.parent, prefix=".sparehost-")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            Path(draft).replace(target)
        finally:
            Path(draft).unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error


def _read_in_scope(connections: Connections, flagged: Set[str]) -> tuple[Inputs, Sequence[Fields]]:
    contents = _read(connections)
    inputs = read_inputs(connections, flagged, contents)
    if inputs.fleet.hosts.keys() == contents.fleet.hosts.keys() and not inputs.other_shards:
        return inputs, contents.documents
    documents = _documents_of(inputs.fleet, contents.documents, inputs.other_shards)
    site = RecordedSite.of(inputs.site, inputs.fleet).site()
    fleet = replace(site.apply(fleet_of(documents)), warnings=inputs.fleet.warnings, masakari=inputs.fleet.masakari)
    return inputs._replace(fleet=fleet, slots=inputs.slots or inputs.fleet.slots), documents


def _read(connections: Connections) -> Contents:
    deployment, settings = connections.deployment, connections.settings
    if deployment.inventory is FleetSource.FILES:
        return connections.read_files()
    connections.open_scheduler()  # Reports a wrong setting before the long read.
    if deployment.inventory is FleetSource.OPENSTACK:
        fleet = connections.read_cloud()
        return Contents(fleet, [Fields(fleet_document(fleet), f"cloud {settings.os_cloud!r}")])
    nova = nova_beside_cluster(connections)
    documents = [Fields(nova_document(nova.view(afresh=True)), f"cloud {settings.os_cloud!r}")] if nova else []
    for kind in (HYPERVISORS, VIRTUAL_MACHINES, RESERVATIONS):
        try:
            for resource in connections.list_resources(kind):
                resource["metadata"].pop("managedFields", None)  # Often larger than all the rest.
                documents.append(Fields(resource, f"{kind.kind} {resource['metadata']['name']}"))
        except SetupError as error:
            if kind is not RESERVATIONS or error.status not in (403, 404):  # If it is the store, that read fails too.
                raise
    fleet = fleet_of(documents)
    if not fleet.hosts:
        raise ClusterError("the cluster lists no Hypervisor")
    # As in `plan`, only the store says what is reserved.
    return Contents(replace(fleet, reservations=(), slots=()), documents)


def _by_new_kind(
    answers: dict[Kind, HostSet | str], before: Fleet, after: Fleet, alias: Aliases
) -> dict[Kind, HostSet | str]:
    """Sets of hosts stay as they are, because the aliases keep the order."""
    kinds = {(vm.host, vm.id): vm.kind for vms in after.vms.values() for vm in vms if vm.kind}
    renamed = {
        kinds.get((alias(Role.HOST, vm.host), alias(Role.VM, vm.id))): answers[kind]
        for kind, vm in before.kinds().items()
    }
    if renamed.keys() != after.kinds().keys():
        raise InputError(_UNFAITHFUL)
    return {kind: answer for kind, answer in renamed.items() if kind}


def _outline(report: Report, host: Callable[[str], str]) -> object:
    """What a report decides, with no names but those of hosts."""
    return (
        [(host(name), v.status, v.reason, v.protected_vms, host(v.landing or "")) for name, v in report.hosts.items()],
        [(list(map(host, p.hosts)), list(map(host, p.targets)), p.tolerates) for p in report.partitions],
        [(host(r.target_host), list(map(host, r.source_hosts))) for r in report.reservations],
        [bool(zone.frozen) for zone in report.zones.values()],
        report.total,
        report.masakari and [own.recovering or own.outcome for own in report.masakari.hosts.values()],
    )


def _documents_of(part: Fleet, documents: Sequence[Fields], others: Collection[str]) -> list[Fields]:
    """Only a shard's part. `others` are the spares of other shards. The recording holds the reservations."""
    disabled = {name for name in others if name in part.hosts and part.hosts[name].state is HostState.DISABLED}
    if not is_dump(documents[0]):
        return [Fields(_fleet_file(part, document, disabled), document.place()) for document in documents]
    found, kept = known_resources(documents), []
    for resource in found[HYPERVISORS]:
        if (name := resource.section("metadata").text("name")) in disabled:
            spec = {**resource.section("spec").raw, "maintenance": "manual"}
            kept.append(Fields({**resource.raw, "spec": spec}, resource.place()))
        elif name in part.hosts:
            kept.append(resource)
    vms = {vm.id for own in part.vms.values() for vm in own}
    for resource in found[RESERVATIONS]:
        asked, host = resource.section("spec"), resource.section("status").text("host")
        if asked.text("type") != TYPE and part.hosts.keys() & {asked.text("targetHost"), host}:
            kept.append(resource)
    for view in nova_views(documents):
        own = _fleet_file(part, view.section("fleet"), ()) if view.raw.get("fleet") else None
        kept.append(Fields({**view.raw, "fleet": own}, view.place()))
    return kept + [r for r in found[VIRTUAL_MACHINES] if r.section("metadata").text("name") in vms]


def _fleet_file(part: Fleet, document: Fields, disabled: Collection[str]) -> dict[str, Any]:
    def entries(key: str, field: str, wanted: Collection[str]) -> list[Fields]:
        return [entry for entry in document.entries(key) if entry.text(field) in wanted]

    hosts = entries("hosts", "name", part.hosts)
    projects = {vm.kind.project for own in part.vms.values() for vm in own if vm.kind}
    sections = {
        "hosts": [{**host.raw, "state": "disabled"} if host.text("name") in disabled else host.raw for host in hosts],
        "projects": [project.raw for project in entries("projects", "id", projects)],
        "serverGroups": [group.raw for group in entries("serverGroups", "id", part.groups)],
        **{key: [vm.raw for vm in entries(key, "host", part.hosts)] for key in ("vms", "occupants")},
    }
    return {key: sections.get(key, value) for key, value in document.raw.items() if key != "reservations"}
