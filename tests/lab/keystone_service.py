"""Keystone, with an administrator, two tenants, and Nova and Placement in its catalog."""

import secrets

from tests.lab.configuration import REGION, TENANTS
from tests.lab.plumbing import serve, share_sqlite_between_threads


def start(folder, layout, descriptor):
    share_sqlite_between_threads()
    from cryptography.fernet import Fernet
    from keystone.server.flask import core

    # Not before the above, which sets Keystone's options up.
    from keystone.common.sql import upgrades  # isort: skip

    (folder / "keys").mkdir(mode=0o700)
    for key in ("0", "1"):
        (folder / "keys" / key).write_bytes(Fernet.generate_key())
    files = [str(folder / "keystone.conf")]
    application = core.initialize_application("public", upgrades.offline_sync_database_to_version, files)
    _populate(layout["urls"], layout["password"])
    serve(application, descriptor)


def _populate(urls, password):
    from keystone.cmd import bootstrap
    from keystone.common.provider_api import ProviderAPIs as apis  # noqa: N813

    bootstrap.backends.load_backends = lambda: None  # They are loaded, and loading twice fails.
    first = bootstrap.Bootstrapper()
    first.admin_username = first.project_name = first.admin_role_name = "admin"
    first.admin_password, first.region_id, first.service_name = password, REGION, "keystone"
    first.public_url = first.internal_url = urls["keystone"]
    first.bootstrap()
    grant = apis.assignment_api.add_role_to_user_and_project
    grant(first.admin_user_id, first.project_id, first.service_role_id)

    for name, service_type in (("nova", "compute"), ("placement", "placement"), ("glance", "image")):
        apis.catalog_api.create_service(name, {"id": name, "name": name, "type": service_type, "enabled": True})
        for interface in ("public", "internal"):
            endpoint = {"id": name + interface, "service_id": name, "interface": interface, "url": urls[name]}
            apis.catalog_api.create_endpoint(endpoint["id"], endpoint | {"region_id": REGION, "enabled": True})

    for name in TENANTS:
        project, common = secrets.token_hex(16), {"name": name, "domain_id": "default", "enabled": True}
        apis.resource_api.create_project(project, common | {"id": project, "is_domain": False, "parent_id": "default"})
        grant(apis.identity_api.create_user(common | {"password": password})["id"], project, first.member_role_id)
