"""On random fleets, no other view of a host or a VM contradicts the report."""

import random
from collections import Counter
from fractions import Fraction

import pytest

from sparehost.config.rule_parsers import vm_rule
from sparehost.fit.builtin import answer_by_rules
from sparehost.metrics.families import render
from sparehost.metrics.gauges import report_families
from sparehost.model.plan import History
from sparehost.model.policy import Policy, PoolRule
from sparehost.model.site import Site
from sparehost.reading.fields import Fields
from sparehost.report.details import Answer, Fate
from sparehost.report.report import Recovery, Status
from sparehost.verdict.failover import check_failover
from sparehost.verdict.hosts import JudgeContext
from sparehost.verdict.judge import evaluate
from sparehost.verdict.story import tell
from sparehost.verdict.vm_story import tell_vm
from sparehost.whatif.failures import Simulator
from tests.support.fleets import as_fleet
from tests.support.processes import Metrics
from tests.support.random_fleets import crowded_fleet, random_fleet, random_reservations

SEEDS = 120
RULES = (vm_rule(Fields({"names": "ci-*", "protect": False}, "test")),)
COMES_BACK = (Fate.SPARE, Fate.ROOM)


def odd_fleet(rng):
    """With all that a link does not show: VMs that cannot move, that nobody protects, that are moving or unknown."""
    document = rng.choice((random_fleet, crowded_fleet))(rng)
    names, occupants = [host["name"] for host in document["hosts"]], []
    for host in document["hosts"]:
        host.setdefault("labels", {"rack": rng.choice("xyz")})
        host["excluded"] = rng.random() < 0.05
        if rng.random() < 0.03:
            occupants.append({"id": f"stranger-{host['name']}", "host": host["name"]})
    for number, vm in enumerate(document["vms"]):
        vm["name"] = f"{'ci' if rng.random() < 0.08 else 'app'}-{number}"
        vm["flavor"]["extraSpecs"] |= rng.choices(({}, {"hw:tpm_version": "2.0"}, {"hw:numa_nodes": "2"}), (92, 5, 3))[
            0
        ]
        if "serverGroups" in document and rng.random() < 0.04:
            vm["serverGroup"] = "small"
        if rng.random() < 0.03:
            occupants.append({"id": vm["id"], "host": rng.choice([name for name in names if name != vm["host"]])})
    document.get("serverGroups", []).append({"id": "small", "policy": "soft-anti-affinity"})
    return document | {"occupants": occupants}


def judgement_of(seed):
    rng = random.Random(seed)
    document, observing = odd_fleet(rng), rng.random() < 0.5
    fleet = Site(vm_rules=RULES).apply(as_fleet(random_reservations(rng, document) if observing else document))
    policy = Policy(Fraction("0.1"), failure_domain_label="rack", pool_rules=(PoolRule("*", k=rng.choice((1, 2))),))
    context = JudgeContext(enforced_by_cortex=rng.random() < 0.3, observing=observing)
    return evaluate(fleet, answer_by_rules(fleet), fleet.reservations, policy, History(), context)


@pytest.fixture(scope="module")
def cases():
    """Each judgement, with the stories of the VMs of each host."""

    def stories(judgement):
        vms = judgement.links.fleet.vms
        return {host: [tell_vm(judgement, vm) for vm in own if not vm.shadow] for host, own in vms.items()}

    return [(seed, judgement, stories(judgement)) for seed in range(SEEDS) for judgement in [judgement_of(seed)]]


def test_the_pages_of_a_hosts_vms_add_up_to_its_verdict(cases):
    seen = set()
    for seed, judgement, stories in cases:
        for host, verdict in judgement.report.hosts.items():
            fates, where = Counter(story.fate for story in stories[host]), (seed, host)
            seen.update(fates)
            short = sorted(story.vm.id for story in stories[host] if story.fate is Fate.SHORT)
            assert tuple(short) == verdict.unplaced_vms, where
            assert fates[Fate.SPARE] + fates[Fate.ROOM] == verdict.recoverable_vms, where
            assert fates[Fate.IGNORED] == verdict.ignored_vms, where
            assert fates[Fate.SPARE] == verdict.protected_vms or verdict.landing, where
            assert fates[Fate.SPARE] == verdict.vms or verdict.recovery is not Recovery.SPARE, where
            for story in stories[host]:
                assert story.fate is not Fate.SPARE or verdict.landing in (None, story.vm.destination), where
    assert seen == set(Fate)


def test_the_pair_check_promises_no_more_and_no_less_than_the_verdict(cases):
    seen = set()
    for seed, judgement, stories in cases:
        report, rng = judgement.report, random.Random(seed)
        kept_for = {spare.host: spare.needed_by for spare in report.spares if spare.needed_by}
        for source, verdict in report.hosts.items():
            places = Counter(story.vm.destination for story in stories[source] if story.fate in COMES_BACK)
            for target in sorted({*places, *kept_for, *rng.sample(list(report.hosts), 2)}):
                link, where = check_failover(judgement, source, target), (seed, source, target)
                seen.add(link.answer)
                assert link.arriving_vms == places[target], where
                if places[target]:
                    assert link.answer is Answer.YES or places[target] < verdict.vms, where
                    assert link.answer in (Answer.YES, Answer.PARTLY), where
                if link.answer is Answer.YES:
                    assert verdict.recovery in (Recovery.SPARE, Recovery.ROOM), where
                if link.answer in (Answer.YES, Answer.PARTLY):
                    assert verdict.recoverable_vms and not report.hosts[target].is_down, where
                if link.answer in (Answer.YES, Answer.PARTLY, Answer.IF_EMPTIED):
                    assert kept_for.get(target, source) == source, where
    assert seen == set(Answer)


def test_what_if_agrees_with_the_verdict(cases):
    compared = 0
    for seed, judgement, stories in cases:
        simulator, hosts = Simulator(judgement), judgement.report.hosts
        troubled = {verdict.zone for verdict in hosts.values() if verdict.status is Status.DOWN}
        for host, verdict in hosts.items():
            # Two failed hosts share the room out anew, and a host that is back may still hold a claim on a spare.
            exact = verdict.is_down or (verdict.zone not in troubled and host not in judgement.cover.landings)
            simulation, compared = simulator.fail([host]), compared + exact
            lost = sum(story.vm.id in simulation.unplaced for story in stories[host])
            assert lost <= len(verdict.unplaced_vms) or tell(judgement, host).room_warning, (seed, host)
            for story in (story for story in stories[host] if story.fate is not Fate.IGNORED):
                vm, where = story.vm.id, (seed, host, story.vm.id)
                assert story.fate is not Fate.SPARE or vm not in simulation.unplaced, where
                if not exact:
                    continue
                assert (vm in simulation.unplaced) == (story.fate is Fate.SHORT), where
                assert (vm in simulation.unchecked) == (story.fate is Fate.UNKNOWN), where
                if story.fate is Fate.SPARE:
                    assert simulation.placements.get(vm, simulation.landings[host]) == story.vm.destination, where
                assert story.fate is not Fate.ROOM or vm in simulation.placements, where
    assert compared > SEEDS


def test_a_pool_is_violated_or_degraded_just_if_what_if_finds_a_failure_that_takes_too_many(cases):
    seen = set()
    for seed, judgement, _ in cases:
        report, simulator = judgement.report, Simulator(judgement)
        if not report.pools:
            continue
        failures = [simulator.fail([host]) for host in report.hosts]
        failures += [simulator.fail(domains=[domain]) for domain in report.domains]
        for name, pool in report.pools.items():
            seen.add((pool.violated, pool.degraded))
            assert any(s.pools[name].exceeded for s in failures) == (pool.violated or pool.degraded), (seed, name)
            assert simulator.fail().pools[name].already_down == pool.down, (seed, name)
    assert len(seen) == 4


def test_the_metrics_count_what_the_pages_of_the_vms_say(cases):
    for seed, judgement, stories in cases[::3]:
        metrics, hosts = Metrics(render(report_families(judgement.report)).decode()), judgement.report.hosts
        judged = {host: own for host, own in stories.items() if hosts[host].status is not Status.EXCLUDED}
        fates = Counter(story.fate for own in judged.values() for story in own)
        assert metrics.total("sparehost_recoverable_vms") == fates[Fate.SPARE] + fates[Fate.ROOM], seed
        assert metrics.total("sparehost_zone_unplaced_vms") == fates[Fate.SHORT], seed
        assert metrics.total("sparehost_unchecked_vms") == fates[Fate.UNKNOWN], seed
        on_ready_spares = (s for host, own in judged.items() for s in own if not hosts[host].landing)
        assert metrics.total("sparehost_protected_vms") == sum(s.fate is Fate.SPARE for s in on_ready_spares), seed
        short = Counter(host for host, own in judged.items() for story in own if story.fate is Fate.SHORT)
        assert {s.labels["host"]: s.value for s in metrics.series("sparehost_unplaced_vms")} == short, seed
        statuses = Counter(verdict.status for verdict in hosts.values())
        assert all(metrics.total("sparehost_hosts", status=status) == statuses[status] for status in Status), seed
