"""The services' configuration files."""

REGION = "RegionOne"
TENANTS = ("alice", "bob")
IMAGE = "155d900f-4e14-4e4c-a73d-069cbf4541e6"
"""One of those that the stand-in for Glance comes with. The lab clears its properties."""


def login(urls, password, user):
    """The `auth` of a clouds.yaml. Each user has a project of the same name."""
    domains = {"user_domain_id": "default", "project_domain_id": "default"}
    return {"auth_url": urls["keystone"], "username": user, "password": password, "project_name": user, **domains}


def write_configuration(folder, urls, password, nova_settings):
    """`nova_settings` adds to nova.conf, as in {"api.max_limit": 5}."""
    admin = login(urls, password, "admin") | {"auth_type": "password", "region_name": REGION}
    tokens = admin | {"www_authenticate_uri": urls["keystone"], "service_token_roles_required": True}
    keys = {"key_repository": folder / "keys"}

    def database(name):
        return {"connection": f"sqlite:///{folder}/{name}.db", "sqlite_synchronous": False}

    keystone = {
        "DEFAULT": {"transport_url": "fake:/", "use_stderr": True},
        "database": database("keystone"),
        "cache": {"enabled": True, "backend": "oslo_cache.dict"},
        "identity": {"password_hash_rounds": 4},
        "fernet_tokens": keys,
        "fernet_receipts": keys,
        "credential": keys,
        "oslo_messaging_notifications": {"driver": "noop"},
    }
    placement = {
        "DEFAULT": {"use_stderr": True},
        "api": {"auth_strategy": "keystone"},
        "placement_database": database("placement") | {"sync_on_startup": True},
        "keystone_authtoken": tokens | {"service_type": "placement"},
    }
    nova = {
        "DEFAULT": {
            "use_stderr": True,
            "host": "controller",
            "my_ip": "127.0.0.1",
            "console_host": "localhost",
            "transport_url": "fake:/",
            "state_path": folder,
            "instances_path": folder,
            "compute_driver": "fake.LabDriver",
            "periodic_enable": False,
            "report_interval": 2,
            "service_down_time": 10,
            "manager_shutdown_timeout": 0,
        },
        "database": database("cell1"),
        "api_database": database("api"),
        "oslo_concurrency": {"lock_path": folder},
        "oslo_messaging_notifications": {"driver": "noop"},
        "key_manager": {"backend": "nova.keymgr.conf_key_mgr.ConfKeyManager"},
        "vnc": {"enabled": False},
        "quota": dict.fromkeys(("instances", "cores", "ram", "server_groups", "server_group_members"), -1),
        "placement": admin,
        "keystone_authtoken": tokens | {"service_type": "compute"},
    }
    for name, value in nova_settings.items():
        section, _, key = name.partition(".")
        nova[section] = nova.get(section, {}) | {key: value}
    for name, sections in (("keystone", keystone), ("placement", placement), ("nova", nova)):
        (folder / f"{name}.conf").write_text("".join(map(_section, sections.items())))


def _section(item):
    name, values = item
    return f"[{name}]\n" + "".join(f"{key} = {value}\n" for key, value in values.items())
