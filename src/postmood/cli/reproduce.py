"""Train the CoDe paper's models on MVSA-Single, and print its Tables 3-5 beside the published figures."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.cli.options import add_data_options, positive_integer, reading_for
from postmood.core.errors import needs_extra


def add_arguments(parser: ArgumentParser) -> None:
    add_data_options(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, help="a folder that keeps each run's scores")
    parser.add_argument("--seeds", type=positive_integer, default=3, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--recipe", action="append", help="for every model (default: paper-frozen; on a GPU, use paper)"
    )


def run(arguments: Namespace) -> int:
    with needs_extra("local"):
        from postmood.research.datasets.reading import read_dataset
        from postmood.research.evaluation.reproduce import reproduce

    dataset = read_dataset(arguments.data, arguments.split, reading_for(arguments))
    print(reproduce(dataset, arguments.recipe or ["paper-frozen"], arguments.seeds, arguments.output), end="")
    return 0
