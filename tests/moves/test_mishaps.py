"""What the real Nova cannot be made to do on cue: hang, lose a request, or race with a claim."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from sparehost.config.settings import Settings
from sparehost.errors import CloudError
from sparehost.metrics.moves import MoveMetrics
from sparehost.model.reservation import Phase
from sparehost.moves.board import Board
from sparehost.moves.holds import Holder
from sparehost.moves.keeper import Keeper, KeeperParts
from sparehost.openstack.nova import Move, Server
from sparehost.store.base import SoleWriter
from tests.support.fleets import simple, with_state
from tests.support.rig import Rig


class ScriptedNova:
    """Every VM stays where it is. A migration starts, and never ends."""

    def __init__(self):
        self.calls, self.moves, self.reachable = [], {}, True

    def server(self, vm):
        return Server(vm, vm.removeprefix("vm-"), "active", "migrating" if vm in self.moves else None, None)

    def latest_move(self, vm):
        return self.moves.get(vm)

    def migrate(self, vm, host, *, live):
        if not self.reachable:
            raise CloudError("cannot reach Nova")
        self.calls.append(("migrate", vm))
        self.moves[vm] = Move(1, "live-migration", "running", None)

    def abort(self, vm, move):
        self.calls.append(("abort", vm))


@pytest.fixture
def drain(tmp_path):
    """The spare a runs one VM, and Cortex holds it."""
    rig, nova, board = Rig(tmp_path, simple("abcde")), ScriptedNova(), Board()
    rig.run_pass()
    trusted = rig.controller.trusted
    parts = KeeperParts(nova, rig.store, rig.store, SoleWriter(), board, MoveMetrics(), True, trusted, lambda: None)
    keeper = Keeper(parts, Settings(drain=("all",)))
    with closing(rig.store):
        yield SimpleNamespace(rig=rig, nova=nova, board=board, tick=lambda later=0: keeper.tick(rig.now + later))


def test_a_migration_past_its_time_is_aborted_and_fails_the_drain(drain):
    for later in (0, 3600):
        drain.tick(later)
        assert (drain.nova.calls, drain.board.news.failed) == ([("migrate", "vm-a")], {})
    drain.tick(3601)
    assert drain.nova.calls[1:] == [("abort", "vm-a")]
    assert "took longer than 1h" in drain.board.news.failed["a"]


def test_a_request_that_was_lost_is_sent_again_only_after_nova_has_had_time_to_record_it(drain):
    drain.nova.reachable = False
    drain.tick()
    assert drain.board.news.trouble == "cannot reach Nova"
    drain.nova.reachable = True
    drain.tick(10)
    assert (drain.nova.calls, drain.board.news.trouble) == ([], None)
    drain.tick(31)
    assert drain.nova.calls == [("migrate", "vm-a")]


def test_nothing_starts_that_could_not_be_stored(drain):
    drain.rig.store.refused = {"save"}
    drain.tick()
    assert (drain.nova.calls, drain.board.news.trouble) == ([], "the disk is full")


def test_nothing_starts_in_a_frozen_zone_or_on_a_stale_report(drain):
    healthy = drain.rig.document
    drain.rig.change(with_state(healthy, "down", *"cde"))
    drain.tick()
    assert "frozen" in drain.board.news.progress["a"]
    drain.rig.change(healthy)
    drain.rig.inventory.fleet = None
    drain.rig.controller.reconcile()
    drain.tick()
    assert drain.nova.calls == []


def test_a_hold_that_crosses_a_claim_is_undone(drain):
    store, calls = drain.rig.store, []

    def hold_while_someone_claims(host):
        store.update(replace(store.reservations()[0], phase=Phase.IN_USE, claimed_by="b"))
        calls.append("hold")
        return True

    nova = SimpleNamespace(hold=hold_while_someone_claims, release=lambda host: calls.append("release"))
    holder = Holder(nova, store, drain.board, ["all"])
    holder.settle("a")
    holder.settle("a")
    assert calls == ["hold", "release"]
