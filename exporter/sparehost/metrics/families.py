"""How a family of metrics is made and rendered."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from prometheus_client import Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from sparehost.report.report import Coverage

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4

Sample = tuple[Sequence[str], float]
RESOURCES = (("cpus", "cpu", "CPUs"), ("memory_bytes", "memory", "Memory"))
"""The end of a metric's name, the resource, and its word in the help text."""


def gauge(name: str, text: str, labels: Sequence[str], samples: Iterable[Sample]) -> Metric:
    family = GaugeMetricFamily(name, text, labels=labels)
    for values, value in samples:
        family.add_metric([str(label) for label in values], value)
    return family


def single(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(name, text, value=value)


def for_each_zone(zones: Mapping[str, Coverage], name: str, text: str, value: Callable[[Coverage], int]) -> Metric:
    return gauge(f"sparehost_{name}", text, ["zone"], (([zone], value(own)) for zone, own in zones.items()))


class _Fixed:
    def __init__(self, families: Iterable[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterable[Metric]:
        return self._families


def render(families: Iterable[Metric]) -> bytes:
    return generate_latest(_Fixed(families))
