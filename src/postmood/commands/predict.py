"""Score one post, or a file of posts."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

from tqdm import tqdm

from postmood.client import Client
from postmood.commands.options import add_model_options, model_and_target
from postmood.errors import PostmoodError
from postmood.parallel import usable_cores
from postmood.pipeline import Pipeline
from postmood.post_files import read_posts
from postmood.posts import Failure, Outcome, Post
from postmood.predictor import Predictor
from postmood.storage import published


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("posts", nargs="?", type=Path, help="a .csv, .tsv or .jsonl file: id, image, text, ocr_text")
    parser.add_argument("--image", help="one post's image file")
    parser.add_argument("--text", help="one post's text")
    parser.add_argument("--ocr-text", help="the text in the image, in place of OCR; '' for none")
    parser.add_argument("--json", action="store_true", help="print JSON Lines")
    parser.add_argument("-o", "--output", type=Path, help="write JSON Lines to this file")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    parser.add_argument("--server", metavar="HOST:PORT", help="send the work to a server's gRPC port")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    single = Post(image=arguments.image, text=arguments.text, ocr_text=arguments.ocr_text)
    if (arguments.posts is None) == (single == Post()):
        raise PostmoodError("give either a posts file, or one post with --image, --text or --ocr-text")
    _check_output(arguments)
    # A first pass finds a broken file before any work is done, and gives the progress bar its end.
    count = sum(1 for _ in read_posts(arguments.posts)) if arguments.posts else 1
    with _predictor(arguments, count) as predictor:
        outcomes = predictor.predict_many(read_posts(arguments.posts) if arguments.posts else [single])
        if arguments.output:
            with published(arguments.output, overwrite=arguments.overwrite) as draft, draft.open("wb") as file:
                failed = _write(tqdm(outcomes, total=count, unit="post", disable=None), file, as_json=True)
        else:
            failed = _write(outcomes, sys.stdout.buffer, as_json=arguments.json)
    if failed and (arguments.posts or arguments.output):
        print(f"postmood: {failed} of {count} posts failed; each has its error in the results", file=sys.stderr)
    return 1 if failed else 0


def _check_output(arguments: Namespace) -> None:
    output = arguments.output
    if output is None:
        return
    if output.suffix.lower() not in (".jsonl", ".ndjson"):
        raise PostmoodError(f"results are JSON Lines, so name the output .jsonl, not {output.name}")
    if output.exists() and arguments.posts and output.samefile(arguments.posts):
        raise PostmoodError(f"{output} is the posts file; name another output")
    if output.exists() and not (arguments.overwrite and output.is_file()):
        raise PostmoodError(f"{output} already exists; pass --overwrite to replace it")


def _predictor(arguments: Namespace, count: int) -> Predictor:
    if arguments.server:
        if arguments.model or arguments.target:
            raise PostmoodError("a server runs the model that it was started with; leave out --model and --target")
        return Client(arguments.server)
    model, target = model_and_target(arguments)
    return Pipeline(model, target=target, threads=min(usable_cores(), 8) if count == 1 else 1)


def _write(outcomes: Iterable[Outcome], file: BinaryIO, *, as_json: bool) -> int:
    """Returns how many posts failed."""
    failed = 0
    for outcome in outcomes:
        failed += isinstance(outcome, Failure)
        line = json.dumps(outcome.to_dict(), ensure_ascii=False) if as_json else _readable(outcome)
        file.write(f"{line}\n".encode(errors="backslashreplace"))
        file.flush()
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
