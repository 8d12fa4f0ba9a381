import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import urllib3
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput

from loadtest.run_locust import parse, run_scenario
from loadtest.traffic import uncached
from postmood import PostmoodError
from postmood.core.protocol import Endpoints
from postmood.examples import POSTS_FILE
from postmood.serving.supervisor.metrics import Metrics
from postmood.serving.supervisor.server import running_server
from tests.helpers import EXAMPLES, ROOT, postmood
from tests.served import traffic

SUNNY = EXAMPLES / "sunny.jpg"


@pytest.fixture
def triton(server):
    with InferenceServerClient(server.grpc) as opened:
        yield opened


def infer(triton, **columns):
    inputs = [
        InferInput(name, [len(rows), 1], "BYTES").set_data_from_numpy(np.array([[row] for row in rows], object))
        for name, rows in columns.items()
    ]
    return triton.infer("postmood", inputs, client_timeout=120)


def test_plain_tritonclient_agrees_with_the_pipeline_on_real_posts(triton, pipeline, real_posts):
    with ThreadPoolExecutor(12) as pool:
        responses = list(
            pool.map(lambda post: infer(triton, IMAGE=[post.image], TEXT=[post.text.encode()]), real_posts)
        )
    assert len(responses) > 190
    for response, result in zip(responses, pipeline.predict_many(real_posts), strict=True):
        assert response.as_numpy("LABEL")[0, 0].decode() == result.label
        assert response.as_numpy("OCR_TEXT")[0, 0].decode() == result.ocr_text
        assert response.as_numpy("PROBABILITIES")[0] == pytest.approx(list(result.probabilities.values()), abs=1e-5)


def test_separate_requests_share_batches(triton, client, example_posts):
    def counts():
        [stats] = triton.get_inference_statistics("ocr").model_stats
        return np.array([stats.inference_count, stats.execution_count])

    before = counts()
    list(client.predict_many(map(uncached, example_posts * 6)))
    posts, executions = counts() - before
    assert executions < posts == 30


def test_a_request_with_several_posts(triton):
    images = [SUNNY.read_bytes(), b"", (EXAMPLES / "notice.png").read_bytes()] * 4
    response = infer(triton, IMAGE=images, TEXT=[b"so happy", b"so sad", b""] * 4)
    assert response.as_numpy("LABEL")[9:11, 0].tolist() == [b"positive", b"negative"]
    assert [text[:7] for text in response.as_numpy("OCR_TEXT")[:, 0]] == [b"BEST DA", b"", b"Opening"] * 4
    assert response.as_numpy("PROBABILITIES").shape == response.as_numpy("LABELS").shape == (12, 3)
    assert response.as_numpy("MODEL")[0, 0] == b"base"
    assert json.loads(response.as_numpy("WARNINGS")[0, 0]) == []


def test_a_request_with_several_posts_fails_whole_and_names_the_row(triton):
    with pytest.raises(InferenceServerException, match="row 1: the text is not valid UTF-8") as error:
        infer(triton, IMAGE=[b"", b""], TEXT=[b"fine", b"\xff"])
    assert "INVALID_ARGUMENT" in error.value.status()


def test_the_server_listens_on_loopback_only(server):
    listening = [each.laddr for each in psutil.net_connections() if each.status == "LISTEN"]
    ours = [address for address in listening if address.port in server.ports.values()]
    assert {address.port for address in ours} == set(server.ports.values())
    assert all(address.ip.endswith("127.0.0.1") for address in ours)


def test_predict_through_the_server_prints_the_same(server):
    assert (
        postmood("predict", POSTS_FILE, "--server", server.grpc).stdout == postmood("predict", POSTS_FILE).stdout != ""
    )


@pytest.mark.parametrize(
    ("script", "arguments", "expected"),
    [
        ("grpc_client.py", [POSTS_FILE], '"id": "storm", "label": "negative"'),
        ("plain_tritonclient.py", [SUNNY, "lovely"], "BEST DAY EVER"),
        ("async_grpc_client.py", ["so happy", "so sad"], "positive\tso happy\nnegative\tso sad"),
        ("http_curl.sh", [SUNNY, "lovely 😍"], "BEST DAY EVER"),
    ],
)
def test_the_example_clients(server, script, arguments, expected):
    runner, port = ("bash", server.http_port) if script.endswith(".sh") else (sys.executable, server.grpc_port)
    command = [runner, ROOT / "clients" / script, f"{server.host}:{port}", *arguments]
    assert expected in subprocess.check_output(command, text=True, timeout=120)


def test_a_repeated_post_is_answered_from_the_cache(server, client):
    def runs():
        return Metrics(server).by("model", "nv_inference_count")

    first, before = client.predict(SUNNY, "once more"), runs()
    assert client.predict(SUNNY, "once more") == first
    assert runs()["prepare"] == before["prepare"] and Metrics(server).total("postmood_cache_hits")
    client.probe()
    assert [model for model, count in runs().items() if count == before[model] and "bengali" not in model] == [
        "describe"
    ]


def test_model_control_and_logging_are_closed_to_clients(server, triton):
    for call in (lambda: triton.unload_model("ocr"), lambda: triton.update_log_settings({"log_verbose_level": 1})):
        with pytest.raises(InferenceServerException, match="restricted"):
            call()
    assert urllib3.request("POST", f"{server.http}/v2/repository/models/ocr/unload").status == 403


@pytest.mark.parametrize("image", [str(SUNNY), SUNNY.as_uri()])
def test_a_path_or_url_in_a_request_is_not_opened(triton, image):
    with pytest.raises(InferenceServerException, match="not a readable JPEG"):
        infer(triton, IMAGE=[image.encode()])


def test_a_bad_post_has_status_400_over_http(server):
    request = {"inputs": [{"name": "IMAGE", "shape": [1, 1], "datatype": "BYTES", "data": ["junk"]}]}
    response = urllib3.request("POST", f"{server.http}/v2/models/postmood/infer", json=request)
    assert response.status == 400 and "bad post: the image is not" in response.json()["error"]


def test_overload_is_refused_and_a_retrying_client_gets_through(server, triton, client):
    def send(number):
        try:
            return infer(triton, IMAGE=[SUNNY.read_bytes()], TEXT=[b"so happy %d" % number]).as_numpy("LABEL")[0, 0]
        except InferenceServerException as error:
            return error.status()

    with ThreadPoolExecutor(120) as pool:
        answers = pool.map(send, range(120))
        assert client.predict(text="so sad, and in a crowd").label == "negative"
        assert set(answers) == {b"positive", "StatusCode.UNAVAILABLE"}
    assert Metrics(server).total("postmood_refused_posts") > 0


@pytest.mark.parametrize(("protocol", "p99", "missed"), [("grpc", 600, 0), ("http", 1e-6, 1)])
def test_locust_checks_answers_and_objectives(server, tmp_path, protocol, p99, missed):
    arguments = parse(f"--users 3 --seconds 4 --corrupt 0.3 --protocol {protocol} --p99 {p99} -o {tmp_path}".split())
    faults = run_scenario("steady", arguments, server, None)
    assert len(faults) == missed and all("p99 is" in fault for fault in faults)
    assert "| ocr_recognizer" in (tmp_path / f"steady-{protocol}" / "report.md").read_text()
    assert (tmp_path / f"steady-{protocol}" / "latency.svg").exists()


def test_a_repository_that_triton_cannot_load_leaves_the_old_one_serving(started, repository, client, tmp_path):
    running, endpoints = started
    broken = shutil.copytree(repository, tmp_path / "repository")
    (broken / "base_text_encoder" / "1" / "model.onnx").write_bytes(b"cut short")
    with traffic(endpoints.grpc, retry=False) as answers, pytest.raises(PostmoodError, match="did not load"):
        running.switch_to(broken)
    assert {answer.model for answer in answers} == {"base"}
    assert running.fault(with_probe=True) is None


def test_a_taken_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        run = postmood("serve", "--grpc-port", taken.getsockname()[1])
    assert run.returncode == 2 and "choose another --grpc-port" in run.stderr


def test_a_config_that_differs_from_its_graph_is_refused(repository, tmp_path):
    broken = tmp_path / "repository"
    shutil.copytree(repository, broken, ignore=shutil.ignore_patterns("*_encoder", "ocr_*"))
    config = broken / "base_code_head" / "config.pbtxt"
    config.write_text(config.read_text().replace("dims: [3]", "dims: [4]"))
    with (
        (tmp_path / "log").open("wb") as log,
        pytest.raises(PostmoodError, match="did not load"),
        running_server(broken, Endpoints.on_free_ports(), log),
    ):
        pass
    assert "but the graph's are" in (tmp_path / "log").read_text()
