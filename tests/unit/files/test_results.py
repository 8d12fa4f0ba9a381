import csv
import json
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest
from pyarrow import parquet

from postmood import Failure, Post, PostmoodError, Result
from postmood.files.posts import Row
from postmood.files.result_columns import KeptColumns
from postmood.files.results import results_file
from postmood.files.writers import check_writable

LONG = 1745678901234567891


def result(post_id, ocr_text="", **alone):
    return Result(post_id, "good", {"good": 0.75, "=bad": 0.25}, ocr_text, "model", ["one", "two"], **alone)


def written(path, outcomes, cells):
    kept = KeptColumns(cells[0], ["id"], path.parent)
    rows = [Row(Post(text="hi", image=path.parent / "in" / "a.jpg"), one) for one in cells]
    with results_file(path, "job", overwrite=False, kept=lambda: map(kept, rows)) as journal:
        for outcome in outcomes:
            journal.add(outcome)
    if path.suffix == ".parquet":
        return parquet.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *rest = openpyxl.load_workbook(path, data_only=True).active.values
        return [dict(zip(header, row, strict=True)) for row in rest]
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))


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


def test_a_csv_has_its_columns_in_order_and_no_formula(tmp_path):
    with results_file(tmp_path / "results.csv", "job", overwrite=False) as journal:
        journal.add(Failure("@first", "no image"))
        halves = {"image_alone": {"good": 0.5, "=bad": 0.5}, "text_alone": {"good": 1.0, "=bad": 0.0}}
        journal.add(result(-7, ' =HYPERLINK("x")\nখুশি', **halves))
    with (tmp_path / "results.csv").open(encoding="utf-8-sig", newline="") as file:
        header, failed, scored = csv.reader(file)
    assert header[:8] == [
        "id",
        "label",
        "probability_good",
        "probability_=bad",
        "ocr_text",
        "model",
        "warnings",
        "error",
    ]
    assert header[8:] == ["image_alone_good", "image_alone_=bad", "text_alone_good", "text_alone_=bad"]
    assert failed == ["'@first", *[""] * 6, "no image", *[""] * 4]
    assert scored[:8] == ["-7", "good", "0.75", "0.25", '\' =HYPERLINK("x")\nখুশি', "model", "one; two", ""]
    assert scored[8:] == ["0.5", "0.5", "1.0", "0.0"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".jsonl"])
def test_kept_columns_are_exact_and_apart_from_the_results(tmp_path, suffix):
    cells = {"id": LONG, "Label": "mine", "input_label": "also mine", "error": "no", "zip": "007", "score": "-5"}
    cells |= {"reply to": LONG + 1, "note": "=1+1", "version": "4.10", "tags": ["a", "b"], "OCR Text": "x"}
    first, second = written(tmp_path / f"r{suffix}", [result(LONG), Failure(2, "broken")], [cells, cells | {"id": 2}])
    assert (str(first["id"]), str(first["reply to"]), str(first["score"])) == (str(LONG), str(LONG + 1), "-5")
    assert (first["label"], first["input_input_Label"], first["input_label"]) == ("good", "mine", "also mine")
    assert (second["error"], second["input_error"], second["zip"], second["version"]) == ("broken", "no", "007", "4.10")
    assert first["input_OCR Text"] == "x"
    assert first["note"] == ("'=1+1" if suffix == ".csv" else "=1+1")
    assert first["tags"] == (["a", "b"] if suffix == ".jsonl" else '["a", "b"]')
    assert (first["post_text"], first["post_images"]) == ("hi", "in/a.jpg")


def test_parquet_columns_have_their_types(tmp_path):
    time = datetime(2026, 3, 2, tzinfo=UTC)
    cells = [{"likes": "12", "time": time, "file": b"\0"}, {"likes": "", "time": None, "file": None}]
    first, second = written(tmp_path / "r.parquet", [result(LONG), result(2)], cells)
    assert (first["id"], first["likes"], first["time"], first["file"]) == (LONG, 12, time, b"\0")
    assert (second["likes"], second["probability_good"], second["image_alone_good"]) == (None, 0.75, None)


def test_what_a_workbook_cannot_hold(tmp_path, caplog):
    cells = {"long": "😍" * 20_000, "odd": "a\x0bb\ud800", "value": "#N/A"}
    [row] = written(tmp_path / "r.xlsx", [result(1)], [cells])
    assert (row["long"], row["odd"], row["value"]) == ("😍" * 16_383, "a_x000B_b\\ud800", "#N/A")
    assert "Excel's limit" in caplog.text
    with pytest.raises(PostmoodError, match="a workbook holds 1,048,575 posts"):
        check_writable(Path("r.xlsx"), 1_048_576)
