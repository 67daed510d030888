"""The room that is left, as metrics."""

from collections.abc import Callable, Iterator

from prometheus_client import Metric

from sparehost.metrics.families import gauge
from sparehost.report.latest_advice import LatestHeadroom


class HeadroomCollector:
    def __init__(self, latest: Callable[[], LatestHeadroom]) -> None:
        self._latest = latest

    def collect(self) -> Iterator[Metric]:
        """Until there is a result there is no series, because 0 would mean that a zone is full."""
        latest = self._latest()
        yield gauge(
            "sparehost_headroom_vms",
            "How many more VMs of a flavor fit before the failure of some host would leave more VMs down than now. "
            "Only a zone's most used and largest flavors have a series.",
            ["zone", "flavor"],
            (([room.zone, room.flavor], room.vms) for room in latest.headroom or ()),
        )
        yield gauge(
            "sparehost_headroom_timestamp_seconds",
            "When the headroom was last known to match the fleet. It has no series before the first result.",
            [],
            [([], latest.as_of)] if latest.as_of else [],
        )
