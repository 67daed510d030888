import gzip

import jsonschema
import pytest
from openapi_spec_validator import validate

from sparehost.api.app import create_app
from sparehost.api.routes import PREFIX, ROUTES
from sparehost.api.whatif_cache import WhatIfCache
from tests.support.fleets import host, simple, vm, with_state, with_vms
from tests.support.processes import Metrics
from tests.support.rig import Rig

WEB = {"id": "web", "policy": "anti-affinity"}


@pytest.fixture
def rig(tmp_path):
    document = with_vms(simple("ab", "e", serverGroups=[WEB]), vm("gpu", needs=["GPU"], serverGroup="web"))
    hosts = [*document["hosts"], host("gpu", traits=["GPU"], labels={"rack": "r1"})]
    rig = Rig(tmp_path, document | {"hosts": hosts}, failure_domain_label="rack")
    yield rig
    rig.store.close()


@pytest.fixture
def http(rig):
    return create_app(rig.controller, lambda: True).test_client()


@pytest.fixture
def api(rig, http):
    rig.run_pass()
    return lambda path, **query: http.get(f"{PREFIX}/{path}", query_string=query).json


def test_without_a_report_it_is_alive_but_not_ready_and_says_why(rig, http):
    rig.scheduler.broken = True
    rig.run_pass()
    assert [http.get(path).status_code for path in ("/healthz", "/metrics", "/readyz")] == [200, 200, 503]
    reply = http.get(f"{PREFIX}/plan")
    assert reply.status_code == 503 and "the scheduler is broken" in reply.json["error"]
    assert http.get(f"{PREFIX}/status").json["stale"]


def test_the_metrics_have_everything_unless_the_edges_are_asked_for_apart(rig, http):
    rig.run_pass()
    whole, rest, edges = (
        sorted((sample.name, *sample.labels.items()) for sample in Metrics(http.get(path).text).samples)
        for path in ("/metrics", "/metrics?edges=false", "/metrics/edges")
    )
    assert {name for name, *_ in edges} == {"cortex_failover_partition_graph_edge"}
    assert sorted(rest + edges) == whole


@pytest.mark.parametrize("path", ["/metrics", "/metrics/edges"])
@pytest.mark.parametrize(
    ("accepted", "packed"), [("gzip", True), ("br, gzip;q=0.5", True), ("gzip;q=0", False), ("", False)]
)
def test_the_metrics_are_compressed_for_a_client_that_accepts_it(rig, http, path, accepted, packed):
    rig.run_pass()
    reply = http.get(path, headers={"Accept-Encoding": accepted} if accepted else {})
    assert reply.content_encoding == ("gzip" if packed else None)
    assert b"graph_edge{" in (gzip.decompress(reply.data) if packed else reply.data)


def test_every_route_answers_as_the_openapi_description_says(rig, api):
    rig.book(rig.report["partitions"][0]["id"], starts_in=86400)
    rig.change(with_state(with_vms(rig.document, vm("e")), "down", "a"))
    description = api("openapi.json")
    validate(description)
    values = {"name": "gpu", "id": rig.report["partitions"][0]["id"], "source": "gpu", "target": "b", "q": "vm"}
    for route in ROUTES:
        path = route.path.replace("/vms/{id}", "/vms/vm-gpu").replace("/incidents/{id}", "/incidents/1")
        reply = api(path[1:].format(**values), **{name: values[name] for name in route.required})
        schema = description["paths"][PREFIX + route.path]["get"]["responses"]["200"]["content"]["application/json"]
        assert reply is None if route.path == "/masakari" else reply and "error" not in reply, route.path
        jsonschema.validate(reply, schema["schema"] | {"components": description["components"]})


def test_hosts_can_be_filtered_and_found(api):
    assert list(api("hosts", status="protected", zone="az1")) == ["a", "b"]
    assert list(api("hosts", reason="vm-has-no-target")) == ["gpu"]
    assert [list(api("hosts", recovery=wanted)) for wanted in ("short", "room", "spare")] == [["gpu"], [], ["a", "b"]]
    assert api("search", q="VM-GPU") == [{"host": "gpu", "vm": "vm-gpu"}]
    assert api("search", q="a", limit=1) == [{"host": "a", "vm": None}]


def test_a_host_and_a_pair_come_with_their_evidence(api):
    detail = api("hosts/gpu")
    assert [step["outcome"] for step in detail["steps"]] == ["failed", *["skipped"] * 4]
    assert detail["vms"][0]["blocking"] and detail["peerDifferences"] == ["a lacks the trait GPU"]
    link = api("link", source="gpu", target="e")
    assert (link["linked"], link["blockingVMs"]) == (False, ["vm-gpu"])
    assert api("link", source="a", target="e")["linked"]


def test_pools_can_be_filtered(rig, api):
    assert (api("pools", violated="true"), list(api("pools", violated="false"))) == ({}, ["web"])
    rig.change(with_vms(rig.document, vm("gpu", "2", serverGroup="web")))
    assert api("pools", violated="true")["web"]["fullestHost"] == "gpu"


def test_what_if_goes_by_the_store_and_writes_nothing(rig, api):
    writes = list(rig.store.writes)
    result = api("whatif", fail=["a", "b"], domain="r1")
    assert (result["landings"], list(result["stranded"])) == ({"a": "e"}, ["b", "gpu"])
    assert api("whatif/sizing", minimum=2)["proposed"]["spares"] == 2
    assert api("whatif/worst")["host"]["failed"] == ["gpu"]
    assert rig.store.writes == writes

    rig.store.refused.add("create")
    rig.tamper("e")
    rig.poll()
    assert api("whatif", fail="a")["stranded"]["a"]["reason"] == "not-written"
    risks = [(r["name"], r["unplacedVMs"], r["strandedVMs"] > 0) for r in api("whatif/worst")["hosts"]]
    assert risks[:2] == [("gpu", 1, True), ("a", 0, True)]


def test_costly_answers_are_worked_out_once_for_each_report(rig, api):
    cache, first = WhatIfCache(), rig.controller.view.judgement
    worst, sizing = cache.worst(first), cache.sizing(first, None, 2)
    assert cache.worst(first) is worst and cache.sizing(first, None, 2) is sizing
    assert cache.sizing(first, None, 1) != sizing
    rig.change(with_vms(rig.document, vm("e")))
    assert cache.worst(rig.controller.view.judgement) != worst


def test_events_and_passes_come_newest_first(rig, api):
    rig.change(with_state(rig.document, "down", "a"))
    rig.scheduler.broken = True
    rig.run_pass()
    assert [record["aborted"] for record in api("passes")] == ["pathfinding", None]
    newest = len(rig.controller.view.events)
    assert newest >= 3 and [event["id"] for event in api("events")] == list(range(newest, 0, -1))
    dissolved, died = api("events", host="a")
    assert (dissolved["change"], died["change"]) == (f"partition {died['partition']} dissolved", "protected → down")
    assert [event["id"] for event in api("events", after=1, limit=1)] == [newest]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("hosts/gpuu", 404, "did you mean 'gpu'?"),
        ("partitions/nothing", 404, "no partition"),
        ("hosts?status=unprotceted", 400, "must be one of"),
        ("hosts?staus=down", 400, "did you mean 'status'?"),
        ("events?limit=-1", 400, "limit: must be a whole number"),
        ("link?source=a", 400, "'target' is missing"),
        ("pools?violated=yes", 400, "must be true or false"),
        ("whatif?fail=a&fail=gpuu", 404, "did you mean 'gpu'?"),
        ("whatif?fail=", 404, "no host named ''"),
        ("whatif?domain=r2", 404, "no failure domain named 'r2'"),
        ("whatif?host=a", 400, "unknown parameter 'host'"),
        ("whatif/sizing?ratio=2", 400, "ratio: must be a number from 0 to 1"),
        ("whatif/sizing?minimum=-1", 400, "minimum: must be a whole number"),
        ("nothing", 404, "not found"),
    ],
)
def test_a_wrong_request_gets_an_error_and_not_an_empty_list(api, http, path, status, message):
    reply = http.get(f"{PREFIX}/{path}")
    assert reply.status_code == status and message in reply.json["error"]


def test_a_token_guards_the_api_but_not_the_metrics_and_can_be_rotated(rig, tmp_path):
    (token := tmp_path / "token").write_text("one\n")
    http = create_app(rig.controller, lambda: True, token).test_client()

    def status(offered):
        return http.get(f"{PREFIX}/status", headers={"Authorization": f"Bearer {offered}"}).status_code

    assert (http.get(f"{PREFIX}/status").status_code, http.get("/metrics").status_code) == (401, 200)
    assert (status("one"), status("two")) == (200, 401)
    token.write_text("two")
    assert (status("one"), status("two")) == (401, 200)
    token.write_text("")
    assert status("") == 503
