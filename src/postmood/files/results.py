"""A results file that survives a kill. Rows gather in a journal, and the file appears when all are there."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from postmood.core.errors import PostmoodError
from postmood.core.posts import Failure, Outcome
from postmood.core.storage import atomic_write
from postmood.files.names import Record
from postmood.files.writers import json_line, write_results

JOB_FIELD, JOURNAL_SUFFIX = "postmood_job", ".partial"

log = logging.getLogger(__name__)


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
        self._file.write(json_line(outcome.to_dict()))
        self._file.flush()
        self.rows, self.failed = self.rows + 1, self.failed + isinstance(outcome, Failure)


@contextmanager
def results_file(
    output: Path,
    job: str,
    *,
    overwrite: bool,
    earlier_job: Callable[[], str | None] = lambda: None,
    kept: Callable[[], Iterable[Record]] | None = None,
) -> Iterator[Journal]:
    """The journal has the rows of any earlier, unfinished run of the same `job`.

    `earlier_job` gives the name that version 0.1 had for this job, and `kept` the columns to put beside each result.
    """
    output.parent.mkdir(parents=True, exist_ok=True)
    path = output.with_name(output.name + JOURNAL_SUFFIX)
    with _alone_with(output), path.open("a+b") as file:
        file.seek(0)
        found = file.readline()
        if found and found != _first_line(job) and (earlier := earlier_job()) and found == _first_line(earlier):
            log.warning(
                "%s was begun by an earlier postmood. Its rows are kept as the earlier model scored them, from the "
                "columns id, image, text and ocr_text only. To score every post anew, stop and delete it.",
                path,
            )
        elif found != _first_line(job):
            if found and not overwrite:
                raise PostmoodError(
                    f"{path} is from an unfinished run with other posts or another model; "
                    "pass --overwrite to start again"
                )
            file.truncate(0)
            file.seek(0)
            file.write(_first_line(job))
            file.flush()
        start, journal = file.tell(), Journal(file)
        journal.resume()
        try:
            yield journal
        except BaseException:
            if not journal.rows:
                path.unlink()
            raise

        def rows() -> Iterator[Record]:
            file.seek(start)
            results = map(json.loads, file)
            return (result | cells for result, cells in zip(results, kept(), strict=True)) if kept else results

        with atomic_write(output, overwrite=overwrite) as draft:
            write_results(draft, rows)
            with draft.open("ab") as written:  # The journal is about to go.
                os.fsync(written.fileno())
        path.unlink()


def _first_line(job: str) -> bytes:
    return json_line({JOB_FIELD: job})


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
