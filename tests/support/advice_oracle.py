"""Follows advice on a fleet document, one action at a time, as an operator would. The naive rules judge each.

It knows nothing of the search. The planner says which hosts are spares and where the VMs of down hosts go, and the
naive rules check that too.
"""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property

from sparehost.advice.advise import Wish, advise
from sparehost.fit.builtin import answer_by_rules
from sparehost.fit.carry_over import narrowed_by_rules
from sparehost.model.policy import CoverKind, PoolRule
from sparehost.report.advice import Goal
from tests.support import oracle, room_oracle
from tests.support.fleets import as_fleet
from tests.support.planning import applied, as_json, judged

SETTINGS = {"--ratio": str, "--minimum": int, "--cover": CoverKind}
IS_LIVE = {"active": True, "paused": True, "stopped": False}
"""For each state in which Nova migrates a VM to a chosen host."""
GOOD, BAD = ("protectedVMs", "recoverableVMs"), ("unplacedVMs", "shortHosts", "violatedPools")


class SecretiveCortex:
    """It knows which projects each host allows, and the fleet that it is asked about does not show that."""

    def __init__(self, document):
        self._accepted = answer_by_rules(as_fleet(document)).accepted

    def ask(self, fleet):
        return narrowed_by_rules(fleet, self._accepted, {})


@dataclass(frozen=True)
class Cloud:
    document: dict
    options: dict = field(default_factory=dict)
    """As `judged` takes them."""
    k: int | None = None
    """The most members of any server group that one host or rack may have."""
    cortex: bool = False
    exporter: bool = False
    """One is running, and stores a new plan after each action."""

    @cached_property
    def judgement(self):
        document, options = self.document, {"failure_domain_label": "rack", **self.options}
        if self.k:
            options["pool_rules"] = (PoolRule("*", self.k),)
        if self.cortex:
            options["scheduler"] = SecretiveCortex(document)
            hosts = [{key: h[key] for key in h.keys() - {"allowedProjects"}} for h in document["hosts"]]
            document = document | {"hosts": hosts}
        return judged(document, **options)

    @cached_property
    def report(self):
        return as_json(self.judgement.report)

    def settled(self):
        return replace(self, document=applied(self.document, self.report)) if self.exporter else self

    def advice(self, goal="recovery", models=(), **more):
        return as_json(advise(self.judgement, Wish(Goal(goal), tuple(models)), **more))

    @property
    def figures(self):
        total, pools = self.report["total"], self.document.get("serverGroups", ())
        return {key: total[key] for key in (*GOOD, "unplacedVMs")} | {
            "shortHosts": total["recoveries"]["short"],
            "violatedPools": sum(self._is_violated(pool["id"]) for pool in pools),
        }

    @cached_property
    def staying_down(self):
        """For each host that is not excluded: the fewest VMs that would stay down, by trying every way."""
        document, report, room = self.document, self.report, self.judgement.recoveries().room
        stored = {r["targetHost"]: r["sourceHosts"] for r in report["reservations"]}
        closed = {s["host"]: () for s in report["spares"] if s["neededBy"] or s["phase"] == "in-use"}
        if self.options.get("held"):
            closed = {s["host"]: stored[s["host"]] for s in report["spares"] if s["phase"] != "broken"} | closed
        lost, evacuated = {}, document
        for position, outlook in room.down.items():
            name, evacuated = (
                self.judgement.links.index.names[position],
                room_oracle.moved(evacuated, outlook.placements),
            )
            lost[name] = len(oracle.vms_on(document, name)) - len(outlook.placements)
        for name in {host["name"] for host in document["hosts"] if not host.get("excluded")} - lost.keys():
            own = oracle.vms_on(document, name)
            # As in the report, the VMs that a host has yet to get from a down one are not counted as its own.
            then = evacuated | {"vms": [vm for vm in evacuated["vms"] if vm["host"] != name] + own}
            claimed = {r["targetHost"] for r in document.get("reservations", ()) if r.get("sourceHost") == name}
            left = room_oracle.left_down(then, name, {spare: closed[spare] for spare in closed.keys() - claimed})
            lost[name] = left + len(own) - len(room_oracle.evacuable(document, name))
        return lost

    def after(self, action):
        """Fails if Nova or a rule would not allow it."""
        document, options = self.document, self.options
        if action["kind"] == "set":
            assert action["givesUp"], "a setting must say what it gives up"
            options = options | {action["flag"].removeprefix("--"): SETTINGS[action["flag"]](action["value"])}
        elif action["kind"] == "add-host":
            model = oracle.host_named(document, action["like"])
            assert not oracle.host_named(document, action["name"]), "the name is taken"
            if action["beside"]:
                # The hardware comes from the model. So do the projects, unless only Cortex knows them.
                place = {"zone", "cell", "labels", "aggregates", *["allowedProjects"] * self.cortex}
                neighbour = oracle.host_named(document, action["beside"])
                model = {k: model[k] for k in model.keys() - place} | {
                    k: neighbour[k] for k in neighbour.keys() & place
                }
            assert (action["zone"], action["verified"]) == (model["zone"], not self.cortex), "wrong about the new host"
            new = model | {"name": action["name"], "state": "up", "excluded": False, "held": False}
            document = document | {"hosts": [*document["hosts"], new]}
        else:
            vm = next(own for own in document["vms"] if own["id"] == action["vm"])
            assert vm["host"] == action.get("from", action.get("host")), "the VM is somewhere else"
            assert oracle.host_named(document, vm["host"]).get("state") != "down", "its host is down"
            if action["kind"] == "resume":
                assert vm.get("state") == action["state"] in oracle.NOT_EVACUABLE, "there is nothing to resume"
                changed = vm | {"state": "active"}
            else:
                assert not (refusal := self.refusal(vm, action["to"])), refusal
                assert action["live"] == IS_LIVE[vm.get("state", "active")], "the wrong kind of migration"
                changed = vm | {"host": action["to"]}
            document = document | {"vms": [changed if own is vm else own for own in document["vms"]]}
        return replace(self, document=document, options=options).settled()

    def refusal(self, vm, to):
        """Why the VM must not be migrated there."""
        document, state = self.document, vm.get("state", "active")
        source, target = (oracle.host_named(document, name) for name in (vm["host"], to))
        if state not in IS_LIVE or not room_oracle.is_evacuable(document, vm | {"state": "active"}):
            return "Nova does not migrate this VM"
        if not room_oracle.takes(document, to, vm):
            return "the host does not take the VM"
        if IS_LIVE[state] and target.get("hypervisorVersion", 0) < source.get("hypervisorVersion", 0):
            return "the hypervisor is older"
        stored = {r["targetHost"] for r in document.get("reservations", ()) if r["phase"] != "broken"}
        if target.get("held") or (self.options.get("held") and to in stored):
            return "the host is held"
        if self.k and vm.get("serverGroup"):
            hosts, racks = self._members(vm["serverGroup"])
            enters_rack = _rack(target) not in (None, _rack(source))
            if hosts[to] >= self.k or (enters_rack and racks[_rack(target)] >= self.k):
                return "it breaks the pool's rule"
        return None

    def _members(self, group):
        hosts = [vm["host"] for vm in self.document["vms"] if vm.get("serverGroup") == group]
        return Counter(hosts), Counter(filter(None, (_rack(oracle.host_named(self.document, name)) for name in hosts)))

    def _is_violated(self, group):
        hosts, racks = (max(counts.values(), default=0) for counts in self._members(group))
        limit = room_oracle.limit_of(self.document, {"serverGroup": group})
        return bool((limit and hosts > limit) or (self.k and max(hosts, racks) > self.k))


def _rack(host):
    return host.get("labels", {}).get("rack")


def harm(before, after, *, naive=True):
    """How one action has left some host worse off. Without `naive`, only the two reports are compared."""
    for name, new in after.report["hosts"].items():
        old = before.report["hosts"].get(name, {"unplacedVMs": (), "recovery": None, "vms": 0})
        if naive and after.staying_down.get(name, 0) > len(old["unplacedVMs"]):
            return f"more VMs of {name} would stay down"
        if new["recovery"] in ("short", "unknown") and old["recovery"] not in ("short", new["recovery"]):
            return f"{name} has become {new['recovery']}"
        if not naive and len(new["unplacedVMs"]) > len(old["unplacedVMs"]):
            return f"more VMs of {name} are unplaced"
        if old["vms"] and old["protectedVMs"] and new["vms"] and not new["protectedVMs"]:
            return f"{name} has lost its spare"
    return None


def check_promise(cloud, promised, *, naive=True):
    found, report = cloud.figures, cloud.report
    assert all(found[key] >= promised[key] for key in GOOD), f"less than was promised: {found}, not {promised}"
    assert all(found[key] <= promised[key] for key in BAD), f"less than was promised: {found}, not {promised}"
    stored = applied(cloud.document, report)
    oracle.check_verdicts(stored, report, stored["reservations"])
    if naive:
        assert sum(cloud.staying_down.values()) <= promised["unplacedVMs"], "more VMs stay down than was promised"


def check_sums(cloud, advice):
    groups, figures = advice["groups"], advice["before"]
    assert figures == cloud.figures, "wrong about today"
    assert advice["actions"] == [action for group in groups for action in group["actions"]], "actions outside groups"
    for group in groups:
        kinds, gain = Counter(action["kind"] for action in group["actions"]), group["gain"]
        assert list(group["cost"].values()) == [kinds[k] for k in ("set", "resume", "migrate", "add-host")], (
            "wrong cost"
        )
        assert all(abs(gain[key]) == abs(group["after"][key] - figures[key]) for key in gain), "wrong gain"
        better = [group["after"][key] - figures[key] for key in GOOD] + [figures[k] - group["after"][k] for k in BAD]
        assert min(better) >= 0, "a group makes a figure worse"
        assert max(better) > 0, "a group is of no use by itself"
        figures = group["after"]
    assert advice["after"] == figures, "wrong about the end"
    assert sum(line["count"] for line in advice["shopping"]) == len(actions_of(advice, "add-host")), "wrong shopping"
    if advice["complete"]:
        reached = figures["protectedVMs" if advice["goal"] == "protection" else "recoverableVMs"]
        assert advice["unfixed"] or (reached == advice["vms"] and not figures["violatedPools"]), (
            "silent on what is left"
        )


def actions_of(advice, kind):
    return [action for action in advice["actions"] if action["kind"] == kind]


def followed(cloud, advice, *, naive=True, each_step=True):
    """The cloud after all of the advice. Large fleets need `naive` off, and the largest `each_step` too."""
    check_sums(cloud, advice)
    for group in advice["groups"]:
        for action in group["actions"]:
            try:
                before, cloud = cloud, cloud.after(action)
                assert not (found := each_step and harm(before, cloud, naive=naive)), found
            except AssertionError as error:
                error.add_note(f"at {action}")
                raise
        if each_step or group is advice["groups"][-1]:
            check_promise(cloud, group["after"], naive=naive)
    return cloud
