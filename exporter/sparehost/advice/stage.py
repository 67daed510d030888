"""The whole fleet after the groups that were accepted. Every figure of the advice comes from here."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

from msgspec.structs import asdict, replace

from sparehost.advice.changes import changed
from sparehost.advice.commands import commands
from sparehost.advice.wording import given_up, summary_of_group
from sparehost.fit.links import Links
from sparehost.model.policy import CoverKind, Policy
from sparehost.model.reservation import Reservation
from sparehost.report.advice import Action, ActionCost, Add, Figures, Group, Migrate, Set
from sparehost.report.report import Recovery, Report
from sparehost.verdict.judge import Judgement, evaluate


@dataclass(frozen=True)
class Stage:
    start: Judgement
    stored: tuple[Reservation, ...]
    """What is really in the store. The user may do all the groups before the exporter has stored anything else."""
    judgement: Judgement
    """After the groups and the pending actions."""
    accepted: Judgement
    """After the groups."""
    groups: tuple[Group, ...] = ()
    pending: tuple[Action, ...] = ()
    """These gain nothing by themselves. They become part of the next group, or are dropped."""

    @classmethod
    def of(cls, today: Judgement) -> Self:
        stored = tuple(r for r in today.cover.stored if r.target not in today.context.unstored)
        if today.context.observing:
            today = _evaluated(today, today.links, stored, today.plan.policy)
        return cls(today, stored, today, today)

    @property
    def actions(self) -> tuple[Action, ...]:
        return tuple(action for group in self.groups for action in group.actions)

    def then(self, actions: Sequence[Action]) -> "Stage | None":
        """None if some host or pool would be worse off."""
        links, policy = changed(self.judgement.links, actions), with_settings(self.judgement.plan.policy, actions)
        after = _evaluated(self.start, links, self.stored, policy)
        told = (
            replace(a, gives_up=given_up(a.flag, self.judgement, after)) if isinstance(a, Set) else a for a in actions
        )
        pending = (*self.pending, *told)
        if _harms(self.judgement.report, after.report):
            return None
        old, new = asdict(figures(self.accepted.report)), asdict(figures(after.report))
        gain = Figures(**{name: new[name] - old[name] for name in new})
        if max(gain.protected_vms, gain.recoverable_vms, -gain.violated_pools) <= 0:
            return Stage(self.start, self.stored, after, self.accepted, self.groups, pending)
        return Stage(self.start, self.stored, after, after, (*self.groups, self._group(pending, after.report, gain)))

    def settled(self) -> "Stage":
        """Without the pending actions."""
        return Stage(self.start, self.stored, self.accepted, self.accepted, self.groups) if self.pending else self

    def _group(self, actions: tuple[Action, ...], after: Report, gain: Figures) -> Group:
        before, fleet = self.accepted.report, self.accepted.links.fleet
        sources = {action.source for action in actions if isinstance(action, Migrate)}
        helps = tuple(
            name
            for name, old in before.hosts.items()
            if (new := after.hosts[name]).vms - new.recoverable_vms < old.vms - old.recoverable_vms
            or (gain.protected_vms > 0 and new.vms - new.protected_vms < old.vms - old.protected_vms)
        )
        added = [action.name for action in self.actions if isinstance(action, Add)]
        draining = sources & self.start.context.drain_progress.keys()
        by_hand = [a for a in actions if not (isinstance(a, Migrate) and a.source in draining)]
        group = Group(
            summary="",
            actions=actions,
            commands=commands(by_hand, fleet, added),
            cost=ActionCost.of(actions),
            gain=gain,
            after=figures(after),
            helps=helps,
            pools=tuple(
                name for name, pool in before.pools.items() if pool.violated and not after.pools[name].violated
            ),
        )
        return replace(group, summary=summary_of_group(group, fleet, after, draining))


def figures(report: Report) -> Figures:
    return Figures(
        protected_vms=report.total.protected_vms,
        recoverable_vms=report.total.recoverable_vms,
        unplaced_vms=report.total.unplaced_vms,
        short_hosts=report.total.recoveries[Recovery.SHORT],
        violated_pools=sum(pool.violated for pool in report.pools.values()),
    )


def with_settings(policy: Policy, actions: Sequence[Action]) -> Policy:
    parsers = {"--cover": CoverKind, "--minimum": int, "--ratio": Fraction}
    settings = {a.flag.removeprefix("--"): parsers[a.flag](a.value) for a in actions if isinstance(a, Set)}
    return replace(policy, **settings)


def _evaluated(today: Judgement, links: Links, stored: Sequence[Reservation], policy: Policy) -> Judgement:
    history = today.plan.history
    if policy != today.plan.policy:
        # A change of settings releases surplus spares at once.
        history = replace(history, releasable=frozenset(links.fleet.hosts))
    context = replace(today.context, observing=False)
    return evaluate(links.fleet, links.answers, stored, policy, history, context, earlier=links)


def _harms(before: Report, after: Report) -> bool:
    if after.total.protected_vms < before.total.protected_vms:
        return True
    for name, new in after.hosts.items():
        old = before.hosts.get(name)
        if old and old.protected_vms and new.vms and not new.protected_vms:
            return True
        lost, doubted = (len(old.unplaced_vms), old.vms - old.recoverable_vms) if old and old.recovery else (0, 0)
        if new.recovery and (len(new.unplaced_vms) > lost or new.vms - new.recoverable_vms > doubted):
            return True
    return any(pool.violated and not before.pools[name].violated for name, pool in after.pools.items())
