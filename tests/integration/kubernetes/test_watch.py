import pytest

from sparehost.backends.kubernetes import client
from sparehost.backends.kubernetes.client import Cluster
from sparehost.backends.kubernetes.kinds import HYPERVISORS
from sparehost.backends.kubernetes.watch import Watched
from sparehost.errors import ClusterError
from tests.support.fleets import populate
from tests.support.waiting import until


@pytest.fixture
def watch(cluster):
    """Watches the hypervisors' names through a connection, which the test may tamper with."""
    connection, watches = Cluster(cluster.kubeconfig), []

    def begin():
        watches.append(Watched(connection, HYPERVISORS, lambda resource: resource.section("metadata").text("name")))
        watches[-1].revision()
        return watches[-1]

    yield connection, begin
    for watched in watches:
        watched.stop()
    connection.close()


def test_every_page_is_read(cluster, watch, monkeypatch):
    populate(cluster, "", "abcde")
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    connection, begin = watch
    assert [len(list(items)) for items, _ in connection.pages(HYPERVISORS.path)] == [2, 2, 1]
    assert sorted(begin().items()) == list("abcde")


def test_only_changes_that_matter_raise_the_revision(cluster, watch):
    populate(cluster, "", "ab")
    watched = watch[1]()
    before = watched.revision()
    cluster.patch(HYPERVISORS, "a", spec={"reboot": True})
    cluster.delete(HYPERVISORS, "b")
    until(lambda: watched.items() == ["a"])
    assert watched.revision() == before + 1


def test_a_watch_that_is_too_old_is_followed_by_a_new_list(cluster, watch, monkeypatch):
    connection, begin = watch
    real_watch, statuses = connection.watch, []

    def first_from_long_ago(path, version):
        if not statuses:
            populate(cluster, "", ["missed"])
            version = "1"
        try:
            yield from real_watch(path, version)
        except ClusterError as error:
            statuses.append(error.status)
            raise

    monkeypatch.setattr(connection, "watch", first_from_long_ago)
    watched = begin()
    until(lambda: watched.items() == ["missed"])
    assert statuses == [410]
    populate(cluster, "", ["later"])
    until(lambda: len(watched.items()) == 2)


def test_a_list_that_stays_empty_is_believed_in_the_end(cluster, watch, monkeypatch):
    populate(cluster, "", "a")
    connection, begin = watch
    doubts, real_pages = [], connection.pages

    def miss_the_deletion(*_):
        monkeypatch.undo()
        monkeypatch.setattr("sparehost.backends.kubernetes.watch._LONGEST_PAUSE", 0.01)
        monkeypatch.setattr(connection, "pages", lambda *what: doubts.append(what) or real_pages(*what))
        cluster.delete(HYPERVISORS, "a")
        raise ClusterError("the watch broke")

    monkeypatch.setattr(connection, "watch", miss_the_deletion)
    watched = begin()
    until(lambda: not watched.items())
    assert (watched.revision(), len(doubts) >= 8) == (2, True)


def test_wrong_credentials_give_a_line_without_the_secret(cluster):
    with pytest.raises(ClusterError, match="401") as raised:
        Cluster(cluster.write_kubeconfig("stranger", "s3cret")).request("GET", HYPERVISORS.path)
    assert "s3cret" not in str(raised.value)
