import csv
import json
import subprocess
import sys
import time

import pytest

from postmood import Failure, PostmoodError, Result
from postmood.files.results import results_file
from tests.helpers import EXAMPLES, postmood


def result(post_id, ocr_text=""):
    return Result(post_id, "good", {"good": 0.75, "=bad": 0.25}, ocr_text, "model", ["one", "two"])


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


def test_another_jobs_rows_are_neither_resumed_nor_lost(tmp_path):
    output = tmp_path / "results.jsonl"
    with pytest.raises(KeyboardInterrupt), results_file(output, "first", overwrite=False) as journal:
        journal.add(result("a"))
        with (
            pytest.raises(PostmoodError, match="another run is writing"),
            results_file(output, "first", overwrite=True),
        ):
            pass
        raise KeyboardInterrupt
    with pytest.raises(PostmoodError, match="unfinished run"), results_file(output, "second", overwrite=False):
        pass
    assert '"id": "a"' in (tmp_path / "results.jsonl.partial").read_text()
    with results_file(output, "second", overwrite=True) as journal:
        journal.add(result("b"))
    assert json.loads(output.read_text())["id"] == "b"


def test_users_text_is_never_a_formula_in_csv(tmp_path):
    with results_file(tmp_path / "results.csv", "job", overwrite=False) as journal:
        journal.add(Failure("@first", "no image"))
        journal.add(result(-7, ' =HYPERLINK("x")\nখুশি'))
    with (tmp_path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [
            ["id", "label", "probability_good", "probability_=bad", "ocr_text", "model", "warnings", "error"],
            ["'@first", "", "", "", "", "", "", "no image"],
            ["-7", "good", "0.75", "0.25", '\' =HYPERLINK("x")\nখুশি', "model", "one; two", ""],
        ]


@pytest.mark.usefixtures("pipeline")
def test_a_folder_with_a_misnamed_image_goes_to_csv(tmp_path):
    (tmp_path / "really a jpeg.png").write_bytes((EXAMPLES / "sunny.jpg").read_bytes())
    assert postmood("predict", tmp_path, "-o", tmp_path / "results.csv").returncode == 0
    [row] = csv.DictReader((tmp_path / "results.csv").open(encoding="utf-8-sig"))
    assert (row["id"], row["ocr_text"]) == ("really a jpeg.png", "BEST DAY EVER\nLIFE IS BEAUTIFUL")
