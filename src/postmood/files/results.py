"""A results file that survives a kill. Rows gather in a journal, and the file appears when all are there."""

import csv
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure, Outcome
from postmood.core.storage import atomic_write

SUFFIXES = (".jsonl", ".ndjson", ".csv")
_ALONE = ("image_alone", "text_alone")
# A spreadsheet runs a cell that starts with one of these, even after blanks.
_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def json_line(outcome: Outcome) -> bytes:
    return f"{json.dumps(outcome.to_dict(), ensure_ascii=False)}\n".encode(errors="backslashreplace")


class Journal:
    """Its first line names the job, and each other line is a result."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.rows = self.failed = 0

    def resume(self) -> None:
        """Count the whole rows, and drop what a kill or a full disk left of the next."""
        end = self._file.tell()
        for line in self._file:
            try:
                failed = "error" in json.loads(line)
            except ValueError:
                break
            if not line.endswith(b"\n"):
                break
            self.rows, self.failed, end = self.rows + 1, self.failed + failed, end + len(line)
        self._file.truncate(end)
        self._file.seek(end)

    def add(self, outcome: Outcome) -> None:
        self._file.write(json_line(outcome))
        self._file.flush()
        self.rows, self.failed = self.rows + 1, self.failed + isinstance(outcome, Failure)


@contextmanager
def results_file(output: Path, job: str, *, overwrite: bool) -> Iterator[Journal]:
    """The journal has the rows of any earlier, unfinished run of the same `job`."""
    output.parent.mkdir(parents=True, exist_ok=True)
    path, first_line = output.with_name(f"{output.name}.partial"), f"{json.dumps({'postmood_job': job})}\n".encode()
    with _alone_with(output), path.open("a+b") as file:
        file.seek(0)
        if (found := file.readline()) != first_line:
            if found and not overwrite:
                raise PostmoodError(
                    f"{path} is from an unfinished run with other posts or another model; "
                    "pass --overwrite to start again"
                )
            file.truncate(0)
            file.write(first_line)
            file.flush()
        journal = Journal(file)
        journal.resume()
        try:
            yield journal
        except BaseException:
            if not journal.rows:
                path.unlink()
            raise
        with atomic_write(output, overwrite=overwrite) as draft:
            _copy_rows(file, len(first_line), draft)
        path.unlink()


@contextmanager
def _alone_with(output: Path) -> Iterator[None]:
    lock = FileLock(output.with_name(f".{output.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise PostmoodError(f"another run is writing {output}") from error
    try:
        yield
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)
        lock.release()


def _copy_rows(journal: BinaryIO, start: int, draft: Path) -> None:
    def rows() -> Iterator[dict[str, Any]]:
        journal.seek(start)
        return map(json.loads, journal)

    if draft.suffix.lower() == ".csv":
        labels = dict.fromkeys(label for row in rows() for label in row.get("probabilities", ()))
        columns = [
            "id",
            "label",
            *(f"probability_{label}" for label in labels),
            "ocr_text",
            "model",
            "warnings",
            "error",
            *(f"{view}_{label}" for view in _ALONE for label in labels),
        ]
        # The byte-order mark is what makes Excel read it as UTF-8.
        with draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as table:
            # Quoted throughout, since a semicolon starts a new cell in many locales.
            writer = csv.DictWriter(table, columns, quoting=csv.QUOTE_NONNUMERIC)
            writer.writeheader()
            writer.writerows(map(_cells, rows()))
    else:
        journal.seek(start)
        with draft.open("wb") as lines:
            shutil.copyfileobj(journal, lines)
    with draft.open("ab") as written:  # the journal is about to go
        os.fsync(written.fileno())


def _cells(row: dict[str, Any]) -> dict[str, Any]:
    row |= {f"probability_{label}": value for label, value in row.pop("probabilities", {}).items()}
    for view in _ALONE:
        row |= {f"{view}_{label}": value for label, value in (row.pop(view, None) or {}).items()}
    row["warnings"] = "; ".join(row.get("warnings", []))
    return {
        name: f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
        for name, value in row.items()
    }
