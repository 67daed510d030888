"""One zone and cell after some actions, and the migrations that are safe in it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sparehost.advice.changes import changed, migration
from sparehost.fit.assessment import Assessment
from sparehost.fit.destinations import LIVE_STATES
from sparehost.fit.links import Links
from sparehost.fit.packer import Packer, largest_first
from sparehost.fit.search import Moves, search, targets_of
from sparehost.model.fleet import VM, VMState
from sparehost.model.hostset import HostSet, has, members, set_of, union
from sparehost.model.lifecycle import in_due_phase
from sparehost.model.plan import History
from sparehost.model.policy import CoverKind, Policy
from sparehost.model.reservation import Phase, Reservation, reservation_name
from sparehost.report.advice import Action, Add, Migrate
from sparehost.verdict.cover import Cover
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.recovery import Recoveries

MOST_RETRIES = 12
"""How often one relocation starts anew after a migration was refused."""
MOST_SEARCHED_VMS, SEARCH_STEPS = 10, 200
FEW_MOVES = 3


class Ground(NamedTuple):
    """What stays the same in all the scenes of one search."""

    place: tuple[str, str]
    """The zone and the cell."""
    policy: Policy
    history: History
    context: JudgeContext
    banned: frozenset[str]
    """The VMs that must not move, and the hosts that must not be copied."""
    has_time: Callable[[], bool]


class Proposal(NamedTuple):
    actions: tuple[Action, ...]
    gain: int
    """In VMs, as far as a scene can tell."""
    protected: tuple[str, ...]
    """The hosts that later proposals take to have a ready spare."""


@dataclass(frozen=True, eq=False)
class Scene:
    ground: Ground
    links: Links
    spares: tuple[Reservation, ...]
    """No VM is sent to these."""
    proposals: tuple[Proposal, ...] = ()
    pending: tuple[Action, ...] = ()
    """The actions since the last proposal."""
    known: Mapping[int, Assessment] | None = None
    """Assessments of an earlier scene that still hold."""

    @cached_property
    def hosts(self) -> HostSet:
        return self.links.cells.get(self.ground.place, 0)

    @cached_property
    def cover(self) -> Cover:
        cover = Cover(self.links, [in_due_phase(r, self.links.fleet) for r in self.spares], now=self.ground.context.now)
        needed_as_room = self.ground.context.recoveries(self.links, cover).needed_as_room()
        return cover.without(needed_as_room) if needed_as_room else cover

    @cached_property
    def recoveries(self) -> Recoveries:
        return self.ground.context.recoveries(self.links, self.cover)

    @cached_property
    def assessments(self) -> dict[int, Assessment]:
        """For each host with VMs, unless a ready spare would take them all."""
        links, recoveries, known = self.links, self.recoveries, self.known or {}
        covered, room = self.cover.protected & ~links.down, recoveries.room
        found = {host: own for host, own in room.down_assessments.items() if has(self.hosts, host)}
        for host in members(self.hosts & links.occupied & ~links.down):
            if not has(covered, host):
                found[host] = known.get(host) or room.assess(host)
            elif links.workloads[host].not_evacuable:
                found[host] = room.assess(host, recoveries.spare_for(host))
        return found

    @cached_property
    def short(self) -> dict[int, Assessment]:
        """The hosts with VMs that Nova would evacuate, but for which there is no room."""
        return {host: found for host, found in self.assessments.items() if found.left}

    @cached_property
    def unplaced(self) -> int:
        return sum(len(found.left) + len(found.unchecked) for found in self.assessments.values())

    @cached_property
    def exposed(self) -> HostSet:
        """The running hosts with VMs that want a spare, and have none that is ready."""
        links = self.links
        exempt = links.quotas.exempt(union(links.zones.values()), self.ground.policy)
        return self.hosts & links.occupied & ~links.down & ~self.cover.protected & ~exempt

    @cached_property
    def unprotected(self) -> int:
        return self.worth(self.exposed)

    @property
    def borrows(self) -> bool:
        """Whether some host has only spares of another size."""
        same_as = self.links.sizes.same_as
        own = union(hosts & same_as(spare) for spare, hosts in self.cover.protects.items())
        return bool(self.hosts & self.links.occupied & self.cover.protected & ~own)

    def worth(self, hosts: HostSet) -> int:
        """Their VMs that a spare could take."""
        workloads = self.links.workloads
        return sum([max(0, workloads[i].protect_count - len(workloads[i].not_evacuable)) for i in members(hosts)])

    @cached_property
    def actions(self) -> list[Action]:
        return [action for proposal in self.proposals for action in proposal.actions] + list(self.pending)

    @cached_property
    def cost(self) -> tuple[int, int]:
        """New hosts, and migrations."""
        return sum(isinstance(a, Add) for a in self.actions), sum(isinstance(a, Migrate) for a in self.actions)

    def proposed(self, gain: int, *, merge: bool = False) -> "Scene":
        """Make a proposal of the pending actions. With `merge`, add them to the last one."""
        earlier, actions = self.proposals, self.pending
        if merge and earlier:
            earlier, actions, gain = earlier[:-1], (*earlier[-1].actions, *actions), earlier[-1].gain + gain
        protected = self.links.index.names_of(self.cover.protected & self.links.occupied & self.hosts)
        proposals = (*earlier, Proposal(actions, gain, protected))
        return Scene(self.ground, self.links, self.spares, proposals, (), self.assessments)

    # Spares and new hosts.

    def would_cover(self, spare: int) -> HostSet:
        """The hosts that the planner would give this one, if it were empty."""
        links, policy = self.links, self.ground.policy
        barred = links.quotas.never | links.domains(policy).unavailable | links.index.set_of(self.ground.history.lent)
        if has(barred, spare) or links.hosts[spare].name in self.ground.history.cooling:
            return 0
        fitting = links.into[spare] & links.occupied & ~links.doubtful & ~(1 << spare)
        if policy.cover is CoverKind.ONE_WAY and links.quotas.of(fitting, policy).minimum:
            return fitting
        peers = fitting & links.sizes.same_as(spare) & links.up
        return peers if links.quotas.spare_count(peers | 1 << spare, policy) > 0 else 0

    def with_spare(self, name: str) -> "Scene":
        """The host is empty, and the planner reserves it."""
        sources = self.links.index.names_of(self.would_cover(self.links.index.position[name]))
        others = tuple(r for r in self.spares if r.target != name)
        spares = (*others, Reservation(reservation_name(name), name, sources)) if sources else self.spares
        return Scene(self.ground, self.links, spares, self.proposals, self.pending)

    def with_spares_renewed(self, before: "Scene") -> "Scene":
        """The hosts that were emptied since then become spares, and the ready ones get the hosts that fit them now."""
        scene = self
        for name in self.links.index.names_of(
            self.hosts & self.links.empty & (before.cover.ready | before.links.occupied)
        ):
            scene = scene.with_spare(name)
        return scene

    def with_host(self, action: Add) -> "Scene":
        links = changed(self.links, [action])
        return Scene(self.ground, links, self.spares, self.proposals, (*self.pending, action)).with_spare(action.name)

    # Migrations.

    @cached_property
    def packer(self) -> Packer:
        """The free room, after the down hosts have taken theirs."""
        return self.recoveries.room.packer

    @cached_property
    def vacancies(self) -> Packer:
        """The free room as Nova sees it, within the pool rules."""
        return Packer(self.links, self.ground.policy)

    def movable(self, host: int) -> list[VM]:
        """Those of its VMs that Nova would migrate, and that nobody is moving already. None of an excluded host."""
        links, vms = self.links, self.links.own_vms(host)
        if has(links.down, host) or links.hosts[host].excluded:
            return []
        pinned = {*links.not_migratable(host), *self.ground.history.moving}
        return [
            vm
            for vm in vms
            if vm.state in (VMState.ACTIVE, VMState.STOPPED)
            and vm.kind in links.answers.accepted
            and not (vm.rebuilding or vm.id in pinned or vm.id in links.bound_for or vm.id in self.ground.banned)
        ]

    def destinations(self, vm: VM) -> HostSet:
        """Where the VM may be sent, if there is room."""
        links, source = self.links, self.links.index.position[vm.host]
        hosts = self._open & self.packer.reach(source) & links.answers.accepted[vm.kind] if vm.kind else 0
        if vm.state in LIVE_STATES:
            hosts &= links.boundaries.no_older_than(source) & ~links.boundaries.other_vendors(source)
        return hosts

    @cached_property
    def tiers(self) -> tuple[HostSet, HostSet]:
        """Empty and unsteady hosts get VMs last."""
        links, history = self.links, self.ground.history
        last = links.index.set_of(history.flapping | history.lent) | links.domains(self.ground.policy).unavailable
        return ~(last | links.empty), last | links.empty

    @cached_property
    def _open(self) -> HostSet:
        links, masakari = self.links, self.links.fleet.masakari
        closed = [r.target for r in self.spares] + list(masakari.reserved_by_others if masakari else ())
        held = set_of(i for i in members(self.hosts) if links.hosts[i].disabled_by_us)
        return self.hosts & ~links.doubtful & ~links.index.set_of(closed) & ~held

    def migrated(self, vm: VM, to: int) -> "Scene | None":
        """None if Nova or a pool rule would refuse that, if some host would be worse off, or if the time is up."""
        if not (self.ground.has_time() and self._allows([(vm, to)])):
            return None
        after = self.after([(vm, to)])
        return None if after._is_worse_than(self) else after

    def _allows(self, moves: Moves) -> bool:
        """Even if no VM has left its host yet."""
        packer, mark = self.vacancies, self.vacancies.mark()
        try:
            for vm, to in moves:
                if not (packer.candidates(vm, self.destinations(vm) & 1 << to) and packer.pools.allow(vm, to)):
                    return False
                packer.place(vm, to)
            return True
        finally:
            packer.undo(mark)

    def after(self, moves: Moves) -> "Scene":
        """Without any check."""
        links, names = self.links, self.links.index.names
        actions = [migration(vm, names[to]) for vm, to in moves]
        targets = targets_of(moves)
        touched = targets | links.index.set_of(vm.host for vm, _ in moves)
        # The places of a down host's VMs may shift with any change.
        count, known = touched.bit_count(), {} if links.down & self.hosts else self.assessments
        known = {
            host: found._replace(margin=found.margin - count)
            for host, found in known.items()
            if found.margin >= count
            and not (found.left or found.unchecked or found.contested & targets)
            and not has(touched | self.cover.protected, host)
        }
        pending = (*self.pending, *actions)
        return Scene(self.ground, changed(links, actions), self.spares, self.proposals, pending, known)

    def in_turn(self, moves: Moves) -> "Scene | None":
        """After these migrations, if each is safe."""
        if after := self._at_once(moves):
            return after
        scene: Scene | None = self
        for vm, to in moves:
            scene = scene and scene.migrated(vm, to)
        return scene

    def relocated(self, vms: Sequence[VM], *, tightest: bool, barred: HostSet = 0) -> "Scene | None":
        """After these VMs have left their hosts one by one, each step safe. None if no such way was found."""
        scene, waiting = self, largest_first(vms)
        refused = dict.fromkeys(waiting, barred)
        for retry in range(MOST_RETRIES):
            moves = scene._pack(waiting, refused, tightest=tightest or retry > 0)
            if moves is None or not self.ground.has_time():
                return None
            if after := scene._at_once(moves):
                return after
            postponed = []
            for vm, to in moves:
                if after := scene.migrated(vm, to):
                    scene = after
                else:
                    postponed.append((vm, to))
            if not postponed:
                return scene
            if len(postponed) == len(moves):
                for vm, to in postponed:
                    refused[vm] |= 1 << to
            waiting = largest_first(vm for vm, _ in postponed)
        return None

    def _pack(self, vms: Sequence[VM], refused: Mapping[VM, HostSet], *, tightest: bool) -> Moves | None:
        packer = Packer(self.links, self.ground.policy)
        choices = {vm: packer.candidates(vm, self.destinations(vm) & ~refused[vm]) for vm in vms}

        def find(vm: VM, among: HostSet, *, tight: bool = True) -> int | None:
            return packer.find(vm, self.tiers, tightest=tight, only=choices[vm] & among, veto=packer.pools.ruled_out)

        for tight in (tightest, not tightest):
            mark, moves = packer.mark(), []
            for vm in vms:
                if (host := find(vm, -1, tight=tight)) is None:
                    break
                packer.place(vm, host)
                moves.append((vm, host))
            else:
                return moves
            packer.undo(mark)
        return (
            search(packer, choices, find, SEARCH_STEPS)[0]
            if len(vms) <= MOST_SEARCHED_VMS and all(choices.values())
            else None
        )

    def _at_once(self, moves: Moves) -> "Scene | None":
        """Each step is safe if no host is worse off at the end even without the room that the VMs leave behind."""
        links = self.links
        if len(moves) <= FEW_MOVES or not self._allows(moves):
            return None
        sources = links.index.set_of(vm.host for vm, _ in moves)
        # A host that is short might gain from that room in one step, and lose it again in the next.
        at_stake = (vm.kind for host in self.short for vm in links.vms_to_protect(host) if vm.kind)
        if links.down & self.hosts or any(links.answers.accepted.get(kind, 0) & sources for kind in at_stake):
            return None
        after = self.after(moves)
        claims = [Reservation("", name, phase=Phase.IN_USE) for name in links.index.names_of(sources)]
        without = Scene(self.ground, after.links, (*self.spares, *claims), known=after.known)
        return None if without._is_worse_than(self) else after

    def _is_worse_than(self, before: "Scene") -> bool:
        if before.cover.protected & self.links.occupied & ~self.cover.protected:
            return True
        for host, found in self.assessments.items():
            lost, doubted = found.lost, found.lost + len(found.unchecked)
            old = before.assessments.get(host)
            if doubted and (old is None or lost > old.lost or doubted > old.lost + len(old.unchecked)):
                return True
        return False
