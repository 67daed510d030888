"""Whether the cluster's Reservation CRD can hold our reservations."""

from importlib import resources

import tenacity
import yaml

from sparehost.backends.kubernetes.client import Cluster, Resource
from sparehost.backends.kubernetes.kinds import RESERVATIONS
from sparehost.backends.kubernetes.reservations import TYPE
from sparehost.errors import ClusterError, SetupError

TOO_OLD = (
    f"the cluster's Reservation CRD ({RESERVATIONS.crd_name}) is too old: it does not fully support {TYPE}. "
    "Upgrade Cortex, or use --store sqlite. sparehost never overwrites an existing CRD"
)
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
_NEEDED = (
    ("spec", "failoverHostReservation", "sourceHosts"),
    ("spec", "failoverHostReservation", "partitionDescription"),
    ("status", "failoverHostReservation", "sourceHost"),
    ("status", "conditions"),
)


def own_crd() -> str:
    return resources.files(__package__).joinpath("reservation_crd.yaml").read_text(encoding="utf-8")


def check_crd(cluster: Cluster, *, install: bool = False) -> None:
    """Raises SetupError if it is missing or too old. With `install`, a missing one is created."""
    try:
        crd = cluster.find(f"{_CRDS}/{RESERVATIONS.crd_name}")
        if crd is None and install:
            crd = cluster.request("POST", _CRDS, yaml.safe_load(own_crd()))
            _until_served(cluster)
    except ClusterError as error:
        if error.status == 403 and install:
            raise SetupError(f"cannot install the Reservation CRD: {error}", 403) from error
        if error.status in (403, 409):
            return  # We are not allowed to check. If the CRD is too old, the first read or write fails.
        raise
    if crd is None:
        raise SetupError(RESERVATIONS.missing, 404)
    versions = [v for v in crd["spec"]["versions"] if v["name"] == RESERVATIONS.version and v["served"]]
    if not versions or not _has_our_fields(versions[0]):
        raise SetupError(TOO_OLD)


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(ClusterError),
    wait=tenacity.wait_fixed(0.1),
    stop=tenacity.stop_after_delay(10),
    reraise=True,
)
def _until_served(cluster: Cluster) -> None:
    next(cluster.pages(RESERVATIONS.path, 1))


def means_too_old(error: ClusterError) -> bool:
    """Whether a refused write shows that the schema lacks our type or fields."""
    return error.status in (400, 422) and ("unknown field" in str(error) or "Unsupported value" in str(error))


def _has_our_fields(version: Resource) -> bool:
    schema = version["schema"]["openAPIV3Schema"]
    types = (_field(schema, ("spec", "type")) or {}).get("enum", [TYPE])
    has_status = "status" in version.get("subresources", {})
    return has_status and TYPE in types and all(_field(schema, path) is not None for path in _NEEDED)


def _field(schema: Resource, path: tuple[str, ...]) -> Resource | None:
    for name in path:
        if name not in schema.get("properties", {}):
            return {} if schema.get("x-kubernetes-preserve-unknown-fields") else None
        schema = schema["properties"][name]
    return schema
