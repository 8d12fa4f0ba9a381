"""Sum up a file of results on one HTML page."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.cli.options import add_fetch_options, check_output, fetcher_for
from postmood.core.errors import needs_extra
from postmood.core.storage import atomic_write


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", type=Path, help="a file from `postmood predict`, best with --keep-columns")
    parser.add_argument("-o", "--output", type=Path, metavar="HTML", help="default: the results' name, with .html")
    parser.add_argument("--overwrite", action="store_true", help="replace the page if it exists")
    parser.add_argument("--date-column", metavar="C", help="the column with each post's date; '' for none")
    parser.add_argument("--date-order", choices=("day-first", "month-first"), help="for dates such as 01/02/2026")
    add_fetch_options(parser)


def run(arguments: Namespace) -> int:
    arguments.output = arguments.output or arguments.results.absolute().with_suffix(".html")
    check_output(arguments, (".html", ".htm"))
    with needs_extra("explain"):
        from postmood.report.page import html_report
        from postmood.report.timeline import Timeline

    page = html_report(arguments.results, Timeline(arguments.date_column, arguments.date_order), fetcher_for(arguments))
    with atomic_write(arguments.output, overwrite=arguments.overwrite) as draft:
        draft.write_text(page, "utf-8", errors="replace")
    print(f"Wrote {arguments.output}")
    return 0
