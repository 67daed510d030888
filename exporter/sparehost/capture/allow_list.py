"""The only fields that reach a capture: those that a plan depends on, and those that the CRDs require."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from msgspec.structs import asdict

from sparehost.backends.files.documents import NOVA_VIEW, is_dump, known_resources, nova_views
from sparehost.backends.files.fleet_file import DEFAULT_ZONE, VERSION, read_nova_config
from sparehost.backends.kubernetes import reservations
from sparehost.backends.kubernetes.kinds import HYPERVISORS, RESERVATIONS, VIRTUAL_MACHINES, CustomKind
from sparehost.capture.aliases import Aliases, Role, Specs
from sparehost.model.customers import CUSTOMER_PREFIX, domain_name
from sparehost.reading.fields import Fields, parse_count, parse_flag

Rule = Callable[[Fields, str], object]
"""Gives the new value for one key of a mapping, or None to leave the key out."""
Shape = Mapping[str, Rule]

_CONDITIONS = (
    *("Ready", "HypervisorDisabled", "Terminating"),
    *(reservations.ACTIVE, reservations.IN_USE, reservations.COMPLETED),
)
_REASONS = ("HostDown", "HostDisabled", "HostGone", "DrainFailed", "HostNotEmpty", "HostDrained", "HostInUse")
_RESERVATION_LABELS = (*reservations.LABELS.items(), (reservations.TYPE_LABEL, "failover"))


class AllowList:
    def __init__(self, alias: Aliases, specs: Specs) -> None:
        self._alias = alias
        self._specs = specs
        self._host, self._zone = self._name(Role.HOST), self._name(Role.ZONE)
        self._amounts = text_map(lambda amounts: {specs.resource(name): n for name, n in amounts.items() if n})

    def document(self, documents: Sequence[Fields]) -> dict[str, Any]:
        """One document of the same form as these: a kubectl dump or a fleet file."""
        if not is_dump(documents[0]):
            return self._fleet_document(documents)
        shapes = {HYPERVISORS: self._hypervisor(), VIRTUAL_MACHINES: self._machine(), RESERVATIONS: self._reservation()}
        items = [
            {"apiVersion": f"{kind.group}/{kind.version}", "kind": kind.kind} | keep(shapes[kind], resource)
            for kind, resources in known_resources(documents).items()
            for resource in resources
            if _matters(kind, resource)
        ]
        items += map(self._nova_view, nova_views(documents))
        # As from kubectl, the kind comes last, so that a copy that was cut short is noticed.
        return {"apiVersion": "v1", "items": items, "kind": "List"}

    def _fleet_document(self, documents: Sequence[Fields]) -> dict[str, Any]:
        sections = {
            key: [keep(shape, entry) for document in documents for entry in document.entries(key)]
            for key, shape in self._fleet_file().items()
        }
        for rare in ("projects", "occupants"):
            if not sections[rare]:
                del sections[rare]
        return {"version": VERSION} | self._nova(documents) | sections

    def _nova_view(self, item: Fields) -> dict[str, Any]:
        def domains(names: dict[str, str]) -> dict[str, str]:
            return {self._alias(Role.PROJECT, project): self._domain(name) for project, name in names.items()}

        shape: Shape = {
            "fleet": _if_given(lambda view, key: self._fleet_document([view.section(key)])),
            "domains": text_map(domains),
            "warnings": self._names(Role.MESSAGE),
        }
        return NOVA_VIEW | keep(shape, item)

    def _domain(self, domain: str) -> str:
        """An id stays an id, and an external customer stays one."""
        if not domain_name(domain):
            return self._alias(Role.UUID, domain)
        is_customer = self._alias.anonymous and domain.startswith(CUSTOMER_PREFIX)
        return (CUSTOMER_PREFIX if is_customer else "") + self._alias(Role.DOMAIN, domain)

    def _nova(self, documents: Sequence[Fields]) -> dict[str, Any]:
        if (config := read_nova_config(documents)) is None:
            return {}
        return {"nova": asdict(self._specs.nova(config))}

    def _hypervisor(self) -> Shape:
        specs, name = self._specs, self._name
        aggregate = {"name": name(Role.AGGREGATE), "uuid": name(Role.UUID), "metadata": text_map(specs.metadata)}
        instances = entries({"id": name(Role.VM), "name": name(Role.INSTANCE), "active": flag})
        return {
            "metadata": section(name=self._host, labels=text_map(specs.host_labels)),
            "spec": section(
                aggregates=self._names(Role.AGGREGATE),
                allowedProjects=self._names(Role.PROJECT),
                customTraits=texts(specs.trait),
                groups=entries({"trait": section(name=text(specs.trait)), "aggregate": section(**aggregate)}),
                highAvailability=flag,
                maintenance=word,
                maintenanceReason=text(lambda reason: reason and "hidden"),
            ),
            "status": section(
                aggregates=entries(aggregate),
                allocation=self._amounts,
                capabilities=section(cpuArch=word),
                capacity=self._amounts,
                cells=entries({"cellID": count}),
                effectiveCapacity=self._amounts,
                conditions=self._conditions,
                domainCapabilities=section(hypervisorType=word),
                # Even a list without a value overrules `numInstances`.
                instances=lambda status, key: (instances(status, key) or []) if key in status.raw else None,
                numInstances=count,
                traits=texts(specs.trait),
            ),
        }

    def _machine(self) -> Shape:
        specs, name = self._specs, self._name
        nova: Shape = {
            "flavor": section(name=name(Role.FLAVOR), extraSpecs=text_map(specs.extra_specs)),
            "image": section(uuid=name(Role.UUID), properties=text_map(specs.image_properties)),
            "instanceGroup": section(uuid=name(Role.GROUP), policy=word),
            "ownership": section(project=name(Role.PROJECT), domain=text(self._domain)),
        }

        def details(spec: Fields, key: str) -> object:
            # Left empty, it would read as a VM whose details are unknown.
            return (keep(nova, spec.section(key)) or {"flavor": {}}) if spec.raw.get(key) else None

        return {
            "metadata": section(name=name(Role.VM)),
            "spec": section(az=self._zone, region=name(Role.REGION), resources=self._amounts, nova=details),
            "status": section(nova=section(host=self._host, status=word)),
        }

    def _reservation(self) -> Shape:
        rest: Shape = {
            "labels": text_map(lambda labels: dict(pair for pair in labels.items() if pair in _RESERVATION_LABELS)),
            "annotations": section(**{reservations.PARTITION_ANNOTATION: self._name(Role.PARTITION)}),
            "creationTimestamp": word,
        }

        def metadata(resource: Fields, key: str) -> object:
            name, target = resource.section(key).text("name"), resource.section("spec").text("targetHost")
            return {"name": self._alias.reservation(name, target)} | keep(rest, resource.section(key))

        def allocations(placed: dict[str, str]) -> dict[str, str]:
            return {self._alias(Role.VM, vm): self._alias(Role.HOST, host) for vm, host in placed.items()}

        def by_vm(shape: Rule) -> Rule:
            """Cortex has had both a list of ids and a mapping by id."""

            def rule(fields: Fields, key: str) -> object:
                if isinstance(listed := fields.raw.get(key), list):
                    return [self._alias(Role.VM, vm) for vm in listed if isinstance(vm, str)]
                if not isinstance(listed, dict):
                    return None
                return {self._alias(Role.VM, vm): shape(fields.section(key), vm) for vm in listed}

            return rule

        return {
            "metadata": metadata,
            "spec": section(
                **dict.fromkeys(("type", "schedulingDomain", "startTime", "endTime"), word),
                availabilityZone=self._zone,
                targetHost=self._host,
                resources=self._amounts,
                committedResourceReservation=section(
                    allocations=by_vm(section(creationTimestamp=word, resources=self._amounts)),
                    resourceGroup=self._name(Role.FLAVOR),
                    projectID=self._name(Role.PROJECT),
                ),
                inFlightReservation=section(vmID=self._name(Role.VM), intent=word),
                failoverHostReservation=section(
                    sourceHosts=self._names(Role.HOST), partitionDescription=self._name(Role.DESCRIPTION)
                ),
                failoverReservation=section(resourceGroup=self._name(Role.FLAVOR)),
            ),
            "status": section(
                conditions=self._conditions,
                host=self._host,
                committedResourceReservation=section(allocations=by_vm(self._host)),
                failoverHostReservation=section(sourceHost=self._host),
                failoverReservation=section(allocations=text_map(allocations)),
            ),
        }

    def _conditions(self, status: Fields, key: str) -> object:
        shape: Shape = {
            **dict.fromkeys(("type", "status", "lastTransitionTime"), word),
            "reason": text(lambda reason: "Hidden" if self._alias.anonymous and reason not in _REASONS else reason),
            "message": lambda *_: "",
        }
        return [keep(shape, entry) for entry in status.entries(key) if entry.text("type") in _CONDITIONS] or None

    def _fleet_file(self) -> dict[str, Shape]:
        alias, specs, name = self._alias, self._specs, self._name
        flavor: Shape = {
            "name": lambda entry, key: alias(Role.FLAVOR, entry.text(key, "unnamed")),
            "vcpus": count,
            "memoryMB": count,
            "extraSpecs": text_map(specs.extra_specs),
            "request": self._amounts,
        }

        def own_flavor(vm: Fields, key: str) -> object:
            return keep(flavor, vm.section(key)) if isinstance(vm.raw[key], dict) else alias(Role.FLAVOR, vm.text(key))

        def own_name(entry: Fields, key: str) -> object:
            return alias.reservation(entry.text(key), entry.text("targetHost")) if entry.text(key) else None

        return {
            "aggregates": {"name": name(Role.AGGREGATE), "metadata": text_map(specs.metadata)},
            "projects": {"id": name(Role.PROJECT), "name": name(Role.PROJECT_NAME)},
            "serverGroups": {
                "id": name(Role.GROUP),
                "name": name(Role.GROUP_NAME),
                "policy": word,
                "maxServerPerHost": count,
            },
            "hosts": {
                "name": self._host,
                "zone": lambda entry, key: alias(Role.ZONE, entry.text(key, DEFAULT_ZONE)),
                "state": word,
                "capacity": self._amounts,
                "hypervisorType": word,
                "traits": texts(specs.trait),
                "aggregates": self._names(Role.AGGREGATE),
                "allowedProjects": self._names(Role.PROJECT),
                "labels": text_map(specs.host_labels),
                "excluded": flag,
                "held": flag,
                "units": entries({"resource": text(specs.resource), "most": count, "least": count, "step": count}),
                "deviceTraits": texts(specs.trait),
                "architecture": word,
                "capabilities": text_map(specs.capabilities),
                "cell": name(Role.CELL),
                "numaCells": count,
                "hypervisorVersion": count,
                "committed": self._amounts,
                "forcedDown": flag,
                "disabledToo": flag,
            },
            # After the aggregates and the hosts, whose values its requirements are rewritten by.
            "flavors": flavor,
            "vms": {
                "id": name(Role.VM),
                "name": name(Role.VM_NAME),
                "host": self._host,
                "flavor": own_flavor,
                "project": name(Role.PROJECT),
                "domain": text(self._domain),
                "serverGroup": name(Role.GROUP),
                "imageProperties": text_map(specs.image_properties),
                "state": word,
                "zone": self._zone,
                "impliedTraits": text_map(lambda traits: {specs.trait(trait): how for trait, how in traits.items()}),
                "imageUnknown": flag,
                "localDisks": flag,
                "rebuilding": flag,
                "abandoned": flag,
                "obstacles": texts(str),
                "caveats": self._names(Role.MESSAGE),
            },
            "occupants": {"id": name(Role.VM), "host": self._host, "shadow": flag},
            "reservations": {
                "name": own_name,
                "targetHost": self._host,
                "sourceHosts": self._names(Role.HOST),
                "phase": word,
                "sourceHost": self._host,
                "partitionDescription": name(Role.DESCRIPTION),
            },
        }

    def _name(self, role: Role) -> Rule:
        return text(partial(self._alias, role))

    def _names(self, role: Role) -> Rule:
        return texts(partial(self._alias, role))


def _matters(kind: CustomKind, resource: Fields) -> bool:
    types = (reservations.TYPE, reservations.SLOT_TYPE)
    if kind is not RESERVATIONS or (spec := resource.section("spec")).text("type") in types:
        return True
    return bool(spec.raw.get("resources") and (spec.text("targetHost") or resource.section("status").text("host")))


def keep(shape: Shape, fields: Fields) -> dict[str, object]:
    return {key: value for key, rule in shape.items() if (value := rule(fields, key)) is not None}


def section(**shape: Rule) -> Rule:
    return _if_given(lambda fields, key: keep(shape, fields.section(key)))


def entries(shape: Shape) -> Rule:
    return _if_given(lambda fields, key: [keep(shape, entry) for entry in fields.entries(key)])


def text(change: Callable[[str], str]) -> Rule:
    return _if_given(lambda fields, key: change(fields.text(key)))


def texts(change: Callable[[str], str]) -> Rule:
    return _if_given(lambda fields, key: list(map(change, fields.texts(key))))


def text_map(change: Callable[[dict[str, str]], dict[str, str]]) -> Rule:
    return _if_given(lambda fields, key: change(fields.text_map(key)))


def word(fields: Fields, key: str) -> str | None:
    """For a time, or one of a fixed set of words. Never for what a person can type."""
    return fields.text(key) or None


def flag(fields: Fields, key: str) -> bool | None:
    return fields.parsed(key, parse_flag, None)


def count(fields: Fields, key: str) -> int | None:
    return fields.parsed(key, parse_count, None)


def _if_given(rule: Rule) -> Rule:
    return lambda fields, key: None if fields.raw.get(key) is None else rule(fields, key)
