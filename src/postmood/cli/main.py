"""The `postmood` command."""

import argparse
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import NoReturn

from postmood.cli import evaluate, explain, export, predict, probe, report, reproduce, serve, stats, train, ui
from postmood.cli.options import StoreOnce
from postmood.core.errors import PostmoodError

_COMMANDS = (predict, report, explain, ui, serve, probe, export, train, evaluate, stats, reproduce)


def main() -> NoReturn:
    parser = argparse.ArgumentParser("postmood", description="Sentiment of social posts and memes.")
    parser.add_argument("--version", action="version", version=version("postmood"))
    subparsers = parser.add_subparsers(dest="command", required=True)
    for command in _COMMANDS:
        subparser = subparsers.add_parser(
            command.__name__.rpartition(".")[2], help=command.__doc__, description=command.__doc__
        )
        subparser.register("action", None, StoreOnce)
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    arguments = parser.parse_args()
    log = logging.getLogger("postmood")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # As for Ctrl-C, so that a server is stopped and half-written output is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = arguments.run(arguments)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + 13  # This is SIGPIPE, which has no name on Windows.
    except (PostmoodError, OSError) as error:
        print(f"postmood: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)
