"""A fleet from fleet files, kubectl dumps or a capture."""

import contextlib
import itertools
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from sparehost.backends.files.documents import CAPTURE_KEY, Contents, as_documents, fleet_of, is_dump
from sparehost.backends.files.fleet_file_vms import JSON_HINTS
from sparehost.errors import InputError
from sparehost.model.fleet import Fleet
from sparehost.reading.documents import read_documents
from sparehost.reading.fields import Fields

QUIET_SECONDS = 0.2
"""A running exporter trusts a file only after this long without a change, because half a YAML file is often valid."""
_MOST_READS = 3

_Stamps = tuple[object, ...]


def read_fleet(paths: Sequence[Path]) -> Fleet:
    return read_contents(paths).fleet


def read_contents(paths: Sequence[Path]) -> Contents:
    documents = [document for path in paths for document in as_documents(read_documents(path, hints=JSON_HINTS), path)]
    recording = None
    if capture := next((document for document in documents if CAPTURE_KEY in document.raw), None):
        if len(documents) > 1:
            raise capture.error("a capture is a whole fleet, and cannot be mixed with other files or documents")
        recording = capture.section(CAPTURE_KEY)
        documents = [Fields({key: value for key, value in capture.raw.items() if key != CAPTURE_KEY}, capture.place())]

    fleet = fleet_of(documents)
    if not fleet.hosts:
        raise InputError(f"{', '.join(map(str, paths))}: no {'Hypervisor' if is_dump(documents[0]) else 'hosts'} found")
    return Contents(fleet, documents, recording)


class _Read(NamedTuple):
    number: int
    """Reads are numbered as they begin."""
    stamps: _Stamps
    result: Fleet | InputError
    whole_sizes: Mapping[Path, int]
    """The sizes of the files whose last good version ended with a whole line."""


class FileInventory:
    """A thread waits only for a read of the version that it needs itself. The read that began last is kept."""

    name = "files"

    def __init__(self, paths: Sequence[Path]) -> None:
        self._paths = paths
        self._lock = threading.Lock()
        self._numbers = itertools.count(1)
        self._latest = _Read(0, (), InputError("not read yet"), {})
        self._under_way: dict[_Stamps, threading.Event] = {}

    def snapshot(self, *, afresh: bool = False) -> Fleet:
        for _ in range(_MOST_READS):
            number, stamps = next(self._numbers), self._current_stamps()
            if stamps == self._latest.stamps and not afresh:
                break
            self._read_or_join(number, stamps)
            afresh = False
        if isinstance(result := self._latest.result, InputError):
            raise result.with_traceback(None)
        return result

    def _read_or_join(self, number: int, stamps: _Stamps) -> None:
        ours = threading.Event()
        if (ended := self._under_way.setdefault(stamps, ours)) is not ours:
            ended.wait()
            return
        try:
            self._keep(self._read(number, stamps))
        finally:
            self._under_way.pop(stamps).set()

    def _keep(self, read: _Read) -> None:
        with self._lock:
            latest = self._latest
            if read.number > latest.number:
                self._latest = read._replace(result=latest.result) if _are_equal(read.result, latest.result) else read

    def _read(self, number: int, stamps: _Stamps) -> _Read:
        started, last = time.monotonic(), self._latest
        try:
            endings = {path: _ending(path) for path in self._paths}
            for path, (size, is_whole) in endings.items():
                if not is_whole and size < last.whole_sizes.get(path, 0):
                    raise InputError(
                        f"{path}: has shrunk and now stops in the middle of a line; "
                        "if it is complete, end it with a line break"
                    )
            fleet = read_fleet(self._paths)
            if stamps != last.stamps:
                time.sleep(max(0.0, started + QUIET_SECONDS - time.monotonic()))
            for path, before, now in zip(self._paths, stamps, self._current_stamps(), strict=True):
                if before != now:
                    raise InputError(f"{path}: is still being written")
        except InputError as error:
            return _Read(number, stamps, error, last.whole_sizes)
        return _Read(number, stamps, fleet, {path: size for path, (size, is_whole) in endings.items() if is_whole})

    def _current_stamps(self) -> _Stamps:
        return tuple(map(stamp_of, self._paths))


def _are_equal(one: Fleet | InputError, other: Fleet | InputError) -> bool:
    """Host by host, because one `==` on a large fleet would stop all other threads for half a second."""
    if isinstance(one, InputError) or isinstance(other, InputError):
        return False
    same_hosts = replace(one, vms={}) == replace(other, vms={})
    return same_hosts and all(vms == other.vms[host] for host, vms in one.vms.items())


def _ending(path: Path) -> tuple[int, bool]:
    """A file's size, and whether it ends with a whole line. A writer that died or ran out of disk rarely leaves one."""
    with contextlib.suppress(OSError):
        if path.is_file() and (size := path.stat().st_size):
            with path.open("rb") as stream:
                stream.seek(max(0, size - 4))
                # UTF-16 pads with zeros, and JSON needs no line break.
                return size, stream.read().rstrip(b"\0").endswith((b"\n", b"\r", b"}", b"]"))
    return 0, True


def stamp_of(path: Path) -> object:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
