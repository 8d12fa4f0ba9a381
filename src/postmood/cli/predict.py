"""Score one post, or a file of posts."""

import hashlib
import logging
import os
import shutil
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice, repeat
from pathlib import Path

from tqdm import tqdm

from postmood.cli import options
from postmood.cli.readable import readable_outcome
from postmood.core.checkpoint import find_checkpoints
from postmood.core.errors import PostmoodError
from postmood.core.parallel import usable_cores
from postmood.core.posts import Failure, Outcome, Post
from postmood.core.storage import key_of
from postmood.files import writers
from postmood.files.columns import Columns
from postmood.files.earlier_jobs import earlier_job
from postmood.files.names import Record
from postmood.files.posts import PostsFile, Row
from postmood.files.records import FORMATS
from postmood.files.result_columns import POST_IMAGES, POST_TEXT, KeptColumns
from postmood.files.results import results_file
from postmood.files.survey import MAX_COLUMNS

_STANDARD_INPUT = Path("-")

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("posts", nargs="?", type=Path, help=f"a {FORMATS} file, a folder of images, or - for stdin")
    options.add_post_options(parser)
    options.add_column_options(parser)
    parser.add_argument("--keep-columns", action="store_true", help="put the file's own columns beside the results")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument(
        "-o", "--output", type=Path, help="write a .csv, .xlsx, .parquet or .jsonl file; a killed run resumes"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    options.add_predictor_options(parser)


def run(arguments: Namespace) -> int:
    _check(arguments)
    with _posts_file(arguments) as file:
        job = _Job(arguments, file)
        failed = job.write_file() if arguments.output else job.print()
    if failed and (arguments.posts or arguments.output):
        print(f"postmood: {failed} of {job.count} posts failed; each has its error in the results", file=sys.stderr)
    return 1 if failed else 0


def _check(arguments: Namespace) -> None:
    has_one_post = options.post_for(arguments) != Post()
    # `--text-column` takes several names, so it also takes a file that is written straight after them.
    if not arguments.posts and not has_one_post and len(arguments.text_column or ()) > 1:
        arguments.posts = Path(arguments.text_column.pop())
    posts, output = arguments.posts, arguments.output
    if (posts is not None) == has_one_post:
        raise PostmoodError("give either a posts file, or one post with --image, --text or --ocr-text")
    if has_one_post and options.columns_for(arguments) != Columns():
        raise PostmoodError("columns can be chosen only for a posts file")
    if posts and posts != _STANDARD_INPUT and not os.path.exists(posts):  # noqa: PTH110 (a text may be too long for pathlib)
        advice = "" if posts.suffix[1:].isalnum() else "; to score a text, write --text before it"
        raise PostmoodError(f"cannot read {posts}: there is no such file{advice}")
    if output and output.exists() and posts and posts.exists() and output.samefile(posts):
        raise PostmoodError(f"{output} is the posts file; name another output")
    options.check_output(arguments, writers.SUFFIXES)


@contextmanager
def _posts_file(arguments: Namespace) -> Iterator[PostsFile | None]:
    path, columns = arguments.posts, options.columns_for(arguments)
    if path is None:
        yield None
    elif path != _STANDARD_INPUT and (path.is_file() or path.is_dir()):
        yield PostsFile(path, arguments.encoding, columns)
    else:  # A pipe can be read only once, and a file is checked whole before any of it is scored.
        name = "standard input" if path == _STANDARD_INPUT else str(path)
        with tempfile.TemporaryDirectory(prefix="postmood-") as scratch:
            copy = Path(scratch, "input")
            with copy.open("wb") as file, sys.stdin.buffer if path == _STANDARD_INPUT else path.open("rb") as pipe:
                shutil.copyfileobj(pipe, file)
            try:
                yield PostsFile(copy, arguments.encoding, columns, name, folder=Path())
            except PostmoodError as error:
                raise PostmoodError(str(error).replace(str(copy), name)) from error


class _Job:
    """One run's posts. Both ways of giving the results return how many posts failed."""

    def __init__(self, arguments: Namespace, file: PostsFile | None) -> None:
        self._arguments, self._file, self._fetch = arguments, file, options.fetcher_for(arguments)
        self._version = self._file_version()
        # A first pass finds a broken file before any work is done, counts the posts, and tells this job from others.
        self.count, self._content = 0, hashlib.sha256()
        for row in self._rows():
            self.count += 1
            self._content.update(ascii(_identity(row.post)).encode())
        if file:
            file.announce()
            if arguments.keep_columns and len(file.survey) >= MAX_COLUMNS:
                raise PostmoodError(f"--keep-columns takes files of fewer than {MAX_COLUMNS:,} columns")

    def write_file(self) -> int:
        arguments = self._arguments
        writers.check_writable(arguments.output, self.count)
        models, target = options.models_and_target(arguments)
        scorer = arguments.server or [target, *(one.checksums() for one in find_checkpoints(models))]
        job = key_of(self._content.hexdigest(), scorer, arguments.fetch_images, arguments.allow_private_addresses)
        kept = self._kept_cells if arguments.keep_columns else None
        with results_file(
            arguments.output, job, overwrite=arguments.overwrite, earlier_job=self._earlier_job, kept=kept
        ) as journal:
            if journal.rows:
                log.info("Resuming after %d of %d posts", journal.rows, self.count)
            for outcome in self._outcomes(journal.rows, hide_progress=None):
                journal.add(outcome)
            if journal.rows != self.count or (kept and self._file_version() != self._version):
                raise PostmoodError(f"{arguments.posts} changed during the run; run the command again")
        return journal.failed

    def print(self) -> int:
        arguments, failed = self._arguments, 0
        kept: Iterator[Record] = self._kept_cells() if arguments.keep_columns else repeat({})
        hide_progress = sys.stdout.isatty() or self.count == 1 or None
        for outcome, cells in zip(self._outcomes(0, hide_progress), kept, strict=False):
            failed += isinstance(outcome, Failure)
            if arguments.json:
                sys.stdout.buffer.write(writers.json_line(outcome.to_dict() | cells))
            else:
                own = {name: cell for name, cell in cells.items() if name not in (POST_TEXT, POST_IMAGES)}
                sys.stdout.buffer.write(f"{readable_outcome(outcome, own)}\n".encode(errors="replace"))
            sys.stdout.buffer.flush()
        return failed

    def _rows(self) -> Iterable[Row]:
        return self._file.rows() if self._file else [Row(options.post_for(self._arguments), {})]

    def _outcomes(self, skipped: int, hide_progress: bool | None) -> Iterator[Outcome]:
        posts = (row.post for row in islice(self._rows(), skipped, None))
        threads = min(usable_cores(), 8) if self.count == 1 else 1
        with options.predictor_for(self._arguments, threads) as predictor:
            outcomes = predictor.predict_many(self._fetch(posts) if self._fetch else posts)
            yield from tqdm(outcomes, initial=skipped, total=self.count, unit="post", disable=hide_progress)

    def _kept_cells(self) -> Iterator[Record]:
        file, output = self._file, self._arguments.output
        kept = KeptColumns(file.survey if file else (), file.layout.id if file else (), Path(output or "").parent)
        return map(kept, self._rows())

    def _file_version(self) -> object:
        status = self._file.path.stat() if self._file and self._file.path.is_file() else None
        return status and (status.st_size, status.st_mtime_ns)

    def _earlier_job(self) -> str | None:
        """None with `--fetch-images`, since version 0.1 failed every post that it would mend."""
        arguments, file = self._arguments, self._file
        if not file or arguments.fetch_images:
            return None
        _, target = options.models_and_target(arguments)
        return earlier_job(file.records(), file.folder, arguments.model, target, arguments.server)


def _identity(post: Post | Failure) -> object:
    """The same from any working directory."""
    if isinstance(post, Failure):
        return post
    images = [os.path.abspath(one) if isinstance(one, Path) else one for one in post.images]  # noqa: PTH100 (resolving is slow)
    return post.id, images, post.text, post.ocr_text
