"""The `engine` model: it admits requests, and runs their posts through an `Engine` whose stages are Triton models."""

import json
import math
import sys
from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import triton_python_backend_utils as triton

from postmood.backends.targets import find_target
from postmood.core.checkpoint import Manifest
from postmood.core.errors import CancelledError, PostError, PostmoodError
from postmood.core.protocol import (
    BAD_POST,
    BAD_REQUEST,
    CANDIDATE,
    EXPLANATION,
    IN_FLIGHT_METRIC,
    PROBE,
    REFUSED,
    pipeline_label,
    results_to_tensors,
)
from postmood.core.stages import Arrays, Stage, StageSpec
from postmood.inference.classifier import Classifier
from postmood.inference.engine import Engine
from postmood.inference.ocr.reader import OcrReader
from postmood.serving.models import metrics
from postmood.serving.models.admission import Admission, OverloadedError, Ticket, stop_if_abandoned
from postmood.serving.models.answer_cache import AnswerCache
from postmood.serving.models.backend import Model, arrays_of, tensors_of
from postmood.serving.models.requests import rows_of
from postmood.serving.models.tasks import Task
from postmood.serving.names import OCR_FOLDER, checkpoints_folder, manifests_in, stage_model_name
from postmood.serving.state import ServerState


class EngineModel(Model):
    """`execute` returns at once, so that a refusal never waits behind admitted posts. Threads answer those later."""

    def load(self) -> None:
        # A light post takes the interpreter's lock many times, and beside a long text would wait 5 ms for each.
        sys.setswitchinterval(0.001)
        processes = sum(group["count"] for group in self.config["instance_group"])

        def share(limit: str) -> int:
            return math.ceil(int(self.parameters[limit]) / processes)

        max_wait = float(self.parameters["max_wait_seconds"])
        self._admission = Admission(share("max_posts"), share("working_requests"), max_wait)
        self._answers = AnswerCache(share("cache_megabytes"))
        self._metrics = metrics.EngineMetrics(self.arguments["model_instance_name"])
        self._repository = self.folder.absolute().parents[1]
        live = ServerState.load(self._repository).live
        self._engines = {live: self._new_engine(live).load()}

    def execute(self, requests: Sequence[Any]) -> list[Any]:
        state = ServerState.load(self._repository)
        # Posts in flight keep a replaced engine alive for as long as they need it.
        self._engines = {key: one for key, one in self._engines.items() if key in (state.live, state.candidate)}
        responses = []
        for request in requests:
            inputs = arrays_of(request.inputs())
            try:
                responses.append(self._take(request, inputs, state))
            except Exception as error:
                responses.append(self._failure(error, len(next(iter(inputs.values()), ()))))
        return responses

    def finalize(self) -> None:
        self._admission.close()
        self._metrics.close()

    def _take(self, request: Any, inputs: Arrays, state: ServerState) -> Any:
        """Return the response if the cache has it, or None if a thread will send it."""
        if state.stopping:
            raise OverloadedError("the server is stopping")
        parameters = json.loads(request.parameters())
        rows = rows_of(inputs, parameters)
        suffix = (parameters.get(PROBE) == CANDIDATE and state.candidate) or state.live
        if suffix not in self._engines:
            self._engines[suffix] = self._new_engine(suffix)
        sender = request.get_response_sender()
        ticket = Ticket(sender.is_cancelled, request.timeout() / 1e6)
        task = Task(self._engines[suffix], self._admission, ticket, rows)
        if PROBE in parameters:
            answer = partial(task.probe)
        elif list(request.requested_output_names()) == [EXPLANATION.name]:
            answer = partial(task.explain, parameters)
        else:
            keys = [self._answers.key(suffix, row) for row in rows]
            if len(known := list(filter(None, map(self._answers.get, keys)))) == len(rows):
                self._metrics.add(metrics.CACHE_HITS, len(rows))
                return _response(results_to_tensors(known))
            answer = partial(task.predict, self._answers, keys)
        answering = self._admission.submit(len(rows), sum(row.size for row in rows), answer)
        self._metrics.add(IN_FLIGHT_METRIC, len(rows), pipeline=pipeline_label(suffix))
        answering.add_done_callback(partial(self._finish, sender, ticket, len(rows), suffix))
        return None

    def _finish(self, sender: Any, ticket: Ticket, posts: int, suffix: str, answering: Future[Arrays]) -> None:
        if ticket.waited is not None:
            self._metrics.add(metrics.STARTED_REQUESTS, 1)
            self._metrics.add(metrics.WAIT_SECONDS, ticket.waited)
        try:
            error = answering.exception()
            response = self._failure(error, posts) if error else _response(answering.result())
            sender.send(response, triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)
        finally:
            self._metrics.add(IN_FLIGHT_METRIC, -posts, pipeline=pipeline_label(suffix))

    def _failure(self, error: BaseException, posts: int) -> Any:
        codes = triton.TritonError
        if isinstance(error, OverloadedError):
            self._metrics.add(metrics.REFUSED_POSTS, posts)
            prefix, code = REFUSED, codes.UNAVAILABLE
        elif isinstance(error, CancelledError):
            self._metrics.add(metrics.ABANDONED_POSTS, posts)
            prefix, code = "", codes.CANCELLED
        elif isinstance(error, PostmoodError):
            prefix, code = BAD_POST if isinstance(error, PostError) else BAD_REQUEST, codes.INVALID_ARG
        else:
            prefix, code = f"{type(error).__name__}: ", codes.INTERNAL
        return triton.InferenceResponse(error=triton.TritonError(f"{prefix}{error}", code))

    def _new_engine(self, suffix: str) -> Engine:
        folder, shapes = checkpoints_folder(self._repository, suffix), find_target(self.parameters["target"]).shapes
        manifests = manifests_in(folder)

        def stage(manifest: Manifest, spec: StageSpec) -> Stage:
            return _remote_stage(stage_model_name(spec, manifest, suffix), spec)

        def load_ocr() -> OcrReader:
            first = manifests[0]
            return OcrReader(self._repository / OCR_FOLDER, partial(stage, first), shapes, first.ocr_setting)

        def load_classifier(number: int) -> Classifier:
            return Classifier(folder / manifests[number].name, partial(stage, manifests[number]), shapes)

        return Engine(manifests, load_ocr, load_classifier)


def _remote_stage(model: str, spec: StageSpec) -> Stage:
    """A stage that is another model on this server, called through business logic scripting."""
    outputs = [tensor.name for tensor in spec.outputs]
    # A TensorRT model would otherwise answer in GPU memory, which NumPy cannot read.
    host_memory = triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0)

    def call(inputs: Arrays) -> Arrays:
        stop_if_abandoned()
        response = triton.InferenceRequest(
            model_name=model, inputs=tensors_of(inputs), requested_output_names=outputs, preferred_memory=host_memory
        ).exec()
        if response.has_error():
            raise RuntimeError(f"{model}: {response.error().message()}")
        # Copies are kept, since the originals hold shared memory, which grows for a long text and never shrinks.
        return {name: array.copy() for name, array in arrays_of(response.output_tensors()).items()}

    return call


def _response(outputs: Arrays) -> Any:
    return triton.InferenceResponse(tensors_of(outputs))
