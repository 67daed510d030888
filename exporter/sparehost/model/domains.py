"""Failure domains: the hosts that are likely to fail together."""

from collections.abc import Sequence
from fractions import Fraction

from msgspec import Struct

from sparehost.model.fleet import Host, Pairs
from sparehost.model.hostset import HostSet, fold, union

NO_DOMAIN = ""


class DomainRule(Struct, frozen=True):
    """What an operator has said about one domain."""

    name: str
    labels: Pairs = ()
    """A host with all of these is a member. Without any, the name is a value of the failure domain label."""
    weight: Fraction | None = None
    """Without one, a domain weighs as much as it has members in a partition."""
    unavailable: str | None = None
    """Why it gets no spares."""


class Domains:
    """Each host is in one domain at most: the first defined one whose labels it has, or else its label's value."""

    def __init__(self, hosts: Sequence[Host], label: str, rules: Sequence[DomainRule] = ()) -> None:
        combinations = [rule for rule in rules if rule.labels]
        self.rules = {rule.name: rule for rule in rules}
        self.of = [_domain_of(host, label, combinations) for host in hosts]
        """By position."""
        self.members: dict[str, HostSet] = dict.fromkeys(self.rules, 0) | fold(
            (name, position) for position, name in enumerate(self.of) if name != NO_DOMAIN
        )
        """A defined domain is listed even without members."""
        self.unavailable = union(self.members[rule.name] for rule in rules if rule.unavailable)


def _domain_of(host: Host, label: str, combinations: Sequence[DomainRule]) -> str:
    for rule in combinations:
        if all(host.labels.get(key) == value for key, value in rule.labels):
            return rule.name
    value = host.labels.get(label, NO_DOMAIN)
    # A combination may be named like a value, and the hosts that it leaves out are no members of it.
    return f"{label}={value}" if any(rule.name == value for rule in combinations) else value
