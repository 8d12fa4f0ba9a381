import json
import os
import subprocess
import sys

import pytest

from postmood.examples import POSTS_FILE
from tests.helpers import EXAMPLES, postmood

pytestmark = pytest.mark.usefixtures("pipeline")


def test_the_demo_prints_labels_probabilities_and_ocr_text():
    run = postmood("predict", POSTS_FILE)
    assert run.returncode == 0
    assert "sunny: positive (positive " in run.stdout
    assert "text in the image: I HATE MONDAYS / EVERYTHING IS AWFUL" in run.stdout


def test_one_post_as_json(pipeline):
    run = postmood("predict", "--image", EXAMPLES / "storm.jpg", "--text", "ugh", "--ocr-text", "", "--json")
    expected = pipeline.predict(EXAMPLES / "storm.jpg", "ugh", ocr_text="").to_dict()
    shares = {name: pytest.approx(expected[name], abs=1e-5) for name in ("probabilities", "image_alone", "text_alone")}
    assert json.loads(run.stdout) == expected | shares


def test_a_file_with_a_failed_post_keeps_order_and_exits_1(tmp_path):
    (tmp_path / "posts.csv").write_text("id,image,text\na,,great\nb,gone.jpg,hm\nc,,awful\n")
    run = postmood("predict", "posts.csv", "-o", "results.jsonl", cwd=tmp_path)
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert run.returncode == 1 and "1 of 3 posts failed" in run.stderr
    assert [row["id"] for row in rows] == ["a", "b", "c"]
    assert rows[1] == {"id": "b", "error": "cannot read the image gone.jpg: No such file or directory"}


def test_files_are_not_overwritten_unasked(tmp_path):
    posts, results = tmp_path / "posts.jsonl", tmp_path / "results.jsonl"
    posts.write_text('{"text": "hi"}\n')
    results.write_text("precious")
    assert "--overwrite" in postmood("predict", posts, "-o", results).stderr
    assert "is the posts file" in postmood("predict", posts, "-o", posts, "--overwrite").stderr
    assert postmood("predict", posts, "-o", results, "--overwrite", "--model", "nothing").returncode == 2
    assert (results.read_text(), posts.read_text()) == ("precious", '{"text": "hi"}\n')
    assert postmood("predict", posts, "-o", results, "--overwrite").returncode == 0
    assert json.loads(results.read_text())["id"] == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["predict"], "either a posts file"),
        (["predict", "missing.csv"], "cannot read missing.csv"),
        (["predict", "--text", "a", "--model", "huge"], "name a shipped one (base"),
        (["predict", "--text", "a", "-o", "out.xls"], "name the output .jsonl, .ndjson, .csv, .xlsx or .parquet"),
        (["predict", "--text", "a", "--server", "localhost"], "HOST:PORT"),
        (["predict", "--text", "a", "--text", "b"], "--text was given twice"),
        (["predict", "I love it"], "write --text before it"),
        (["evaluate", POSTS_FILE, "--label-column", "mood"], "no column 'mood', only 'id', 'image'"),
        (["explain"], "give a post"),
        (["explain", "--text", "a", "-o", "out.pdf"], "name the output .html or .json"),
        (["explain", "--text", "a", "--samples", "3"], "samples must be from 16"),
        (["explain", "--image", "gone.jpg"], "cannot read the image gone.jpg"),
        (["serve", "--repository", ".", "--model", "base"], "leave out --model"),
    ],
)
def test_mistakes_get_a_message_not_a_traceback(arguments, cause):
    run = postmood(*arguments)
    assert run.returncode == 2 and cause in run.stderr and "Traceback" not in run.stderr


def test_a_warm_run_needs_no_hub_no_torch_and_no_server(tmp_path):
    script = "import sys, postmood; print(postmood.Pipeline().predict(sys.argv[1]).label, *sys.modules)"
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script, EXAMPLES / "sunny.jpg"], env=offline, text=True)
    label, *modules = output.split()
    assert label == "positive"
    assert not {"torch", "transformers", "huggingface_hub", "pytriton", "tritonclient"} & set(modules)
