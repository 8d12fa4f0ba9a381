"""Check a server by a real inference; the exit status is 0 if it works."""

from argparse import ArgumentParser, Namespace

from postmood.cli.options import add_server_options, client_for
from postmood.clients.client import LOCAL_SERVER


def add_arguments(parser: ArgumentParser) -> None:
    add_server_options(parser, LOCAL_SERVER)


def run(arguments: Namespace) -> int:
    with client_for(arguments) as client:
        client.probe()
    return 0
