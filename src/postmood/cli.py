"""The `postmood` command."""

import argparse
import logging
import os
import signal
import sys
from importlib.metadata import version
from typing import NoReturn

from postmood.commands import export, predict, serve, train
from postmood.errors import PostmoodError

_COMMANDS = {"predict": predict, "serve": serve, "train": train, "export": export}


def main() -> NoReturn:
    parser = argparse.ArgumentParser("postmood", description="Sentiment of social posts and memes.")
    parser.add_argument("--version", action="version", version=version("postmood"))
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        command.add_arguments(subparsers.add_parser(name, help=command.__doc__, description=command.__doc__))
    arguments = parser.parse_args()
    log = logging.getLogger("postmood")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # As for Ctrl-C, so that a server is stopped and half-written output is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        status = _COMMANDS[arguments.command].run(arguments)
    except BrokenPipeError:  # the reader, such as `head`, has all it wants
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 128 + signal.SIGPIPE
    except (PostmoodError, OSError) as error:
        print(f"postmood: {error}", file=sys.stderr)
        status = 2
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    sys.exit(status)
