"""Using Cortex's answers on a fleet that has changed since they were given."""

from sparehost.model.answers import Answers
from sparehost.model.fleet import Fleet, Host, Kind
from sparehost.model.hostset import HostIndex, HostSet, set_of
from sparehost.scheduler.builtin import answer_by_rules

NEW_KIND = "A kind of VM is newer than the last pass, so only the built-in rules have checked it."


def carry_over(answers: Answers, fleet: Fleet) -> Answers:
    """Where an answer may be out of date, the built-in rules must agree with it as well."""
    before = {host.name: host for host in answers.hosts}
    old_index, new_index = HostIndex(before), HostIndex(fleet.hosts)
    changed = set_of(
        i
        for i, host in enumerate(fleet.hosts.values())
        if host.name in before and _profile(host) != _profile(before[host.name])
    )
    moved = {
        hosts: hosts if old_index.names == new_index.names else new_index.set_of(old_index.names_of(hosts))
        for hosts in set(answers.accepted.values())
    }
    rules = answer_by_rules(fleet)
    accepted: dict[Kind, HostSet] = {}
    caveats: dict[Kind, tuple[str, ...]] = {}
    shared: dict[HostSet, HostSet] = {}
    for kind, by_rules in rules.accepted.items():
        if kind in answers.accepted:
            hosts = moved[answers.accepted[kind]]
            if hosts & changed:
                hosts &= by_rules | ~changed
                hosts = shared.setdefault(hosts, hosts)
            accepted[kind] = hosts
        elif kind not in answers.rejected:
            accepted[kind] = by_rules
            caveats[kind] = (NEW_KIND,)
    return Answers(answers.scheduler, rules.hosts, accepted, answers.rejected, caveats, changed)


def _profile(host: Host) -> tuple[object, ...]:
    return host.zone, host.hypervisor_type, host.traits, host.aggregates, host.allowed_projects
