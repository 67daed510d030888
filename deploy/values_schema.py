"""The schema of the chart's values. Its `config` part follows the exporter's settings."""

import json

from sparehost.config.settings import OPTIONS, Option

Schema = dict[str, object]

_SET_BY_THE_CHART = (
    "listen",
    "advertise_url",
    "state_dir",
    "api_token_file",
    "tls_cert_file",
    "tls_key_file",
    "evacuation_token_file",
    "notification_url_file",
    "notification_ca_file",
)
# Each would take the exporter away from the cluster and the store that its RBAC and replicas are made for.
_NOT_IN_A_POD = ("fleet", "kubeconfig", "kube_context", "namespace", "store", "install_crd")
_OF_OTHER_COMMANDS = ("dashboard_listen", "exporter", "exporter_ca_file", "path_prefix", "output")

_TEXT: Schema = {"type": "string"}
_SWITCH: Schema = {"type": "boolean"}
_ANY_MAP: Schema = {"type": "object"}
_TEXT_MAP: Schema = {"type": "object", "additionalProperties": _TEXT}
_REPLICAS: Schema = {"type": "integer", "minimum": 0}
_LINK: Schema = {"type": "string", "pattern": r"""^[^\s"'{}]+$"""}
_BY_METAVAR: dict[str, Schema] = {
    "": _SWITCH,
    "N": {"type": "integer", "minimum": 0},
    # Helm's --set gives a fraction as text.
    "0..1": {"type": ["number", "string"], "minimum": 0, "maximum": 1, "pattern": r"^(0?\.[0-9]+|1\.0+|[01])$"},
    "DURATION": {"type": ["number", "string"], "minimum": 0, "pattern": r"^([0-9.]+|([0-9.]+(ms|[dhms]))+)$"},
    "MAPPING": {"type": "array", "items": _ANY_MAP},
    "URL": {"type": "string", "pattern": "^https?://"},
}


def values_schema(alert_names: list[str]) -> str:
    left_out = (*_SET_BY_THE_CHART, *_NOT_IN_A_POD, *_OF_OTHER_COMMANDS)
    settings = {option.key: _setting(option) for option in OPTIONS.values() if option.name not in left_out}
    values = _only(
        image=_only(
            repository=_TEXT | {"minLength": 1},
            tag=_TEXT,
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
            pullSecrets=_list(_TEXT),
        ),
        config=_only(**settings),
        exporter=_only(replicas=_REPLICAS, resources=_ANY_MAP),
        dashboard=_only(
            enabled=_SWITCH, replicas=_REPLICAS, pathPrefix=_TEXT | {"pattern": r"^/[\w.~/-]*$"}, resources=_ANY_MAP
        ),
        secrets=_only(
            **dict.fromkeys(("apiToken", "tls", "scheduler", "clouds", "evacuationToken", "notifications"), _TEXT),
            notificationsHasCa=_SWITCH,
        ),
        crd=_only(install=_SWITCH),
        serviceMonitor=_only(enabled=_SWITCH, interval=_TEXT | {"pattern": "^([0-9]+s|[12]m)$"}, labels=_TEXT_MAP),
        kvm=_only(enabled=_SWITCH),
        alerts=_only(
            ruleLabels=_TEXT_MAP,
            labels=_TEXT_MAP,
            disabled=_list({"enum": alert_names}),
            downHostDelay=_TEXT | {"pattern": "^([1-9]|[1-5][0-9])m$"},
            dashboardUrl=_LINK,
            runbookUrl=_LINK,
            targetLabels=_TEXT_MAP | {"propertyNames": {"not": {"enum": ["instance", "pod"]}}},
        ),
        grafana=_only(enabled=_SWITCH, labels=_TEXT_MAP, annotations=_TEXT_MAP),
        pods=_only(
            annotations=_TEXT_MAP,
            labels=_TEXT_MAP,
            nodeSelector=_TEXT_MAP,
            tolerations=_list(_ANY_MAP),
            priorityClassName=_TEXT,
        ),
        # What Helm and a parent chart add.
        **{"global": _ANY_MAP, "enabled": _SWITCH},
    )
    return json.dumps({"$schema": "http://json-schema.org/draft-07/schema#"} | values, indent=2) + "\n"


def _setting(option: Option) -> Schema:
    choices = option.metavar.split("|")
    kind: Schema = {"enum": choices} if len(choices) > 1 else _BY_METAVAR.get(option.metavar, _TEXT)
    if option.name == "shard":
        kind = _TEXT | {"pattern": "^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$"}  # It goes into the names in the Role.
    if option.metavar.endswith(",..."):
        kind = {"type": ["array", "string"], "items": _TEXT}
    return {"description": option.help} | kind


def _only(**properties: Schema) -> Schema:
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}
