"""Start tritonserver with the postmood ensemble."""

import tempfile
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from postmood.commands.export import export_to
from postmood.commands.options import add_model_options
from postmood.errors import PostmoodError, needs_extra
from postmood.protocol import Endpoints


def add_arguments(parser: ArgumentParser) -> None:
    defaults = Endpoints()
    parser.add_argument("--repository", type=Path, help="serve this exported repository, in place of --model")
    parser.add_argument("--host", default=defaults.host, help="the address to listen on (default: %(default)s)")
    for service, port in defaults.ports.items():
        parser.add_argument(f"--{service}-port", type=int, default=port, metavar="N", help="default: %(default)s")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("server"):
        from postmood.serving.server import check_can_serve, running_server

    if arguments.repository and (arguments.model or arguments.target):
        raise PostmoodError("a repository has its own model and target; leave out --model and --target")
    endpoints = Endpoints(arguments.host, arguments.grpc_port, arguments.http_port, arguments.metrics_port)
    check_can_serve(endpoints)
    with suppress(KeyboardInterrupt), tempfile.TemporaryDirectory(prefix="postmood-") as scratch:
        repository = arguments.repository or Path(scratch, "repository")
        if not arguments.repository:
            export_to(repository, arguments)
        with running_server(repository, endpoints) as server:
            addresses = ", ".join(f"{service} {endpoints.host}:{port}" for service, port in endpoints.ports.items())
            print(f"postmood is ready: {addresses}", flush=True)
            if server.wait():
                raise PostmoodError(f"tritonserver stopped with status {server.returncode}")
    return 0
