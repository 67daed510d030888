"""The sentences of the advice."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from sparehost.model.fleet import Fleet, Obstacle
from sparehost.model.hostset import has
from sparehost.model.names import named, named_group
from sparehost.model.policy import CoverKind
from sparehost.model.vms import never_evacuated
from sparehost.report.advice import Action, ActionCost, Add, Figures, Goal, Group, Migrate, Resume, Set, Unfixed
from sparehost.report.advice_words import ASK_THE_OWNERS, VERBS, cost
from sparehost.report.report import Report, Status
from sparehost.text import counted, listed
from sparehost.verdict.judge import Judgement


def summary_of_group(group: Group, fleet: Fleet, after: Report, draining: Collection[str]) -> str:
    """`fleet` is the one before the group. sparehost itself empties the `draining` spares."""
    gain, gains = group.gain, []
    if gain.recoverable_vms > 0:
        gains.append(f"{counted(gain.recoverable_vms, 'more VM')} would come back")
    if gain.protected_vms > 0:
        gains.append(f"a spare protects {counted(gain.protected_vms, 'more VM')}")
    if group.pools:
        pools = listed([named_group(fleet, pool) for pool in group.pools])
        gains.append(
            f"the pools {pools} keep their limits" if group.pools[1:] else f"the pool {pools} keeps its limits"
        )
    deeds = listed(list(_deeds(group.actions, after, draining)), most=len(group.actions))
    sentence = f"{deeds[:1].upper()}{deeds[1:]}. Then {listed(gains)}."
    return f"{sentence} {ASK_THE_OWNERS}" if group.cost.resumes else sentence


def _deeds(actions: Sequence[Action], after: Report, draining: Collection[str]) -> Iterator[str]:
    yield from (f"set {a.flag} {a.value}" for a in actions if isinstance(a, Set))
    for state, verb in VERBS.items():
        if vms := [a for a in actions if isinstance(a, Resume) and a.state is state]:
            yield f"{verb} {_vms(vms)}"
    for (like, zone), number in Counter((a.like, a.zone) for a in actions if isinstance(a, Add)).items():
        yield f"add {counted(number, 'host')} like {like} to zone {zone}"
    moves = [a for a in actions if isinstance(a, Migrate) and a.source not in draining]
    sources = list(dict.fromkeys(move.source for move in moves))
    if draining:
        yield f"wait for sparehost to empty {listed(sorted(draining))}"
    if moves and not any(after.hosts[name].vms + after.hosts[name].ignored_vms for name in sources):
        yield f"empty {listed(sources)} with {counted(len(moves), 'migration')}"
    elif moves:
        yield f"migrate {_vms(moves)} off {listed(sources)}"


def _vms(actions: Sequence[Migrate | Resume]) -> str:
    return f"{len(actions):,} VMs" if actions[1:] else f"VM {named(actions[0].vm, actions[0].vm_name)}"


def given_up(flag: str, before: Judgement, after: Judgement) -> str:
    """What a setting costs, by the plans with and without it."""
    old, new = before.report, after.report
    sentences = []
    if flag == "--cover" and after.plan.policy.cover is CoverKind.ONE_WAY:
        sentences.append("Partitions then share spares, so one failure can leave several of them without a spare.")
    had, has_now = (Counter(r.zone for r in own.plan.reservations) for own in (before, after))
    for zone, lost in (had - has_now).most_common(1):
        left = had[zone] - lost
        sentences.append(
            f"The plan for zone {zone} then has {counted(left, 'spare')}, not {had[zone]:,}, "
            f"so spares take at most {counted(left, 'failure')} at once there."
        )
    tolerated = {host: p.tolerates_after_drains for p in new.partitions for host in p.hosts}
    fewer = [
        (p.tolerates_after_drains - least, p.id, least)
        for p in old.partitions
        if (least := min(tolerated.get(host, p.tolerates_after_drains) for host in p.hosts)) < p.tolerates_after_drains
    ]
    if fewer:
        drop, partition, least = max(fewer)
        others = f" The figure also falls for {counted(len(fewer) - 1, 'more partition')}." if fewer[1:] else ""
        sentences.append(
            f"After its drains, {partition} tolerates {counted(least, 'failure')} at once, not {least + drop}.{others}"
        )
    if more := (has_now - had).total() if flag == "--minimum" else 0:
        sentences.append(f"The plan then keeps {counted(more, 'more host')} empty.")
    return " ".join(sentences) or "Nothing today. A partition may get fewer spares as the cloud grows."


def summary(
    goal: Goal, vms: int, before: Figures, after: Figures, groups: Sequence[Group], unfixed: Sequence[Unfixed]
) -> str:
    fate = "would come back if their host failed" if goal is Goal.RECOVERY else "are protected by a spare"
    old, new = (f.recoverable_vms if goal is Goal.RECOVERY else f.protected_vms for f in (before, after))
    today = f"{old:,} of {counted(vms, 'VM')} {fate}"
    if not groups:
        return f"No action was found that helps: {today}." if unfixed else f"Nothing to do: {today}."
    results = [f"that becomes {new:,}"] if new != old else []
    if goal is Goal.PROTECTION and (saved := after.recoverable_vms - before.recoverable_vms):
        results.append(f"{counted(saved, 'more VM')} would come back")
    if mended := before.violated_pools - after.violated_pools:
        results.append(f"{counted(mended, 'more pool')} {'keeps its' if mended == 1 else 'keep their'} limits")
    total = cost(ActionCost.of([action for group in groups for action in group.actions]))
    first, *rest = results or ["that stays the same"]
    return f"Today {today}. With {total}, {first}." + (f" Also, {listed(rest)}." if rest else "")


def unfixed(end: Judgement, goal: Goal, no_purchase: str, *, complete: bool) -> Iterator[Unfixed]:
    """`no_purchase` says why no host is bought."""
    report, links = end.report, end.links
    not_found = f"No safe migrations were found, and {no_purchase}." if complete else "The time limit ended the search."
    found: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for position, (name, verdict) in enumerate(report.hosts.items()):
        if verdict.recovery is None:
            continue
        stuck = never_evacuated(links.vms_to_protect(position), links.fleet.groups) if verdict.unplaced_vms else {}
        for obstacle in stuck.values():
            found[_why_stuck(obstacle, down=verdict.status is Status.DOWN)][name] += 1
        frozen = report.zones[verdict.zone].frozen
        cause = f"Zone {verdict.zone} is frozen, so it gets no advice. See `sparehost plan`." if frozen else not_found
        left = len(verdict.unplaced_vms) - len(stuck)
        doubted = verdict.vms - verdict.recoverable_vms - len(verdict.unplaced_vms)
        if left > 0:
            found[f"They have no place to go. {cause}"][name] += left
        if doubted:
            found["It is not known whether they would come back. `sparehost explain HOST` says why."][name] += doubted
        exposed = verdict.recoverable_vms - verdict.protected_vms
        if goal is Goal.PROTECTION and exposed > 0 and name not in report.no_spare_wanted:
            down = "Their host is down. Evacuate it, and ask for advice again."
            found[down if has(links.down, position) else f"They would come back, but have no spare. {cause}"][name] += (
                exposed
            )
    for reason, hosts in sorted(found.items(), key=lambda item: -item[1].total()):
        yield Unfixed(reason=reason, hosts=tuple(hosts), vms=hosts.total())
    for name, pool in report.pools.items():
        if pool.violated:
            cause = "No safe migrations were found that end this." if complete else not_found
            yield Unfixed(reason=f"{pool.explanation} {cause}" if pool.host_limit else pool.explanation, pool=name)


def _why_stuck(obstacle: str, *, down: bool) -> str:
    if obstacle == Obstacle.LOCAL_DISKS:
        remedy = "Move their data onto volumes, or give them `protect: false`."
        return f"An evacuation would lose their local disks. {'Repair the host to keep them.' if down else remedy}"
    return f"Nova does not evacuate them ({obstacle}), however much room there is."
