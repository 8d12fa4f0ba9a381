"""Show why one post gets its label."""

import json
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.cli.options import (
    add_post_options,
    add_predictor_options,
    check_output,
    positive_integer,
    post_for,
    predictor_for,
    with_images_fetched,
)
from postmood.cli.readable import readable_explanation
from postmood.core.errors import PostmoodError
from postmood.core.storage import atomic_write
from postmood.explanation.result import DEFAULT_SAMPLES


def add_arguments(parser: ArgumentParser) -> None:
    add_post_options(parser)
    parser.add_argument("-o", "--output", type=Path, help="write an .html page, or a .json file")
    parser.add_argument("--overwrite", action="store_true", help="replace the output file if it exists")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--samples",
        type=positive_integer,
        default=DEFAULT_SAMPLES,
        metavar="N",
        help="for each of the image, the text and the OCR text (default: %(default)s)",
    )
    parser.add_argument("--seed", type=int, default=0, help="chooses the samples (default: %(default)s)")
    add_predictor_options(parser)


def run(arguments: Namespace) -> int:
    if arguments.image is None and arguments.text is None and arguments.ocr_text is None:
        raise PostmoodError("give a post with --image, --text or --ocr-text")
    check_output(arguments, (".html", ".json"))
    with predictor_for(arguments) as predictor:
        explanation = predictor.explain(
            with_images_fetched(post_for(arguments), arguments).image,
            arguments.text,
            ocr_text=arguments.ocr_text,
            samples=arguments.samples,
            seed=arguments.seed,
            progress=True,
        )
    as_json = json.dumps(explanation.to_dict(), ensure_ascii=False)
    if output := arguments.output:
        with atomic_write(output, overwrite=arguments.overwrite) as draft:
            draft.write_bytes((as_json if output.suffix.lower() == ".json" else explanation.to_html()).encode())
    summary = "\n  note: ".join([readable_explanation(explanation), *explanation.notes])
    sys.stdout.buffer.write(f"{as_json if arguments.json else summary}\n".encode())
    return 0
