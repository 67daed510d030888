"""What planned maintenance means for the report: who is away, and who waits for their return."""

from collections.abc import Iterator, Mapping

from sparehost.fit.links import Links
from sparehost.model.fleet import HostState
from sparehost.model.hostset import HostSet, has
from sparehost.model.maintenance import Absence
from sparehost.model.plan import Plan
from sparehost.report.maintenance import HostInMaintenance, done_command
from sparehost.report.reasons import Reason
from sparehost.report.report import HostVerdict, Recovery
from sparehost.text import timestamp
from sparehost.verdict.pairs import Finding


def maintenance_waits(links: Links, plan: Plan) -> Iterator[tuple[Finding, HostSet]]:
    for absence in plan.history.maintenance:
        host, spare = absence.host, absence.record.spare
        hosts = links.index.set_of([host, *plan.waiting_for(absence)])
        if absence.waiting and host in links.fleet.hosts and links.quotas.of(hosts, plan.policy).wants_spares:
            lent = f", and the spare {spare} is lent for its VMs" if spare not in (None, host) else ""
            is_barred = has(links.quotas.never, links.index.position[host])
            evidence = (
                f"{host} is in maintenance since {timestamp(absence.record.since)}{lent}. "
                f"{'Another host is drained' if is_barred else 'It becomes the spare'} after {done_command(host)}."
            )
            finding = Finding(Reason.MAINTENANCE, evidence, f"maintenance of {host}", peer=host)
            yield finding, hosts


def in_maintenance(links: Links, plan: Plan, verdicts: Mapping[str, HostVerdict]) -> tuple[HostInMaintenance, ...]:
    """A host that has been returned is listed until the inventory shows that."""
    return tuple(
        HostInMaintenance(
            host=host.name,
            zone=host.zone,
            since=absence.record.since,
            due_at=absence.due_at,
            overdue=absence.overdue,
            vms=links.vm_count(links.index.position[host.name]),
            spare=absence.record.spare,
            exposed=(exposed := () if absence.overdue else _exposed(absence, plan, verdicts)),
            blocked={name: count for name in exposed if (count := _blocked(links, name, verdicts[name]))},
            partitions=tuple(p.id for p in plan.partitions if not set(absence.waiting).isdisjoint(p.hosts)),
            warning=_overdue(absence) if absence.overdue else None,
        )
        for absence in sorted(plan.history.maintenance, key=lambda absence: absence.host)
        if (host := links.fleet.hosts.get(absence.host)) and not (absence.returning and host.state is HostState.UP)
    )


def maintenance_warnings(links: Links, plan: Plan) -> Iterator[str]:
    for absence in plan.history.maintenance:
        name, done = absence.host, done_command(absence.host)
        if absence.is_overridden(links.fleet):
            yield f"{name} is in maintenance, but someone has enabled it. If the work is over, run {done}."
        elif absence.overdue:
            yield _overdue(absence)
        elif not absence.returning and name not in links.fleet.hosts:
            yield f"{name} is in maintenance, but not in the inventory. If it is gone for good, run {done}."


def _overdue(absence: Absence) -> str:
    return (
        f"{absence.host} has been in maintenance since {timestamp(absence.record.since)}, which is longer than "
        "--maintenance-limit. Its partition no longer waits for it. "
        f"When it is back, run {done_command(absence.host)}."
    )


def _blocked(links: Links, host: str, verdict: HostVerdict) -> int:
    obstacles = links.workloads[links.index.position[host]].not_evacuable
    return sum(vm in obstacles for vm in verdict.unplaced_vms)


def _exposed(absence: Absence, plan: Plan, verdicts: Mapping[str, HostVerdict]) -> tuple[str, ...]:
    """A host that is down is never among them. Without a lent spare, a host had no ready one before either."""
    record = absence.record
    waiting = {record.host, *plan.waiting_for(absence)} if record.spare else set()
    uncovered = {name for name in waiting if name in verdicts and verdicts[name].reason is Reason.MAINTENANCE}
    short = {name for name in record.short if name in verdicts and verdicts[name].recovery is Recovery.SHORT}
    return tuple(sorted(name for name in uncovered | short if verdicts[name].state is not HostState.DOWN))
