"""The five steps, and every reason for which a host can drop out of one."""

from enum import StrEnum
from typing import NamedTuple

STEPS = {1: "Discover rescue links", 2: "Group", 3: "Separate", 4: "Pick", 5: "Make ready"}


class Reason(StrEnum):
    HOST_DATA_MISSING = "host-data-missing"
    VM_REJECTED = "vm-rejected"
    VM_HAS_NO_TARGET = "vm-has-no-target"
    NO_COMMON_TARGET = "no-common-target"
    TARGETS_TOO_SMALL = "targets-too-small"
    ONE_WAY_LINKS = "one-way-links"
    NOT_RECRUITED = "not-recruited"
    LOST_OVERLAP = "lost-overlap"
    NO_ELIGIBLE_SPARE = "no-eligible-spare"
    NOT_WRITTEN = "not-written"
    SPARE_NOT_EMPTY = "spare-not-empty"
    SPARE_IN_USE = "spare-in-use"
    SPARE_BROKEN = "spare-broken"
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
        "The host reports no capacity, or runs a VM whose details are unknown.",
        "Look at the host's capacity and its list of VMs in the inventory.",
        "Repair the agent that reports the host, or the operator that reports its VMs. "
        "A host that is still onboarding needs nothing.",
    ),
    Reason.VM_REJECTED: Advice(
        1,
        "The scheduler rejects the question about a VM",
        "The scheduler answered 400 for one kind of VM, so nobody knows where it could go.",
        "Read the scheduler's message in the evidence.",
        "Give the flavor the extra spec capabilities:hypervisor_type, or name a pipeline with --scheduler-pipeline.",
    ),
    Reason.VM_HAS_NO_TARGET: Advice(
        1,
        "No other host accepts a VM",
        "A VM needs a trait, an aggregate or a project that no other running host in its zone offers.",
        "Compare the blocking VM's flavor, image and project with the nearest host.",
        "Add or enable a second host that suits the VM, or accept that it cannot fail over.",
    ),
    Reason.NO_COMMON_TARGET: Advice(
        1,
        "No one host accepts all its VMs",
        "Each VM has somewhere to go, but they need different hosts, and a spare must take them all.",
        "The blocking VMs are a minimal set that has no host in common.",
        "Migrate one of the blocking VMs away, or give another host what all of them need.",
    ),
    Reason.TARGETS_TOO_SMALL: Advice(
        1,
        "The hosts that accept its VMs are too small",
        "A spare must be as large as the host, and have room for all its VMs together.",
        "Compare the host's capacity and load with the nearest target, overcommit included.",
        "Add a second host of this size, or even out the overcommit ratios. "
        "If the host is overloaded, migrate VMs off it.",
    ),
    Reason.ONE_WAY_LINKS: Advice(
        2,
        "Its workload could move away, but not back",
        "Other hosts could take its VMs, but it could not take theirs, so they are not interchangeable.",
        "See which VM or size of the nearest peer blocks the way back.",
        "Add an empty host of the same size and kind, or give this host what the peer's VMs need.",
    ),
    Reason.NOT_RECRUITED: Advice(
        2,
        "The host is empty, and no partition can use it",
        "An empty host joins only hosts of its own size whose VMs it all accepts.",
        "See which member cannot reach it, or how the sizes differ.",
        "Nothing is at risk. To use it as a spare, match the size, traits and aggregates of a partition.",
    ),
    Reason.LOST_OVERLAP: Advice(
        3,
        "Another partition kept the only host that it matches",
        "A host belongs to one partition only, and giving it up would have left another host alone.",
        "See the shared host, and the partition that kept it.",
        "Add an empty host of the same size and kind, or remove what keeps this host out of that partition.",
    ),
    Reason.NO_ELIGIBLE_SPARE: Advice(
        4,
        "No member of its partition can become a spare",
        "Every member holds a VM that cannot be migrated, is cooling down or is in an unavailable domain, "
        "or the settings ask for no spare.",
        "See why each member was passed over.",
        "Add an empty host to the partition, or free one member of the VMs that pin it. "
        "Check that --minimum is at least 1.",
    ),
    Reason.NOT_WRITTEN: Advice(
        5,
        "Its reservation is not stored, or not marked active",
        "The plan is ahead of the store, or the fleet has changed since the last pass.",
        "Look for failing writes, aborting passes, observe mode, or reservations of another controller.",
        "This mends itself by the next pass. If it does not, mend what keeps the exporter from writing.",
    ),
    Reason.SPARE_NOT_EMPTY: Advice(
        5,
        "Its spare still runs VMs",
        "The spare is reserved, but protects nobody until it is empty.",
        "See which VMs are on the spare, and since when it has been waiting.",
        "Migrate the VMs off the spare, or add an empty host of the same size and kind.",
    ),
    Reason.SPARE_IN_USE: Advice(
        5,
        "Its spare is needed by a host that is down",
        "A spare takes one host, and a down host comes first.",
        "See which down host needs the spare.",
        "Recover the down host, or empty the next spare. Raise --minimum to survive two failures at once.",
    ),
    Reason.SPARE_BROKEN: Advice(
        5,
        "Its spare is out of service",
        "The spare is down or disabled, reports no capacity, or could not be drained.",
        "Look at the state of the spare's host.",
        "Bring the spare back, or wait for the next pass to pick another.",
    ),
    Reason.VM_NOT_EVACUABLE: Advice(
        5,
        "Some VMs would be refused as they stand",
        "Nova evacuates no VM that is paused, suspended, rescued, shelved, building or mid-resize, "
        "has a vTPM or hard affinity, or is beyond its group's limit for one host.",
        "See the obstacle of each blocking VM.",
        "Resume or stop the VM, confirm its resize, or spread its server group. "
        "With a vTPM or hard affinity, tell its owner that it will not fail over.",
    ),
    Reason.ZONE_FROZEN: Advice(
        5,
        "Its zone is frozen",
        "Too much changed at once, so plans change nothing in the zone and no verdict improves.",
        "Read why the zone is frozen, and whether that is true of the real cloud.",
        "Mend the cause. If the fleet really is as reported, run `sparehost accept`.",
    ),
}
