"""PromQL for the panels. A standby exports zeros, and an old leader's series linger, so gauges take the maximum."""

INSTALLATION = 'job=~"$job",namespace=~"$namespace"'
ZONE = 'zone=~"$zone"'


def series(name: str, *matchers: str) -> str:
    return f"{name}{{{','.join((INSTALLATION, *matchers))}}}"


def gauge(name: str, *matchers: str) -> str:
    return f"max without (instance, pod) ({series(name, *matchers)})"


def total(name: str, *matchers: str, by: str = "") -> str:
    return f"sum by ({by}) ({gauge(name, *matchers)})"


def rate(name: str, *matchers: str, by: str = "") -> str:
    """Requests come in a burst for each pass, so the window spans several passes."""
    return f"sum by ({by}) (rate({series(name, *matchers)}[15m]))"


def per_hour(name: str, by: str = "") -> str:
    return f"3600 * {rate(name, by=by)}"


def added(name: str) -> str:
    """Within the chosen time range. A new leader carries the stored count on, which would mislead `increase`."""
    own = f"({series(name)} and ignoring (ending) {series('sparehost_last_good_pass_timestamp_seconds')} > 0)"
    stored = f"max without (instance, pod) {own}[$__range:1m]"
    return f"sum(last_over_time({stored}) - min_over_time({stored}))"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_bucket', by='le')})"


LAST_GOOD_PASS = gauge("sparehost_last_good_pass_timestamp_seconds")

_STALE = gauge("sparehost_problem", 'symptom=~"stalled|inventory-unreadable|store-unreadable"')
_UNTRUSTED = f"({_STALE} == 1 or {LAST_GOOD_PASS} == 0)"


def while_current(query: str) -> str:
    """Old verdicts must not pass for good news."""
    return f"({query}) unless on () {_UNTRUSTED}"


def while_audited(query: str) -> str:
    return f"({query}) unless on () ({series('sparehost_masakari_readable')} == 0)"


NO_SPARES_WANTED = -1


def if_spares_are_wanted(query: str) -> str:
    """Otherwise the value is `NO_SPARES_WANTED`. An older exporter says so only for all its zones together."""
    wanted = f"max({series('sparehost_zone_wants_spares', ZONE)}) or max({series('sparehost_wants_spares')})"
    return f"({NO_SPARES_WANTED} + (({wanted}) == 0)) or ({query})"


def share_of_vms(name: str, by: str = "") -> str:
    """Rounded down, so that it never shows as 100% while one VM is missing."""
    judged = total("sparehost_vms", ZONE, 'status!="excluded"', by=by)
    return f"floor(1000 * {total(name, ZONE, by=by)} / ({judged} > 0)) / 1000"


def _copy(query: str, source: str, target: str) -> str:
    return f'label_replace({query}, "{target}", "$1", "{source}", "(.*)")'


def _set(query: str, **labels: str) -> str:
    for name, value in labels.items():
        query = f'label_replace({query}, "{name}", "{value}", "", "")'
    return query


_HOSTS = "group by (host) ({})".format(series("cortex_failover_partition_graph_node", 'az=~"$zone"'))
_EDGES = f"group by (source, target) ({series('cortex_failover_partition_graph_edge')})"


def graph_nodes() -> str:
    looks = (
        (series("sparehost_down_host_vms"), "down", "red"),
        (series("sparehost_unprotected_host"), "at risk", "orange"),
        (_copy(_EDGES, "target", "host"), "spare", "blue"),
    )
    kinds = [_set(f"{_HOSTS} and on (host) {hosts}", mainstat=word, color=color) for hosts, word, color in looks]
    nodes = " or on (host) ".join([*kinds, _set(_HOSTS, mainstat="host", color="gray")])
    return _copy(_copy(nodes, "host", "id"), "host", "title")


def graph_edges() -> str:
    """Both ends must be among the nodes, or the panel fails."""
    ends = " ".join(f"and on ({end}) {_copy(_HOSTS, 'host', end)}" for end in ("source", "target"))
    return f'label_join({_EDGES} {ends}, "id", " -> ", "source", "target")'
