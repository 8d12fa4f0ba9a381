"""Count a data set's posts, splits, OCR text and sentiment discrepancy (the CoDe paper's Table 2)."""

from argparse import ArgumentParser, Namespace

from postmood.commands.options import add_data_options
from postmood.errors import needs_extra
from postmood.evaluation.text_tables import markdown


def add_arguments(parser: ArgumentParser) -> None:
    add_data_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("local"):
        from postmood.datasets.reading import read_dataset
        from postmood.datasets.statistics import statistics_table

    print(markdown(statistics_table(read_dataset(arguments.data, arguments.split))))
    return 0
