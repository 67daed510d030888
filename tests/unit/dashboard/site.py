"""An exporter for tests of the pages, with no process and no browser."""

from msgspec.structs import replace

from sparehost.api.app import create_app
from sparehost.assembly.site import read_site
from sparehost.client import ExporterClient
from sparehost.model.masakari import Masakari, Member, Method, Segment
from sparehost_dashboard.feed import Feed
from tests.support.fleets import as_fleet, simple
from tests.support.rig import Rig


class DirectClient(ExporterClient):
    """A server would take half a second to stop."""

    def __init__(self, controller):
        self.shown_url, self._app = "the test", create_app(controller, lambda: True).test_client()

    def exchange(self, method, path, query=None):
        reply = self._app.open(path, method=method, query_string=query)
        return reply.status_code, reply.data


class Site:
    """A real controller behind the real API, in this process."""

    def __init__(self, folder):
        self.rig, self._feed = Rig(folder, simple("")), None

    def show(self, document, masakari=None, **settings):
        if self._feed is None:
            self.rig.restart(**settings)
            self._feed = Feed(DirectClient(self.rig.controller))
        self.rig.inventory.fleet = read_site(self.rig.settings).apply(replace(as_fleet(document), masakari=masakari))
        self.rig.advance(10)
        self.rig.run_pass()
        return self._feed.read()

    def without_a_plan(self):
        self.rig.scheduler.broken = True
        return self.show(simple("ab"))


def segment(members, reserved="", method=Method.RESERVED_HOST, **state):
    own = (*(Member(name, reserved=True) for name in reserved), *map(Member, members))
    return Masakari((Segment("rack-1", method, own),), **state)
