"""The rules for free room taken literally, on plain fleet documents. It shares no code with the product."""

from functools import cache
from itertools import count

from tests.support import oracle


def needs(document, vm):
    flavor = oracle.flavor_of(document, vm)
    gpus = int(flavor.get("extraSpecs", {}).get("resources:VGPU", 0))
    return {"cpu": flavor["vcpus"], "memory": flavor["memoryMB"], "VGPU": gpus}


def takes(document, target_name, vm, arrived=()):
    """Whether the host would take the VM beside its own and those that have `arrived`."""
    source, target = oracle.host_named(document, vm["host"]), oracle.host_named(document, target_name)
    if target is source or target.get("excluded") or not oracle.reaches(source, target):
        return False
    if not oracle.accepts(document, target, vm, source["zone"]):
        return False
    limit, group = limit_of(document, vm), vm.get("serverGroup")
    there = [*oracle.vms_on(document, target_name), *arrived]
    if limit is not None and sum(own.get("serverGroup") == group for own in there) >= limit:
        return False
    return has_room(document, target_name, vm, arrived)


def has_room(document, name, vm, arrived=()):
    free = free_room(document, name, arrived)
    return all(amount <= free[resource] for resource, amount in needs(document, vm).items() if amount)


def free_room(document, name, arrived=()):
    host = oracle.host_named(document, name)
    taken = [needs(document, vm) for vm in (*oracle.vms_on(document, name), *arrived)]
    capacity = {"VGPU": 0, **host["capacity"], "memory": oracle.memory_mb(host)}
    return {resource: amount - sum(own[resource] for own in taken) for resource, amount in capacity.items()}


def group_of(document, vm):
    return next((g for g in document.get("serverGroups", ()) if g["id"] == vm.get("serverGroup")), {})


def limit_of(document, vm):
    """How many members of its server group one host may run."""
    group = group_of(document, vm)
    return group.get("maxServerPerHost", 1) if group.get("policy") == "anti-affinity" else None


def names(document):
    return {host["name"] for host in document["hosts"]}


def is_evacuable(document, vm):
    if vm.get("state") in oracle.NOT_EVACUABLE or group_of(document, vm).get("policy") == "affinity":
        return False
    return "hw:tpm_version" not in oracle.flavor_of(document, vm).get("extraSpecs", {})


def evacuable(document, name):
    return [vm for vm in oracle.vms_on(document, name) if is_evacuable(document, vm)]


def moved(document, placements):
    """The document after these VMs have gone to these hosts, one by one. Each must be taken there."""
    for vm_id, target in placements.items():
        vm = next(own for own in document["vms"] if own["id"] == vm_id)
        assert takes(document, target, vm), f"{target} does not take {vm_id}"
        document = document | {"vms": [own | {"host": target} if own is vm else own for own in document["vms"]]}
    return document


def all_fit(document, vms, targets, placed=()):
    """Tries every way."""
    if not vms:
        return True
    vm, *rest = vms
    return any(
        all_fit(document, rest, targets, (*placed, (vm, target)))
        for target in targets
        if takes(document, target, vm, [own for own, to in placed if to == target])
    )


def fewest_left(document, vms, targets):
    """How many of these VMs of one host find no place at best. Tries every way, but no state twice."""
    vms = sorted(vms, key=lambda vm: -needs(document, vm)["memory"])
    targets = [name for name in sorted(targets) if any(takes(document, name, vm) for vm in vms)]
    open_to = [[takes(document, name, vm) for name in targets] for vm in vms]
    groups = sorted({vm["serverGroup"] for vm in vms if limit_of(document, vm)})
    limits = {vm.get("serverGroup"): limit_of(document, vm) for vm in vms}

    def wanted(vm):
        """A place in a server group is one more resource."""
        return *needs(document, vm).values(), *(vm.get("serverGroup") == group for group in groups)

    def offered(name):
        free, there = free_room(document, name), [vm.get("serverGroup") for vm in oracle.vms_on(document, name)]
        return free["cpu"], free["memory"], free["VGPU"], *(limits[group] - there.count(group) for group in groups)

    @cache
    def works(number, rooms, may_leave):
        if len(vms) - number <= may_leave:
            return True
        for at, room in enumerate(rooms):
            pairs = list(zip(room, wanted(vms[number]), strict=True))
            if open_to[number][at] and all(need <= free for free, need in pairs if need):
                rest = tuple(free - need for free, need in pairs)
                if works(number + 1, (*rooms[:at], rest, *rooms[at + 1 :]), may_leave):
                    return True
        return may_leave > 0 and works(number + 1, rooms, may_leave - 1)

    return next(left for left in count() if works(0, tuple(map(offered, targets)), left))


def left_down(document, name, enforced):
    """How many VMs of a host that Nova would evacuate have no place at best.

    `enforced` has the sources of each spare that Cortex lets take only a whole host.
    """
    vms, running = evacuable(document, name), names(document) - enforced.keys()
    own = [spare for spare, sources in enforced.items() if name in sources and oracle.fits(document, name, spare)]
    return fewest_left(document, vms, running | set([s for s in own if oracle.is_empty_and_up(document, s)][:1]))
