"""A stand-in cloud, for what the lab cannot show. The real client reads it, through an adapter instead of a socket."""

import io
import json
from urllib.parse import parse_qsl, urlsplit

import requests

from sparehost.backends.openstack.client import Cloud
from sparehost.backends.openstack.fleet import assemble
from sparehost.backends.openstack.records import HOST
from sparehost.backends.openstack.survey import Surveyor
from sparehost.config.settings import Settings
from sparehost.fit.builtin import answer_by_rules
from sparehost.model.fleet import Fleet
from sparehost.model.plan import History
from sparehost.verdict.judge import JudgeContext, evaluate

FLAVOR = {"original_name": "m", "vcpus": 2, "ram": 2048, "disk": 10, "ephemeral": 0, "swap": 0, "extra_specs": {}}
TOTALS = {"VCPU": 32, "MEMORY_MB": 65536, "DISK_GB": 500}
NOW = "2001-02-03T04:05:06"
"""The clock of this cloud, which is far from ours."""
_ADDRESS = "http://127.0.0.1:1"


def judged(fleet):
    return evaluate(fleet, answer_by_rules(fleet), (), Settings().policy, History(), JudgeContext()).report


class CannedCloud(requests.adapters.BaseAdapter):
    """`replies` has for each path a body, an HTTP status, or a function of the query. Other paths give 404."""

    def __init__(self, folder, monkeypatch):
        services = ("compute", "placement", "image", "block_storage", "network")
        entry = {"auth_type": "none"} | {f"{name}_endpoint_override": f"{_ADDRESS}/{name}" for name in services}
        (folder / "clouds.json").write_text(json.dumps({"clouds": {"canned": entry}}))
        for variable in ("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE"):
            monkeypatch.setenv(variable, str(folder / "clouds.json"))
        monkeypatch.setattr("sparehost.backends.openstack.client.FIRST_PAUSE", 0)
        self.cloud = Cloud("canned")
        self.cloud.session.session.mount(_ADDRESS, self)
        self.surveyor = Surveyor(self.cloud)
        self.asked = []
        self.services, self.nodes, self.providers, self.servers, self.aggregates = [], [], [], [], []
        self.volumes, self.ports = [], []
        self.replies = {
            "/compute": {"version": {"min_version": "2.1", "version": "2.100"}},
            "/compute/servers": {"servers": []},
            "/compute/servers/detail": self._servers,
            "/compute/os-services": {"services": self.services},
            "/compute/os-hypervisors/detail": lambda query: {"hypervisors": [] if "marker" in query else self.nodes},
            "/compute/os-aggregates": {"aggregates": self.aggregates},
            "/compute/os-server-groups": {"server_groups": []},
            "/compute/os-migrations": {"migrations": []},
            "/placement": {"versions": [{"min_version": "1.0", "max_version": "1.39"}]},
            "/placement/resource_providers": self._providers,
            "/network/v2.0/ports": {"ports": self.ports},
            "/block_storage/v3/volumes/detail": {"volumes": self.volumes},
            "/image/v2/images": {"images": [{"id": "i", "disk_format": "qcow2"}]},
        }

    def host(self, name, traits=(), totals=TOTALS, aggregates=(), **node):
        service = {"host": name, "zone": "nova", "status": "enabled", "state": "up", "forced_down": False}
        self.services.append(service := service | {"updated_at": NOW})
        self.nodes.append({"id": name, "service": {"host": name}, "hypervisor_type": "QEMU"} | node)
        self.provider(name, traits, totals, aggregates)
        return service

    def provider(self, name, traits, totals, aggregates=()):
        self.providers.append({"uuid": name, "name": name, "root_provider_uuid": name, "generation": 1})
        row = {"reserved": 0, "allocation_ratio": 1.0, "min_unit": 1, "step_size": 1}
        inventories = {resource: row | {"total": n, "max_unit": n} for resource, n in totals.items()}
        parts = {"inventories": inventories, "traits": [*traits], "allocations": {}, "aggregates": [*aggregates]}
        self.replies |= {f"/placement/resource_providers/{name}/{key}": {key: part} for key, part in parts.items()}

    def server(self, name, host="a", state="active", flavor=None, **fields):
        server = {"id": name, "tenant_id": "p", HOST: host, "OS-EXT-STS:vm_state": state, "image": {"id": "i"}}
        self.servers.append(server := server | {"flavor": FLAVOR | (flavor or {})} | fields)
        if host:
            self.allocations(host)[name] = {"resources": {"VCPU": 2, "MEMORY_MB": 2048}}
        return server

    def volume(self, server, name, device="/dev/vda", **fields):
        server.setdefault("os-extended-volumes:volumes_attached", []).append({"id": name})
        self.volumes.insert(0, {"id": name, "attachments": [{"server_id": server["id"], "device": device}]} | fields)

    def allocations(self, provider):
        return self._part(provider, "allocations")

    def offer(self, newest):
        self.replies["/compute"]["version"]["version"] = newest
        self.cloud.compute._versions = None

    def read(self, **settings) -> Fleet:
        self.asked.clear()
        return assemble(self.surveyor.survey(), Settings(**settings))

    def poll(self) -> Fleet:
        self.asked.clear()
        return assemble(self.surveyor.poll(), Settings())

    def verdict(self, host="a", **settings):
        return judged(self.read(**settings)).hosts[host]

    def vms(self, **settings):
        return {vm.id: vm for own in self.read(**settings).vms.values() for vm in own if not vm.shadow}

    def send(self, request, **_):
        url = urlsplit(request.url)
        self.asked.append(path := url.path.rstrip("/"))
        reply = self.replies.get(path, 404)
        reply = reply(dict(parse_qsl(url.query))) if callable(reply) else reply
        response = requests.Response()
        response.status_code, body = (reply, {"fault": {"message": "No"}}) if isinstance(reply, int) else (200, reply)
        response.raw, response.request = io.BytesIO(json.dumps(body).encode()), request
        return response

    def close(self):
        pass

    def _part(self, provider, name):
        return self.replies[f"/placement/resource_providers/{provider}/{name}"][name]

    def _servers(self, query):
        since = query.get("changes-since")
        found = [s for s in self.servers if (s.get("updated", "") >= since if since else s.get("status") != "DELETED")]
        return {"servers": [] if "marker" in query else found}

    def _providers(self, query):
        found = self.providers
        if "member_of" in query:
            found = [entry for entry in found if query["member_of"] in self._part(entry["uuid"], "aggregates")]
        return {"resource_providers": found}
