"""Could this host fail over to that one, as things stand?

A link only says that the target would be large enough and accept the VMs, if it were empty and nobody else needed it.
The answer also goes by what the host's verdict goes by, so it never promises a VM more than the report does.
"""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from sparehost.fit.assessment import Outlook
from sparehost.model.fleet import VM, Obstacle
from sparehost.model.hostset import has
from sparehost.model.names import listed_vms
from sparehost.model.vms import not_evacuable
from sparehost.report.details import Answer, LinkDetail
from sparehost.text import counted, listed
from sparehost.verdict.judge import Judgement
from sparehost.verdict.pairs import explain_link, gap


def check_failover(judgement: Judgement, source: str, target: str) -> LinkDetail:
    pair = _Pair(judgement, source, target)
    answer, summary = pair.answer()
    return replace(
        pair.link,
        answer=answer,
        summary=summary,
        hindrances=tuple(pair.hindrances),
        blocking_vms=tuple(dict.fromkeys([*pair.link.blocking_vms, *(vm.id for vm in pair.stuck)])),
        arriving_vms=len(pair.arriving),
    )


class _Pair:
    def __init__(self, judgement: Judgement, source: str, target: str) -> None:
        self._judgement, self._source, self._target = judgement, source, target
        self._links = links = judgement.links
        self._here, self._there = links.index.position[source], links.index.position[target]
        self._verdict = verdict = judgement.report.hosts[source]
        self._recoveries = judgement.recoveries()
        self.link = explain_link(links, self._here, self._there)
        self._vms = links.vms_to_protect(self._here)
        outlook = Outlook({}, {}, {}, proven=True)
        if verdict.recovery:
            outlook = self._recoveries.outlook(self._here, covered=bool(verdict.ready_spares))
        self._places = {vm: host for vm, host in outlook.placements.items() if vm not in outlook.unchecked}
        self.arriving = [vm for vm in self._vms if self._places.get(vm.id) == target]
        # Of a server group that is over its limit, the target refuses those members that the plan sends elsewhere.
        self._obstacles = not_evacuable(sorted(self._vms, key=lambda vm: self._rank(vm.id)), links.fleet.groups)
        self.stuck = [vm for vm in self._vms if vm.id in self._obstacles]
        self._taken = None if source == target else self._why_taken()
        self.hindrances = [*self._why_stuck(), *filter(None, [self._taken])]

    def answer(self) -> tuple[Answer, str]:
        source, target, link, vms = self._source, self._target, self.link, self._vms
        if vms and len(self.arriving) == len(vms):
            return Answer.YES, self._as_planned()
        if source == target:
            return Answer.NO, link.summary
        if self._links.hosts[self._here].excluded:
            return Answer.UNKNOWN, f"{link.obstacles[0]}."
        if self.arriving and (why := self._why_not_all()):
            some = f"{len(self.arriving):,} of the {counted(len(vms), 'VM')} of {source} would go to {target}"
            return Answer.PARTLY, f"{some}. {why}"
        if gap(self._links, self._here, self._there).obstacles:
            return Answer.NO, link.summary
        if not vms:
            runs = "only VMs that have `protect: false`" if self._verdict.ignored_vms else "no VMs"
            return Answer.NO_VMS, f"{source} runs {runs}, so it has nothing to move to {target}."
        if len(self.stuck) == len(vms):
            return Answer.NO, f"{source} cannot fail over to {target}, or to any host: {self.hindrances[0]}."
        if self._taken:
            return Answer.NO, f"{source} cannot fail over to {target} now: {self._taken}."
        if link.obstacles:
            return Answer.UNKNOWN, f"It is not known whether {source} could fail over to {target}: {link.obstacles[0]}."
        return self._if_nothing_rules_it_out()

    def _why_not_all(self) -> str | None:
        if reasons := [*self.link.obstacles, *self.hindrances]:
            return f"It could not be the spare for all, because {reasons[0]}."
        if self._links.vm_count(self._there):
            return "It runs other VMs, and could be the spare for all only if it were emptied."
        return self._verdict.recovery_evidence

    def _rank(self, vm_id: str) -> tuple[bool, bool]:
        return self._places.get(vm_id) != self._target, vm_id not in self._places

    def _if_nothing_rules_it_out(self) -> tuple[Answer, str]:
        source, target, vms, verdict = self._source, self._target, self._vms, self._verdict
        but = f" Even then, {self.hindrances[0]}." if self.stuck else ""
        if others := self._links.vm_count(self._there):
            runs = f"It runs {counted(others, 'VM')}, and would get none of these now.{but}"
            return Answer.IF_EMPTIED, f"{source} could fail over to {target}, if that host were emptied. {runs}"
        if verdict.recoverable_vms < len(vms) - len(self.stuck):
            return Answer.UNKNOWN, f"{target} is empty and large enough. But {verdict.recovery_evidence}"
        if self.stuck:
            some = f"Only {len(vms) - len(self.stuck):,} of the {counted(len(vms), 'VM')} of {source}"
            return Answer.PARTLY, f"{some} could go to {target}: {self.hindrances[0]}."
        chosen = f"If it failed now, its VMs would go to {listed(sorted(set(self._places.values())))}."
        return Answer.YES, f"{source} could fail over to {target}, which is empty. {chosen}"

    def _as_planned(self) -> str:
        has_spare = self._verdict.ready_spares or self._verdict.landing
        lead = f"The VMs of {self._source} would go to"
        if has_spare and self._recoveries.spare_for(self._here) == self._there:
            return f"{lead} {self._target}, which is its spare."
        unfit = f" It could not be a spare for that host: {self.link.obstacles[0]}." if self.link.obstacles else ""
        return f"{lead} the free room of {self._target}. Nothing holds that room.{unfit}"

    def _why_stuck(self) -> Iterator[str]:
        by_obstacle: dict[str, list[VM]] = {}
        for vm in self.stuck:
            by_obstacle.setdefault(self._obstacles[vm.id], []).append(vm)
        for obstacle, vms in by_obstacle.items():
            yield _not_evacuated(vms, obstacle)

    def _why_taken(self) -> str | None:
        """Another host has the target, or Cortex keeps this one off it."""
        links, cover, target = self._links, self._judgement.cover, self._target
        if (other := cover.needed_by.get(target)) not in (None, self._source):
            return f"{target} is kept for the VMs of {other}"
        senders = [links.index.names[i] for i in self._recoveries.sending_to(self._there) if i != self._here]
        if senders and not links.vm_count(self._there):
            return f"VMs that are down on {listed(senders)} need room on {target}"
        roles = self._recoveries.roles
        if other == self._source or has(roles.claims.get(self._here, 0), self._there):
            return None
        if has(roles.taken, self._there):
            return f"{target} is reserved, and is in use or not ready"
        if roles.enforced and self._there in roles.sources and not has(roles.sources[self._there], self._here):
            return f"Cortex keeps the spare {target} for other hosts"
        return None


def _not_evacuated(vms: Sequence[VM], obstacle: str) -> str:
    if obstacle == Obstacle.LOCAL_DISKS:
        return f"an evacuation would lose the disks of {listed_vms(vms)}"
    return f"Nova would not evacuate {listed_vms(vms)} ({obstacle})"
