"""Score one post, or a file of posts."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from postmood.api.predictor import Predictor
from postmood.cli.options import (
    add_post_options,
    add_predictor_options,
    check_output,
    models_and_target,
    predictor_for,
)
from postmood.cli.readable import readable_outcome
from postmood.core.checkpoint import find_checkpoints
from postmood.core.errors import PostmoodError
from postmood.core.parallel import usable_cores
from postmood.core.posts import Failure, Post
from postmood.core.storage import key_of
from postmood.files import results
from postmood.files.posts import read_posts

Posts = Callable[[], Iterable[Post | Failure]]

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("posts", nargs="?", type=Path, help="a .csv, .tsv, .jsonl or .xlsx file, or a folder of images")
    add_post_options(parser)
    parser.add_argument("--encoding", help="the posts file's, such as cp1250 (default: told from its content)")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument("-o", "--output", type=Path, help="write a .jsonl or .csv file; a killed run resumes")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    add_predictor_options(parser)


def run(arguments: Namespace) -> int:
    single = Post(image=arguments.image, text=arguments.text, ocr_text=arguments.ocr_text)
    if (arguments.posts is None) == (single == Post()):
        raise PostmoodError("give either a posts file, or one post with --image, --text or --ocr-text")
    output = arguments.output
    if output and output.exists() and arguments.posts and output.samefile(arguments.posts):
        raise PostmoodError(f"{output} is the posts file; name another output")
    check_output(arguments, results.SUFFIXES)

    def posts() -> Iterable[Post | Failure]:
        return read_posts(arguments.posts, arguments.encoding) if arguments.posts else [single]

    # A first pass finds a broken file before any work is done, counts the posts, and tells this job from others.
    count, content = 0, ""
    for post in posts():
        count, content = count + 1, key_of(content, _identity(post))
    failed = _write_file(arguments, posts, count, content) if arguments.output else _print(arguments, posts, count)
    if failed and (arguments.posts or arguments.output):
        print(f"postmood: {failed} of {count} posts failed; each has its error in the results", file=sys.stderr)
    return 1 if failed else 0


def _identity(post: Post | Failure) -> object:
    """The same from any working directory."""
    if isinstance(post, Post) and isinstance(post.image, str | Path):
        return post.id, os.path.abspath(post.image), post.text, post.ocr_text  # noqa: PTH100 (resolving is slow)
    return post


def _predictor(arguments: Namespace, count: int) -> Predictor:
    return predictor_for(arguments, threads=min(usable_cores(), 8) if count == 1 else 1)


def _write_file(arguments: Namespace, posts: Posts, count: int, content: str) -> int:
    """Returns how many posts failed."""
    models, target = models_and_target(arguments)
    job = key_of(content, arguments.server or [target, *(one.checksums() for one in find_checkpoints(models))])
    with results.results_file(arguments.output, job, overwrite=arguments.overwrite) as journal:
        if journal.rows:
            log.info("Resuming after %d of %d posts", journal.rows, count)
        with _predictor(arguments, count) as predictor:
            outcomes = predictor.predict_many(islice(posts(), journal.rows, None))
            for outcome in tqdm(outcomes, initial=journal.rows, total=count, unit="post", disable=None):
                journal.add(outcome)
        if journal.rows != count:
            raise PostmoodError(f"{arguments.posts} changed during the run: it had {count} posts, not {journal.rows}")
    return journal.failed


def _print(arguments: Namespace, posts: Posts, count: int) -> int:
    """Returns how many posts failed."""
    failed, no_bar = 0, sys.stdout.isatty() or count == 1 or None
    with _predictor(arguments, count) as predictor:
        for outcome in tqdm(predictor.predict_many(posts()), total=count, unit="post", disable=no_bar):
            failed += isinstance(outcome, Failure)
            if arguments.json:
                sys.stdout.buffer.write(results.json_line(outcome))
            else:
                sys.stdout.buffer.write(f"{readable_outcome(outcome)}\n".encode(errors="replace"))
            sys.stdout.buffer.flush()
    return failed
