"""Admission: which requests the server takes on, and when each of their posts gets its turn.

A post waits in one of several lanes, so that an ordinary post never stands behind a large one or an explanation.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import TypeVar

from postmood.core.errors import CancelledError, PostmoodError

T = TypeVar("T")
U = TypeVar("U")

LARGE_COST = 4_000_000
"""A post that costs more, in pixels, takes the lane for large posts."""
# Large posts are worked on two at a time if they fit in this many pixels together, and otherwise alone.
_LARGE_LANE_COST = 48_000_000
# A waiting request is kept as the bytes that were sent. Those over the first size may hold the second in all.
_BULKY_BYTES, _MOST_BULKY_BYTES = 2**20, 256 * 2**20
# An ordinary post that takes longer than this, such as a small picture full of text, gives up its place.
_QUICK_SECONDS = 0.5
_POLL_SECONDS = 0.25

_working_for = threading.local()


class OverloadedError(PostmoodError):
    """The request is refused for now, and may be sent again."""


class Ticket:
    """One request's standing with the server."""

    def __init__(self, is_cancelled: Callable[[], bool], timeout: float | None = None) -> None:
        self.arrived = self._polled = time.monotonic()
        self.waited: float | None = None
        """The seconds until its first post got a turn."""
        self.is_abandoned = False
        self._is_cancelled, self._deadline = is_cancelled, self.arrived + (timeout or math.inf)

    def poll(self) -> None:
        """Find out whether the client has gone. That is a call to another process, so it is not made often."""
        if (now := time.monotonic()) - self._polled >= _POLL_SECONDS:
            self._polled = now
            if now > self._deadline or self._is_cancelled():
                self.is_abandoned = True

    def stop_if_abandoned(self) -> None:
        if self.is_abandoned:
            raise CancelledError("the client has gone, or its timeout has passed")


def stop_if_abandoned() -> None:
    """Raise if nobody wants the post that this thread is working on."""
    if ticket := getattr(_working_for, "ticket", None):
        ticket.stop_if_abandoned()


class Lane:
    """A semaphore that serves its waiters in order, and whose holders may each take any share of it."""

    def __init__(self, capacity: int) -> None:
        self._free, self._lock = capacity, threading.Lock()
        self._waiters: deque[tuple[int, threading.Event]] = deque()

    @property
    def waiting(self) -> int:
        return len(self._waiters)

    def try_acquire(self, share: int) -> bool:
        with self._lock:
            if self._waiters or share > self._free:
                return False
            self._free -= share
            return True

    def acquire(self, share: int, while_waiting: Callable[[], None]) -> None:
        """`while_waiting` is called now and then, and gives up the wait by raising."""
        waiter = share, (granted := threading.Event())
        with self._lock:
            self._waiters.append(waiter)
        self.release(0)
        try:
            while not granted.wait(_POLL_SECONDS):
                while_waiting()
        except Exception:
            with self._lock:
                if not (was_granted := granted.is_set()):
                    self._waiters.remove(waiter)
            self.release(share if was_granted else 0)
            raise

    def release(self, share: int) -> None:
        with self._lock:
            self._free += share
            while self._waiters and self._waiters[0][0] <= self._free:
                taken, granted = self._waiters.popleft()
                self._free -= taken
                granted.set()


class Admission:
    def __init__(self, max_posts: int, working_posts: int, max_wait_seconds: float) -> None:
        self.posts_at_once = max(1, working_posts // 2)
        """One request has no more than this many of its posts under way, which leaves room for other requests."""
        self._max_posts, self._max_wait = max_posts, max_wait_seconds
        self._posts = self._bulky_bytes = 0
        self._counting = threading.Lock()
        self._quick, self._slow = Lane(working_posts), Lane(2 * working_posts)
        self._large, self._explanations = Lane(_LARGE_LANE_COST), Lane(_LARGE_LANE_COST)
        # A request's own thread waits and watches for its client leaving, while a worker runs the post.
        self._requests, self._workers = ThreadPoolExecutor(max_posts), ThreadPoolExecutor(3 * working_posts + 4)

    def submit(self, posts: int, size: int, answer: Callable[[], T]) -> Future[T]:
        """Refuse a request of so many posts and bytes at once, or else call `answer` on a thread of its own."""
        counted, bulk = min(posts, self.posts_at_once, self._max_posts), size if size > _BULKY_BYTES else 0
        with self._counting:
            if self._posts + counted > self._max_posts:
                raise OverloadedError(f"the server has its limit of {self._max_posts} posts in flight")
            if bulk and self._bulky_bytes and self._bulky_bytes + bulk > _MOST_BULKY_BYTES:
                raise OverloadedError(f"the server holds its limit of {_MOST_BULKY_BYTES:,} bytes of large requests")
            self._posts += counted
            self._bulky_bytes += bulk

        def answer_and_leave() -> T:
            try:
                return answer()
            finally:
                with self._counting:
                    self._posts -= counted
                    self._bulky_bytes -= bulk

        return self._requests.submit(answer_and_leave)

    def map(self, ticket: Ticket, function: Callable[[T], U], posts: Sequence[T]) -> list[U]:
        """Go through a request's posts a few at a time. The first one that fails stops the rest."""
        if len(posts) == 1:
            return [function(posts[0])]
        with ThreadPoolExecutor(self.posts_at_once) as threads:
            try:
                return list(threads.map(function, posts))
            except Exception:
                ticket.is_abandoned = True
                raise

    def run(self, ticket: Ticket, cost: int, work: Callable[[], T], *, is_explanation: bool = False) -> T:
        """Do one post's work when its turn comes."""
        lane, share = self._quick, 1
        if is_explanation or cost > LARGE_COST:
            lane = self._explanations if is_explanation else self._large
            share = min(max(cost, _LARGE_LANE_COST // 2), _LARGE_LANE_COST)
            # Otherwise these could take every place in flight, and ordinary posts would be refused.
            if ticket.waited is None and lane.waiting > self._max_posts // 4:
                raise OverloadedError(f"too many {'explanations' if is_explanation else 'large posts'} are waiting")
        lane.acquire(share, partial(self._check_waiting, ticket))
        try:
            started = time.monotonic()
            if ticket.waited is None:
                ticket.waited = started - ticket.arrived
            ticket.poll()
            running = self._workers.submit(_work_for, ticket, work)
            while not wait([running], _POLL_SECONDS).done:
                ticket.poll()
                if lane is self._quick and time.monotonic() - started >= _QUICK_SECONDS and self._slow.try_acquire(1):
                    lane.release(share)
                    lane = self._slow
            return running.result()
        finally:
            lane.release(share)

    def close(self) -> None:
        self._requests.shutdown()
        self._workers.shutdown()

    def _check_waiting(self, ticket: Ticket) -> None:
        ticket.poll()
        ticket.stop_if_abandoned()
        if ticket.waited is None and time.monotonic() - ticket.arrived > self._max_wait:
            raise OverloadedError(f"the post waited {self._max_wait:g} s for its turn")


def _work_for(ticket: Ticket, work: Callable[[], T]) -> T:
    _working_for.ticket = ticket
    ticket.stop_if_abandoned()
    return work()
