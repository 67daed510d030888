"""Server groups, and what one failure would take from them."""

from sparehost.model.fleet import GroupPolicy
from sparehost.report.record import Record


class Pool(Record, frozen=True, kw_only=True):
    """A server group, or a pool rule that names none."""

    members: int
    max_on_one_host: int
    max_server_per_host: int | None
    violated: bool
    """One host or one failure domain holds more members than the pool may lose."""
    known: bool = True
    """False if a rule names it, but the fleet has no such server group."""
    policy: GroupPolicy | None = None
    fullest_host: str | None = None
    max_in_one_domain: int = 0
    fullest_domain: str | None = None
    k: int | None = None
    max_share: float | None = None
    host_limit: int | None = None
    """The least of `max_server_per_host`, `k` and the share of its present size."""
    domain_limit: int | None = None
    """The lesser of `k` and the share of its present size."""
    explanation: str = ""
