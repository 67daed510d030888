"""The graph's edges, scraped apart as the example and the chart do it."""

import contextlib
import string

import pytest
import yaml

from deploy.grafana.queries import graph_edges
from tests.support.fleets import simple, write
from tests.support.helm import BUILTIN, MONITORED, Helm
from tests.support.monitoring import prometheus
from tests.support.tools import ROOT
from tests.support.waiting import until

EDGE = "cortex_failover_partition_graph_edge"


def jobs_of_the_example(address, _):
    text = (ROOT / "deploy" / "examples" / "prometheus.yaml").read_text()
    return yaml.safe_load(text.replace("127.0.0.1:9760", address))["scrape_configs"]


def jobs_of_the_chart(address, folder):
    """A stand-in for the Prometheus operator, which makes a job of each endpoint and labels it with the Service."""

    def renamed(rules):
        return [{key.replace("targetLabel", "target_label"): value for key, value in rule.items()} for rule in rules]

    labels = {"job": "sparehost", "service": "sparehost", "namespace": "ops", "pod": "sparehost-0", "endpoint": "http"}
    monitor = Helm(folder).render(BUILTIN | MONITORED)["ServiceMonitor", "sparehost"]
    return [
        {
            "job_name": f"endpoint-{number}",
            "metrics_path": endpoint.get("path", "/metrics"),
            "params": endpoint.get("params", {}),
            "static_configs": [{"targets": [address], "labels": labels}],
            "relabel_configs": renamed(endpoint["relabelings"]),
            "metric_relabel_configs": renamed(endpoint.get("metricRelabelings", ())),
        }
        for number, endpoint in enumerate(monitor["spec"]["endpoints"])
    ]


@pytest.mark.parametrize("jobs_of", [jobs_of_the_example, jobs_of_the_chart])
def test_grafana_finds_the_edges_and_too_many_of_them_cost_no_verdict(start, tmp_path, jobs_of):
    fleet = write(tmp_path / "fleet.json", simple([f"h{n}" for n in range(100)], string.ascii_lowercase))
    exporter = start("run", "--fleet", fleet, "--state-dir", tmp_path, "--ratio", "0.2").ready()
    exporter.until(lambda: exporter.metrics().total("sparehost_protected_vms") == 100)
    edges = len(exporter.metrics().series(EDGE))
    jobs = jobs_of(exporter.url.removeprefix("http://"), tmp_path)

    with contextlib.ExitStack() as stack:

        def scraping(sample_limit):
            (folder := tmp_path / f"limit-{sample_limit}").mkdir()
            limited = [job | {"sample_limit": sample_limit} for job in jobs]
            return stack.enter_context(
                prometheus(folder, {"global": {"scrape_interval": "1s"}, "scrape_configs": limited})
            )

        roomy, tight = scraping(10 * edges), scraping(edges // 2)
        until(lambda: len(roomy.query("up")) == len(tight.query("up")) == 2, "both scrapes")

        panel = graph_edges().replace("$job", "sparehost").replace("$namespace", ".*").replace("$zone", ".*")
        assert len(roomy.query(panel)) == len(roomy.query(EDGE)) == edges
        assert not tight.query(EDGE)
        assert [value for _, value in tight.query("sparehost_protected_vms")] == [100]
        # The alerts take every such target for an exporter.
        assert [value for _, value in tight.query('up{job=~".*sparehost.*"}')] == [1]
