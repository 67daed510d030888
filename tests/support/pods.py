"""Does a kubelet's work for one pod of an installed release: its volumes, variables and token, as a local process."""

import base64
import os
import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.support.waiting import PATIENCE, free_port


def _has_ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        return False
    return True


needs_ipv6 = pytest.mark.skipif(not _has_ipv6_loopback(), reason="the loopback interface has no IPv6")

# The service account's folder is fixed in the client, and a test must not write there.
_IN_POD = """
import pathlib, sys
from kubernetes.config import incluster_config
from sparehost.cli.main import main
from sparehost.backends.kubernetes import client
account = pathlib.Path(sys.argv.pop(1))
incluster_config.SERVICE_TOKEN_FILENAME = str(account / "token")
incluster_config.SERVICE_CERT_FILENAME = str(account / "ca.crt")
client._SERVICE_ACCOUNT_NAMESPACE = account / "namespace"
main()
"""


class Pod:
    def __init__(self, cluster, namespace, deployment, folder, addresses=None, ip="127.0.0.1"):
        """`addresses` maps those in the cluster to the test's own. The pod listens only on `ip`, a loopback address."""
        self._cluster, self._namespace = cluster, namespace
        self.template = cluster.find(f"/apis/apps/v1/namespaces/{namespace}/deployments/{deployment}")["spec"][
            "template"
        ]
        spec = self.template["spec"]
        [self.container] = spec["containers"]
        mounts = {mount["name"]: mount["mountPath"] for mount in self.container["volumeMounts"]}
        self._local = {path: str(folder / name) for name, path in mounts.items()} | (addresses or {})
        port = free_port()
        self._local |= {"[::]": f"[{ip}]", "$(POD_IP)": ip, ":9760": f":{port}", ":8050": f":{port}"}
        for volume in spec["volumes"]:
            _write(folder / volume["name"], self._files(volume))

        self.arguments = [self._localized(argument) for argument in self.container["args"]]
        variables = {v["name"]: self._localized(v["value"]) for v in self.container.get("env", ()) if "value" in v}
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder / "nowhere")} | variables
        self.environment |= {name: value for name, value in os.environ.items() if name == "PYTHONPYCACHEPREFIX"}
        self.command = (sys.executable, "-c", _IN_POD, str(folder / "account"))
        if spec.get("automountServiceAccountToken", True):
            self._mount_account(spec["serviceAccountName"], folder / "account")

    def start(self, start):
        return start(*self.arguments, command=self.command, env=self.environment, listen=None)

    def probe_urls(self, service):
        probes = (self.container[f"{kind}Probe"]["httpGet"] for kind in ("startup", "liveness", "readiness"))
        return [f"{probe['scheme'].lower()}://{urlsplit(service.url).netloc}{probe['path']}" for probe in probes]

    def _localized(self, text):
        return re.sub("|".join(map(re.escape, self._local)), lambda match: self._local[match[0]], text)

    def _files(self, volume):
        namespace = f"/api/v1/namespaces/{self._namespace}"
        if "configMap" in volume:
            data = self._cluster.find(f"{namespace}/configmaps/{volume['configMap']['name']}")["data"]
            return {name: self._localized(text) for name, text in data.items()}
        if "secret" in volume:
            data = self._cluster.find(f"{namespace}/secrets/{volume['secret']['secretName']}")["data"]
            paths = {item["key"]: item["path"] for item in volume["secret"].get("items", ())} or {k: k for k in data}
            return {path: base64.b64decode(data[key]).decode() for key, path in paths.items()}
        return {}

    def _mount_account(self, name, folder):
        token = self._cluster.kubectl("create", "token", name, "--namespace", self._namespace).strip()
        _write(folder, {"token": token, "ca.crt": self._cluster.ca_file.read_text(), "namespace": self._namespace})
        server = urlsplit(self._cluster.url)
        self.environment |= {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": str(server.port)}


def _write(folder, files):
    folder.mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)


def assert_doctor_is_content(pod):
    command = [*pod.command, "doctor"]
    result = subprocess.run(command, env=pod.environment, capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0, result.stdout + result.stderr
