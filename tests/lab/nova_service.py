"""Nova's API, conductor and scheduler, and a compute service for each host, in one process.

A file `dead/HOST` stops that host's service, and `stopped/HOST` is there for as long as it is stopped.
"""

import json
import os
import sqlite3
import sys
import time
from functools import partial
from urllib.parse import parse_qsl

from tests.lab.configuration import IMAGE
from tests.lab.plumbing import serve, share_sqlite_between_threads


def start(folder, layout, descriptor):
    _configure(folder)
    from nova import context, objects
    from nova.virt import fake
    from paste import deploy

    from tests.lab.hypervisor import LabDriver

    LabDriver.machines, fake.LabDriver = layout["hosts"], LabDriver
    glance = _stand_in_for_other_services(layout["images"])
    admin = context.get_admin_context()
    cell = _create_cells(folder, admin)
    while not all((folder / f"{name}.ready").exists() for name in ("keystone", "placement")):
        time.sleep(0.05)

    _start_service("conductor", "controller")
    _start_service("scheduler", "controller")
    computes = {}
    for host in layout["hosts"]:
        objects.HostMapping(admin, host=host, cell_mapping=cell).create()
        computes[host] = _start_service("compute", host)
    for node in objects.ComputeNodeList.get_all(admin):
        node.mapped = 1
        node.save()
    application = deploy.loadapp(f"config:{sys.prefix}/etc/nova/api-paste.ini", name="osapi_compute")
    application["/image"] = partial(_list_images, glance)
    serve(application, descriptor)
    return lambda: _follow_switches(folder, computes)


def _configure(folder):
    os.environ["OS_NOVA_DISABLE_EVENTLET_PATCHING"] = "true"
    from nova import monkey_patch

    monkey_patch.patch()
    share_sqlite_between_threads()
    from nova import config, objects
    from oslo_log import log

    objects.register_all()
    import nova.tests.fixtures  # noqa: F401  (It registers options, which must precede the parsing.)

    config.parse_args(["nova"], default_config_files=[str(folder / "nova.conf")])
    log.setup(config.CONF, "nova")


def _stand_in_for_other_services(images):
    import fixtures
    from nova.conf import CONF
    from nova.tests import fixtures as stand_ins

    class Case(fixtures.Fixture):
        """As much of Nova's TestCase as its fixtures use."""

        def stub_out(self, old, new):
            self.useFixture(fixtures.MonkeyPatch(old, new))

        def flags(self, group=None, **values):
            for name, value in values.items():
                CONF.set_override(name, value, group)

    case = Case()
    case.setUp()
    # Stopping one compute service would shut down the executors of all.
    case.stub_out("nova.thread_pool_factory.shutdown_all_executors", lambda: None)
    case.useFixture(stand_ins.NeutronFixture(case))
    glance = case.useFixture(stand_ins.GlanceFixture(case))
    case.useFixture(stand_ins.CinderFixture(case))
    case.useFixture(stand_ins.ComputeNodeIdFixture())
    glance.images[IMAGE]["properties"] = {}
    for image, properties in images.items():
        glance.create(None, glance.images[IMAGE] | {"id": image, "properties": properties})
    # Every boot formats this into a notification. Nothing connects to it.
    case.flags(api_servers=["http://127.0.0.1/no-glance"], group="glance")
    return glance


def _list_images(glance, environ, start_response):
    """Glance's `GET /v2/images?id=in:A,B`, over the images that Nova sees. It asks for no token."""
    if not environ["PATH_INFO"].strip("/"):  # Without a version, `openstack server show` gives up.
        start_response("200 OK", [("Content-Type", "application/json")])
        links = [{"rel": "self", "href": f"http://{environ['HTTP_HOST']}/image/v2/"}]
        return [json.dumps({"versions": [{"id": "v2.0", "status": "CURRENT", "links": links}]}).encode()]
    query = dict(parse_qsl(environ["QUERY_STRING"]))
    wanted = [] if query.get("os_hidden") == "true" else query.get("id", "").removeprefix("in:").split(",")
    found = [glance.images[image] for image in wanted if image in glance.images]
    images = [{"id": image["id"], "disk_format": image["disk_format"], **image["properties"]} for image in found]
    start_response("200 OK", [("Content-Type", "application/json")])
    return [json.dumps({"images": images}).encode()]


def _create_cells(folder, admin):
    from nova import objects
    from nova.db import migration

    migration.db_sync(database="api")
    migration.db_sync(database="main")
    with sqlite3.connect(folder / "cell1.db") as migrated, sqlite3.connect(folder / "cell0.db") as copy:
        migrated.backup(copy)
    for name, uuid in (("cell0", objects.CellMapping.CELL0_UUID), ("cell1", "11111111-1111-4111-8111-111111111111")):
        database = f"sqlite:///{folder}/{name}.db"
        cell = objects.CellMapping(admin, uuid=uuid, name=name, transport_url="fake:/", database_connection=database)
        cell.create()
    return cell


def _start_service(name, host, guests=None):
    from nova import service
    from nova.compute import rpcapi

    second_topic = rpcapi.RPC_TOPIC_ALT if name == "compute" else None
    started = service.Service.create(host=host, binary=f"nova-{name}", topic_alt=second_topic)
    if guests:
        started.manager.driver.instances = guests
    started.start()
    return started


def _follow_switches(folder, computes):
    dead, stopped = ({path.name for path in (folder / name).iterdir()} for name in ("dead", "stopped"))
    for host in dead - stopped:
        computes[host].stop()
        (folder / "stopped" / host).touch()
    for host in stopped - dead:
        computes[host] = _start_service("compute", host, computes[host].manager.driver.instances)
        (folder / "stopped" / host).unlink()
