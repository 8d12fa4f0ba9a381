"""Hard traffic against the session's server."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from tritonclient.grpc import InferenceServerException

from postmood import Client
from postmood.serving.supervisor.metrics import Metrics
from tests.helpers import EXAMPLES, encoded, picture
from tests.served import in_flight, infer, inputs, stage_calls, traffic, wait_until


@pytest.fixture(scope="module")
def screenshot():
    lines = {(30, 60 * number): f"line {number} of a long thread about the weather" for number in range(300)}
    return encoded(picture((1080, 18_000), lines, mode="L"), compress_level=1)


def test_a_burst_is_refused_by_status_code_and_is_no_fault(started, triton, client):
    running, server = started
    image, statuses = (EXAMPLES / "hills.jpg").read_bytes(), []

    def note(result, error):
        statuses.append(error.status() if error else "answered")

    for number in range(500):
        triton.async_infer("postmood", inputs(IMAGE=[image], TEXT=[b"burst %d" % number], OCR_OVERRIDE=[b""]), note)
    client.probe()
    assert running.fault(with_probe=True) is None
    assert client.predict(text="a client that retries gets through").model == "base"
    wait_until(lambda: len(statuses) == 500)
    assert set(statuses) == {"answered", "StatusCode.UNAVAILABLE"}
    assert Metrics(server).total("postmood_refused_posts") > 0


def test_light_posts_pass_large_ones_whose_work_stops_when_their_client_leaves(server, client, screenshot):
    wait_until(lambda: not in_flight(server))
    lines_before = stage_calls(server)["ocr_recognizer"]
    with ThreadPoolExecutor(4) as threads, Client(server.grpc) as leaving:
        large = [threads.submit(leaving.predict, screenshot, f"thread {number}") for number in range(4)]
        wait_until(lambda: in_flight(server) == 4 and stage_calls(server)["ocr_recognizer"] > lines_before)
        for number in range(3):
            client.predict(text=f"a light post, number {number}")
        assert not any(post.done() for post in large)
    wait_until(lambda: not in_flight(server))
    assert stage_calls(server)["ocr_recognizer"] - lines_before < 300


def test_the_ensemble_stops_work_at_a_requests_timeout(server, triton, screenshot):
    lines_before = stage_calls(server)["ocr_recognizer"]
    with pytest.raises(InferenceServerException, match="its timeout has passed"):
        triton.infer("postmood", inputs(IMAGE=[screenshot] * 16), timeout=300_000)
    assert stage_calls(server)["ocr_recognizer"] - lines_before < 300


def test_a_request_of_64_posts_and_ordinary_users_all_get_their_turns(server, triton):
    texts = [b"row %d of %d" % (number, time.time_ns()) for number in range(64)]
    with traffic(server.grpc, retry=False) as answers:
        before = len(answers)
        assert infer(triton, TEXT=texts).as_numpy("LABEL").shape == (64, 1)
        assert len(answers) > before + 3
    assert {answer.model for answer in answers} == {"base"}
