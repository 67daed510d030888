"""Server groups, and what one failure would take from them."""

from sparehost.report.record import Record


class Pool(Record, frozen=True, kw_only=True):
    """A server group."""

    members: int
    max_on_one_host: int
    max_server_per_host: int | None
    violated: bool
