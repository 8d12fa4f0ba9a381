"""Score a model on labelled posts."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.backends.targets import find_target
from postmood.cli.options import add_data_options, add_model_options, check_output, models_and_target, reading_for
from postmood.core.checkpoint import find_checkpoints
from postmood.core.errors import needs_extra
from postmood.core.storage import atomic_write
from postmood.research.datasets.examples import SPLITS
from postmood.research.evaluation.text_tables import markdown, score_table


def add_arguments(parser: ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument(
        "--on",
        choices=[*SPLITS, "all"],
        help="which posts (default: the test posts, or else the validation posts; "
        "in data with no splits, those that the model was not trained on, or all if there are none)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("-o", "--output", type=Path, metavar="HTML", help="also write a report")
    parser.add_argument("--overwrite", action="store_true", help="replace the report if it exists")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    output = arguments.output
    check_output(arguments, (".html", ".htm"))
    models, target = models_and_target(arguments)
    with needs_extra("local"):
        from postmood.research.datasets.reading import read_dataset
        from postmood.research.evaluation.evaluate import evaluate

    dataset = read_dataset(arguments.data, arguments.split, reading_for(arguments))
    evaluation = evaluate(find_checkpoints(models), find_target(target), dataset, arguments.on)
    if arguments.json:
        print(json.dumps(evaluation.to_dict(), indent=2))
    else:
        print(evaluation.title, *evaluation.notes, sep="\n")
        print(markdown(score_table(evaluation.scores(), evaluation.overall.labels)))
    if output:
        with needs_extra("local"):
            from postmood.research.evaluation.report import html_report

        with atomic_write(output, overwrite=arguments.overwrite) as draft:
            draft.write_text(html_report(evaluation), "utf-8")
    return 0
