"""A supervised server: ready only when warm, restarted when a backend dies, and drained before it stops."""

import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import IO

from tritonclient.grpc import InferenceServerClient, InferenceServerException

from postmood.clients.grpc import GrpcTransport
from postmood.clients.transport import Connection, NoAnswerError, RefusedError, ServerError
from postmood.core.errors import PostmoodError
from postmood.core.protocol import (
    CANDIDATE,
    ENGINE,
    ENSEMBLE,
    EXPLAINER,
    IN_FLIGHT_METRIC,
    LIVE,
    Endpoints,
    pipeline_label,
)
from postmood.serving.supervisor.leftovers import scratch_folder
from postmood.serving.supervisor.live_repository import LiveRepository
from postmood.serving.supervisor.metrics import Metrics
from postmood.serving.supervisor.process import TritonProcess, check_can_serve

# A GPU's stages are compiled as they load.
_CPU_LOAD_SECONDS, _GPU_LOAD_SECONDS = 180, 900
_PROBE_SECONDS = 12
_STALL_SECONDS = 20
_ALL_STAGES = "*"
# A swap holds nothing else up, so it can wait for a long explanation.
_STOP_DRAIN_SECONDS, _SWAP_DRAIN_SECONDS = 30, 600
_WARM_UP_PROBES = 4


class Server:
    def __init__(self, live: LiveRepository, endpoints: Endpoints, output: IO[bytes] | None) -> None:
        self._live, self._endpoints = live, endpoints
        self._load_seconds = _GPU_LOAD_SECONDS if live.target.is_gpu else _CPU_LOAD_SECONDS
        self._launch = lambda: TritonProcess(live, endpoints, output)
        self.process = self._launch()
        self._dead: set[int] = set()
        self._progress: dict[str, tuple[float, float]] = {}
        """While probes go unanswered, this has each watched count of stage calls, and when it last changed."""
        self._swapper = ThreadPoolExecutor(1)

    def warm_up(self) -> None:
        self._wait_until_loaded([*self._live.stage_models(self._live.state.live), ENSEMBLE])
        self._probe_until_warm(LIVE)

    def fault(self, *, with_probe: bool) -> str | None:
        """What is wrong, if anything. Looking at the processes is nearly free; a probe also finds a hang."""
        if not self.process.is_running:
            return "tritonserver has stopped"
        # It must be seen twice, since an unloaded model's process is a zombie for a moment.
        were_dead, self._dead = self._dead, self.process.dead_backends()
        if self._dead & were_dead:
            return "a backend process has died"
        return self._probe_fault() if with_probe else None

    def restart(self) -> None:
        self.kill()
        self.process, self._progress = self._launch(), {}
        self.warm_up()

    def start_swap(self, repository: Path) -> Future[None]:
        """Put the repository's checkpoints live in the background, so that the caller can keep watching for faults."""
        return self._swapper.submit(self._swap, repository)

    def stop(self) -> None:
        # Triton's own shutdown would refuse the stage calls of the posts that are in flight.
        self._live.change_state(stopping=True)
        self._drain(_STOP_DRAIN_SECONDS)
        self.process.stop()

    def kill(self) -> None:
        """A swap that is under way then ends, and leaves one set of checkpoints in the repository."""
        self.process.kill()
        wait([self._swapper.submit(lambda: None)])

    def _swap(self, repository: Path) -> None:
        live = self._live
        spare = new = live.add_checkpoints(repository)
        try:
            self._wait_until_loaded(live.stage_models(new))
            live.change_state(candidate=new)
            self._probe_until_warm(CANDIDATE)
            spare = live.state.live
            live.change_state(live=new)
            self._drain(_SWAP_DRAIN_SECONDS, spare)
        finally:
            live.change_state(candidate=None)
            live.remove_checkpoints(spare)

    def _probe(self, checkpoints: str, timeout: float) -> None:
        with closing(GrpcTransport(Connection(self._endpoints.grpc))) as transport:
            transport.probe(timeout, checkpoints)

    def _probe_until_warm(self, checkpoints: str) -> None:
        """A refusal proves nothing about the checkpoints, so only answered probes count."""
        deadline, answered = time.monotonic() + self._load_seconds, 0
        while answered < _WARM_UP_PROBES:
            try:
                self._probe(checkpoints, self._load_seconds)
                answered += 1
            except RefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def _probe_fault(self) -> str | None:
        try:
            self._probe(LIVE, _PROBE_SECONDS)
        except PostmoodError as error:
            if isinstance(error, ServerError) or not isinstance(error, NoAnswerError):
                return str(error)
            # Load and a hang both get a probe refused or leave it waiting, but only under load do the stages go on.
            return f"a stage has not answered for {_STALL_SECONDS} s" if self._has_stalled() else None
        self._progress = {}
        return None

    def _has_stalled(self) -> bool:
        """Whether the stages as a whole, or one that has calls waiting, have long answered none."""
        now = time.monotonic()
        watched = {_ALL_STAGES: self._progress.get(_ALL_STAGES, (0, now))[0]}
        with suppress(PostmoodError):
            metrics = Metrics(self._endpoints)
            answered, waiting = (metrics.by("model", f"nv_inference_{one}count") for one in ("", "pending_request_"))
            stages = answered.keys() - {ENSEMBLE, EXPLAINER, ENGINE}
            watched = {stage: answered[stage] for stage in stages if waiting.get(stage)}
            watched[_ALL_STAGES] = sum(answered[stage] for stage in stages)
        unchanged = {name: seen for name, seen in self._progress.items() if seen[0] == watched.get(name)}
        self._progress = {name: (count, now) for name, count in watched.items()} | unchanged
        return any(now - since > _STALL_SECONDS for _, since in unchanged.values())

    def _wait_until_loaded(self, models: list[str]) -> None:
        deadline = time.monotonic() + self._load_seconds
        while self.process.is_running and time.monotonic() < deadline:
            # Each try has a new channel, since a kept one backs off for longer and longer.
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

    def _drain(self, seconds: float, suffix: str | None = None) -> None:
        """Wait until no post is in flight, or none on the checkpoints with that suffix."""
        deadline, empty_readings = time.monotonic() + seconds, 0
        # The metric lags a little, so one reading could miss a post that was taken a moment ago.
        while empty_readings < 2 and self.process.is_running and time.monotonic() < deadline:
            time.sleep(0.3)
            with suppress(PostmoodError):
                counts = Metrics(self._endpoints).by("pipeline", IN_FLIGHT_METRIC)
                in_flight = sum(counts.values()) if suffix is None else counts.get(pipeline_label(suffix))
                empty_readings = 0 if in_flight else empty_readings + 1


@contextmanager
def running_server(
    repository: Path, endpoints: Endpoints, output: IO[bytes] | None = None, **limits: float | None
) -> Iterator[Server]:
    """Ready on entry and stopped on exit. The caller watches for faults. `limits` replace the engine's parameters."""
    check_can_serve(endpoints)
    with scratch_folder() as scratch, ExitStack() as on_exit:
        server = Server(LiveRepository(repository, scratch, limits), endpoints, output)
        on_exit.callback(server.kill)
        server.warm_up()
        on_exit.callback(server.stop)
        yield server
