"""Score one post, or a file of posts."""

import logging
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterable
from itertools import islice
from pathlib import Path

from tqdm import tqdm

from postmood.checkpoint import find_checkpoints
from postmood.commands.options import add_model_options, add_server_options, client_for, models_and_target
from postmood.errors import PostmoodError
from postmood.files import results
from postmood.files.posts import read_posts
from postmood.parallel import usable_cores
from postmood.pipeline import Pipeline
from postmood.posts import Failure, Outcome, Post
from postmood.predictor import Predictor
from postmood.storage import key_of

Posts = Callable[[], Iterable[Post | Failure]]

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("posts", nargs="?", type=Path, help="a .csv, .tsv, .jsonl or .xlsx file, or a folder of images")
    parser.add_argument("--image", help="one post's image file")
    parser.add_argument("--text", help="one post's text")
    parser.add_argument("--ocr-text", help="the text in the image, in place of OCR; '' for none")
    parser.add_argument("--encoding", help="the posts file's, such as cp1250 (default: told from its content)")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument("-o", "--output", type=Path, help="write a .jsonl or .csv file; a killed run resumes")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    add_server_options(parser)
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    single = Post(image=arguments.image, text=arguments.text, ocr_text=arguments.ocr_text)
    if (arguments.posts is None) == (single == Post()):
        raise PostmoodError("give either a posts file, or one post with --image, --text or --ocr-text")
    if arguments.server and (arguments.model or arguments.target):
        raise PostmoodError("a server runs the model that it was started with; leave out --model and --target")
    _check_output(arguments)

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


def _check_output(arguments: Namespace) -> None:
    output = arguments.output
    if output is None:
        return
    if output.suffix.lower() not in results.SUFFIXES:
        raise PostmoodError(f"results are JSON Lines or CSV, so name the output .jsonl or .csv, not {output.name}")
    if output.exists() and arguments.posts and output.samefile(arguments.posts):
        raise PostmoodError(f"{output} is the posts file; name another output")
    if output.exists() and not (arguments.overwrite and output.is_file()):
        raise PostmoodError(f"{output} already exists; pass --overwrite to replace it")


def _predictor(arguments: Namespace, count: int) -> Predictor:
    if arguments.server:
        return client_for(arguments)
    models, target = models_and_target(arguments)
    return Pipeline(models, target=target, threads=min(usable_cores(), 8) if count == 1 else 1)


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
            line = results.json_line(outcome) if arguments.json else f"{_readable(outcome)}\n".encode(errors="replace")
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
    return failed


def _readable(outcome: Outcome) -> str:
    heading = "" if outcome.id is None else f"{outcome.id}: "
    if isinstance(outcome, Failure):
        return f"{heading}error: {outcome.error}"
    probabilities = ", ".join(f"{label} {value:.2f}" for label, value in outcome.probabilities.items())
    lines = [f"{heading}{outcome.label} ({probabilities})"]
    if outcome.ocr_text:
        lines.append(f"  text in the image: {' / '.join(outcome.ocr_text.splitlines())}")
    return "\n".join(lines + [f"  warning: {warning}" for warning in outcome.warnings])
