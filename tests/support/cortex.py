"""A stand-in for Cortex's external scheduler. It shares no code with the built-in rules."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sparehost.backends.kubernetes.kinds import RESERVATIONS
from tests.support import oracle

SKIPS = ("skip_history", "skip_inflight", "skip_committed_resource_tracking")
DATA = "nova_object.data"


class RefusalError(Exception):
    pass


class Raw:
    """A reply as it goes over the wire, with its status line, in pieces of text or bytes."""

    def __init__(self, pieces):
        self.pieces = pieces


class CortexStandIn:
    """Set `interfere` to a function of the request that returns (status, body), Raw, or None to answer as usual."""

    def __init__(self, document, tls=None, token=None, cluster=None):
        """It takes the reservations from the `cluster`, if there is one, and otherwise from the document."""
        self.document = document
        self.holds_spares = True
        """Its Helm value kvm.failoverHostMatching.enabled."""
        self._cluster = cluster
        self.interfere = lambda request: None
        self.questions = []
        self.bookings = 0
        """Questions that would have taken the write lock and booked capacity."""
        self.most_at_once = 0
        self.closed = threading.Event()
        self._at_once = 0
        self._token = token
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.cortex = self
        if tls is not None:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, status=503):
        self.interfere = lambda request: (status, "the scheduler is unwell")

    def mend(self):
        self.interfere = lambda request: None

    def respond(self, path, headers, body):
        if path != "/scheduler/nova/external":
            return 404, "404 page not found"
        if self._token and headers.get("Authorization") != f"Bearer {self._token}":
            return 401, f"unauthorized: {headers.get('Authorization')}"
        with self._lock:
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            request = json.loads(body)
            self.questions.append(request)
            return self.interfere(request) or (200, json.dumps({"hosts": self._schedule(request) or None}))
        except RefusalError as refusal:
            return refusal.args
        except (KeyError, TypeError, ValueError):
            return 400, "failed to decode request body"
        finally:
            with self._lock:
                self._at_once -= 1

    def _schedule(self, request):
        spec, options = request["spec"][DATA], request.get("options", {})
        flavor = spec["flavor"][DATA]
        if not all(isinstance(value, str) for value in flavor["extra_specs"].values()):
            raise RefusalError(400, "failed to decode request body")
        if {entry["host"] for entry in request["hosts"]} != set(request["weights"]):
            raise RefusalError(400, "cannot run scheduler: hosts and weights differ")
        if not request["pipeline"] and "capabilities:hypervisor_type" not in flavor["extra_specs"]:
            raise RefusalError(400, "cannot infer a pipeline: the flavor has no hypervisor type")
        if not options.get("read_only"):
            self.bookings += 1
        elif not all(options.get(skip) for skip in SKIPS):
            raise RefusalError(500, "read-only runs must skip history, in-flight and committed resource tracking")

        wanted = {"vcpus": flavor["vcpus"], "memoryMB": flavor["memory_mb"], "extraSpecs": flavor["extra_specs"]}
        image = spec["image"][DATA]["properties"][DATA]
        candidate = {"flavor": wanted, "project": spec["project_id"], "imageProperties": image}
        taken = set()
        if self.holds_spares and is_control_question(request):
            taken |= self._spares()
        if not options.get("assume_empty_hosts"):
            taken |= {entry["host"] for entry in self.document["vms"]}
        # Like the KVM pipelines, answer from all hypervisors and not from those offered.
        return [
            host["name"]
            for host in reversed(self.document["hosts"])
            if host["name"] not in taken and oracle.accepts(self.document, host, candidate, spec["availability_zone"])
        ]

    def _spares(self):
        if self._cluster is None:
            return {entry["targetHost"] for entry in self.document.get("reservations", ())}
        specs = [item["spec"] for item in self._cluster.items(RESERVATIONS).values()]
        return {spec["targetHost"] for spec in specs if spec["type"] == "FailoverHostReservation"}


def is_control_question(request):
    return "FailoverHostReservation" not in request.get("options", {}).get("ignored_reservation_types", ())


def accept_all(request):
    """For `interfere`: Cortex's yes to every host on offer."""
    return 200, json.dumps({"hosts": list(request["weights"])})


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, *_):
        """A client that gives up is part of some tests."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        response = self.server.cortex.respond(self.path, self.headers, body)
        if isinstance(response, Raw):
            self.close_connection = True
            for piece in response.pieces:
                self.wfile.write(piece if isinstance(piece, bytes) else piece.encode())
            return
        status, reply = response
        self.send_response(status)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in [reply] if isinstance(reply, str) else reply:
            self.wfile.write(f"{len(chunk.encode()):x}\r\n{chunk}\r\n".encode())
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST  # noqa: N815

    def log_message(self, *_):
        pass
