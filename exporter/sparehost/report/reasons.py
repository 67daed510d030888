"""The five steps, and each reason why a host can stop at one, with advice for the operator."""

from enum import StrEnum
from typing import NamedTuple

STEPS = {1: "Discover rescue links", 2: "Group", 3: "Separate", 4: "Pick", 5: "Make ready"}


TO_PROTECTION = "`sparehost advise --goal protection` finds the cheapest way to a spare."


class Reason(StrEnum):
    HOST_DATA_MISSING = "host-data-missing"
    VM_REJECTED = "vm-rejected"
    VM_HAS_NO_TARGET = "vm-has-no-target"
    NO_COMMON_TARGET = "no-common-target"
    TARGETS_TOO_SMALL = "targets-too-small"
    ONE_WAY_LINKS = "one-way-links"
    NOT_RECRUITED = "not-recruited"
    HOST_DOWN = "host-down"
    LOST_OVERLAP = "lost-overlap"
    NO_ELIGIBLE_SPARE = "no-eligible-spare"
    NOT_WRITTEN = "not-written"
    SPARE_NOT_EMPTY = "spare-not-empty"
    SPARE_IN_USE = "spare-in-use"
    SPARE_BROKEN = "spare-broken"
    MAINTENANCE = "maintenance"
    VM_NOT_EVACUABLE = "vm-not-evacuable"
    ZONE_FROZEN = "zone-frozen"


class Advice(NamedTuple):
    step: int | None
    """None for a symptom of the exporter itself."""
    title: str
    cause: str
    check: str
    remedy: str


REASONS = {
    Reason.HOST_DATA_MISSING: Advice(
        1,
        "Data about the host is missing",
        "The host reports no capacity, or it runs a VM whose details are unknown.",
        "Look at the host's capacity and its list of VMs in the inventory.",
        "Fix the agent that reports the host, or the Kubernetes operator that reports its VMs. "
        "If the host is still being set up, wait.",
    ),
    Reason.VM_REJECTED: Advice(
        1,
        "The scheduler rejects the request for a VM",
        "The scheduler answered HTTP 400 for one kind of VM, so sparehost does not know where that VM could run.",
        "Run `sparehost explain HOST` and read the scheduler's message.",
        "Give the flavor the extra spec capabilities:hypervisor_type, or name a pipeline with --scheduler-pipeline.",
    ),
    Reason.VM_HAS_NO_TARGET: Advice(
        1,
        "No other host accepts one of its VMs",
        "The VM needs a trait, an aggregate or a project that no other running host in its zone offers. "
        "Or the other hosts have another architecture, hypervisor, network segment, lease or cell.",
        "Compare the blocking VM's flavor, image and project with the most similar host.",
        "Add or enable a second host that can run the VM, or accept that the VM cannot fail over.",
    ),
    Reason.NO_COMMON_TARGET: Advice(
        1,
        "No single host accepts all its VMs",
        "Each VM could run somewhere else, but they need different hosts, and one spare must take them all. "
        "Or each host that accepts them is leased, or has another NUMA layout.",
        "Look at the blocking VMs. No other host accepts all of them.",
        "Migrate one of the blocking VMs away, or give another host what all of them need.",
    ),
    Reason.TARGETS_TOO_SMALL: Advice(
        1,
        "The hosts that accept its VMs are too small",
        "A spare must be as large as the host, and have room for all its VMs together.",
        "Compare the host's capacity and load with the most similar host. Include the overcommit ratios.",
        "Give the hosts the same overcommit ratios. If the host is overloaded, migrate VMs off it. "
        f"Otherwise it may need a second host of this size. {TO_PROTECTION}",
    ),
    Reason.ONE_WAY_LINKS: Advice(
        2,
        "Failover works in only one direction",
        "Other hosts could take its VMs, but it could not take theirs. "
        "Hosts share a spare only if both directions work.",
        "Run `sparehost explain HOST` to see which VM of the other host does not fit here, or how the sizes differ.",
        f"Give this host what the other host's VMs need. {TO_PROTECTION}",
    ),
    Reason.NOT_RECRUITED: Advice(
        2,
        "The host is empty, and no partition can use it",
        "An empty host joins a partition only if it has the members' size and accepts all their VMs.",
        "Run `sparehost explain HOST` to see which member cannot fail over to it, or how the sizes differ.",
        "No VM is at risk. To use the host as a spare, give it the size, traits and aggregates of a partition.",
    ),
    Reason.HOST_DOWN: Advice(
        2,
        "The host is down, and runs no VMs",
        "It was empty when it failed, as a spare is, or its VMs have been evacuated.",
        "Look at the host's console or management controller.",
        "Repair the host and give it back to Nova. Until then it cannot be a spare, and takes no VMs.",
    ),
    Reason.LOST_OVERLAP: Advice(
        3,
        "The only host that it matches is in another partition",
        "A host can be in only one partition. Moving the matching host would have left another host alone.",
        "Run `sparehost explain HOST` to see the matching host and its partition.",
        f"Remove the difference that keeps this host out of that partition. {TO_PROTECTION}",
    ),
    Reason.NO_ELIGIBLE_SPARE: Advice(
        4,
        "No member of its partition can become a spare",
        "Each member runs a VM that cannot be migrated, recently failed to drain, is in an unavailable domain "
        "or has the rule `spare: never`. Or the settings ask for no spare.",
        "Run `sparehost explain HOST` to see why no member was picked.",
        "Clear one member of the VMs that cannot be migrated. "
        f"Check that --minimum is at least 1, and that `hostRules` allow a spare. {TO_PROTECTION}",
    ),
    Reason.NOT_WRITTEN: Advice(
        5,
        "Its reservation is not stored, or not marked active",
        "sparehost has not yet written the plan to the store, or the fleet has changed since the last pass.",
        "Look for failed writes, aborted passes, `--mode observe`, or reservations of another controller.",
        "Wait for the next pass. If that does not help, fix whatever stops the exporter from writing.",
    ),
    Reason.SPARE_NOT_EMPTY: Advice(
        5,
        "Its spare still runs VMs",
        "The spare is reserved, but it protects no host until it is empty.",
        "See which VMs are on the spare, and how long it has been reserved.",
        f"Migrate the VMs off the spare. {TO_PROTECTION}",
    ),
    Reason.SPARE_IN_USE: Advice(
        5,
        "Its spare is needed by a host that is down",
        "A spare takes the VMs of only one host, and a host that is already down has priority.",
        "See which down host needs the spare.",
        "Recover the down host, or empty the next spare. Raise --minimum to survive two failures at once.",
    ),
    Reason.SPARE_BROKEN: Advice(
        5,
        "Its spare is out of service",
        "The spare is down or disabled, reports no capacity, or could not be drained.",
        "Look at the state of the spare's host.",
        "Bring the spare back, or wait for the next pass to pick another one.",
    ),
    Reason.MAINTENANCE: Advice(
        5,
        "It waits for a host that is in maintenance",
        "`sparehost maintain` has used the spare, or the free room, to empty a host. "
        "That host becomes the spare when it is back, so no other is drained.",
        "See which host is in maintenance, and since when.",
        "Finish the work, and run `sparehost maintain HOST --done`. "
        "Raise --minimum to stay protected during maintenance.",
    ),
    Reason.VM_NOT_EVACUABLE: Advice(
        5,
        "Some of its VMs cannot be evacuated",
        "Nova does not evacuate a VM that is paused, suspended, rescued, shelved, building or being resized. "
        "It also refuses a VM with a vTPM, a share or hard affinity, or one over its server group's limit per host. "
        "With `--instance-storage local`, a VM with local disks counts too, because it would lose them.",
        "Run `sparehost explain HOST` to see why each VM is blocked.",
        "Resume or stop the VM, confirm its resize, or spread its server group over more hosts. "
        "On a host that is down, `sparehost evacuate --reset-paused` moves paused and suspended VMs. "
        "If a VM has a vTPM, a share, hard affinity or local disks, tell its owner that it will not fail over.",
    ),
    Reason.ZONE_FROZEN: Advice(
        5,
        "Its zone is frozen",
        "Too much changed at once. sparehost changes no reservation in the zone, and no host's status improves.",
        "Read why the zone is frozen, and check whether that really happened in the cloud.",
        "Fix the cause. If the cloud really has changed that much, run `sparehost accept`.",
    ),
}
