"""The search for advice: from cheap actions to dear ones, each zone and cell by itself."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.advice import wording
from sparehost.advice.holes import mend
from sparehost.advice.order import in_best_order, price
from sparehost.advice.pools import spread
from sparehost.advice.purchases import Method, check_models, covered_by, saved_by, with_purchases
from sparehost.advice.scene import Ground, Proposal, Scene
from sparehost.advice.settings import settings_to_try
from sparehost.advice.spares import protect
from sparehost.advice.stage import Stage, figures
from sparehost.model.fleet import HostState, VMState
from sparehost.model.hostset import members
from sparehost.model.policy import CoverKind, SchedulerKind
from sparehost.model.vms import never_evacuated
from sparehost.report.advice import Action, Add, Advice, Goal, Migrate, Purchase, Resume
from sparehost.report.advice_words import VERBS
from sparehost.verdict.judge import Judgement

MOST_ROUNDS = 3
"""How often a search starts again after the evaluation has refused a proposal."""

_METHODS = {
    Goal.RECOVERY: Method(mend, lambda scene: scene.unplaced, saved_by),
    Goal.PROTECTION: Method(protect, lambda scene: scene.unprotected, covered_by),
}


class Wish(NamedTuple):
    goal: Goal = Goal.RECOVERY
    models: tuple[str, ...] = ()
    """Hosts like these can still be bought. Without any, a host like each one can."""
    buy: bool = True
    """False to advise no new host."""


def advise(today: Judgement, wish: Wish, go_on: Callable[[Advice], bool] = lambda so_far: True) -> Advice:
    """`go_on` gets the advice so far, often. Once it says False, what has been found is evaluated and returned."""
    check_models(today.links, wish.models)
    return _Search(Stage.of(today), wish, go_on).run()


class _Search:
    def __init__(self, stage: Stage, wish: Wish, go_on: Callable[[Advice], bool]) -> None:
        self._stage = stage
        self._wish = wish
        self._go_on = go_on
        self._stopped = False
        self._banned: set[str] = set()
        self._so_far = stage.groups, self._advice(complete=False)

    def run(self) -> Advice:
        self._resume()
        self._commit(
            [mend(scene) for scene in self._scenes(self._stage) if scene.short.keys() & members(scene.links.down)]
        )
        if self._wish.goal is Goal.PROTECTION:
            self._pursue(Goal.PROTECTION)
        self._pursue(Goal.RECOVERY)
        self._spread_pools()
        return self._advice(complete=not self._stopped)

    def _has_time(self) -> bool:
        if self._so_far[0] is not self._stage.groups:
            self._so_far = self._stage.groups, self._advice(complete=False)
        self._stopped = self._stopped or not self._go_on(self._so_far[1])
        return not self._stopped

    def _resume(self) -> None:
        fleet, frozen = self._stage.judgement.links.fleet, self._stage.judgement.plan.freezes
        actions = [
            Resume(vm=vm.id, vm_name=vm.name, host=name, state=vm.state)
            for name, host in fleet.hosts.items()
            if not (host.excluded or host.state is HostState.DOWN or host.service_down or host.zone in frozen)
            for vm in fleet.vms[name]
            if vm.state in VERBS
            and vm.protect
            and not (vm.shadow or never_evacuated([replace(vm, state=VMState.ACTIVE)], fleet.groups))
        ]
        # Whether it runs after its resize is confirmed is not known, so neither is how it would migrate.
        self._banned |= {action.vm for action in actions if action.state is VMState.RESIZED}
        if actions:
            self._stage = self._stage.then(actions) or self._stage

    def _pursue(self, goal: Goal) -> None:
        for _ in range(MOST_ROUNDS):
            if not (any(map(_METHODS[goal].lack, self._scenes(self._stage))) and self._has_time()):
                return
            stage, ends = self._best_plan(goal)
            self._stage = stage
            if self._commit(ends, before_purchases=self._spread_pools):
                return

    def _best_plan(self, goal: Goal) -> tuple[Stage, list[Scene]]:
        """With today's settings or with others, whichever needs the least."""
        method, plans = _METHODS[goal], []
        sharing = False
        for stage, fewer_spares in settings_to_try(self._stage, goal):
            if sharing and stage.judgement.plan.policy.cover is CoverKind.MUTUAL:
                continue  # That would need a spare for each size of host.
            taken = set(stage.judgement.links.fleet.hosts)
            ends = [self._plan(scene, goal, taken) if method.lack(scene) else scene for scene in self._scenes(stage)]
            lack, (hosts, moves) = sum(map(method.lack, ends)), (sum(end.cost[n] for end in ends) for n in (0, 1))
            plans.append(((lack, hosts, fewer_spares, moves, len(stage.pending)), stage, ends))
            sharing = goal is Goal.PROTECTION and bool(stage.pending) and any(end.borrows for end in ends)
        return min(plans, key=lambda plan: plan[0])[1:]

    def _plan(self, scene: Scene, goal: Goal, taken: set[str]) -> Scene:
        method, wish = _METHODS[goal], self._wish
        end = with_purchases(scene, method, wish.models, taken) if wish.buy else method.migrate(scene)
        return in_best_order(scene, end, method.lack)

    def _spread_pools(self) -> None:
        violated = {name: pool for name, pool in self._stage.judgement.report.pools.items() if pool.violated}
        for place in self._places(self._stage) if violated else ():
            self._commit([spread(self._scene(self._stage, place), violated)])

    def _places(self, stage: Stage) -> list[tuple[str, str]]:
        judgement = stage.judgement
        return [place for place in judgement.links.cells if not judgement.report.zones[place[0]].frozen]

    def _scenes(self, stage: Stage) -> list[Scene]:
        return [self._scene(stage, place) for place in self._places(stage)]

    def _scene(self, stage: Stage, place: tuple[str, str]) -> Scene:
        """A spare that is only planned, and still runs VMs, is a host like any other."""
        _, links, cover, plan, context, _ = stage.judgement
        spares = [
            r
            for r in cover.stored
            if context.enforced_by_cortex or r.target not in context.unstored or not links.fleet.vms[r.target]
        ]
        ground = Ground(place, plan.policy, plan.history, context, frozenset(self._banned), self._has_time)
        return Scene(ground, links, tuple(spares))

    def _commit(self, ends: Sequence[Scene], before_purchases: Callable[[], None] | None = None) -> bool:
        """Evaluate each scene's proposals in their order, the best for its cost first. False if any was dropped."""
        queue = [(price(end.proposals[0]), n, end.proposals) for n, end in enumerate(ends) if end.proposals]
        heapq.heapify(queue)
        whole = True
        while queue:
            _, number, proposals = heapq.heappop(queue)
            # A new host changes where the VMs of a down host go, and only an evaluation shows whom that hurts.
            if not (self._has_time() or (self._stage.judgement.links.down and any(end.cost[0] for end in ends))):
                proposals = (_joined([*proposals, *(p for _, _, own in queue for p in own)]),)
                queue = []
            proposal = proposals[0]
            if before_purchases and isinstance(proposal.actions[0], Add) and not self._stage.pending:
                groups, before_purchases = self._stage.groups, before_purchases()
                if self._stage.groups is not groups:
                    return False
            after = self._stage.then(proposal.actions)
            if after is None or after.pending:
                self._banned |= {
                    a.like if isinstance(a, Add) else a.vm for a in proposal.actions if isinstance(a, Add | Migrate)
                }
                whole = False
                continue
            self._stage, cover = after, after.judgement.cover
            if after.judgement.links.index.set_of(proposal.protected) & ~cover.protected:
                whole = False
            elif rest := proposals[1:]:
                heapq.heappush(queue, (price(rest[0]), number, rest))
        return whole

    def _advice(self, *, complete: bool) -> Advice:
        stage, wish = self._stage.settled(), self._wish
        before, after = figures(stage.start.report), figures(stage.judgement.report)
        no_purchase = "none of the models would help" if wish.models else "no new host would help"
        no_purchase = no_purchase if wish.buy else "new hosts were ruled out"
        unfixed = tuple(wording.unfixed(stage.judgement, wish.goal, no_purchase, complete=complete))
        vms = stage.start.report.total.judged_vms
        return Advice(
            goal=wish.goal,
            summary=wording.summary(wish.goal, vms, before, after, stage.groups, unfixed),
            vms=vms,
            before=before,
            after=after,
            actions=stage.actions,
            groups=stage.groups,
            shopping=tuple(_shopping(stage.judgement, stage.actions)),
            unfixed=unfixed,
            complete=complete or not unfixed,
        )


def _joined(proposals: Sequence[Proposal]) -> Proposal:
    return Proposal(tuple(action for own in proposals for action in own.actions), 0, ())


def _shopping(end: Judgement, actions: Sequence[Action]) -> Iterator[Purchase]:
    fleet = end.links.fleet
    bought = Counter((action.like, action.zone) for action in actions if isinstance(action, Add))
    flavors = {kind.flavor for kind in end.links.answers.accepted} if bought else set()
    asked = {key.rpartition(":")[2] for flavor in flavors for key, value in flavor.extra_specs if value == "required"}
    for (like, zone), number in bought.items():
        model = fleet.hosts[like]
        yield Purchase(
            count=number,
            like=like,
            zone=zone,
            capacity=dict(model.capacity),
            traits=tuple(sorted((model.traits | model.device_traits) & asked)),
            verified=end.links.answers.scheduler is SchedulerKind.BUILTIN,
        )
