"""A real Keystone, Placement and Nova on 127.0.0.1, and an administrator's calls that bypass sparehost."""

import json
import uuid
from concurrent.futures import ThreadPoolExecutor

import httpx

from sparehost.model.nova_config import DEFAULT_FILTERS
from tests.lab.configuration import IMAGE, REGION, TENANTS, login
from tests.lab.launcher import VENV, Lab, Machine
from tests.support.tools import require
from tests.support.waiting import PATIENCE, until

__all__ = ["NUMA_FILTERS", "WITH_NUMA", "Machine", "OpenStack", "host_of"]

NUMA_FILTERS = ",".join((*DEFAULT_FILTERS, "NUMATopologyFilter"))
WITH_NUMA = {"filter_scheduler.enabled_filters": NUMA_FILTERS}
"""The `settings` for machines with NUMA cells."""


def host_of(server):
    return server["OS-EXT-SRV-ATTR:host"]


class OpenStack:
    """Its clouds.yaml has the clouds `admin`, `alice` and `bob`. It starts with no flavor and no server."""

    def __init__(self, folder, hosts, *, images=None, settings=None, other_ports=()):
        """`hosts` gives each a Machine or (vcpus, memory_mb), and `images` each name its properties.

        `settings` adds to nova.conf, as in {"api.max_limit": 5}. Nova may also connect to `other_ports`.
        """
        require("OpenStack", (VENV / "installed.txt").exists())
        self.folder, self.hosts = folder, dict(hosts)
        self.images = {name: str(uuid.uuid4()) for name in images or {}}
        properties = {image: images[name] for name, image in self.images.items()}
        self.lab = Lab(folder, self.hosts, properties, settings or {}, other_ports)
        self.urls, self.password = self.lab.urls, self.lab.password
        self.projects, self.users, self._tokens, self._clouds = {}, {}, {}, {}
        self._added_traits = {"COMPUTE_STATUS_DISABLED"}
        self._old_heartbeats = {}
        self._http = httpx.Client(timeout=PATIENCE, trust_env=False)
        # The library reads the first file of each kind that exists, so these keep the machine's own unread.
        files = {"CONFIG": "clouds.yaml", "SECURE": "secure.yaml"}
        self.env = {f"OS_CLIENT_{kind}_FILE": str(folder / name) for kind, name in files.items()}
        (folder / "secure.yaml").write_text("clouds: {}\n")
        for user in ("admin", *TENANTS):
            self.add_cloud(user, auth=self.login(user))

    def __enter__(self):
        try:
            self.lab.start()
            until(self.lab.is_ready, "OpenStack to start", timeout=4 * PATIENCE)
            for user in ("admin", *TENANTS):
                self.sign_in(user)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        self._http.close()
        self.lab.stop()

    def login(self, user):
        return login(self.urls, self.password, user)

    def add_cloud(self, name, **entry):
        self._clouds[name] = {"region_name": REGION} | entry
        (self.folder / "clouds.yaml").write_text(json.dumps({"clouds": self._clouds}))

    def nova(self, method, path, body=None, *, version="2.94", user="admin", **query):
        return self._call("nova", method, path, body, query, user, {"OpenStack-API-Version": f"compute {version}"})

    def placement(self, method, path, body=None, **query):
        return self._call("placement", method, path, body, query, "admin", {"OpenStack-API-Version": "placement 1.39"})

    def keystone(self, method, path, body=None, *, user="admin", **query):
        return self._call("keystone", method, path, body, query, user, {})

    def flavor(self, name, vcpus=1, memory_mb=512, extra_specs=None, **fields):
        """Returns its id, which is its name."""
        flavor = {"id": name, "name": name, "vcpus": vcpus, "ram": memory_mb, "disk": 1} | fields
        self.nova("POST", "/flavors", {"flavor": flavor})
        if extra_specs:
            # From 2.86 Nova refuses the keys that it does not know.
            self.nova("POST", f"/flavors/{name}/os-extra_specs", {"extra_specs": extra_specs}, version="2.85")
        return name

    def group(self, policy, max_server_per_host=None, *, user="admin"):
        rules = {"rules": {"max_server_per_host": max_server_per_host}} if max_server_per_host else {}
        body = {"server_group": {"name": policy, "policy": policy, **rules}}
        return self.nova("POST", "/os-server-groups", body, user=user)["server_group"]["id"]

    def aggregate(self, name, hosts, metadata=None):
        path = "/os-aggregates/{id}/action".format_map(
            self.nova("POST", "/os-aggregates", {"aggregate": {"name": name}})["aggregate"]
        )
        if metadata:
            self.nova("POST", path, {"set_metadata": {"metadata": metadata}})
        for host in hosts:
            self.nova("POST", path, {"add_host": {"host": host}})

    def provider(self, host):
        """The path of a host's resource provider."""
        found = self.placement("GET", "/resource_providers", name=Machine(*self.hosts[host]).node or host)
        return f"/resource_providers/{found['resource_providers'][0]['uuid']}"

    def change_traits(self, host, add=(), remove=lambda trait: False):
        self._added_traits.update(add)
        for trait in add:
            if trait.startswith("CUSTOM_"):
                self.placement("PUT", f"/traits/{trait}")
        now = self.placement("GET", path := f"{self.provider(host)}/traits")
        if (traits := {trait for trait in now["traits"] if not remove(trait)} | set(add)) != set(now["traits"]):
            self.placement("PUT", path, now | {"traits": sorted(traits)})

    def create(self, host, flavor, *, group=None, image=None, user="admin", **fields):
        """Asks for a server and returns its id at once. With a host of None, the scheduler chooses."""
        server = {"name": "vm", "flavorRef": flavor, "imageRef": self.images.get(image, IMAGE), "networks": "none"}
        body = {"server": server | ({"host": host} if host else {}) | fields}
        hints = {"os:scheduler_hints": {"group": group}} if group else {}
        return self.nova("POST", "/servers", body | hints, user=user)["server"]["id"]

    def boot(self, host, flavor, count=1, **options):
        """Returns the ids of `count` active servers. Takes what `create` does, such as metadata={"lab_delay": "2"}."""
        return self.boot_all([host] * count, flavor, **options)

    def boot_all(self, hosts, flavor, **options):
        """One active server on each host of the list."""
        if options.get("group") and len(hosts) > 1:  # Members that boot at once upset Nova's check of the policy.
            return [self.boot_all([host], flavor, **options)[0] for host in hosts]
        with ThreadPoolExecutor(4) as pool:
            ids = list(pool.map(lambda host: self.create(host, flavor, **options), hosts))
        for server in map(self.settled, ids):
            assert server["status"] == "ACTIVE", server.get("fault")
        return ids

    def server(self, server):
        return self.nova("GET", f"/servers/{server}")["server"]

    def servers(self, **query):
        found = []
        while page := self.nova("GET", "/servers/detail", all_tenants=1, **query)["servers"]:
            found += page
            query["marker"] = page[-1]["id"]
        return found

    def settled(self, server):
        """The server, once Nova has no task under way for it."""

        def at_rest():
            found = self.server(server)
            return found["status"] != "BUILD" and not found["OS-EXT-STS:task_state"] and found

        return until(at_rest, lambda: f"this server to settle: {self.server(server)}")

    def act(self, server, action, arguments=None, **options):
        """Such as "pause" or "os-stop". Returns the server once that is over."""
        self.nova("POST", f"/servers/{server}/action", {action: arguments}, **options)
        return self.settled(server)

    def delete(self, servers):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda server: self.nova("DELETE", f"/servers/{server}"), servers))
        for server in servers:
            until(lambda server=server: not self.nova("GET", "/servers", all_tenants=1, uuid=server)["servers"])

    def service(self, host):
        return self.nova("GET", "/os-services", host=host, binary="nova-compute")["services"][0]

    def update_service(self, host, **fields):
        self.nova("PUT", f"/os-services/{self.service(host)['id']}", fields)

    def disable(self, host, reason="maintenance"):
        self.update_service(host, status="disabled", disabled_reason=reason)

    def force_down(self, host):
        self.update_service(host, forced_down=True)

    def kill(self, host):
        """Stops its service. Nova takes 10 seconds to notice, unless the host is forced down."""
        self._old_heartbeats.pop(host, None)
        (self.folder / "dead" / host).touch()
        until((self.folder / "stopped" / host).exists, f"{host} to stop")

    def revive(self, host):
        """Starts its service again, and ends a forced down."""
        (self.folder / "dead" / host).unlink(missing_ok=True)
        until(lambda: not (self.folder / "stopped" / host).exists(), f"{host} to start")
        if self.service(host)["forced_down"]:
            self.update_service(host, forced_down=False)
        until(lambda: self.service(host)["state"] == "up", f"{host} to be up")
        self._old_heartbeats[host] = self.service(host)["updated_at"]

    def await_heartbeats(self):
        """A revived service is up by its last old heartbeat, which can run out before its first new one."""
        until(lambda: all(self.service(host)["updated_at"] != old for host, old in self._old_heartbeats.items()))
        self._old_heartbeats.clear()

    def reset(self):
        """Back to a cloud with every host up and enabled, and nothing in it."""
        for service in self.nova("GET", "/os-services", binary="nova-compute")["services"]:
            host = service["host"]
            if service["forced_down"]:
                self.kill(host)  # Only a restart clears up after an evacuation.
            if (self.folder / "dead" / host).exists():
                self.revive(host)
            if service["status"] == "disabled":
                self.update_service(host, status="enabled")
            self.change_traits(host, remove=lambda trait: trait in self._added_traits or trait.startswith("CUSTOM_"))
        self.delete([server["id"] for server in self.servers()])
        for path, key, query in (
            ("/os-server-groups", "server_groups", {"all_projects": 1}),
            ("/flavors", "flavors", {"is_public": "none"}),
        ):
            while items := self.nova("GET", path, **query)[key]:
                for item in items:
                    self.nova("DELETE", f"{path}/{item['id']}")
        for aggregate in self.nova("GET", "/os-aggregates")["aggregates"]:
            for host in aggregate["hosts"]:
                self.nova("POST", f"/os-aggregates/{aggregate['id']}/action", {"remove_host": {"host": host}})
            self.nova("DELETE", f"/os-aggregates/{aggregate['id']}")
        self.await_heartbeats()

    def sign_in(self, user, project=None):
        """In another project than its own, the user then goes by `USER@PROJECT`."""
        named = {"name": user, "domain": {"id": "default"}}
        identity = {"methods": ["password"], "password": {"user": named | {"password": self.password}}}
        body = {"auth": {"identity": identity, "scope": {"project": named | {"name": project or user}}}}
        reply = self._http.post(f"{self.urls['keystone']}/auth/tokens", json=body).raise_for_status()
        user = f"{user}@{project}" if project else user
        self._tokens[user] = reply.headers["X-Subject-Token"]
        self.projects[user], self.users[user] = (reply.json()["token"][key]["id"] for key in ("project", "user"))

    def _call(self, service, method, path, body, query, user, headers):
        headers = headers | {"X-Auth-Token": self._tokens[user]}
        reply = self._http.request(method, self.urls[service] + path, json=body, params=query, headers=headers)
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else {}
