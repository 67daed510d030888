"""How a person runs a command on the same cloud and store as an exporter."""

from sparehost.report.record import Record


class CommandLine(Record, frozen=True, kw_only=True):
    """What a command such as `evacuate` needs to use this exporter's cloud, store and rules, and where to run it."""

    program: str = "sparehost"
    flags: tuple[str, ...] = ()
    """One word each, not quoted."""
    placeholders: tuple[str, ...] = ()
    """The words in `flags` that a person must replace, because the value is unknown or may hold a secret."""
    cloud: str | None = None
    """Its name in clouds.yaml."""
    region: str | None = None
    machine: str | None = None
    """The host or the pod on which the paths in `flags` hold. Null if the exporter reads no live cloud."""
    in_pod: bool = False
    user: str | None = None
