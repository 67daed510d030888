"""The audit of Masakari: what it would do if a host failed now, and whether that would work.

Masakari checks no capacity. It sends every VM to the newest reserved host of the segment, or leaves the choice to Nova.
Only that first try counts here: a VM that fails it is in ERROR, and a second try brings it back powered off.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.fit.hardware_needs import needs_more_than_sums
from sparehost.fit.links import Links
from sparehost.model.fleet import VM, Host, HostState, Kind, Obstacle
from sparehost.model.hostset import has
from sparehost.model.masakari import Masakari, Member, Method, Segment
from sparehost.model.plan import History
from sparehost.report.masakari import MasakariFault as Fault
from sparehost.report.masakari import MasakariHost, MasakariReport, MasakariSegment
from sparehost.report.masakari import MasakariOutcome as Outcome
from sparehost.report.report import HostVerdict, Recovery, Report
from sparehost.text import counted
from sparehost.verdict.cover import Cover
from sparehost.verdict.masakari_findings import Case, findings

WOULD_FAIL = "Masakari would act first, and would not bring back all its VMs. `sparehost explain HOST` says why."
NOT_ITS_SPARE = "Masakari would not pick its spare, because that is not the reserved host of its segment."
LENT = "This spare covers hosts outside its partition. For those, Masakari can use it only as free room."


class _Forecast(NamedTuple):
    outcome: Outcome | None
    explanation: str
    lost: int = 0
    target: str | None = None
    fault: Fault | None = None
    """What is wrong with the target."""


def audited(report: Report, links: Links, cover: Cover, history: History) -> Report:
    """The report with the audit, and with a caveat on each host whose verdict Masakari would not live up to."""
    if (masakari := links.fleet.masakari) is None:
        return report
    if masakari.problem:
        return replace(report, masakari=MasakariReport(readable=False, findings=findings(masakari, ())))
    audit = _Audit(links, masakari, report, history)
    hosts = {name: audit.host(name) for name in report.hosts}
    segments = tuple(audit.segments())
    outcomes = [host.outcome for host in hosts.values()]
    return replace(
        report,
        hosts=_with_caveats(report, links, cover, hosts),
        masakari=MasakariReport(
            readable=True,
            findings=findings(masakari, audit.cases),
            segments=segments,
            hosts=hosts,
            outcomes={outcome: outcomes.count(outcome) for outcome in Outcome},
        ),
    )


def blanked(links: Links, host: str) -> list[VM]:
    """The VMs that Masakari would rebuild with blank disks. It knows nothing of `protect: false`."""
    position = links.index.position[host]
    workload = links.workloads[position]
    suspects = links.own_vms(position) if workload.not_evacuable or workload.protect_count < workload.own_count else ()
    return [vm for vm in suspects if Obstacle.LOCAL_DISKS in vm.obstacles]


class _Audit:
    def __init__(self, links: Links, masakari: Masakari, report: Report, history: History) -> None:
        self._links = links
        self._masakari = masakari
        self._report = report
        self._in_maintenance = {a.host for a in history.maintenance if not a.is_overridden(links.fleet)}
        self._needed_by = {spare.host: spare.needed_by for spare in report.spares if spare.needed_by}
        self._needed_by |= {first: host for host in masakari.recovering for first in masakari.targets(host)[:1]}
        self._refusals: dict[Hashable, str | None] = {}
        self.cases: list[Case] = []

    def host(self, name: str) -> MasakariHost:
        host, verdict = self._links.fleet.hosts[name], self._report.hosts[name]
        if name not in self._masakari.places:
            has_local_disks = bool(blanked(self._links, name))
            if not (host.excluded or has_local_disks or host.state is not HostState.UP):
                self.cases.append(Case(Fault.NO_SEGMENT, None, name))
            outcome = Outcome.IGNORED if verdict.recovery else None
            explanation = "It is in no segment, so Masakari would do nothing."
            explanation += " That keeps the local disks of its VMs safe." if has_local_disks else ""
            return MasakariHost(outcome=outcome, lost_vms=verdict.vms if outcome else 0, explanation=explanation)
        segment, member = self._masakari.places[name]
        forecast = self._forecast(host, verdict, segment, member)
        self.cases += [Case(fault, segment.name, name) for fault in self._faults(host, segment, member)]
        if forecast.fault:
            self.cases.append(Case(forecast.fault, segment.name, name, forecast.target or ""))
        return MasakariHost(
            segment=segment.name,
            reserved=member.reserved,
            on_maintenance=member.on_maintenance,
            recovering=name in self._masakari.recovering,
            outcome=forecast.outcome,
            target=forecast.target,
            lost_vms=forecast.lost,
            explanation=forecast.explanation,
        )

    def segments(self) -> Iterator[MasakariSegment]:
        for segment in self._masakari.segments:
            if any(member.name in self._report.hosts for member in segment.members):
                yield MasakariSegment(
                    name=segment.name,
                    method=segment.method,
                    enabled=segment.enabled,
                    managed=segment.owner is not None,
                    busy=segment.busy,
                    hosts=tuple(sorted(member.name for member in segment.members)),
                    reserved=tuple(self._masakari.reserved[segment.name]),
                )

    def _faults(self, host: Host, segment: Segment, member: Member) -> Iterator[Fault]:
        if not segment.enabled:
            yield Fault.SEGMENT_DISABLED
            return
        if member.on_maintenance:
            if host.state is HostState.UP and not segment.busy and not self._is_best_left_out(host):
                yield Fault.STILL_ON_MAINTENANCE
            return
        if host.excluded:
            yield Fault.EXCLUDED_HOST
        if blanked(self._links, host.name):
            yield Fault.LOCAL_DISKS
        if segment.method is Method.AUTO or segment.busy:  # A recovery enables, fills and uses up reserved hosts.
            return
        if not member.reserved:
            if not self._masakari.reserved[segment.name] and self._wants_reserved_host(segment):
                yield Fault.NO_RESERVED_HOST
        elif self._links.fleet.vms[host.name]:
            yield Fault.RESERVED_HOST_NOT_EMPTY
        elif host.state is HostState.UP and not host.disabled_by_us:
            yield Fault.RESERVED_HOST_NOT_DISABLED

    def _is_best_left_out(self, host: Host) -> bool:
        return host.excluded or host.name in self._in_maintenance or bool(blanked(self._links, host.name))

    def _wants_reserved_host(self, segment: Segment) -> bool:
        """In a segment of ours that only repeats what the plan says of its spares."""
        return segment.owner is None or segment.method is Method.RESERVED_HOST

    def _forecast(self, host: Host, verdict: HostVerdict, segment: Segment, member: Member) -> _Forecast:
        recovering, targets = host.name in self._masakari.recovering, self._masakari.targets(host.name)
        if not verdict.recovery:
            why = "It is excluded, so sparehost does not judge it." if host.excluded else "It runs no VMs to protect."
            return _Forecast(None, why)
        if recovering and self._has_begun(host.name):
            return _Forecast(Outcome.UNKNOWN, "Masakari is evacuating it now.")
        if not segment.enabled:
            why = f"its segment {segment.name} is disabled"
        elif member.on_maintenance and not recovering:
            why = "it has the host as on_maintenance"
        elif segment.method is Method.RESERVED_HOST and not targets:
            why = f"its segment {segment.name} has no reserved host"
        elif lost := sum(vm.protect for vm in blanked(self._links, host.name)):
            explanation = f"Masakari would rebuild {counted(lost, 'VM')} with blank disks."
            return _Forecast(Outcome.FAILS, explanation, lost, next(iter(targets), None))
        else:
            return (
                self._on_reserved_host(host, targets[0])._replace(target=targets[0]) if targets else _in_room(verdict)
            )
        return _Forecast(Outcome.IGNORED, f"Masakari would evacuate nothing, because {why}.", verdict.vms)

    def _has_begun(self, name: str) -> bool:
        """By then Masakari has cleared the flag of the reserved host that it uses."""
        links = self._links
        return name in links.fleet.evacuated.values() or any(vm.id in links.bound_for for vm in links.fleet.vms[name])

    def _on_reserved_host(self, host: Host, name: str) -> _Forecast:
        links, lead = self._links, f"Masakari would send its VMs to {name}"
        if name not in links.fleet.hosts:
            return _Forecast(Outcome.UNKNOWN, f"{lead}, which is outside this scope or unknown to Nova.")
        source, position, target = links.index.position[host.name], links.index.position[name], links.fleet.hosts[name]
        workload, vms, there = links.workloads[source], links.own_vms(source), links.fleet.vms[name]
        if target.state is HostState.DOWN or name in self._masakari.stopped:
            return _Forecast(
                Outcome.FAILS, f"{lead}, which is down.", workload.protect_count, fault=Fault.RESERVED_HOST_DOWN
            )
        if not has(links.within_reach(host), position):
            explanation = f"{lead}, which {links.boundaries.objections(source, position)[0]}."
            return _Forecast(Outcome.FAILS, explanation, workload.protect_count, fault=Fault.RESERVED_HOST_UNSUITABLE)
        if (rival := self._needed_by.get(name, host.name)) != host.name:
            return _Forecast(Outcome.UNKNOWN, f"{lead}, which {rival} needs already.")
        if has(links.doubtful, source) or not target.has_capacity or not all(vm.kind for vm in (*there, *vms)):
            return _Forecast(Outcome.UNKNOWN, f"{lead}. Data is missing, so it is not known whether they fit.")

        refused, left = (
            ([], []) if links.holds(source, position) and not (there or target.committed) else self._place(vms, target)
        )
        stuck = [vm for vm in vms if vm.id in workload.not_evacuable and vm.protect] if workload.not_evacuable else []
        if lost := len({vm.id for vm in (*refused, *left, *stuck)}):
            fate = f"{lost:,} of {counted(workload.protect_count, 'VM')} would stay down."
            if refused:
                explanation = f"{lead}, which {self._refusal(refused[0].kind, target)}. {fate}"
                return _Forecast(Outcome.FAILS, explanation, lost, fault=Fault.RESERVED_HOST_UNSUITABLE)
            if left:
                explanation = f"{lead}, which has too little room. About {fate}"
                return _Forecast(Outcome.FAILS, explanation, lost, fault=Fault.RESERVED_HOST_TOO_SMALL)
            return _Forecast(Outcome.FAILS, f"{lead}, but Nova would not evacuate them all. {fate}", lost)
        is_alike = not there and has(links.boundaries.twins(source), position)
        is_no_smaller = is_alike and all(target.capacity.get(r, 0) >= n for r, n in workload.needs.items())
        if not is_no_smaller and any(vm.kind and needs_more_than_sums(vm.kind) for vm in vms):
            return _Forecast(Outcome.UNKNOWN, f"{lead}. Their NUMA, huge-page or PCI needs cannot be checked there.")
        return _Forecast(Outcome.RESERVED_HOST, f"{lead}, where they all fit.")

    def _place(self, vms: Sequence[VM], target: Host) -> tuple[list[VM], list[VM]]:
        """The protected VMs that the target refuses, and those for which it has no room left.

        Masakari's order is not known. The order of the ids is as good a guess as any, but the VMs that nobody would
        miss must take their room first.
        """
        fleet, load = self._links.fleet, self._links.workloads[self._links.index.position[target.name]].load
        free = {resource: target.room(resource) - load.get(resource, 0) for resource in target.capacity}
        members = Counter(vm.group for vm in fleet.vms[target.name])
        refused, left = [], []
        for vm in sorted(vms, key=attrgetter("protect")):
            assert vm.kind is not None
            needs, limit = vm.kind.flavor.needs, vm.group and fleet.groups[vm.group].limit
            if vm.protect and self._refusal(vm.kind, target):
                refused.append(vm)
            elif (limit and members[vm.group] >= limit) or any(free.get(r, n) < n for r, n in needs.items()):
                left.append(vm)
            else:
                members[vm.group] += 1
                for resource in needs.keys() & free.keys():
                    free[resource] -= needs[resource]
        return refused, [vm for vm in left if vm.protect]

    def _refusal(self, kind: Kind | None, target: Host) -> str | None:
        """Why the target would refuse such a VM, however much room it had."""
        assert kind is not None
        links = self._links
        if has(links.answers.accepted[kind], links.index.position[target.name]):
            return None
        # A scheduler answers only for enabled hosts, so the built-in rules speak for a disabled one.
        if (guest := (kind.project, target.name)) not in self._refusals:
            self._refusals[guest] = next(links.rules.against_project(kind.project, target), None)
        if objection := self._refusals[guest]:
            return objection
        key = target.name, kind.zone, kind.flavor, kind.image_properties, kind.implied_traits
        if key not in self._refusals:
            self._refusals[key] = next(self._objections(kind, target), None)
        return self._refusals[key]

    def _objections(self, kind: Kind, target: Host) -> Iterator[str]:
        """To be too small for it is a lack of room, and no objection."""
        least = self._links.rules.least_capacity(kind.flavor)
        yield from (f"has no {resource}" for resource in least if not target.capacity.get(resource))
        if all(amount <= target.capacity.get(resource, 0) for resource, amount in least.items()):
            yield from self._links.rules.objections(kind, target)
            if target.state is HostState.UP:
                yield f"the scheduler refuses for the flavor {kind.flavor.name}"


def _in_room(verdict: HostVerdict) -> _Forecast:
    lead = "Masakari would let Nova choose the hosts"
    if lost := len(verdict.unplaced_vms):
        return _Forecast(Outcome.FAILS, f"{lead}, and at least {counted(lost, 'VM')} would stay down.", lost)
    if verdict.recovery is Recovery.UNKNOWN:
        return _Forecast(Outcome.UNKNOWN, f"{lead}. It is not known whether all VMs would fit.")
    if verdict.ignored_vms and not verdict.ready_spares:
        return _Forecast(Outcome.UNKNOWN, f"{lead}. If it also moves the VMs with `protect: false`, room may run out.")
    held = " Nova uses no disabled host, so a held spare counts only while the exporter runs and can end its hold."
    return _Forecast(Outcome.ROOM, f"{lead}, and there is room for all its VMs.{held if verdict.ready_spares else ''}")


def _with_caveats(
    report: Report, links: Links, cover: Cover, hosts: Mapping[str, MasakariHost]
) -> dict[str, HostVerdict]:
    caveats = {spare.host: LENT for spare in report.spares if spare.lent_to and spare.host in hosts}
    for position, (name, verdict) in enumerate(report.hosts.items()):
        own = hosts[name]
        if own.outcome is Outcome.FAILS and own.lost_vms > len(verdict.unplaced_vms):
            caveats[name] = WOULD_FAIL
        elif verdict.ready_spares and own.outcome not in (None, Outcome.IGNORED):
            target = links.index.position.get(own.target or "", -1)
            if not has(cover.protects.get(target, 0), position):
                caveats[name] = NOT_ITS_SPARE
    verdicts = report.hosts
    return verdicts | {n: replace(verdicts[n], caveats=(*verdicts[n].caveats, c)) for n, c in caveats.items()}
