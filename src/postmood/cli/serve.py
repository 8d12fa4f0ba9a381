"""Run tritonserver with the postmood ensemble, and watch over it. SIGHUP reloads the checkpoint."""

import sys
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from postmood.cli.options import add_model_options, models_and_target, positive_integer
from postmood.core.errors import PostmoodError, needs_extra
from postmood.core.protocol import Endpoints


def add_arguments(parser: ArgumentParser) -> None:
    defaults = Endpoints()
    parser.add_argument("--repository", type=Path, help="serve this exported repository, in place of --model")
    parser.add_argument("--host", default=defaults.host, help="the address to listen on (default: %(default)s)")
    for service, port in defaults.ports.items():
        parser.add_argument(f"--{service}-port", type=int, default=port, metavar="N", help="default: %(default)s")
    parser.add_argument("--max-posts", type=positive_integer, metavar="N", help="in flight; any more are refused")
    parser.add_argument("--cache-megabytes", type=int, metavar="N", help="for repeated posts (default: 64; 0 for none)")
    add_model_options(parser)


def run(arguments: Namespace) -> int:
    with needs_extra("server"):
        from postmood.serving.supervisor.leftovers import scratch_folder
        from postmood.serving.supervisor.process import check_can_serve
        from postmood.serving.supervisor.server import running_server
        from postmood.serving.supervisor.watchdog import Source, reload_requests, supervise

    if arguments.repository and (arguments.model or arguments.target):
        raise PostmoodError("a repository has its own model and target; leave out --model and --target")
    endpoints = Endpoints(arguments.host, arguments.grpc_port, arguments.http_port, arguments.metrics_port)
    check_can_serve(endpoints)
    reload_requested = reload_requests()
    with suppress(KeyboardInterrupt), scratch_folder() as scratch:
        source = Source(arguments.repository)
        if not arguments.repository:
            (models, target), repository = models_and_target(arguments), scratch / "repository"
            options = [*(f"--model={model}" for model in models), f"--target={target}", f"--output={repository}"]
            source = Source(repository, [sys.executable, "-m", "postmood", "export", *options])
            with source.exporting() as export:
                if status := export.wait():
                    return status
        limits = {"max_posts": arguments.max_posts, "cache_megabytes": arguments.cache_megabytes}
        with running_server(source.repository, endpoints, None, **limits) as server:
            addresses = ", ".join(f"{service} {endpoints.host}:{port}" for service, port in endpoints.ports.items())
            print(f"postmood is ready: {addresses}", flush=True)
            supervise(server, source, reload_requested)
    return 0
