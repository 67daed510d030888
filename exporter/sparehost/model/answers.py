"""What the scheduler said in one pass."""

from collections.abc import Mapping

from msgspec import Struct

from sparehost.model.fleet import Host, Kind
from sparehost.model.hostset import HostSet


class Answers(Struct, frozen=True):
    """Every kind in the fleet is either accepted (perhaps nowhere) or rejected."""

    scheduler: str
    hosts: tuple[Host, ...]
    """The hosts as they were when asked. The sets below count positions in this."""
    accepted: Mapping[Kind, HostSet]
    """Where one VM of each kind could go, if the hosts were empty."""
    rejected: Mapping[Kind, str] = {}
    """The scheduler's message for each kind that it refused to judge."""
    caveats: Mapping[Kind, tuple[str, ...]] = {}
    """What an answer does not take into account."""
    changed: HostSet = 0
    """Hosts that are no longer as the scheduler saw them."""
