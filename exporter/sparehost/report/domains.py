"""Failure domains, and the spares in them."""

from sparehost.report.record import Record


class Domain(Record, frozen=True, kw_only=True):
    """Hosts that are likely to fail together."""

    hosts: tuple[str, ...]
    vms: int
    spares: tuple[str, ...]
    labels: dict[str, str]
    """Those that make a host a member."""
    weight: float | None
    """Null if it weighs as much as it has members in a partition."""
    unavailable: str | None
    """Why it gets no spares."""
    self_reliant: tuple[str, ...]
    """Its hosts with VMs whose ready spares are all in this domain too, and would fail with it."""
