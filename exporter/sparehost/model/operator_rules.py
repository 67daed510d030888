"""`hostRules` and `vmRules`. A rule applies where all its selectors match, and a later rule wins."""

import fnmatch
import re
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct
from msgspec.structs import asdict, replace

from sparehost.model.fleet import VM, Fleet, Host, Pairs
from sparehost.model.names import listed_vms
from sparehost.model.treatment import Treatment
from sparehost.text import counted, listed

_WILDCARD = re.compile(r"[*?[]")
_KEYSTONE_ID = re.compile(r"[0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{8,}\*")
_GIVE_ID = "Let the credential list Keystone's projects, or give the project's ID."
_WORDS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
_SPELLINGS = _WORDS | dict.fromkeys(("1", "t", "y"), True) | dict.fromkeys(("0", "f", "n"), False)


class Names(Struct, frozen=True, dict=True):
    """Each is a name or a shell pattern. Without any, every name matches."""

    patterns: tuple[str, ...] = ()

    @cached_property
    def match(self) -> Callable[[str], bool]:
        exact, wild = (
            frozenset(self.patterns),
            "|".join(map(fnmatch.translate, filter(_WILDCARD.search, self.patterns))),
        )
        pattern = re.compile(wild or "(?!)")
        return lambda name: not exact or name in exact or bool(name and pattern.match(name))

    def unmatched(self, names: Collection[str]) -> list[str]:
        return [pattern for pattern in self.patterns if pattern not in names and not fnmatch.filter(names, pattern)]


class HostRule(Struct, frozen=True, kw_only=True):
    text: str
    """As the operator wrote it."""
    names: Names = Names()
    zones: Names = Names()
    aggregates: Names = Names()
    labels: Pairs = ()
    sets: Treatment

    def selects(self, host: Host) -> bool:
        return (
            self.names.match(host.name)
            and self.zones.match(host.zone)
            and (not self.aggregates.patterns or any(self.aggregates.match(own.name) for own in host.aggregates))
            and _has_all(host.labels, self.labels)
        )


class VMRule(Struct, frozen=True, kw_only=True):
    text: str
    names: Names = Names()
    """Names or ids."""
    ids: frozenset[str] = frozenset()
    """For a capture, in which one VM's name may be another's id."""
    projects: Names = Names()
    """Names or ids."""
    flavors: Names = Names()
    metadata: Pairs = ()
    protect: bool | None = None
    priority: int | None = None

    def selects(self, vm: VM, projects: Container[str]) -> bool:
        """No rule applies to a VM whose details are unknown, so it stays protected."""
        return (
            vm.kind is not None
            and vm.kind.project in projects
            and self.flavors.match(vm.kind.flavor.name)
            and (self.names.match(vm.name) or self.names.match(vm.id))
            and (not self.ids or vm.id in self.ids)
            and (not self.metadata or _has_all(dict(vm.metadata), self.metadata))
            and not vm.abandoned
        )


def _has_all(own: Mapping[str, str], wanted: Pairs) -> bool:
    return all(key in own and _means(own[key].strip(), value.strip()) for key, value in wanted)


def _means(own: str, wanted: str) -> bool:
    """A rule's `true` matches each spelling that Masakari accepts for `HA_Enabled`, but its `1` matches only 1."""
    truth = _WORDS.get(wanted.lower())
    return own == wanted if truth is None else _SPELLINGS.get(own.lower()) is truth


def with_host_rules(fleet: Fleet, rules: Sequence[HostRule]) -> Fleet:
    hosts, warnings = dict(fleet.hosts), list(fleet.warnings)
    zones = {host.zone for host in hosts.values()}
    aggregates = {own.name for host in hosts.values() for own in host.aggregates}
    for number, rule in enumerate(rules):
        title = f"hostRules[{number}] {rule.text}"
        changes = {key: value for key, value in asdict(rule.sets).items() if value not in (None, ())}
        selected = list(filter(rule.selects, hosts.values()))
        for host in selected:
            treatment = replace(host.treatment, **changes, notes=(*host.treatment.notes, title))
            hosts[host.name] = replace(host, treatment=treatment)
        if not selected:
            warnings.append(f"The rule {title} matches no host.")
            continue
        warnings += _misses(title, "host", rule.names, hosts)
        warnings += _misses(title, "zone", rule.zones, zones)
        warnings += _misses(title, "aggregate", rule.aggregates, aggregates)
    # `excluded: false` takes back an earlier rule, but not what the inventory says.
    hosts |= {name: replace(host, excluded=True) for name, host in hosts.items() if host.treatment.excluded}
    if all(host.treatment.excluded for host in hosts.values()):
        warnings.append("hostRules exclude every host, so no VM is judged.")
    return replace(fleet, hosts=hosts, warnings=tuple(warnings))


def with_vm_rules(fleet: Fleet, rules: Sequence[VMRule]) -> Fleet:
    hosts, vms, warnings = dict(fleet.hosts), dict(fleet.vms), list(fleet.warnings)
    names, projects = fleet.project_names, {vm.kind.project for own in vms.values() for vm in own if vm.kind}
    for number, rule in enumerate(rules):
        title, matched, spared = f"vmRules[{number}] {rule.text}", False, 0
        changes = {key: value for key in ("protect", "priority") if (value := getattr(rule, key)) is not None}
        meant = {own for own in projects if rule.projects.match(own) or rule.projects.match(names.get(own, own))}
        in_doubt = _nameless(fleet, rule.projects, projects) - meant
        for name, own in vms.items():
            if selected := {vm.id: vm for vm in own if rule.selects(vm, meant)}:
                vms[name], matched = tuple(replace(vm, **changes) if vm.id in selected else vm for vm in own), True
                note = f"{title}, on {counted(len(selected), 'VM')}: {listed_vms(list(selected.values()))}"
                treatment = hosts[name].treatment
                hosts[name] = replace(hosts[name], treatment=replace(treatment, notes=(*treatment.notes, note)))
            # A name that cannot be read must not cost a VM its protection.
            if (
                in_doubt
                and rule.protect
                and (ids := {v.id for v in own if not v.protect and rule.selects(v, in_doubt)})
            ):
                vms[name] = tuple(replace(vm, protect=True) if vm.id in ids else vm for vm in vms[name])
                spared += len(ids)
        unknown = f"No name is known for {counted(len(in_doubt), 'project')}"
        if spared:
            warnings.append(f"{unknown}, so the rule {title} protects {counted(spared, 'VM')} there too. {_GIVE_ID}")
        # VMs come and go, so only a rule that matches none at all is suspect.
        elif not matched:
            warnings.append(f"The rule {title} matches no VM." + (f" {unknown}. {_GIVE_ID}" if in_doubt else ""))
    return replace(fleet, hosts=hosts, vms=vms, warnings=tuple(warnings))


def _nameless(fleet: Fleet, wanted: Names, projects: set[str]) -> set[str]:
    """The projects that a rule may mean by a name that we lack. A file's made-up id, such as `ci`, needs no name."""
    if all(pattern in projects or _KEYSTONE_ID.fullmatch(pattern) for pattern in wanted.patterns):
        return set()
    return {own for own in projects - fleet.project_names.keys() if fleet.from_nova or _KEYSTONE_ID.fullmatch(own)}


def _misses(title: str, noun: str, names: Names, known: Collection[str]) -> Iterator[str]:
    if unknown := names.unmatched(known):
        yield f"The rule {title} names {listed(unknown)}, but there is no such {noun}."
