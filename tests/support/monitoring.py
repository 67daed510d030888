"""A real Prometheus and Alertmanager on 127.0.0.1, and a webhook that records what reaches it."""

import contextlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import yaml

from tests.support.tools import tool
from tests.support.waiting import PATIENCE, free_port, until


class Server:
    def __init__(self, address, http):
        self.address, self._http = address, http

    def api(self, path, **parameters):
        response = self._http.get(f"/api/v1/{path}", params=parameters)
        assert response.is_success, f"{parameters}: {response.text}"
        return response.json()["data"]

    def reload(self):
        self._http.post("/-/reload").raise_for_status()

    def query(self, expression):
        """The labels and the value of each series."""
        return [(row["metric"], float(row["value"][1])) for row in self.api("query", query=expression)["result"]]


def prometheus(folder, config):
    # For five seconds after a reload it knows no Alertmanager. What fires then would be sent only a minute later.
    options = ("--web.enable-lifecycle", "--rules.alert.resend-delay=5s")
    return _serving("prometheus", folder, config, f"--storage.tsdb.path={folder / 'tsdb'}", *options)


def alertmanager(folder, config):
    return _serving("alertmanager", folder, config, f"--storage.path={folder / 'alerts'}", "--cluster.listen-address=")


@contextlib.contextmanager
def _serving(name, folder, config, *arguments):
    program, address = tool(name), f"127.0.0.1:{free_port()}"
    config_file, log_file = folder / f"{name}.yaml", folder / f"{name}.log"
    config_file.write_text(config if isinstance(config, str) else yaml.safe_dump(config))
    command = [program, f"--config.file={config_file}", f"--web.listen-address={address}", *arguments]

    def is_ready():
        assert process.poll() is None, log_file.read_text()
        with contextlib.suppress(httpx.TransportError):
            return http.get("/-/ready").is_success

    with (
        log_file.open("w") as log,
        httpx.Client(base_url=f"http://{address}", timeout=PATIENCE, trust_env=False) as http,
        subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            until(is_ready, name)
            yield Server(address, http)
        finally:
            process.kill()


@contextlib.contextmanager
def webhook():
    """Yields its address, and the list of notifications that it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()
