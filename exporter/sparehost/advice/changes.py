"""What actions do to a copy of the fleet, and to the scheduler's answers."""

from collections.abc import Sequence

from msgspec.structs import replace

from sparehost.fit.boundaries import SEGMENT_PREFIX
from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.carry_over import carry_over
from sparehost.fit.destinations import LIVE_STATES
from sparehost.fit.links import Links
from sparehost.model.fleet import VM, AddHost, Aggregate, Change, Fleet, Host, MigrateVM, ResumeVM
from sparehost.model.hostset import has
from sparehost.model.policy import SchedulerKind
from sparehost.ports.scheduler import Answers
from sparehost.report.advice import Action, Add, Migrate, Resume


def migration(vm: VM, to: str) -> Migrate:
    return Migrate(vm=vm.id, vm_name=vm.name, source=vm.host, to=to, live=vm.state in LIVE_STATES)


def changed(links: Links, actions: Sequence[Action]) -> Links:
    """Settings are left to the caller."""
    changes: list[Change] = []
    for action in actions:
        match action:
            case Add():
                fleet = _with_host(links.fleet, action)
                links = Links(fleet, _answers_with(links, fleet, action))
            case Migrate():
                changes.append(MigrateVM(action.vm, action.source, action.to))
            case Resume():
                changes.append(ResumeVM(action.vm, action.host))
    return Links(links.fleet.apply(*changes), links.answers, links) if changes else links


def _with_host(fleet: Fleet, action: Add) -> Fleet:
    fleet = fleet.apply(AddHost(action.name, action.like))
    if action.beside is None:
        return fleet
    host = _moved(fleet.hosts[action.name], fleet.hosts[action.beside])
    return replace(fleet, hosts={**fleet.hosts, action.name: host})


def _moved(host: Host, neighbour: Host) -> Host:
    """The same hardware in the neighbour's place."""
    aggregates = [a for a in host.aggregates if not _is_a_place(a)] + [
        a for a in neighbour.aggregates if _is_a_place(a)
    ]
    place = {"zone": neighbour.zone, "cell": neighbour.cell, "labels": neighbour.labels}
    return replace(host, aggregates=tuple(sorted(aggregates)), **place)


def _is_a_place(aggregate: Aggregate) -> bool:
    return aggregate.name.startswith(SEGMENT_PREFIX) or "availability_zone" in dict(aggregate.metadata)


def _answers_with(links: Links, fleet: Fleet, action: Add) -> Answers:
    """Cortex is taken to say of the new host what it said of its model. It says no to a host of another zone."""
    answers = links.answers
    if answers.scheduler is SchedulerKind.BUILTIN:
        return answer_by_rules(fleet)
    model, new = links.index.position[action.beside or action.like], 1 << len(answers.hosts)
    own = {
        kind: hosts | new if has(hosts, model) else hosts
        for kind, hosts in (answers.by_cortex or answers.accepted).items()
    }
    return carry_over(replace(answers, hosts=(*answers.hosts, fleet.hosts[action.name]), by_cortex=own), fleet)
