"""The answers of `simulate`, for a terminal."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from rich.text import Text

from sparehost.cli.terminal import FEW_ROWS, MOST_NAMES, Terminal, grouped, plain
from sparehost.model.names import named
from sparehost.model.units import format_amount
from sparehost.report.report import AfterDrains
from sparehost.report.whatif import Cost, Risk, Simulation, Sizing, WorstCases
from sparehost.text import counted

MOST_RISKS = 5

_COSTS: dict[str, Callable[[Cost], str]] = {
    "Spares": lambda cost: f"{cost.spares:,}",
    "CPUs": lambda cost: f"{cost.cpus:,}",
    "Memory": lambda cost: format_amount("memory", cost.memory),
    "Share of all memory": lambda cost: f"{cost.share:.1%}",
    "Drains": lambda cost: f"{cost.drains:,}",
    "Blocked": lambda cost: f"{cost.blocked_drains:,}",
    "Tolerates now": lambda cost: f"{cost.tolerates:,}",
    "After drains": lambda cost: f"{cost.tolerates_after_drains:,}",
}
_OF_PARTITIONS = ("Spares", "Drains", "Blocked", "Tolerates now", "After drains")
_IN_FULL = {"Blocked": "Drains that are blocked", "After drains": "Tolerates after the drains"}
_RESULTS: dict[str, Callable[[AfterDrains], int]] = {
    "Migrations": lambda after: after.migrations,
    "VMs protected after the drains": lambda after: after.protected_vms,
    "VMs that would then stay down": lambda after: after.unplaced_vms,
}


def print_answer(
    out: Terminal,
    simulation: Simulation,
    worst: WorstCases | None,
    sizing: Sizing | None,
    notes: Sequence[str],
    *,
    wants_spares: bool,
) -> None:
    for note in notes:
        out.say(note, "bold yellow")
    if sizing:
        _print_sizing(out, sizing)
    elif worst:
        _print_worst_cases(out, simulation, worst, wants_spares)
    else:
        _print_simulation(out, simulation, FEW_ROWS, wants_spares)


def _print_simulation(out: Terminal, simulation: Simulation, most: int, wants_spares: bool) -> None:
    out.say(simulation.summary, "bold")
    out.say()
    out.section("Would stay down", _by_reason(out, simulation, simulation.unplaced), most)
    out.section("Could not be checked", _by_reason(out, simulation, simulation.unchecked), most)
    rows = sorted(_host_rows(out, simulation, wants_spares), key=lambda row: (-row[2], row[0] in simulation.landings))
    out.table(("Host", "VMs", "Stay down", "Where its VMs go"), rows, most)
    targets = grouped((host, _named(simulation, vm)) for vm, host in simulation.placements.items())
    places = [f"To {host}: {out.names(vms, MOST_NAMES)}" for host, vms in targets.items()]
    out.section("In free room", places, MOST_RISKS)
    hit = [(name, loss) for name, loss in simulation.pools.items() if loss.lost or loss.already_down]
    pools = []
    for name, loss in sorted(hit, key=lambda item: (not item[1].exceeded, -item[1].lost)):
        limit, note = "" if loss.limit is None else loss.limit, plain("over its limit" if loss.exceeded else "", "red")
        pools.append(
            (named(name, loss.name), loss.members, loss.lost, loss.already_down, loss.unrecovered, limit, note)
        )
    out.table(("Pool", "Members", "Lost", "Down already", "Without spare", "Limit", "Note"), pools, most)
    if simulation.lost_spares:
        out.say(f"Spares that fail too: {out.names(simulation.lost_spares, MOST_NAMES)}.")
    if uncovered := simulation.uncovered:
        hosts = counted(len(uncovered), "host")
        out.say(f"Afterwards, {hosts} would have no ready spare: {out.names(uncovered, MOST_NAMES)}.", "yellow")
    for caveat in simulation.caveats:
        out.say(f"Caveat: {caveat}")
    if simulation.lost_spares or uncovered or simulation.caveats:
        out.say()


def _named(simulation: Simulation, vm: str) -> str:
    return named(vm, simulation.names.get(vm))


def _by_reason(out: Terminal, simulation: Simulation, reasons: Mapping[str, str]) -> list[str]:
    groups = grouped((reason, _named(simulation, vm)) for vm, reason in reasons.items())
    return [f"{out.names(vms, MOST_NAMES)}: {reason}." for reason, vms in groups.items()]


def _host_rows(out: Terminal, simulation: Simulation, wants_spares: bool) -> Iterator[tuple[str, int, int, Text]]:
    for host, count in simulation.vms.items():
        stranding, left_behind = simulation.stranded.get(host), simulation.left_behind.get(host, {})
        vms, notes = stranding.vms if stranding else left_behind, []
        if spare := simulation.landings.get(host):
            shared = simulation.shared.get(spare)
            notes += [f"To the spare {spare}" + (f", shared by {out.names(shared, MOST_NAMES)}." if shared else ".")]
        if left_behind:
            stuck = [f"{_named(simulation, vm)} ({obstacle})" for vm, obstacle in left_behind.items()]
            notes += [f"Left behind: {out.names(stuck, MOST_NAMES)}."]
        if unchecked := sum(vm in simulation.unchecked for vm in vms):
            notes += [f"{counted(unchecked, 'VM')} could not be checked, and may stay down."]
        if in_room := sum(vm in simulation.placements and vm not in simulation.unchecked for vm in vms):
            notes += [f"{counted(in_room, 'VM')} to free room."]
        if stranding and wants_spares:
            notes += [f"It gets no spare ({stranding.reason}). {stranding.evidence}"]
        name = f"{host} (down)" if host in simulation.already_down else host
        yield name, count, sum(vm in simulation.unplaced for vm in vms), plain(" ".join(notes))


def _print_worst_cases(out: Terminal, today: Simulation, worst: WorstCases, wants_spares: bool) -> None:
    if today.already_down:
        _print_simulation(out, today, MOST_RISKS, wants_spares)
    for noun, simulation, risks in (("host", worst.host, worst.hosts), ("domain", worst.domain, worst.domains)):
        if simulation is not None:
            out.say(f"The worst {noun} to lose is {risks[0].name}.", "bold")
            _print_simulation(out, simulation, MOST_RISKS, wants_spares)
            rows = [(r.name, r.vms, r.unplaced_vms, _risk_note(r, wants_spares)) for r in risks]
            headings = f"Worst {noun}s", "VMs", "More stay down" if today.unplaced else "Stay down", "Note"
            out.table(headings, rows if out.show_all else rows[:MOST_RISKS])
    if worst.host is None:
        out.say("No host is left that could fail.")
    if worst.domain is None:
        out.say("No host is in a failure domain. Name the host label for racks with --failure-domain-label.")


def _risk_note(risk: Risk, wants_spares: bool) -> str:
    stranded = risk.stranded_vms if wants_spares else 0
    notes = ((stranded, "VM", "without a spare"), (risk.exceeded_pools, "pool", "over the limit"))
    return ", ".join(f"{counted(count, noun)} {what}" for count, noun, what in notes if count > 0)


def _print_sizing(out: Terminal, sizing: Sizing) -> None:
    out.say(sizing.summary, "bold")
    if sizing.frozen:
        out.say(f"With these settings: {sizing.frozen}", "bold yellow")
    out.say()
    rows = [(_IN_FULL.get(name, name), shown(sizing.today), shown(sizing.proposed)) for name, shown in _COSTS.items()]
    if (old := sizing.today_after_drains) and (new := sizing.proposed_after_drains):
        rows += [(name, f"{count(old):,}", f"{count(new):,}") for name, count in _RESULTS.items()]
    out.table(("The whole fleet", "Today's settings", "Proposed"), rows, right=("Today's settings", "Proposed"))
    changed_first = sorted(sizing.partitions, key=lambda p: p.today == p.proposed)
    partitions = [(p.id, p.hosts, *_changes(p.today, p.proposed)) for p in changed_first]
    out.table(("Partition", "Hosts", *_OF_PARTITIONS), partitions, FEW_ROWS, right=_OF_PARTITIONS)
    out.say("Today's settings → proposed. Tolerates is how many hosts may fail at once, and each get a spare.", "dim")


def _changes(today: Cost | None, proposed: Cost) -> list[str]:
    pairs = ((_COSTS[name](today) if today else "none", _COSTS[name](proposed)) for name in _OF_PARTITIONS)
    return [new if old == new else f"{old} → {new}" for old, new in pairs]
