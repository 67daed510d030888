"""Whether one host's VMs would come back, and its way through the five steps, told in sentences."""

from collections.abc import Iterator, Sequence

from sparehost.fit.assessment import Outlook
from sparehost.model.fleet import Fleet
from sparehost.model.hostset import has
from sparehost.model.units import MIB
from sparehost.report.details import HostDetail, Outcome, StepResult, VMDetail
from sparehost.report.reasons import STEPS, Reason
from sparehost.report.report import HostVerdict, PartitionReport, Recovery, Report, Spare, Status
from sparehost.text import counted, listed
from sparehost.verdict.judge import Judgement
from sparehost.verdict.pairs import differences
from sparehost.verdict.remedies import remedy


def tell(judgement: Judgement, name: str) -> HostDetail:
    report, links, cover, *_ = judgement
    recoveries = judgement.recoveries()
    position, verdict, host = links.index.position[name], report.hosts[name], links.fleet.hosts[name]
    spares = tuple(spare for spare in report.spares if has(cover.sources[spare.reservation], position))
    own = next((spare for spare in report.spares if spare.host == name), None)
    ready = [links.hosts[spare].name for spare, hosts in cover.protects.items() if has(hosts, position)]
    if (chosen := recoveries.spare_for(position)) is not None:
        ready.sort(key=lambda spare: spare != links.hosts[chosen].name)
    partition = next((p for p in report.partitions if p.id == verdict.partition), None)
    awaited = {spare.host for spare in spares} if verdict.reason is Reason.SPARE_NOT_EMPTY else {name}
    # Any one of its spares will do, so a drain that fits matters more than one that is blocked.
    drains = (drain for drain in report.drains if drain.spare in awaited)
    drain = min(drains, key=lambda drain: (not drain.fits, drain.spare != verdict.peer), default=None)
    peer = links.fleet.hosts.get(verdict.peer or "")
    domain = next((key for key, own in report.domains.items() if name in own.hosts), None)
    texts = {
        1: _links_text(judgement, position),
        2: _group_text(judgement, position, partition),
        3: _partition_text(partition, spares),
        4: _pick_text(name, partition, spares, own),
        5: _ready_text(verdict, ready, own) + (f" {drain.progress}" if drain and drain.progress else ""),
    }
    outlook = recoveries.outlook(position, covered=bool(verdict.ready_spares)) if verdict.recovery else None
    # Where no spare is wanted, to have none is no fault.
    peers = links.index.set_of(partition.hosts if partition else [name])
    seeks_spare = links.quotas.of(peers, judgement.plan.policy).wants_spares or bool(spares or own)
    return HostDetail(
        name=name,
        verdict=verdict,
        headline=_down_headline(links.fleet, name, verdict, own)
        or _headline(name, verdict, ready, own, seeks_spare=seeks_spare),
        steps=tuple(
            _step(step, text, verdict, own, bool(spares)) if seeks_spare else _skipped(step)
            for step, text in texts.items()
        ),
        remedy=remedy(judgement, name, drain, seeks_spare=seeks_spare),
        peer_differences=differences(host, peer)
        if peer and (seeks_spare or verdict.reason is Reason.VM_HAS_NO_TARGET)
        else (),
        spares=spares,
        reservation=own,
        vms=_vms(judgement, name, outlook or Outlook({}, {}, {}, proven=True)),
        capacity=dict(host.capacity),
        load=dict(links.workloads[position].load),
        traits=tuple(sorted(host.traits)),
        aggregates=tuple(aggregate.name for aggregate in host.aggregates),
        labels=dict(host.labels),
        domain=domain,
        masakari=report.masakari.hosts.get(name) if report.masakari else None,
        masakari_findings=report.masakari.findings_for(name) if report.masakari else (),
        self_reliant=domain is not None and name in report.domains[domain].self_reliant,
        domain_notes=tuple(_domain_notes(report, name, domain, ready, own)),
        flapping=name in report.flapping,
        recovery_headline=_recovery_headline(verdict, outlook) if outlook else None,
        rules=host.treatment.notes,
        room_warning=_room_warning(name, verdict, [links.index.names[i] for i in recoveries.sending_to(position)]),
    )


def _room_warning(name: str, verdict: HostVerdict, senders: Sequence[str]) -> str | None:
    if not senders or verdict.recovery in (None, Recovery.SPARE):
        return None
    return (
        f"VMs that are down on {listed(senders)} are to go to {name}. "
        "If that host fails too, they need other room, and more VMs may stay down. A simulation counts both."
    )


def _domain_notes(
    report: Report, name: str, domain: str | None, ready: Sequence[str], own: Spare | None
) -> Iterator[str]:
    if domain is None:
        if report.domains:
            yield "It is in no failure domain, so it is not known which hosts would fail with it."
    elif name in report.domains[domain].self_reliant:
        yield f"It is in {domain}, and so are all its ready spares. If all of {domain} fails, it has no spare."
    else:
        yield f"It is in {domain}."
        # A spare without a domain may well stand in the same rack.
        elsewhere = [s.host for s in report.spares if s.domain not in (None, domain) and s.host in ready]
        if elsewhere and report.hosts[name].protected_vms:
            yield f"It has a ready spare in another domain: {listed(elsewhere)}."
    if own is not None and own.misplaced:
        yield f"As a spare it is misplaced. {own.misplaced}"
    elif domain is not None and report.domains[domain].unavailable:
        yield f"That domain is unavailable, and gets no spares: {report.domains[domain].unavailable}"


def _step(step: int, text: str, verdict: HostVerdict, own: Spare | None, has_spares: bool) -> StepResult:
    outcome = Outcome.PASSED
    if verdict.status is Status.EXCLUDED:
        outcome, text = Outcome.SKIPPED, ""
    elif step == verdict.step:
        outcome, text = Outcome.FAILED, verdict.evidence or ""
    elif verdict.step is not None and step > verdict.step:
        # A host with missing data keeps the spare that it had.
        outcome, text = Outcome.SKIPPED, text if has_spares and step > 3 else ""
    elif step == 5 and own is not None and not own.ready:
        outcome = Outcome.FAILED
    return StepResult(step=step, title=STEPS[step], outcome=outcome, text=text)


def _skipped(step: int) -> StepResult:
    return StepResult(step=step, title=STEPS[step], outcome=Outcome.SKIPPED, text="")


def _headline(name: str, verdict: HostVerdict, ready: Sequence[str], own: Spare | None, *, seeks_spare: bool) -> str:
    vms = counted(verdict.vms, "VM")
    match verdict.status:
        case Status.DOWN | Status.PROTECTED | Status.IDLE if verdict.ignored_vms and not verdict.vms:
            runs = "is down with" if verdict.status is Status.DOWN else "runs"
            return f"{name} {runs} only VMs that have `protect: false`, so sparehost would evacuate none."
        case Status.DOWN if verdict.landing:
            return f"{name} is down with {vms}. The spare {verdict.landing} is kept for its VMs."
        case Status.DOWN if not seeks_spare:
            return f"{name} is down with {vms}."
        case Status.UNPROTECTED if not seeks_spare:
            return f"{name} has no spare, because the settings ask for none."
        case Status.DOWN:
            return f"{name} is down with {vms}, and no spare can take its VMs."
        case Status.PROTECTED if not verdict.vms:
            return f"{name} runs no VMs. It is in a partition with a ready spare, so it is protected."
        case Status.PROTECTED:
            return f"{name} is protected: if it fails, the spare {ready[0]} can take its {vms}."
        case Status.PARTIAL:
            return f"{name} is only partly protected: {verdict.protected_vms} of its {vms} are sure to reach a spare."
        case Status.PENDING:
            return f"{name} is not protected yet: it has a spare for its {vms}, but that is not ready."
        case Status.UNPROTECTED:
            return f"{name} is not protected: if it fails, no spare can take its {vms}."
        case Status.SPARE:
            return f"{name} is a spare{', and ready' if own and own.ready else ', but not ready'}."
        case Status.IDLE:
            return f"{name} is idle: it runs no VMs, so nothing is at risk."
        case Status.EXCLUDED:
            return f"{name} is excluded on purpose, so it gets no spare and is never used as one."


def _down_headline(fleet: Fleet, name: str, verdict: HostVerdict, own: Spare | None) -> str | None:
    """For a host that is down, if its status does not tell what has happened."""
    if not verdict.is_down:
        return None
    vms = [vm for vm in fleet.vms[name] if not vm.shadow]
    if vms and all(vm.abandoned for vm in vms):
        return f"{name} is down. Its VMs were being deleted, so none needs to be evacuated."
    if verdict.status is Status.DOWN:
        return None
    if vms:
        return f"{name} is down with {counted(len(vms), 'VM')}. It is excluded, so sparehost has kept no spare for it."
    if gone := list(fleet.evacuated.values()).count(name):
        return f"{name} is down, and runs no VMs. Nova has evacuated {counted(gone, 'VM')} from it."
    return f"{name} is down, and runs no VMs." + (" It was a spare, and protects no host now." if own else "")


def _recovery_headline(verdict: HostVerdict, outlook: Outlook) -> str:
    vms, targets = counted(verdict.vms, "VM"), sorted(set(outlook.placements.values()))
    when = "If you evacuate it" if verdict.status is Status.DOWN else "If it fails now"
    if len(verdict.unplaced_vms) == verdict.vms:
        return f"{when}, its {vms} would stay down."
    if verdict.recovery is Recovery.UNKNOWN and not verdict.recoverable_vms:
        return f"{when}, it is not known whether its {vms} would come back."
    if verdict.recovery is Recovery.SHORT:
        return f"{when}, {len(verdict.unplaced_vms):,} of its {vms} would stay down."
    if verdict.recovery is Recovery.UNKNOWN:
        return f"{when}, {verdict.recoverable_vms:,} of its {vms} would come back. That is not known of the others."
    if verdict.recovery is Recovery.SPARE:
        return f"{when}, its {vms} would come back on the spare {targets[0]}."
    where = listed(targets) if len(targets) <= 2 else f"{len(targets):,} hosts"
    return f"{when}, its {vms} would come back in the free room of {where}. Nothing holds that room."


def _links_text(judgement: Judgement, position: int) -> str:
    links = judgement.links
    if not has(links.occupied, position):
        return "It runs no VMs, so the scheduler was not asked about it."
    targets = links.index.names_of(links.onto[position] & ~(1 << position))
    vms = counted(links.vm_count(position), "VM")
    where = f"{counted(len(targets), 'host')} ({listed(targets)})" if targets else "no host that is up"
    if stuck := links.workloads[position].not_evacuable:
        return f"By size and kind, it could fail over to {where}. But {len(stuck):,} of its {vms} would not arrive."
    return f"Its {vms} could move together to {where}."


def _group_text(judgement: Judgement, position: int, partition: PartitionReport | None) -> str:
    links = judgement.links
    if not has(links.up, position):
        return f"It is {links.hosts[position].state}, so it joins no group, but may use any spare that takes its VMs."
    if not has(links.occupied, position):
        return "It is empty, and could take any member of its group." if partition else "It is empty, and in no group."
    if peers := links.index.names_of(links.mutual[position] & ~(1 << position)):
        return f"It is interchangeable with {counted(len(peers), 'host')} with VMs ({listed(peers)})."
    empty = ", but an empty host could take its VMs" if links.onto[position] & links.empty else ""
    return f"No host with VMs is interchangeable with it{empty}."


def _partition_text(partition: PartitionReport | None, spares: Sequence[Spare]) -> str:
    if partition is not None:
        return f"It is one of {len(partition.hosts)} hosts in partition {partition.id} ({partition.description})."
    return f"It is in no partition{', but a spare is still reserved for it' if spares else ''}."


def _pick_text(name: str, partition: PartitionReport | None, spares: Sequence[Spare], own: Spare | None) -> str:
    if own is not None:
        surplus = " It is no longer needed, and will be released." if own.surplus else ""
        booked = f" It belongs to the booking {own.booking}." if own.booking else ""
        return f"It was picked as a spare for {counted(own.sources, 'host')}.{booked}{surplus}"
    if partition is not None and partition.targets:
        targets = [f"{target} itself" if target == name else target for target in partition.targets]
        return f"The partition wants {counted(partition.wanted_spares, 'spare')}, and reserves {listed(targets)}."
    if partition is not None and partition.borrowed:
        return f"The partition borrows {listed(partition.borrowed)}, and drains no spare of its own."
    return f"Reserved for it: {listed([spare.host for spare in spares]) or 'no spare'}."


def _ready_text(verdict: HostVerdict, ready: Sequence[str], own: Spare | None) -> str:
    if verdict.landing:
        return f"The spare {verdict.landing} is kept for it, and protects no other host meanwhile."
    if own is not None and not own.ready:
        if own.needed_by:
            return f"It is kept for the VMs of {own.needed_by}."
        if own.vms:
            cover = f"{listed(ready)} would take" if verdict.protected_vms else "no other spare would take all of"
            return f"It still runs {counted(own.vms, 'VM')}. If it failed now, {cover} them."
        return f"Its reservation is {own.phase}, and the host is {verdict.state}."
    if own is not None:
        return "It is reserved, up and empty."
    if not ready:
        return "None of its spares is ready."
    return f"{listed(ready)} {'is' if len(ready) == 1 else 'are'} reserved, up and empty."


def _vms(judgement: Judgement, name: str, outlook: Outlook) -> tuple[VMDetail, ...]:
    fleet, blocking = judgement.links.fleet, judgement.report.hosts[name].blocking_vms
    position = judgement.links.index.position[name]
    obstacles, caveats = (
        judgement.links.workloads[position].not_evacuable,
        judgement.links.workloads[position].caveats,
    )
    return tuple(
        VMDetail(
            id=vm.id,
            flavor=vm.kind.flavor.name if vm.kind else None,
            project=vm.kind.project if vm.kind else None,
            vcpus=vm.kind.flavor.vcpus if vm.kind else 0,
            memory=vm.kind.flavor.memory_mb * MIB if vm.kind else 0,
            state=vm.state,
            server_group=vm.group,
            blocking=vm.id in blocking,
            obstacle=obstacles.get(vm.id),
            destination=outlook.placements.get(vm.id),
            unplaced=outlook.unplaced.get(vm.id),
            unchecked=outlook.unchecked.get(vm.id),
            protect=vm.protect,
            priority=vm.priority,
            caveats=caveats.get(vm.id, ()),
            name=vm.name or None,
            project_name=fleet.project_names.get(vm.kind.project) if vm.kind else None,
            server_group_name=(fleet.groups[vm.group].name or None) if vm.group else None,
            rebuilding=vm.rebuilding,
            abandoned=vm.abandoned,
            passing=vm.shadow,
        )
        for vm in sorted(fleet.vms[name], key=lambda vm: (vm.id not in outlook.unplaced, vm.id not in blocking))
    )
