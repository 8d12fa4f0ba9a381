"""Open a local page to try posts on."""

from argparse import ArgumentParser, Namespace

from postmood.cli.options import add_predictor_options, predictor_for
from postmood.core.errors import needs_extra


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--port", type=int, default=7860, help="on loopback; 0 for any (default: %(default)s)")
    add_predictor_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("explain"):
        from postmood.ui.app import listening_socket, page_server

    with listening_socket(arguments.port) as listener, predictor_for(arguments) as predictor:
        print("postmood's page is at http://{}:{}/".format(*listener.getsockname()), flush=True)
        page_server(predictor, listener).run()
    return 0
