"""A fleet that one migration mends, and an exporter that gives advice only when a test lets it."""

from sparehost.api.adviser import Adviser
from sparehost.api.app import create_app
from sparehost.client import ExporterClient
from tests.support.fleets import host, vm
from tests.support.rig import Rig


def crowded(*zones):
    """In each zone, the large VM of `big` fits on `a` or `b` only after the other VM has left."""
    document = {"hosts": [], "vms": []}
    for zone in zones or [""]:
        for name, memory, used in (("big", 512, 224), ("a", 256, 64), ("b", 256, 64)):
            document["hosts"].append(host(name + zone, f"{memory}Gi", zone=f"az{zone}"))
            own = vm(name + zone, memory_mb=used << 10)
            document["vms"].append(own | {"flavor": own["flavor"] | {"name": f"m{used}"}})
    return document


class Advised(ExporterClient):
    def __init__(self, folder, document):
        self.rig = Rig(folder, document, ratio=0, minimum=0)
        self.adviser, self.shown_url = Adviser(self.rig.controller), "the test"
        self.http = create_app(self.rig.controller, lambda: True, adviser=self.adviser).test_client()
        self.rig.run_pass()

    def exchange(self, method, path, query=None):
        reply = self.http.open(path, method=method, query_string=query)
        return reply.status_code, reply.data

    def json(self, path, **query):
        return self.http.get(f"/api/v1/{path}", query_string=query).json

    def close(self):
        self.rig.store.close()
