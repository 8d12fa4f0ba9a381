"""Servers through their lives: starts, faults, new checkpoints and stops."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from postmood import Client, PostError, Result
from postmood.backends.targets import CPU
from postmood.clients.transport import RefusedError
from postmood.core.checkpoint import Checkpoint, EncoderSource, Manifest
from postmood.core.protocol import Endpoints
from postmood.serving.repository import export_repository
from postmood.serving.supervisor.leftovers import claimed_prefix, scratch_folder
from postmood.serving.supervisor.server import running_server
from tests.helpers import EXAMPLES, postmood
from tests.served import Served, endless_explanations, in_flight, stage_calls, traffic, wait_until

FAST = Checkpoint.find("fast")


@pytest.fixture(scope="module")
def small_repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small") / "repository"
    export_repository([FAST], CPU, folder, cores=1)
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return shutil.copytree(FAST.folder, tmp_path_factory.mktemp("operations") / "model")


@pytest.fixture(scope="module")
def served(model):
    """Its tests leave it serving, though not always the same checkpoint."""
    with Served(model.with_name("log"), "--model", model) as opened:
        opened.wait_for("postmood is ready")
        yield opened


def replace_checkpoint(model, checkpoint):
    shutil.rmtree(model)
    shutil.copytree(checkpoint.folder, model)


def backend(served, model_name):
    for child in served.process.children(recursive=True):
        with suppress(psutil.Error):
            if any(word.startswith(f"{model_name}_") for word in child.cmdline()):
                return child
    return None


def shared_memory_of(process):
    return [Path(area.path) for area in process.memory_maps() if area.path.startswith("/dev/shm")]


def all_end(processes):
    """Nothing may be left to reap an orphan, so a zombie has ended too."""

    def has_ended(process):
        with suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(lambda: all(map(has_ended, processes)), 30)
    return len(processes) > 5


def test_a_killed_backend_is_noticed_and_a_retrying_client_loses_nothing(served):
    old_processes, regions = served.process.children(recursive=True), shared_memory_of(backend(served, "engine"))
    with traffic(served.endpoints.grpc) as answers, served.logging("Serving again"):
        backend(served, "engine").kill()
    assert {type(answer) for answer in answers} == {Result}
    assert all_end(old_processes)
    assert regions and not any(region.exists() for region in regions)


def test_a_broken_checkpoint_leaves_the_old_one_serving(served, model):
    (model / "manifest.json").write_bytes(b"cut short")
    with traffic(served.endpoints.grpc, retry=False) as answers, served.logging("the old one is still serving"):
        served.process.send_signal(signal.SIGHUP)
    assert len({answer.model for answer in answers}) == 1


def test_a_new_checkpoint_goes_live_under_traffic(served, model, topics_model):
    replace_checkpoint(model, topics_model)
    with Client(served.endpoints.grpc) as client:
        assert client.predict(text="cached before").model == "fast"
        with traffic(served.endpoints.http, retry=False) as answers, served.logging("The new checkpoint is live"):
            served.process.send_signal(signal.SIGHUP)
        assert client.predict(text="cached before").model == "topics"
        assert client.explain(text="more pizza", samples=16).result.label == "food"
    distinct = {(one.model, *((label, round(p, 3)) for label, p in one.probabilities.items())) for one in answers}
    assert sorted(name for name, *_ in distinct) == ["fast", "topics"]
    wait_until(lambda: not any(stage.startswith("fast") for stage in stage_calls(served.endpoints)))


def test_a_fault_during_a_swap_is_mended(served, model):
    """An explanation on the old checkpoint keeps the swap from ending."""
    replace_checkpoint(model, FAST)
    with ThreadPoolExecutor(1) as thread, Client(served.endpoints.grpc, retry=False) as client:
        old_stages, swaps = stage_calls(served.endpoints).keys(), served.times_logged("The new checkpoint")
        thread.submit(client.explain, EXAMPLES / "storm.jpg", ocr_text="", samples=100_000)
        served.process.send_signal(signal.SIGHUP)
        wait_until(lambda: stage_calls(served.endpoints).keys() - old_stages)
        with served.logging("Serving again"):
            backend(served, "ocr_detector").kill()
        served.wait_for("The new checkpoint", swaps + 1)
    with Client(served.endpoints.grpc) as client:
        assert "BEST DAY" in client.predict(EXAMPLES / "sunny.jpg", "after the fault").ocr_text
    assert len(stage_calls(served.endpoints)) == 5


def test_sigterm_finishes_what_is_in_flight_and_nothing_posted_was_logged(small_repository, tmp_path):
    with Served(tmp_path / "log", "--repository", small_repository) as served:
        served.wait_for("postmood is ready")
        children = served.process.children(recursive=True)
        with Client(served.endpoints.grpc, retry=False) as client, ThreadPoolExecutor(1) as thread:
            with pytest.raises(PostError):
                client.predict(b"private bytes", "private words")
            slow = thread.submit(client.explain, EXAMPLES / "storm.jpg", "private words", samples=128)
            wait_until(lambda: slow.done() or stage_calls(served.endpoints)["fast_image_encoder"] > 20)
            served.process.terminate()
            assert slow.result().result.model == "fast"
        assert served.process.wait(90) == 0
    assert all_end(children)
    assert served.times_logged("private") == 0 and served.times_logged("Restarting") == 0


def test_max_posts_holds_and_kill_9_leaves_no_process_and_then_no_file(small_repository, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    with Served(tmp_path / "log", "--repository", small_repository, "--max-posts=2", TMPDIR=str(scratch)) as served:
        served.wait_for("postmood is ready")
        with Client(served.endpoints.http, retry=False) as client:
            with endless_explanations(served.endpoints, 2), pytest.raises(RefusedError, match=r"503.*limit of 2 posts"):
                client.probe()
                client.predict(text="one too many")
            assert client.predict(text="one too many").model == "fast"
        children, regions = served.process.children(recursive=True), shared_memory_of(backend(served, "engine"))
        served.process.kill()
    assert all_end(children)
    assert regions and any(scratch.glob("postmood-*"))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    with scratch_folder(), claimed_prefix(Path("/dev/shm")):  # Every start begins with these.
        assert not any(region.exists() for region in regions)
    assert not any(scratch.glob("postmood-*"))


def test_models_that_read_no_english_serve_are_all_probed_and_limit_the_wait(base, tmp_path):
    export_repository([FAST, base], CPU, tmp_path, cores=1)
    for name, script in (("fast", "Cyrillic"), ("base", "Greek")):
        folder = tmp_path / "engine" / "1" / "checkpoints" / name
        replace(Manifest.load(folder), scripts=[script]).save(folder)
    endpoints = Endpoints.on_free_ports()
    with running_server(tmp_path, endpoints, max_wait_seconds=0.1), Client(endpoints.grpc, retry=False) as client:
        before = stage_calls(endpoints)
        client.probe()
        assert len(before) == 8 and all(count > before[stage] for stage, count in stage_calls(endpoints).items())
        assert [client.predict(text=text).model for text in ("какой чудесный день", "τι ωραία μέρα")] == [
            "fast",
            "base",
        ]
        with endless_explanations(endpoints, 2), pytest.raises(RefusedError, match=r"waited 0\.1 s"):
            client.explain(text="какой чудесный день")
        assert in_flight(endpoints) == 0


def test_a_bare_tritonserver_serves_an_export_on_loopback(small_repository, tmp_path):
    endpoints = Endpoints.on_free_ports()
    command = ["tritonserver", "--model-repository", small_repository.name]
    command += [f"--{service}-port={port}" for service, port in endpoints.ports.items()]
    activated = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    options = {"cwd": small_repository.parent, "env": activated, "stderr": subprocess.STDOUT}
    with (tmp_path / "log").open("wb") as log, psutil.Popen(command, stdout=log, **options) as server:
        try:
            wait_until(lambda: "Started Metrics" in (tmp_path / "log").read_text() or server.poll() is not None, 400)
            with Client(endpoints.http) as client:
                assert "BEST DAY" in client.predict(EXAMPLES / "sunny.jpg", "with no supervisor").ocr_text
            listening = [one.laddr.ip for one in server.net_connections() if one.status == "LISTEN"]
            assert len(listening) >= 3 and all(address.endswith("127.0.0.1") for address in listening)
        finally:
            server.terminate()
    assert server.returncode == 0


@pytest.mark.usefixtures("small_repository")
def test_a_row_whose_model_cannot_be_fetched_fails_alone(tmp_path):
    other = shutil.copytree(FAST.folder, tmp_path / "other")
    absent = EncoderSource("example/not-in-the-cache", "0" * 64)
    replace(FAST.manifest, name="other", scripts=["Cyrillic"], text_encoder=absent).save(other)
    texts = ["so happy", "so sad", "какой чудесный день", "so calm"]
    (tmp_path / "posts.jsonl").write_text("".join(f"{json.dumps({'text': text})}\n" for text in texts))
    arguments = [tmp_path / "posts.jsonl", "--model=fast", "--model", other, "-o", tmp_path / "results.jsonl"]
    run = postmood("predict", *arguments, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert run.returncode == 1, run.stderr
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [row.get("model") for row in rows] == ["fast", "fast", None, "fast"]
    assert absent.name in rows[2]["error"]
