"""Count a data set's posts, splits, OCR text and sentiment discrepancy (the CoDe paper's Table 2)."""

from argparse import ArgumentParser, Namespace

from postmood.cli.options import add_data_options, reading_for
from postmood.core.errors import needs_extra
from postmood.research.evaluation.text_tables import markdown


def add_arguments(parser: ArgumentParser) -> None:
    add_data_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("local"):
        from postmood.research.datasets.reading import read_dataset
        from postmood.research.datasets.statistics import statistics_table

    print(markdown(statistics_table(read_dataset(arguments.data, arguments.split, reading_for(arguments)))))
    return 0
