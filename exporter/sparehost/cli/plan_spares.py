"""The partitions and the spares of `plan`. One row stands for all the hosts that wait for the same spares."""

from collections.abc import Iterator, Mapping, Sequence

from sparehost.cli.terminal import FEW_ROWS, MOST_NAMES, Terminal, grouped
from sparehost.model.fleet import Fleet
from sparehost.model.names import named_vms
from sparehost.report.reasons import Reason
from sparehost.report.report import Drain, HostVerdict, PartitionReport, Report, Spare, Status
from sparehost.text import counted

MOST_PARTITIONS = 6


def waits_for_a_drain(verdict: HostVerdict) -> bool:
    return verdict.status is Status.PENDING and verdict.reason is Reason.SPARE_NOT_EMPTY


def print_spares(out: Terminal, report: Report, fleet: Fleet | None) -> None:
    drains, spares = {drain.spare: drain for drain in report.drains}, grouped((s.partition, s) for s in report.spares)
    rows = []
    for p in sorted(report.partitions, key=lambda p: (p.tolerates_after_drains, p.tolerates, -len(p.hosts))):
        waiting = sum(waits_for_a_drain(report.hosts[name]) for name in p.hosts if name in report.hosts)
        kind = [f"{p.description}."] if len(report.partitions) > 1 else []
        notes = [*kind, *_notes(out, p, spares.get(p.id, []), drains, waiting)]
        rows.append((p.id, len(p.hosts), len(p.targets), p.tolerates, p.tolerates_after_drains, " ".join(notes)))
    out.table(("Partition", "Hosts", "Spares", "Tolerates now", "After drains", "Note"), rows, MOST_PARTITIONS)
    if not rows:
        out.say("There is no partition: no two hosts are interchangeable.")
        out.say()
    listed = report.spares if out.show_all else spares.get(None, [])
    rows_of_spares = [(s.host, s.partition or "none", _state(out, s, drains.get(s.host), fleet)) for s in listed]
    out.table(("Spare", "Partition", "State"), rows_of_spares, FEW_ROWS)


def _notes(
    out: Terminal, partition: PartitionReport, spares: Sequence[Spare], drains: Mapping[str, Drain], waiting: int
) -> Iterator[str]:
    if ready := [spare.host for spare in spares if spare.ready]:
        yield f"Ready: {out.names(ready, MOST_NAMES)}."
    yield from (f"{spare.host} is kept for {spare.needed_by}." for spare in spares if spare.needed_by)
    own = [drains[spare.host] for spare in spares if spare.host in drains]
    fitting, blocked = [drain for drain in own if drain.fits], [drain for drain in own if not drain.fits]
    waiters = f"{counted(waiting, 'host')} {'waits' if waiting == 1 else 'wait'}"
    if fitting:
        names, moves = out.names([drain.spare for drain in fitting], MOST_NAMES), sum(d.vms for d in fitting)
        lead = f"{waiters} for" if waiting else "Still to empty:"
        yield f"{lead} {names} ({counted(moves, 'migration')})."
    if blocked:
        first = f"{waiters} for {blocked[0].spare}, which" if waiting and not fitting else blocked[0].spare
        yield f"{first} cannot be emptied because {blocked[0].obstacle}."
    if blocked[1:]:
        yield f"Nor can {counted(len(blocked) - 1, 'other spare')}."
    if partition.borrowed:
        verb = f"{waiters} for the borrowed" if waiting and not own else "It borrows"
        yield f"{verb} {out.names(partition.borrowed, MOST_NAMES)}."
    elif waiting and not own:
        yield f"{waiters} for a spare outside it."
    if partition.shares_with:
        yield f"It shares spares with {out.names(partition.shares_with, MOST_NAMES)}."


def _state(out: Terminal, spare: Spare, drain: Drain | None, fleet: Fleet | None) -> str:
    if drain and drain.obstacle:
        state = f"It cannot be emptied because {drain.obstacle}."
    elif drain:
        vms = named_vms([m.vm for m in drain.migrations], fleet.vms[spare.host] if fleet else ())
        moves = [f"{vm} to {m.to}{'' if m.live else ' (cold)'}" for vm, m in zip(vms, drain.migrations, strict=True)]
        state = f"Migrate {out.names(moves, MOST_NAMES)}."
    elif spare.needed_by:
        state = f"Kept for {spare.needed_by}."
    else:
        state = "Ready." if spare.ready else f"Not ready: its reservation is {spare.phase}."
    if not spare.lent_to:
        return state
    return f"{state} It {'also covers' if spare.partition else 'covers'} {out.names(spare.lent_to, MOST_NAMES)}."
