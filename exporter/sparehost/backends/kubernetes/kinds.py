"""The custom resources that sparehost knows. All are cluster-scoped."""

from typing import NamedTuple


class CustomKind(NamedTuple):
    kind: str
    group: str
    version: str
    plural: str
    remedy: str
    """What to do if the cluster lacks it."""
    page_size: int | None = None
    """For a kind whose resources are too large for the usual pages."""

    @property
    def path(self) -> str:
        return f"/apis/{self.group}/{self.version}/{self.plural}"

    @property
    def crd_name(self) -> str:
        return f"{self.plural}.{self.group}"

    @property
    def missing(self) -> str:
        return f"the cluster has no {self.kind} CRD ({self.crd_name}, {self.version}): {self.remedy}"


HYPERVISORS = CustomKind(
    "Hypervisor",
    "kvm.cloud.sap",
    "v1",
    "hypervisors",
    "install openstack-hypervisor-operator, or check that this is the right cluster",
)
VIRTUAL_MACHINES = CustomKind(
    "VirtualMachine",
    "cobaltcore.cloud",
    "v1alpha1",
    "virtualmachines",
    "without it sparehost cannot tell what runs on a host. Install vm-operator, or use a fleet file",
)
RESERVATIONS = CustomKind(
    "Reservation",
    "cortex.cloud",
    "v1alpha1",
    "reservations",
    "install Cortex, or run once with --install-crd to get sparehost's own, or use --store sqlite",
    # Each lists all hosts of its partition. Even at etcd's limit of 1.5 MiB each, such a page is within ours.
    page_size=64,
)
