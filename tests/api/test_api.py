import jsonschema
import pytest
from openapi_spec_validator import validate

from sparehost.api.app import create_app
from sparehost.api.routes import PREFIX, ROUTES
from tests.support.fleets import host, simple, vm, with_state, with_vms
from tests.support.rig import Rig


@pytest.fixture
def rig(tmp_path):
    document = with_vms(simple("ab", "e"), vm("gpu", needs=["GPU"]))
    rig = Rig(tmp_path, document | {"hosts": [*document["hosts"], host("gpu", traits=["GPU"])]})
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


def test_every_route_answers_as_the_openapi_description_says(rig, api):
    rig.change(with_state(with_vms(rig.document, vm("e")), "down", "a"))
    description = api("openapi.json")
    validate(description)
    values = {"name": "gpu", "id": rig.report["partitions"][0]["id"], "source": "gpu", "target": "b", "q": "vm"}
    for route in ROUTES:
        reply = api(route.path[1:].format(**values), **{name: values[name] for name in route.required})
        schema = description["paths"][PREFIX + route.path]["get"]["responses"]["200"]["content"]["application/json"]
        assert reply and "error" not in reply, route.path
        jsonschema.validate(reply, schema["schema"] | {"components": description["components"]})


def test_hosts_can_be_filtered_and_found(api):
    assert list(api("hosts", status="protected", zone="az1")) == ["a", "b"]
    assert list(api("hosts", reason="vm-has-no-target")) == ["gpu"]
    assert api("search", q="VM-GPU") == [{"host": "gpu", "vm": "vm-gpu"}]
    assert api("search", q="a", limit=1) == [{"host": "a", "vm": None}]


def test_a_host_and_a_pair_come_with_their_evidence(api):
    detail = api("hosts/gpu")
    assert [step["outcome"] for step in detail["steps"]] == ["failed", *["skipped"] * 4]
    assert detail["vms"][0]["blocking"] and detail["peerDifferences"] == ["a lacks the trait GPU"]
    link = api("link", source="gpu", target="e")
    assert (link["linked"], link["blockingVMs"]) == (False, ["vm-gpu"])
    assert api("link", source="a", target="e")["linked"]


def test_events_and_passes_come_newest_first(rig, api):
    rig.change(with_state(rig.document, "down", "a"))
    rig.scheduler.broken = True
    rig.run_pass()
    assert [record["aborted"] for record in api("passes")] == ["pathfinding", None]
    assert [event["id"] for event in api("events")] == [3, 2, 1]
    assert [event["change"] for event in api("events", host="a")] == ["protected → down"]
    assert [event["id"] for event in api("events", after=1, limit=1)] == [3]


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("hosts/gpuu", 404, "did you mean 'gpu'?"),
        ("partitions/nothing", 404, "no partition"),
        ("hosts?status=unprotceted", 400, "must be one of"),
        ("hosts?staus=down", 400, "did you mean 'status'?"),
        ("events?limit=-1", 400, "limit: must be a whole number"),
        ("link?source=a", 400, "'target' is missing"),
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
