"""Builds the report that everything else renders."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.carry_over import carry_over
from sparehost.fit.drains import Schedule, schedule
from sparehost.fit.links import Links
from sparehost.fit.recovery import carry_on
from sparehost.model.fleet import Fleet, Host, Resources
from sparehost.model.hostset import has, union
from sparehost.model.lifecycle import in_due_phase
from sparehost.model.plan import History, Partition, Plan
from sparehost.model.policy import Policy, SchedulerKind
from sparehost.model.reservation import Phase, Reservation, Slot
from sparehost.planner.freeze import freeze_sentence
from sparehost.planner.plan import make_plan
from sparehost.ports.scheduler import Answers
from sparehost.report.report import (
    BookingReport,
    Coverage,
    Headroom,
    HostVerdict,
    PartitionReport,
    PlannedReservation,
    Recovery,
    Report,
    Spare,
    Status,
    report_booking,
)
from sparehost.verdict.cover import Cover, tolerances
from sparehost.verdict.drains import Drains, situation_of
from sparehost.verdict.hosts import HostJudge, JudgeContext
from sparehost.verdict.maintenance import in_maintenance, maintenance_waits, maintenance_warnings
from sparehost.verdict.masakari import audited
from sparehost.verdict.recovery import Recoveries
from sparehost.verdict.sharing import Sharing
from sparehost.verdict.spread import judge_domains, judge_pools, misplacement, unused_label

APPROXIMATE = "The hosts can be grouped in too many ways to try them all, so some partitions may not be the best."
INTERIM = "A host has just gone out of service. The drains and the running hosts without a spare are not updated yet."

NOT_HELD = "Cortex offers the spares to new VMs. Switch on its Helm value kvm.failoverHostMatching.enabled."
HOLD_UNCHECKED = (
    "Cortex keeps new VMs off the spares only with its Helm value kvm.failoverHostMatching.enabled. "
    "A pass checks that once a spare is stored."
)
_RESOURCES = ("cpu", "memory")


class Judgement(NamedTuple):
    """A report, with what is needed to answer further questions about it."""

    report: Report
    links: Links
    cover: Cover
    plan: Plan
    context: JudgeContext
    schedule: Schedule

    def recoveries(self) -> Recoveries:
        """A new one for each caller, because it must stay in one thread."""
        return self.context.recoveries(self.links, self.cover)


def evaluate(
    fleet: Fleet,
    answers: Answers,
    stored: Sequence[Reservation],
    policy: Policy,
    history: History,
    context: JudgeContext,
    earlier: Links | None = None,
) -> Judgement:
    """A whole pass in memory. The hosts are judged as if the plan were stored, or by `stored` if it is only observing.

    The `answers` may be those from before a `Fleet.apply`. The `earlier` links from that time then save some work.
    """
    if [host.name for host in answers.hosts] != list(fleet.hosts):
        answers = answer_by_rules(fleet) if answers.scheduler is SchedulerKind.BUILTIN else carry_over(answers, fleet)
    if earlier and earlier.fleet is fleet and earlier.answers is answers:
        links = earlier
    else:
        links = Links(fleet, answers, earlier)
    plan = make_plan(links, stored, policy, replace(history, enforced_by_cortex=context.enforced_by_cortex))
    judged_by = stored if context.observing else plan.reservations
    unstored = frozenset(r.target for r in judged_by) - {r.target for r in stored}
    return judge(links, plan, judged_by, replace(context, freezes=plan.freezes, unstored=unstored))


def judge(
    links: Links,
    plan: Plan,
    stored: Sequence[Reservation],
    context: JudgeContext,
    planned_at: float | None = None,
    earlier: Judgement | None = None,
    checkpoint: Callable[[], None] = carry_on,
) -> Judgement:
    """Judge the fleet in `links`, which may be newer than the plan, by the reservations in `stored`.

    Given an `earlier` judgement of the same hosts, the report is an interim one. It takes the slow parts from there:
    the drains, and the verdicts on the running hosts that had no ready spare and still have none.
    The `checkpoint` is called often during those parts, and may raise to end the work.
    """
    fleet, domains = links.fleet, links.domains(plan.policy)
    context = _as_cortex_has_shown(context, links.answers, stored)
    planned = () if context.observing else plan.reservations
    cover = Cover(links, stored, planned, context.drain_progress, context.now, maintenance_waits(links, plan))
    recoveries = context.recoveries(links, cover)
    if needed_as_room := recoveries.needed_as_room():
        cover = cover.without(needed_as_room)
        recoveries = context.recoveries(links, cover)
    situation = situation_of(links, plan, cover, enforced_by_cortex=context.enforced_by_cortex)
    scheduled = earlier.schedule.cut_to(links, situation) if earlier else schedule(links, situation, checkpoint)
    drains = Drains(links, plan, situation, scheduled, context.freezes)
    host_judge = HostJudge(links, plan, cover, recoveries, drains.fitting, context)
    sharing = Sharing(links, plan.partitions, cover)
    kept = host_judge.still_uncovered(earlier.report.hosts, earlier.links) if earlier else {}
    hosts = {}
    for i, host in enumerate(links.hosts):
        checkpoint()
        hosts[host.name] = kept.get(i) or host_judge.verdict(i)
    ids, member_of = {p.id: p.id for p in plan.partitions}, {name: v.partition for name, v in hosts.items()}
    spares = tuple(
        _spare(links, plan, cover, sharing, r, member_of.get(r.target) or ids.get(r.partition), context) for r in stored
    )
    by_partition: dict[str | None, list[Spare]] = {}
    for spare in spares:
        by_partition.setdefault(spare.partition, []).append(spare)

    slots = context.slots or fleet.slots
    slot_zones = [fleet.hosts[slot.host].zone if slot.host in fleet.hosts else slot.zone for slot in slots]
    zones = {}
    for zone in sorted({*links.zones, *context.freezes, *slot_zones, *(spare.zone for spare in spares)}):
        freeze = context.freezes.get(zone)
        zones[zone] = _coverage(
            [fleet.hosts[name] for name in links.index.names_of(links.zones.get(zone, 0))],
            hosts,
            [spare for spare in spares if spare.zone == zone],
            [slot for slot, own in zip(slots, slot_zones, strict=True) if own == zone],
            freeze.detail if freeze else None,
            recoveries.headroom(links.zones.get(zone, 0), hosts),
        )
    tolerated = tolerances(links, plan.partitions, cover.protects, hosts)
    later = drains.tolerances(cover, tolerated)
    report = Report(
        partitions=tuple(
            _partition(links, p, hosts, by_partition.get(p.id, []), sharing, (tolerated[p.id], later[p.id]))
            for p in plan.partitions
        ),
        reservations=tuple(
            PlannedReservation(
                name=r.name, target_host=r.target, source_hosts=r.sources, partition_description=r.description
            )
            for r in plan.reservations
        ),
        hosts=hosts,
        pools=judge_pools(links, plan.policy, domains),
        frozen=freeze_sentence(context.freezes),
        spares=spares,
        drains=tuple(drains.each(context.drain_progress)),
        total=_coverage(links.hosts, hosts, spares, slots, None, None),
        zones=zones,
        scheduler=links.answers.scheduler,
        warnings=(
            *fleet.warnings,
            *context.warnings,
            *maintenance_warnings(links, plan),
            *unused_label(links, plan.policy, domains),
            *([APPROXIMATE] if plan.approximate else []),
            *([INTERIM] if earlier else []),
        ),
        planned_at=planned_at,
        domains=judge_domains(links, cover, domains, plan.policy.failure_domain_label),
        bookings=tuple(_bookings(plan, spares)),
        flapping=tuple(sorted(plan.history.flapping & hosts.keys())),
        after_drains=drains.afterwards(hosts),
        maintenance=in_maintenance(links, plan, hosts),
        paused_until=plan.history.paused_until,
        cover=plan.policy.cover,
        wants_spares=links.quotas.of(union(links.zones.values()), plan.policy).wants_spares,
        no_spare_wanted=links.index.names_of(links.quotas.exempt(union(links.zones.values()), plan.policy)),
    )
    return Judgement(audited(report, links, cover, plan.history), links, cover, plan, context, scheduled)


def _as_cortex_has_shown(context: JudgeContext, answers: Answers, stored: Sequence[Reservation]) -> JudgeContext:
    if not context.enforced_by_cortex:
        return context
    if not answers.enforced(context.enforced_by_cortex):
        return replace(context, enforced_by_cortex=False, warnings=(*context.warnings, NOT_HELD))
    if stored and answers.hold_unchecked and HOLD_UNCHECKED not in context.warnings:
        return replace(context, warnings=(*context.warnings, HOLD_UNCHECKED))
    return context


def _spare(
    links: Links,
    plan: Plan,
    cover: Cover,
    sharing: Sharing,
    reservation: Reservation,
    partition: str | None,
    context: JudgeContext,
) -> Spare:
    name = reservation.target
    host, domains = links.fleet.hosts.get(name), links.domains(plan.policy)
    due = in_due_phase(reservation, links.fleet)
    # Bad news shows at once; `active` only once the store has it.
    shown = reservation if due.phase is Phase.ACTIVE else due
    return Spare(
        host=name,
        reservation=reservation.name,
        zone=host.zone if host else reservation.zone,
        partition=partition,
        phase=shown.phase,
        ready=shown.phase is Phase.ACTIVE and has(cover.ready, links.index.position[name]),
        needed_by=cover.needed_by.get(name),
        vms=len(links.fleet.vms.get(name, ())),
        sources=len(reservation.sources),
        capacity=_sum([host.capacity if host else reservation.resources]),
        since=shown.since,
        held=context.enforced_by_cortex or (host is not None and host.disabled_by_us),
        surplus=name in plan.surplus,
        owned=reservation.owned,
        domain=(domains.of[links.index.position[name]] if host else reservation.domain) or None,
        misplaced=misplacement(links, plan, domains, name),
        booking=next(
            (d.booking.id for d in plan.history.demands if d.open and name in plan.allotments[d.booking.id].hosts), None
        ),
        lent_to=sharing.lent_to(name),
    )


def _bookings(plan: Plan, spares: Sequence[Spare]) -> Iterator[BookingReport]:
    ready = Counter(spare.booking for spare in spares if spare.ready)
    for demand in plan.history.demands:
        booking = demand.booking
        yield report_booking(booking, plan.allotments[booking.id], started=demand.started, ready=ready[booking.id])


def _partition(
    links: Links,
    partition: Partition,
    hosts: Mapping[str, HostVerdict],
    spares: Sequence[Spare],
    sharing: Sharing,
    tolerates: tuple[int, int],
) -> PartitionReport:
    """`tolerates` has the figures for now and for after the drains."""
    present = [links.index.position[name] for name in partition.hosts if name in hosts]
    running = [(i, hosts[links.hosts[i].name]) for i in present if has(links.up, i)]
    working = [i for i, verdict in running if verdict.status is not Status.SPARE]
    return PartitionReport(
        id=partition.id,
        hosts=partition.hosts,
        targets=partition.targets,
        description=partition.description,
        tolerates=tolerates[0],
        tolerates_after_drains=tolerates[1],
        borrowed=sharing.borrowed_by(partition),
        shares_with=sharing.shares_with(partition),
        zone=partition.zone,
        wanted_spares=partition.wanted,
        spares=_phases(spares),
        reserved=_sum(spare.capacity for spare in spares),
        free={r: sum(max(0, links.hosts[i].room(r) - links.workloads[i].load[r]) for i in working) for r in _RESOURCES},
    )


def _coverage(
    hosts: Sequence[Host],
    verdicts: Mapping[str, HostVerdict],
    spares: Sequence[Spare],
    slots: Sequence[Slot],
    frozen: str | None,
    room: Headroom | None,
) -> Coverage:
    host_counts, vm_counts = dict.fromkeys(Status, 0), dict.fromkeys(Status, 0)
    own = [verdicts[host.name] for host in hosts]
    recoveries = Counter([verdict.recovery for verdict in own])
    for verdict in own:
        host_counts[verdict.status] += 1
        vm_counts[verdict.status] += verdict.vms
    return Coverage(
        hosts=host_counts,
        vms=vm_counts,
        protected_vms=sum([verdict.protected_vms for verdict in own]),
        recoverable_vms=sum([verdict.recoverable_vms for verdict in own]),
        unplaced_vms=sum([len(verdict.unplaced_vms) for verdict in own]),
        caveat_vms=sum([verdict.caveat_vms for verdict in own]),
        ignored_vms=sum([verdict.ignored_vms for verdict in own]),
        recoveries={recovery: recoveries[recovery] for recovery in Recovery},
        room=room,
        spares=_phases(spares),
        capacity=_sum(host.capacity for host in hosts if not host.excluded),
        reserved=_sum(spare.capacity for spare in spares),
        slots=len(slots),
        slot_capacity=_sum(slot.resources for slot in slots),
        frozen=frozen,
    )


def _phases(spares: Iterable[Spare]) -> dict[Phase, int]:
    counts = Counter(spare.phase for spare in spares)
    return {phase: counts[phase] for phase in Phase}


def _sum(capacities: Iterable[Resources]) -> dict[str, int]:
    every = list(capacities)
    return {resource: sum([capacity.get(resource, 0) for capacity in every]) for resource in _RESOURCES}
