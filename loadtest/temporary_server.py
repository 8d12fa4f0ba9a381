"""A real server on free loopback ports, for as long as a benchmark needs it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from postmood.backends.targets import find_target
from postmood.core.checkpoint import Models, find_checkpoints
from postmood.core.parallel import usable_cores
from postmood.core.protocol import Endpoints
from postmood.serving.repository import export_repository
from postmood.serving.supervisor.server import running_server


@contextmanager
def temporary_server(model: Models, target: str, cache_megabytes: int | None = 0) -> Iterator[tuple[Endpoints, int]]:
    """Yields its addresses and its process id. It has no response cache, unless one is asked for."""
    endpoints = Endpoints.on_free_ports()
    with tempfile.TemporaryDirectory(prefix="postmood-") as scratch:
        repository = Path(scratch, "repository")
        export_repository(find_checkpoints(model), find_target(target), repository, usable_cores())
        with running_server(repository, endpoints, cache_megabytes=cache_megabytes) as server:
            yield endpoints, server.process.pid
