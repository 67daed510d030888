"""What a capture holds of the labels and the rules: what they decided, because a pattern has no alias."""

import glob
from collections.abc import Iterable
from fractions import Fraction
from typing import Self

import msgspec
from msgspec.structs import replace

from sparehost.model.fleet import Fleet
from sparehost.model.nova_config import NovaConfig
from sparehost.model.operator_rules import HostRule, Names, VMRule
from sparehost.model.site import UNKNOWN_CELL, Site
from sparehost.model.treatment import USUAL, InstanceStorage, SpareUse, Treatment

_CELL = "sparehost/cell"
_TEXT = "of the captured cloud"


class RecordedTreatment(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    hosts: list[str]
    ratio: float | None = None
    minimum: int | None = None
    spare: SpareUse | None = None
    excluded: bool | None = None
    instance_storage: InstanceStorage | None = None

    @classmethod
    def of(cls, own: Treatment, hosts: list[str]) -> Self:
        fields = {key: getattr(own, key) for key in _PLAIN_FIELDS}
        return cls(hosts=hosts, ratio=None if own.ratio is None else float(own.ratio), **fields)

    def rule(self) -> HostRule:
        ratio = None if self.ratio is None else Fraction(str(self.ratio))
        sets = Treatment(ratio=ratio, **{key: getattr(self, key) for key in _PLAIN_FIELDS})
        return HostRule(text=_TEXT, names=_exactly(self.hosts), sets=sets)


_PLAIN_FIELDS = ("minimum", "spare", "excluded", "instance_storage")


class RecordedSite(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    labels: dict[str, dict[str, str]] = {}
    cells: dict[str, str] = {}
    instance_storage: InstanceStorage | None = None
    treatments: list[RecordedTreatment] = []
    unprotected: list[str] = []
    priorities: dict[int, list[str]] = {}
    nova: NovaConfig | None = None

    @classmethod
    def of(cls, site: Site, fleet: Fleet) -> Self:
        """The site has been applied to this fleet."""
        labelled = bool(site.labels)
        hosts, vms = fleet.hosts.values(), [vm for own in fleet.vms.values() for vm in own if not vm.shadow]
        treatments: dict[Treatment, list[str]] = {}
        for host in hosts:
            treatments.setdefault(replace(host.treatment, notes=()), []).append(host.name)
        priorities: dict[int, list[str]] = {}
        for vm in vms:
            priorities.setdefault(vm.priority, []).append(vm.id)
        return cls(
            labels={host.name: dict(host.labels) for host in hosts if host.labels} if labelled else {},
            cells={
                host.name: host.cell for host in hosts if site.cell_label and not host.cell.startswith(UNKNOWN_CELL)
            },
            instance_storage=site.instance_storage,
            treatments=[RecordedTreatment.of(own, names) for own, names in treatments.items() if own != USUAL],
            unprotected=[vm.id for vm in vms if not (vm.protect or vm.abandoned)],
            priorities={priority: ids for priority, ids in priorities.items() if priority},
            nova=site.nova,
        )

    def site(self) -> Site:
        cells = {host: {**self.labels.get(host, {}), _CELL: cell} for host, cell in self.cells.items()}
        unprotected = [VMRule(text=_TEXT, ids=frozenset(self.unprotected), protect=False)] if self.unprotected else []
        ranked = [VMRule(text=_TEXT, ids=frozenset(ids), priority=n) for n, ids in self.priorities.items() if ids]
        return Site(
            labels={host: own for host, own in (self.labels | cells).items() if own},
            cell_label=_CELL if self.cells else None,
            instance_storage=self.instance_storage,
            host_rules=tuple(treatment.rule() for treatment in self.treatments),
            vm_rules=(*unprotected, *ranked),
            nova=self.nova,
        )


def _exactly(names: Iterable[str]) -> Names:
    return Names(tuple(map(glob.escape, names)))
