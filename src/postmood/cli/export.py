"""Write a Triton model repository."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from postmood.backends.targets import find_target
from postmood.cli.options import add_model_options, models_and_target, positive_integer
from postmood.core.checkpoint import find_checkpoints
from postmood.core.errors import needs_extra
from postmood.core.parallel import usable_cores


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, help="the repository's folder")
    parser.add_argument("--cores", type=positive_integer, help="the serving machine's cores (default: this one's)")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("local"):
        from postmood.serving.repository import export_repository

    models, target = models_and_target(arguments)
    export_repository(
        find_checkpoints(models), find_target(target), arguments.output, arguments.cores or usable_cores()
    )
    print(f"Wrote {arguments.output}. Serve it with: postmood serve --repository {arguments.output}")
    return 0
