"""What `plan`, `explain` and `simulate` say about VMs that would stay down."""

import pytest

from sparehost.cli import plan_commands
from tests.support.commands import command
from tests.support.fleets import host, numbered, reserved, simple, vm, with_state, with_vms, write

NO_SPARES = ("--ratio", "0", "--minimum", "0")
ONE_WAY = ("--cover", "one-way", "--ratio", "0")
MIXED = {
    "hosts": [*(host(name, "32Gi") for name in "abc"), host("big", "64Gi")],
    "vms": [*map(vm, "abc"), vm("big", memory_mb=28 * 1024), vm("big", "2")],
}
WITH_LARGE_SPARE = MIXED | {"hosts": [*MIXED["hosts"], host("new", "64Gi")]}
NUMA = with_vms(simple("ab"), vm("a", "-numa", specs={"hw:numa_nodes": "2"}))


@pytest.fixture
def run(tmp_path):
    return lambda document, *arguments: command(*arguments, write(tmp_path / "fleet.json", document))


@pytest.fixture
def no_advice(monkeypatch):
    """The general remedy, as it is shown when the search has found no step for a host."""
    monkeypatch.setattr(plan_commands, "_with_concrete_remedy", lambda detail, _: detail)


def test_the_first_lines_say_what_happens_today_and_afterwards_and_what_it_costs(run):
    summary, short, *_ = run(MIXED, "plan").out.split("\n\n")
    assert summary.splitlines() == [
        "If one host dies today",
        "   1 VM on 1 host would stay down.",
        "   4 of 5 VMs would come back, all in free room.",
        "Once the plan is carried out",
        "   3 of 5 VMs are protected by a spare.",
        "   No VM would stay down.",
        "What that costs",
        "   1 of 4 hosts as spares, with 20.0% of the memory (32 GiB, 128 CPUs).",
        "   1 migration to empty 1 spare.",
        "`sparehost advise` finds the cheapest way to fix what is wrong.",
    ]
    assert "VM vm-big would stay down because it needs 28 GiB" in short and "lacks 4 GiB" in short


def test_a_blocked_drain_is_not_counted_as_protection(run):
    text = run({"hosts": [host(name, "12Gi") for name in "abc"], "vms": [*map(vm, "abc")]}, "plan").out
    assert "0 of 3 VMs are protected" in text and "3 VMs on 3 hosts would still stay down." in text
    assert "No migration.\n   1 spare cannot be emptied now, so it protects no VM." in text
    assert "which cannot be emptied because no other host has room" in text


def test_the_worst_hosts_come_first_and_all_lists_the_rest(run):
    names = numbered(8)
    paused = [vm(name, f"-{n}", state="paused") for count, name in enumerate(names, 1) for n in range(count)]

    def short_hosts(*flags):
        table = run(with_vms(simple(names), *paused), "plan", *flags).out.split("\n\n")[1]
        return [line.split()[0] for line in table.splitlines() if line.startswith(("h0", "…"))]

    assert short_hosts() == [*names[:2:-1], "…"]
    assert short_hosts("--all") == names[::-1]


def test_hosts_that_wait_for_one_spare_share_a_line(run):
    (line,) = (line for line in run(simple(numbered(9)), "plan").out.splitlines() if "h0" in line)
    assert line.split()[1:5] == ["9", "1", "0", "1"] and "8 hosts wait for h0" in line
    assert "Migrate vm-h0" in run(simple(numbered(9)), "plan", "--all").out


def test_a_host_that_is_down_is_said_first(run):
    text = run(with_state(simple("abc", "e"), "down", "a"), "plan").out
    assert text.startswith("1 host with 1 VM is down now.") and "Lands on e." in text


def test_a_borrowed_spare_is_named_with_those_that_share_it(run):
    partitions = [p["id"] for p in run(WITH_LARGE_SPARE, "plan", *ONE_WAY, "-o", "json").json()["partitions"]]
    text = run(WITH_LARGE_SPARE, "plan", *ONE_WAY).out
    assert "It borrows new." in text and all(f"It shares spares with {name}." in text for name in partitions)
    result = run(WITH_LARGE_SPARE, "simulate", *ONE_WAY, "--fail", "a", "-o", "json").json()
    assert (sorted(result["shared"]["new"]), result["uncovered"]) == (sorted(partitions), ["b", "big", "c"])
    assert "To the spare new, shared by az1-" in run(WITH_LARGE_SPARE, "simulate", *ONE_WAY, "--fail", "a").out


@pytest.mark.parametrize(
    "arguments", [("plan",), ("plan", "--all"), ("explain", "a"), ("explain", "big"), ("simulate",)]
)
def test_nothing_asks_for_spares_if_none_are_wanted(run, arguments):
    text = run(MIXED, *arguments, *NO_SPARES).out
    assert "would" in text
    assert not [
        word for word in ("protected", "PROBLEM", "--minimum", "empty host", "a spare", "gets no") if word in text
    ]


def test_long_names_stay_whole_in_a_narrow_terminal(run, monkeypatch):
    monkeypatch.setattr("sparehost.cli.terminal._PIPE_WIDTH", 80)
    names = [f"compute-{number}.prod.region-one.example.org" for number in range(3)]
    document = {"hosts": [host(name, "12Gi") for name in names], "vms": [*map(vm, names)]}
    for arguments in (("plan", "--all"), ("explain", names[0]), ("simulate",)):
        text = run(document, *arguments).out
        assert max(map(len, text.splitlines())) <= 80
        assert text.count("compute-") == text.count(".prod.region-one.example.org") > 2
    assert f"\n   VM vm-{names[0]} would stay down" in run(document, "plan").out


@pytest.mark.parametrize(
    ("document", "why"),
    [
        (MIXED, "1 VM would stay down, on big."),
        (NUMA, "it is not known whether all VMs of a would come back."),
        (with_state(simple("abcd"), "down", *"abc"), "Zone az1 is frozen"),
    ],
)
def test_the_recovery_check_fails_and_says_why(run, document, why):
    result = run(document, "plan", "-o", "json", "--check-recovery")
    assert result.code == 3 and f"sparehost: the recovery check failed: {why}" in result.err
    assert result.out == run(document, "plan", "-o", "json").out


def test_free_room_passes_the_recovery_check_but_is_no_protection(run):
    checks = (["--check-recovery"], ["--check"], ["--check", "--check-recovery"])
    results = [run(simple("abc"), "plan", *flags) for flags in checks]
    assert [(result.code, result.err) for result in results] == [(0, ""), (3, ""), (3, "")]


def test_explain_leads_with_what_would_stay_down(run, no_advice):
    text = run(MIXED, "explain", "big").out
    assert text.startswith("big: if it fails now, 1 of its 2 VMs would stay down.\n   VM vm-big would stay down")
    assert "Where its VMs would go\n   Nowhere: vm-big\n   To " in text
    assert "What would fix it\n   Make room for vm-big:" in text


def test_explain_does_not_promise_a_place_that_could_not_be_checked(run):
    text = run(NUMA, "explain", "a", *NO_SPARES).out
    assert "That is not known of the others." in text and "Perhaps to b: vm-a-numa\n   To b: vm-a\n" in text


@pytest.mark.parametrize(
    ("extra", "advice"),
    [
        ({"state": "paused"}, "Resume or stop the VM"),
        ({"needs": ["CUSTOM_X"]}, "Add or enable a second"),
        ({"specs": {"hw:tpm_version": "2.0"}}, "No spare and no free room can help"),
    ],
)
def test_room_is_not_the_remedy_for_a_vm_that_room_would_not_help(run, no_advice, extra, advice):
    remedy = run(with_vms(simple("ab"), vm("a", "2", **extra)), "explain", "a", *NO_SPARES, "-o", "json").json()[
        "remedy"
    ]
    assert remedy.startswith(advice) and "Make room" not in remedy


def test_the_remedy_names_a_spare_that_can_be_emptied(run, no_advice):
    stored = [reserved(spare, "cd", "designated") for spare in "ab"]
    too_large_to_move = (vm(name, "2", memory_mb=600 * 1024) for name in "acd")
    document = with_vms(simple("abcd", reservations=stored), *too_large_to_move)
    detail = run(document, "explain", "c", "--minimum", "2", "-o", "json").json()
    assert len(detail["spares"]) == 2 and "Migrate the VMs of b to other hosts" in detail["remedy"]


def test_simulate_shows_what_stays_down_and_where_the_rest_goes(run):
    text = run(MIXED, "simulate", "--fail", "big").out
    assert text.startswith("With 1 host failed, 1 of 2 VMs would stay down.")
    assert "Would stay down\n   vm-big: it needs 28 GiB" in text
    assert ": vm-big2\n" in text.partition("In free room\n   To ")[2]


def test_simulate_does_not_count_an_unchecked_vm_as_placed(run):
    text = run(NUMA, "simulate", "--fail", "a", *NO_SPARES).out
    assert "1 VM could not be checked, and may stay down. 1 VM to free room." in text
