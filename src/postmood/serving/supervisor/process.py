"""One supervised tritonserver process."""

import secrets
import socket
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import psutil

from postmood.core.errors import PostmoodError
from postmood.core.protocol import Endpoints
from postmood.serving import tritonserver
from postmood.serving.supervisor.leftovers import claimed_prefix, process_group
from postmood.serving.supervisor.live_repository import LiveRepository

_STOP_SECONDS = 20
# Each of these can change the server, read its files or make it log posts.
_CLOSED_APIS = "model-repository,shared-memory,trace,logging"


def check_can_serve(endpoints: Endpoints) -> None:
    """Check everything that can be known before the slow work of building and loading models."""
    if tritonserver.installed_server() is None:
        tritonserver.check_wheel()
    for service, port in endpoints.ports.items():
        try:
            socket.create_server((endpoints.host, port)).close()
        except (OSError, OverflowError) as error:
            raise PostmoodError(
                f"cannot listen on {endpoints.host}:{port} ({error}); choose another --{service}-port or --host"
            ) from error


class TritonProcess:
    def __init__(self, live: LiveRepository, endpoints: Endpoints, log: IO[bytes] | None) -> None:
        installed = tritonserver.installed_server()
        program = [installed] if installed else _wheel_program(live)
        self._cleanup = ExitStack()
        memory_prefix = self._cleanup.enter_context(claimed_prefix(Path("/dev/shm")))
        key = secrets.token_hex(16)
        self.admin_headers = {"triton-grpc-protocol-postmood-key": key}
        command = [
            *program,
            f"--model-repository={live.folder}",
            # Any local user can read the key below. Under explicit model control it would let them run code as us.
            "--model-control-mode=poll",
            "--repository-poll-secs=1",
            "--strict-readiness=false",  # A new checkpoint that fails to load then leaves the server ready.
            f"--grpc-restricted-protocol={_CLOSED_APIS}:postmood-key={key}",
            f"--http-restricted-api={_CLOSED_APIS}:postmood-key={key}",
            f"--backend-config=python,shm-region-prefix-name={memory_prefix}",
            "--exit-timeout-secs=5",  # Posts are drained first, so it would only wait for idle connections.
            "--disable-auto-complete-config",
            "--log-info=false",
            *(f"--{service}-address={endpoints.host}" for service in endpoints.ports),
            *(f"--{service}-port={port}" for service, port in endpoints.ports.items()),
        ]
        environment = tritonserver.environment(for_wheel=not installed)
        self._process = self._cleanup.enter_context(process_group(command, env=environment, stdout=log, stderr=log))
        self.pid = self._process.pid
        if not live.target.is_gpu:
            tritonserver.use_batch_scheduling(self.pid)

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def dead_backends(self) -> set[int]:
        with suppress(psutil.NoSuchProcess):
            dead = (psutil.STATUS_ZOMBIE, psutil.STATUS_STOPPED)
            return {child.pid for child in psutil.Process(self.pid).children() if child.status() in dead}
        return set()

    def stop(self) -> None:
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_STOP_SECONDS)

    def kill(self) -> None:
        """Its backend processes go too, and so does the shared memory that they would leave behind."""
        self._cleanup.close()


def _wheel_program(live: LiveRepository) -> list[str]:
    if live.target.triton_backend == "tensorrt":
        raise PostmoodError("TensorRT engines need the tritonserver of NVIDIA's container; here, use --target cuda")
    backends = live.folder.with_name("backends")
    if not backends.exists():  # It is already there after a restart.
        tritonserver.lay_out_backends(backends)
    return tritonserver.wheel_command(backends)
