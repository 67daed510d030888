"""How the spares and the members of each server group are spread over hosts and failure domains."""

import math
from collections import Counter, defaultdict

from msgspec.structs import replace

from sparehost.fit.links import Links
from sparehost.model.fleet import RACK_LABEL, HostState, ServerGroup
from sparehost.model.hostset import first, has, members, union
from sparehost.model.plan import Plan
from sparehost.model.policy import NO_DOMAIN, Domains, Policy, PoolRule, PoolRules, strictest
from sparehost.report.report import Domain, Pool
from sparehost.text import counted, suggestion
from sparehost.verdict.cover import Cover


def judge_domains(links: Links, cover: Cover, domains: Domains, label: str) -> dict[str, Domain]:
    index, reports = links.index, {}
    spares = index.set_of(reservation.target for reservation in cover.stored)
    covered_from_outside = union(
        hosts & ~domains.members.get(domains.of[spare], 0) for spare, hosts in cover.protects.items()
    )
    self_reliant = cover.protected & links.occupied & ~links.down & ~covered_from_outside
    for name, hosts in sorted(domains.members.items()):
        rule = domains.rules.get(name)
        reports[name] = Domain(
            hosts=index.names_of(hosts),
            vms=sum(map(links.vm_count, members(hosts))),
            spares=index.names_of(hosts & spares),
            labels=dict(rule.labels)
            if rule and rule.labels
            else {label: links.hosts[first(hosts)].labels[label] if hosts else name},
            weight=None if rule is None or rule.weight is None else float(rule.weight),
            unavailable=rule.unavailable if rule else None,
            self_reliant=index.names_of(hosts & self_reliant),
        )
    return reports


def misplacement(links: Links, plan: Plan, domains: Domains, spare: str) -> str | None:
    """Why a spare does not comply with the domains."""
    if (position := links.index.position.get(spare)) is None:
        return None
    domain = domains.of[position]
    if has(domains.unavailable, position):
        return f"Its domain {domain} is unavailable: {domains.rules[domain].unavailable}"
    if spare in plan.misplaced:
        crowded = f"Its domain {domain} has" if domain else "The hosts in no domain have"
        return f"{crowded} more spares than the domain weights allow."
    return None


def judge_pools(links: Links, policy: Policy, domains: Domains) -> dict[str, Pool]:
    fleet, rules = links.fleet, PoolRules(policy.pool_rules)
    homes: defaultdict[str, list[int]] = defaultdict(list)
    if fleet.groups:
        for position, host in enumerate(links.hosts):
            for vm in fleet.vms[host.name]:
                if vm.group is not None and not (vm.shadow or vm.abandoned):
                    homes[vm.group].append(position)
    pools = {
        name: _pool(
            group, rules.of(name), [links.index.names[i] for i in homes[name]], [domains.of[i] for i in homes[name]]
        )
        for name, group in fleet.groups.items()
    }
    down = [i for i, host in enumerate(links.hosts) if host.state is HostState.DOWN] if pools else []
    for name in {vm.group for i in down for vm in links.own_vms(i) if vm.group and not vm.abandoned}:
        running = [i for i in homes[name] if links.hosts[i].state is not HostState.DOWN]
        hosts, racks = [links.index.names[i] for i in running], [domains.of[i] for i in running]
        pools[name] = _with_members_down(pools[name], hosts, racks)
    pools |= {name: _unknown(rule) for name, rule in rules.named.items() if name not in pools}
    return dict(sorted(pools.items()))


def _pool(group: ServerGroup, rule: PoolRule, hosts: list[str], domains: list[str]) -> Pool:
    """`hosts` and `domains` have an entry for each member."""
    size, placed = len(hosts), [domain for domain in domains if domain != NO_DOMAIN]
    (host, on_host), (domain, in_domain) = _fullest(hosts), _fullest(placed)
    domain_limit = rule.limit(size)
    host_limit = strictest(group.limit, domain_limit)
    excesses = []
    if host_limit is not None and on_host > host_limit:
        source = "max_server_per_host" if host_limit == group.limit else _source(rule, size)
        excesses.append(f"Host {host} runs {on_host} of its {counted(size, 'member')}; {source} allows {host_limit}.")
    if domain_limit is not None and in_domain > domain_limit:
        allowed = f"{_source(rule, size)} allows {domain_limit}"
        excesses.append(f"Domain {domain} holds {in_domain} of its {counted(size, 'member')}; {allowed}.")
    sentences = excesses or [_reassurance(size, on_host, host_limit, in_domain, domain_limit)]
    if size and domain_limit == 0 and rule.max_share:
        sentences = [*sentences, f"It needs {math.ceil(1 / rule.max_share)} members before it can lose one."]
    if domain_limit is not None and len(placed) < size:
        sentences = [*sentences, f"No failure domain is known for {counted(size - len(placed), 'member')}."]
    return Pool(
        members=size,
        max_on_one_host=on_host,
        max_server_per_host=group.limit,
        violated=bool(excesses),
        policy=group.policy,
        fullest_host=host,
        max_in_one_domain=in_domain,
        fullest_domain=domain,
        k=rule.k,
        max_share=_share(rule),
        host_limit=host_limit,
        domain_limit=domain_limit,
        explanation=" ".join(sentences),
        name=group.name or None,
    )


def _with_members_down(pool: Pool, hosts: list[str], domains: list[str]) -> Pool:
    """`hosts` and `domains` have an entry for each member that is not down."""
    down, limit = pool.members - len(hosts), pool.domain_limit
    at_worst = down + max(_fullest(hosts)[1], _fullest([domain for domain in domains if domain != NO_DOMAIN])[1])
    degraded = limit is not None and at_worst > limit
    news = f"{down:,} of its {counted(pool.members, 'member')} {'is' if down == 1 else 'are'} down"
    if limit is not None and down > limit:
        news += f", and it may lose only {limit}"
    elif degraded:
        news += f". One more failure could make that {at_worst}, and it may lose only {limit}"
    rest = f" {pool.explanation}" if pool.violated or not degraded else ""
    return replace(pool, down=down, degraded=degraded, explanation=f"{news}.{rest}")


def _unknown(rule: PoolRule) -> Pool:
    return Pool(
        members=0,
        max_on_one_host=0,
        max_server_per_host=None,
        violated=False,
        known=False,
        k=rule.k,
        max_share=_share(rule),
        explanation="A pool rule names it, but the fleet has no server group with this id, so the rule does nothing.",
    )


def _fullest(places: list[str]) -> tuple[str | None, int]:
    if len(set(places)) == len(places):  # As anti-affinity has it.
        return min(places, default=None), min(1, len(places))
    return min(Counter(places).items(), key=lambda item: (-item[1], item[0]))


def _share(rule: PoolRule) -> float | None:
    return None if rule.max_share is None else float(rule.max_share)


def _source(rule: PoolRule, size: int) -> str:
    return "k" if rule.limit(size) == rule.k else f"a share of {float(rule.max_share or 0) * 100:g}%"


def _reassurance(size: int, on_host: int, host_limit: int | None, in_domain: int, domain_limit: int | None) -> str:
    if not size:
        return "It has no members."
    if host_limit is None:
        return f"It has no limit. One host runs at most {on_host} of its {counted(size, 'member')}."
    sentence = f"One host runs at most {on_host} of its {counted(size, 'member')}, and the limit is {host_limit}."
    if domain_limit is None or not in_domain:
        return sentence
    return f"{sentence} One domain runs at most {in_domain}, and the limit is {domain_limit}."


def unused_label(links: Links, policy: Policy, domains: Domains) -> list[str]:
    """A warning if the operator has named a label for the failure domains, and it has no effect."""
    label = policy.failure_domain_label
    if label in ("", RACK_LABEL) or any(domains.members.values()):
        return []
    hint = suggestion(label, {key for host in links.hosts for key in host.labels}) or "."
    return [f"No host has the failure domain label {label!r}, so the spares are not spread{hint}"]
