"""The threads that drive the controller, and a way to drive it without any."""

import contextlib
import gc
import math
import queue
import threading
import time
from collections.abc import Callable, Collection, Iterator

from sparehost.control.controller import Controller
from sparehost.control.jobs import Worker
from sparehost.moves.drain_loop import DrainLoop

POLL_SECONDS = 0.2
LONGEST_REST = 1.0
"""Seconds. A failure ends it."""
STOP_SECONDS = 5.0
MOST_UNCOLLECTED = 2_000_000
_USUAL_THRESHOLDS = gc.get_threshold()


class Loops:
    def __init__(self, controller: Controller, drain_loop: DrainLoop | None = None) -> None:
        self._controller = controller
        self._stopped = threading.Event()
        self._finished = threading.Event()
        self._loops = [threading.Thread(target=self._control, name="controller", daemon=True)]
        if drain_loop is not None:
            self._loops.append(threading.Thread(target=drain_loop.run, args=[self._stopped], name="drain", daemon=True))
        self._workers = [
            threading.Thread(target=self._work, args=[jobs], name=worker, daemon=True)
            for worker, jobs in controller.queues.items()
        ]

    def start(self) -> None:
        for thread in (*self._workers, *self._loops):
            thread.start()

    def are_alive(self) -> bool:
        return all(thread.is_alive() for thread in (*self._workers, *self._loops))

    def stop(self) -> None:
        """Waits a little for a write that is under way. Every write is safe to lose."""
        self._stopped.set()
        deadline = time.monotonic() + STOP_SECONDS
        for thread in self._loops:
            if thread.is_alive():
                thread.join(max(0.0, deadline - time.monotonic()))
        self._finished.set()
        for jobs in self._controller.queues.values():
            jobs.put(lambda: None)  # Wakes the worker, so that it can end.

    def _work(self, jobs: queue.SimpleQueue[Callable[[], None]]) -> None:
        while not self._finished.is_set():
            jobs.get()()

    def _control(self) -> None:
        controller, polled_at, cpu_then, next_poll = self._controller, 0.0, 0.0, 0.0
        garbage, is_urgent = _Garbage(), False
        while not self._stopped.is_set():
            if poll := is_urgent or time.monotonic() >= next_poll:
                if not is_urgent:
                    garbage.collect_if_put_off()
                polled_at, cpu_then = time.monotonic(), time.thread_time()
            with garbage.put_off():
                controller.cycle(poll=poll, scheduled=True)
                is_urgent = controller.sees_failure()
            # In a large fleet, resting as long as it has worked leaves half of the time to the other threads.
            next_poll = polled_at + max(POLL_SECONDS, 2 * (time.thread_time() - cpu_then))
            next_poll = min(next_poll, time.monotonic() + LONGEST_REST)
            if not is_urgent:
                controller.inbox.wait(min(next_poll - time.monotonic(), controller.seconds_to_pass(), POLL_SECONDS))
        garbage.collect_if_put_off()
        while controller.is_storing() and not self._finished.is_set():
            controller.inbox.wait(POLL_SECONDS)
            controller.cycle(poll=False)


class _Garbage:
    """A collection stops all threads, and a large fleet sets off several in a cycle. Bad news must get out first."""

    def __init__(self) -> None:
        self._is_put_off = False

    @contextlib.contextmanager
    def put_off(self) -> Iterator[None]:
        gc.set_threshold(MOST_UNCOLLECTED)
        try:
            yield
        finally:
            self._is_put_off |= gc.get_count()[0] > math.prod(_USUAL_THRESHOLDS)
            if not self._is_put_off:
                gc.set_threshold(*_USUAL_THRESHOLDS)

    def collect_if_put_off(self) -> None:
        if self._is_put_off:
            self._is_put_off = False
            gc.collect()
            gc.set_threshold(*_USUAL_THRESHOLDS)


def run_until_idle(controller: Controller, workers: Collection[Worker] = tuple(Worker)) -> None:
    """One poll, and all the jobs of these workers that follow from it, on the calling thread and without `Loops`."""
    controller.cycle(poll=True)
    while waiting := [jobs for worker, jobs in controller.queues.items() if worker in workers and not jobs.empty()]:
        waiting[0].get()()
        controller.cycle(poll=False)
