"""A supervised server: ready only when warm, restarted when a backend dies, and drained before it stops."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from tritonclient.grpc import InferenceServerClient, InferenceServerException

from postmood.backends.targets import find_target
from postmood.clients.grpc import GrpcTransport
from postmood.clients.probe import probe
from postmood.clients.transport import Connection
from postmood.core.errors import PostmoodError
from postmood.core.protocol import ENSEMBLE, IN_FLIGHT_METRIC, Endpoints
from postmood.serving.supervisor.live_repository import LiveRepository
from postmood.serving.supervisor.metrics import Metrics
from postmood.serving.supervisor.tritonserver import TritonProcess, check_can_serve

# A GPU's stages are compiled as they load.
_LOAD_SECONDS = {False: 120, True: 900}
_PROBE_SECONDS = 12
_DRAIN_SECONDS = 30
_WARM_UP_PROBES = 4


class Server:
    def __init__(self, live: LiveRepository, endpoints: Endpoints, output: IO[bytes] | None) -> None:
        self._live, self._endpoints = live, endpoints
        self._launch = lambda: TritonProcess(live, endpoints, output)
        self.process = self._launch()
        self._dead: set[int] = set()
        self._probe_numbers = count()

    def warm_up(self) -> None:
        self._wait_until_loaded([*self._live.models, ENSEMBLE])
        self._probe(ENSEMBLE, self._load_seconds, _WARM_UP_PROBES)

    def fault(self, *, with_probe: bool) -> str | None:
        """What is wrong, if anything. Looking at the processes is nearly free; a probe also finds a hang."""
        if not self.process.is_running:
            return "tritonserver has stopped"
        # Seen twice, since an unloaded model's process is a zombie for a moment.
        were_dead, self._dead = self._dead, self.process.dead_backends()
        if self._dead & were_dead:
            return "a backend process has died"
        return self._probe_fault() if with_probe else None

    def restart(self) -> None:
        self.process.kill()
        self.process = self._launch()
        self.warm_up()

    def switch_to(self, repository: Path) -> None:
        """Load its checkpoint beside the live one, and send posts to it only once it has answered probes."""
        live = self._live
        spare = new = live.add_checkpoint(repository)
        try:
            self._wait_until_loaded(new)
            self._probe(new[-1], self._load_seconds, _WARM_UP_PROBES)
            live.route_to(new[-1])
            spare, live.models = live.models, new
            self._drain(spare[-1])
        finally:
            live.remove(spare)

    def stop(self) -> None:
        # Triton's own shutdown would refuse the stage calls of the posts that are in flight.
        self._live.route_to(None)
        self._drain(self._live.models[-1])
        self.process.stop()

    def _probe(self, model: str, timeout: float, times: int = 1) -> None:
        with closing(GrpcTransport(Connection(self._endpoints.grpc))) as transport:
            for _ in range(times):
                probe(transport, timeout, model)

    def _probe_fault(self) -> str | None:
        # Every other probe goes past the gate, which a hang would fill as surely as load does.
        try:
            self._probe(ENSEMBLE if next(self._probe_numbers) % 2 else self._live.models[-1], _PROBE_SECONDS)
        except PostmoodError as error:
            # A probe that only waited behind slow posts is no reason to drop them.
            if "DEADLINE_EXCEEDED" not in str(error) or not self.process.is_busy():
                return str(error)
        return None

    @property
    def _load_seconds(self) -> int:
        return _LOAD_SECONDS[find_target(self._live.target).is_gpu]

    def _wait_until_loaded(self, models: list[str]) -> None:
        deadline = time.monotonic() + self._load_seconds
        while self.process.is_running and time.monotonic() < deadline:
            # A new channel each time: a kept one backs off for longer and longer.
            with InferenceServerClient(self._endpoints.grpc) as triton, suppress(InferenceServerException):
                index = triton.get_model_repository_index(self.process.admin_headers, client_timeout=5).models
                states = {model.name: model for model in index}
                for state in (states[model] for model in models if model in states):
                    if state.state == "UNAVAILABLE":
                        raise PostmoodError(f"{state.name} did not load: {state.reason}")
                if all(model in states and states[model].state == "READY" for model in models):
                    return
            time.sleep(0.2)
        raise PostmoodError("the models did not load; tritonserver's log gives the cause")

    def _drain(self, pipeline: str) -> None:
        deadline = time.monotonic() + _DRAIN_SECONDS
        with suppress(PostmoodError):  # a server that is gone has nothing in flight
            while time.monotonic() < deadline:
                time.sleep(0.3)  # first, so that a post which was routed a moment ago has been counted
                if not Metrics(self._endpoints).by("pipeline", IN_FLIGHT_METRIC).get(pipeline):
                    return


@contextmanager
def running_server(
    repository: Path, endpoints: Endpoints, output: IO[bytes] | None = None, **gate_settings: float | None
) -> Iterator[Server]:
    """Ready on entry and stopped on exit. The caller watches for faults. Settings replace those of `admit`."""
    check_can_serve(endpoints)
    with tempfile.TemporaryDirectory(prefix="postmood-") as scratch, ExitStack() as on_exit:
        server = Server(LiveRepository(repository, Path(scratch), gate_settings), endpoints, output)
        on_exit.callback(lambda: server.process.kill())
        on_exit.callback(server.stop)
        server.warm_up()
        yield server
