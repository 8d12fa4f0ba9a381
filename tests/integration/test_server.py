import json
import shutil
import socket
import subprocess
import sys
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import urllib3
from tritonclient.grpc import InferenceServerException

from loadtest.run_locust import parse, run_scenario
from postmood import Failure, Post, PostmoodError
from postmood.core.protocol import Endpoints
from postmood.examples import POSTS_FILE
from postmood.serving.supervisor.metrics import Metrics
from postmood.serving.supervisor.server import running_server
from tests.helpers import EXAMPLES, ROOT, postmood
from tests.served import infer, stage_calls, traffic, wait_until

SUNNY = EXAMPLES / "sunny.jpg"


def generate(server, model="postmood", **fields):
    return urllib3.request("POST", f"{server.http}/v2/models/{model}/generate", json=fields, timeout=120, retries=False)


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


@pytest.mark.parametrize("prefix", ["", "data:image/jpeg;base64,"])
def test_generate_takes_an_image_in_base64(server, pipeline, prefix):
    answer = generate(server, IMAGE=prefix + b64encode(SUNNY.read_bytes()).decode(), TEXT="so sad").json()
    result = pipeline.predict(SUNNY, "so sad")
    assert (answer["LABEL"], answer["OCR_TEXT"]) == (result.label, result.ocr_text)
    for name in ("probabilities", "image_alone", "text_alone"):
        assert answer[name.upper()] == pytest.approx(list(getattr(result, name).values()), abs=1e-5)
    assert generate(server, TEXT="so sad").json()["IMAGE_ALONE"] == [0, 0, 0]


@pytest.mark.parametrize("fields", [{}, {"text": "hello"}, {"TEXT": "hello", "image": "AAAA"}])
def test_a_request_with_an_unknown_input_or_none_is_told_the_inputs(server, fields):
    response = generate(server, **fields)
    assert response.status == 400 and "the inputs are IMAGE, TEXT and OCR_OVERRIDE" in response.json()["error"]


def test_generate_explains(server):
    explanation = json.loads(generate(server, "explain", TEXT="so sad", samples=16).json()["EXPLANATION"])
    assert [word["text"] for word in explanation["words"]] == ["so", "sad"] and explanation["samples"] == 16


def test_the_posts_for_perf_analyzer_are_answered(triton):
    for row in json.loads((ROOT / "clients" / "perf_analyzer_input.json").read_text())["data"]:
        response = infer(triton, **{name: [value.encode()] for name, [value] in row.items()})
        assert response.as_numpy("OCR_TEXT")[0, 0]


def test_a_bad_post_costs_the_others_nothing(server, client):
    before = stage_calls(server)["ocr_detector"]
    posts = [Post(image=b"junk" if number == 3 else SUNNY, text=f"only once {number}") for number in range(8)]
    assert [isinstance(outcome, Failure) for outcome in client.predict_many(posts)].count(True) == 1
    calls = stage_calls(server)["ocr_detector"] - before
    client.predict(SUNNY, "only once, alone")
    assert calls == 7 * (stage_calls(server)["ocr_detector"] - before - calls)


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


def test_a_repeated_post_is_answered_from_the_cache_but_a_probe_never_is(server, client):
    client.probe()
    first, before = client.predict(SUNNY, "once more"), stage_calls(server)
    assert client.predict(SUNNY, "once more") == first and stage_calls(server) == before
    wait_until(lambda: Metrics(server).total("postmood_cache_hits"))
    client.probe()
    assert len(before) == 5 and all(count > before[stage] for stage, count in stage_calls(server).items())


def test_model_control_and_logging_are_closed_to_clients(server, triton):
    for call in (lambda: triton.unload_model("engine"), lambda: triton.update_log_settings({"log_verbose_level": 1})):
        with pytest.raises(InferenceServerException, match="restricted"):
            call()
    assert urllib3.request("POST", f"{server.http}/v2/repository/models/engine/unload").status == 403


@pytest.mark.parametrize("image", [str(SUNNY), SUNNY.as_uri(), "http://127.0.0.1/sunny.jpg"])
def test_a_path_or_url_in_a_request_is_not_opened(triton, image):
    with pytest.raises(InferenceServerException, match=r"not a readable JPEG|the server opens none"):
        infer(triton, IMAGE=[image.encode()])


def test_a_bad_post_has_status_400_over_http(server):
    request = {"inputs": [{"name": "IMAGE", "shape": [1, 1], "datatype": "BYTES", "data": ["junk"]}]}
    response = urllib3.request("POST", f"{server.http}/v2/models/postmood/infer", json=request)
    assert response.status == 400 and "bad post: the image is not" in response.json()["error"]


@pytest.mark.parametrize(("protocol", "p99", "missed"), [("grpc", 600, 0), ("http", 1e-6, 1)])
def test_locust_checks_answers_and_objectives(server, tmp_path, protocol, p99, missed):
    arguments = parse(f"--users 3 --seconds 4 --corrupt 0.3 --protocol {protocol} --p99 {p99} -o {tmp_path}".split())
    faults = run_scenario("steady", arguments, server, None)
    assert len(faults) == missed and all("p99 is" in fault for fault in faults)
    assert "| ocr_recognizer" in (tmp_path / f"steady-{protocol}" / "report.md").read_text()
    assert (tmp_path / f"steady-{protocol}" / "latency.svg").exists()


def test_a_repository_that_triton_cannot_load_leaves_the_old_one_serving(started, repository, tmp_path):
    running, endpoints = started
    broken = shutil.copytree(repository, tmp_path / "repository")
    (broken / "base_text_encoder" / "1" / "model.onnx").write_bytes(b"cut short")
    with traffic(endpoints.grpc, retry=False) as answers, pytest.raises(PostmoodError, match="did not load"):
        running.start_swap(broken).result()
    assert {answer.model for answer in answers} == {"base"}
    assert running.fault(with_probe=True) is None
    wait_until(lambda: len(stage_calls(endpoints)) == 5)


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
