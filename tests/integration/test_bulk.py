import csv
import json
import shutil
import subprocess
import sys
import time

import pytest

from tests.helpers import EXAMPLES, FIXTURES, postmood


@pytest.mark.usefixtures("pipeline")
@pytest.mark.parametrize("through_a_server", [False, True])
def test_after_kill_9_no_row_is_lost_or_repeated(request, tmp_path, through_a_server):
    rows = [{"id": number, "text": "" if number % 50 == 3 else f"post {number}"} for number in range(200)]
    (tmp_path / "posts.jsonl").write_text("\n".join(map(json.dumps, rows)))
    arguments = ["predict", "posts.jsonl", "-o", "results.jsonl"]
    arguments += ["--server", request.getfixturevalue("server").grpc] if through_a_server else []
    journal = tmp_path / "results.jsonl.partial"
    with subprocess.Popen([sys.executable, "-m", "postmood", *arguments], cwd=tmp_path) as process:
        while process.poll() is None and not (journal.exists() and journal.read_bytes().count(b"\n") > 10):
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "results.jsonl").exists()
    with journal.open("ab") as file:
        file.write(b'{"id": 999, "lab')
    run = postmood(*arguments, cwd=tmp_path)
    assert run.returncode == 1 and "Resuming after" in run.stderr and "4 of 200 posts failed" in run.stderr
    assert [json.loads(line)["id"] for line in (tmp_path / "results.jsonl").open()] == list(range(200))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["posts.jsonl", "results.jsonl"]


@pytest.mark.usefixtures("pipeline")
def test_a_folder_with_a_misnamed_image_goes_to_csv(tmp_path):
    (tmp_path / "really a jpeg.png").write_bytes((EXAMPLES / "sunny.jpg").read_bytes())
    assert postmood("predict", tmp_path, "-o", tmp_path / "results.csv").returncode == 0
    [row] = csv.DictReader((tmp_path / "results.csv").open(encoding="utf-8-sig"))
    assert (row["id"], row["ocr_text"]) == ("really a jpeg.png", "BEST DAY EVER\nLIFE IS BEAUTIFUL")


@pytest.mark.usefixtures("pipeline")
def test_a_partial_file_of_version_0_1_resumes_with_its_rows(tmp_path):
    shutil.copytree(FIXTURES / "version-0.1", tmp_path, dirs_exist_ok=True)
    earlier = [json.loads(line) for line in (tmp_path / "finished.jsonl").open()][:3]
    other_model = postmood("predict", "posts.csv", "-o", "results.csv", "--model", "fast", cwd=tmp_path)
    assert other_model.returncode == 2 and "another model" in other_model.stderr
    run = postmood("predict", "posts.csv", "-o", "results.csv", "--keep-columns", cwd=tmp_path)
    assert "the earlier model" in run.stderr and "Resuming after 3 of 5" in run.stderr
    rows = list(csv.DictReader((tmp_path / "results.csv").open(encoding="utf-8-sig")))
    assert [(row["id"], row["shop"]) for row in rows] == list(zip("abcde", "12345", strict=True))
    assert [row["error"] or float(row["probability_positive"]) for row in rows[:3]] == [
        row.get("error") or row["probabilities"]["positive"] for row in earlier
    ]


@pytest.mark.usefixtures("pipeline")
def test_an_export_goes_from_standard_input_to_a_report(tmp_path):
    export = (FIXTURES / "exports" / "tweets-export.csv").read_text()
    output = tmp_path / "results.xlsx"
    run = postmood("predict", "-", "--keep-columns", "-o", output, input=export, cwd=EXAMPLES)
    assert run.returncode == 1 and "standard input: reading text from 'Tweet Text'; images from 'Image'" in run.stderr
    assert postmood("report", output).returncode == 0
    page = output.with_suffix(".html").read_text()
    assert "1745678901234567891" in page and "Worst customer service" in page and "3 Mar" in page
    assert "BEST DAY EVER" in page and "data:image/jpeg" in page and "A post needs an image or some text" in page
