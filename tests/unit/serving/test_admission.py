from functools import partial
from threading import Event

import pytest

from postmood import PostError
from postmood.core.errors import CancelledError
from postmood.serving.models.admission import LARGE_COST, Admission, Lane, OverloadedError, Ticket, stop_if_abandoned

PATIENCE = 30
LARGE, HUGE = LARGE_COST + 1, 100_000_000


class Post:
    """It works, as if from one stage call to the next, until it is told to end."""

    def __init__(self, admission, cost=0, size=0, timeout=None, **options):
        self.started, self.ended, self.client_left = Event(), Event(), Event()
        ticket = Ticket(self.client_left.is_set, timeout)
        self.answer = admission.submit(1, size, partial(admission.run, ticket, cost, self._work, **options))

    def _work(self):
        self.started.set()
        while not self.ended.wait(0.01):
            stop_if_abandoned()
        return "answered"

    def finish(self):
        self.ended.set()
        return self.answer.result(PATIENCE)


@pytest.fixture
def posting():
    """It makes an `Admission`, and gives a function that sends that a post."""
    admissions, posts = [], []

    def new_server(max_posts=16, working_posts=1, max_wait_seconds=PATIENCE):
        admissions.append(admission := Admission(max_posts, working_posts, max_wait_seconds))

        def send(*arguments, waits=False, **options):
            posts.append(post := Post(admission, *arguments, **options))
            assert waits or post.started.wait(PATIENCE)
            return post

        return send

    yield new_server
    for post in posts:
        post.ended.set()
    for admission in admissions:
        admission.close()


def test_posts_past_the_limit_are_refused_until_one_ends(posting):
    send = posting(max_posts=2, working_posts=2)
    first, _ = send(), send()
    with pytest.raises(OverloadedError, match="limit of 2 posts"):
        send()
    first.finish()
    assert send().finish() == "answered"


def test_bulky_requests_are_limited_by_their_bytes_and_keep_no_small_one_out(posting):
    send = posting(working_posts=2)
    send(size=300 * 2**20)
    with pytest.raises(OverloadedError, match="bytes of large requests"):
        send(size=2 * 2**20)
    assert send(size=500_000).finish() == "answered"


@pytest.mark.parametrize("kind", [{"cost": LARGE}, {"is_explanation": True}])
def test_an_ordinary_post_passes_costly_ones_of_which_two_run_at_once(posting, kind):
    send = posting()
    first, _, third = send(**kind), send(**kind), send(**kind, waits=True)
    assert send().finish() == "answered" and not third.started.is_set()
    first.finish()
    assert third.started.wait(PATIENCE)


def test_a_huge_post_runs_alone_and_waits_no_longer_than_the_limit(posting):
    send = posting(max_wait_seconds=0.1)
    send(LARGE)
    with pytest.raises(OverloadedError, match=r"waited 0\.1 s"):
        send(HUGE, waits=True).answer.result(PATIENCE)
    assert send(LARGE).finish() == "answered"


def test_large_posts_cannot_take_every_place_in_flight(posting):
    send = posting(max_posts=3)
    send(HUGE)
    waiting = [send(LARGE, waits=True) for _ in range(2)]
    refused = Event()
    for post in waiting:
        post.answer.add_done_callback(lambda answer: "too many large" in str(answer.exception()) and refused.set())
    assert refused.wait(PATIENCE) and send().finish() == "answered"


def test_a_post_that_turns_out_slow_gives_up_its_place(posting):
    send = posting(working_posts=1)
    slow = send()
    assert send().finish() == "answered" and not slow.answer.done()


def test_a_post_whose_client_has_left_is_dropped_whether_it_waits_or_runs(posting):
    send = posting()
    running, waiting = send(HUGE), send(HUGE, waits=True)
    for post in (waiting, running):
        post.client_left.set()
        with pytest.raises(CancelledError):
            post.answer.result(PATIENCE)
    assert not waiting.started.is_set() and send(HUGE).finish() == "answered"


def test_a_post_is_dropped_at_its_timeout(posting):
    with pytest.raises(CancelledError):
        posting()(timeout=0.01, waits=True).answer.result(PATIENCE)


def test_a_request_of_many_posts_counts_as_the_few_that_it_has_under_way():
    admission, ended = Admission(max_posts=4, working_posts=4, max_wait_seconds=1), Event()
    answers = [admission.submit(posts, 0, partial(ended.wait, PATIENCE)) for posts in (1, 64, 1)]
    ended.set()
    assert all(answer.result() for answer in answers)


def test_a_failed_row_stops_the_rest_of_its_request():
    admission, ticket, done = Admission(16, 4, PATIENCE), Ticket(lambda: False), []

    def work(row):
        if row == 0:
            raise PostError("row 0")
        Event().wait(0.05)
        done.append(row)

    with pytest.raises(PostError, match="row 0"):
        admission.map(ticket, lambda row: admission.run(ticket, 0, partial(work, row)), range(64))
    assert len(done) < 63


def test_a_lane_lets_nobody_past_one_who_waits():
    lane = Lane(2)
    lane.acquire(1, print)

    def give_up():
        assert not lane.try_acquire(1)
        raise TimeoutError

    with pytest.raises(TimeoutError):
        lane.acquire(2, give_up)
    assert lane.try_acquire(1) and not lane.try_acquire(1)
