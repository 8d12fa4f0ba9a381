"""One `postmood serve`, through its life: faults, new checkpoints and its stop. The tests run in order."""

import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from postmood import Client, PostError, Result
from postmood.core.protocol import IN_FLIGHT_METRIC
from postmood.serving.supervisor.metrics import Metrics
from tests.helpers import EXAMPLES
from tests.served import Served, traffic, wait_until


@pytest.fixture(scope="module")
def model(base, pipeline, tmp_path_factory):
    return shutil.copytree(base.folder, tmp_path_factory.mktemp("operations") / "model")


@pytest.fixture(scope="module")
def served(model):
    with Served(model.with_name("log"), "--model", model) as opened:
        opened.wait_for("postmood is ready")
        yield opened


def backend(served, model_name):
    return next(child for child in served.process.children(recursive=True) if f"/{model_name}/" in str(child.cmdline()))


def test_a_killed_backend_is_noticed_and_a_retrying_client_loses_nothing(served):
    old_processes = served.process.children(recursive=True)
    regions = [Path(area.path) for area in backend(served, "ocr").memory_maps() if area.path.startswith("/dev/shm")]
    with traffic(served.endpoints.grpc) as answers:
        backend(served, "classify").kill()
        served.wait_for("Serving again")
    assert {type(answer) for answer in answers} == {Result}
    assert psutil.wait_procs(old_processes, timeout=10)[1] == []
    assert regions and not any(region.exists() for region in regions)


def test_a_broken_checkpoint_leaves_the_old_one_serving(served, model):
    (model / "weights.safetensors").write_bytes(b"cut short")
    with traffic(served.endpoints.grpc, retry=False) as answers:
        served.process.send_signal(signal.SIGHUP)
        served.wait_for("the old one is still serving")
    assert {answer.model for answer in answers} == {"base"}


def test_a_new_checkpoint_goes_live_under_traffic(served, model, topics_model):
    shutil.copytree(topics_model.folder, model, dirs_exist_ok=True)
    with Client(served.endpoints.grpc) as client:
        assert client.predict(text="cached before").model == "base"
        with traffic(served.endpoints.http, retry=False) as answers:
            served.process.send_signal(signal.SIGHUP)
            served.wait_for("The new checkpoint is live")
        assert client.predict(text="cached before").model == "topics"
        assert client.explain(text="more pizza", samples=16).result.label == "food"
    distinct = {(one.model, *((label, round(p, 3)) for label, p in one.probabilities.items())) for one in answers}
    assert sorted(name for name, *_ in distinct) == ["base", "topics"]
    wait_until(lambda: "base_code_head" not in Metrics(served.endpoints).by("model", "nv_inference_count"))


def test_sigterm_finishes_what_is_in_flight_and_nothing_posted_was_logged(served):
    children = served.process.children(recursive=True)
    with Client(served.endpoints.grpc, workers=30, retry=False) as client, ThreadPoolExecutor(30) as pool:
        with pytest.raises(PostError):
            client.predict(b"private bytes", "private words")
        results = [pool.submit(client.predict, EXAMPLES / "notice.png", f"post {number}") for number in range(30)]
        wait_until(lambda: sum(one.done() for one in results) + Metrics(served.endpoints).total(IN_FLIGHT_METRIC) >= 30)
        served.process.terminate()
        assert {result.result().model for result in results} == {"topics"}
    assert served.process.wait(90) == 0
    assert psutil.wait_procs(children, timeout=10)[1] == []
    assert served.times_logged("private") == 0 and served.times_logged("Restarting") == 1
