"""The ensemble's gate: it bounds the posts in flight, whichever stage is slowest, and picks the live checkpoint."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import triton_python_backend_utils as triton

from postmood.core.protocol import BAD_POST, IN_FLIGHT_METRIC, OUTPUTS, REFUSED
from postmood.core.stages import Arrays
from postmood.serving.models.answer_cache import AnswerCache
from postmood.serving.models.backend import Model, arrays_of, remote_stage, tensors_of
from postmood.serving.names import live_pipeline

_WAIT, _REFUSALS, _HITS = "postmood_wait_seconds", "postmood_refused_posts", "postmood_cache_hits"


class _Metrics:
    def __init__(self) -> None:
        family = triton.MetricFamily
        families = {
            IN_FLIGHT_METRIC: family(IN_FLIGHT_METRIC, "Posts admitted and not yet answered", family.GAUGE),
            _WAIT: family(_WAIT, "Time that admitted requests waited for their turn", family.COUNTER),
            _REFUSALS: family(_REFUSALS, "Posts refused", family.COUNTER),
            _HITS: family(_HITS, "Posts answered from the response cache", family.COUNTER),
        }
        self._metric = cache(lambda name, **labels: families[name].Metric(labels=labels))
        self._lock = Lock()
        for name in (_WAIT, _REFUSALS, _HITS):
            self.add(name, 0)

    def add(self, name: str, amount: float, **labels: str) -> None:
        with self._lock:  # Triton 2.51 crashes if two threads change a metric at once
            self._metric(name, **labels).increment(amount)


@dataclass(frozen=True)
class _Job:
    sender: Any
    pipeline: str
    inputs: Arrays
    key: bytes
    arrived: float

    @property
    def posts(self) -> int:
        return len(next(iter(self.inputs.values())))

    def answer(self, outputs: Arrays) -> None:
        self.sender.send(triton.InferenceResponse(tensors_of(outputs)), triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)

    def fail(self, message: str, code: Any) -> None:
        response = triton.InferenceResponse(error=triton.TritonError(message, code))
        self.sender.send(response, triton.TRITONSERVER_RESPONSE_COMPLETE_FINAL)


class AdmitModel(Model):
    """`execute` returns at once, so that a refusal never waits behind admitted posts; threads answer those later."""

    def load(self) -> None:
        self._max_posts, self._max_wait = int(self.parameters["max_posts"]), float(self.parameters["max_wait_seconds"])
        # Posts wait here as their files' bytes. Only those being worked on are decoded and fill shared memory.
        self._threads = ThreadPoolExecutor(int(self.parameters["working_requests"]))
        self._repository = self.folder.parents[1]
        self._in_flight = 0
        self._counting = Lock()
        self._answers = AnswerCache(int(self.parameters["cache_megabytes"]))
        self._metrics = _Metrics()

    def execute(self, requests: Sequence[Any]) -> None:
        pipeline = live_pipeline(self._repository)
        for request in requests:
            sender, inputs = request.get_response_sender(), arrays_of(request.inputs())
            job = _Job(sender, pipeline, inputs, self._answers.key(pipeline, inputs), time.monotonic())
            if not pipeline:
                self._refuse(job, "the server is stopping")
            elif outputs := self._answers.get(job.key):
                self._metrics.add(_HITS, job.posts)
                job.answer(outputs)
            elif not self._count(pipeline, job.posts):
                self._refuse(job, f"the server has its limit of {self._max_posts} posts in flight")
            else:
                self._threads.submit(self._work, job)

    def finalize(self) -> None:
        self._threads.shutdown()

    def _count(self, pipeline: str, change: int) -> bool:
        with self._counting:
            # One request always fits an idle server, however many posts it has.
            if change > 0 and 0 < self._in_flight > self._max_posts - change:
                return False
            self._in_flight += change
            self._metrics.add(IN_FLIGHT_METRIC, change, pipeline=pipeline)
            return True

    def _work(self, job: _Job) -> None:
        try:
            self._metrics.add(_WAIT, waited := time.monotonic() - job.arrived)
            if job.sender.is_cancelled():  # Triton itself would still run what a client has given up on
                job.fail("the client has gone", triton.TritonError.CANCELLED)
            elif waited > self._max_wait:
                self._refuse(job, f"the post waited {self._max_wait:g} s for its turn")
            else:
                outputs = remote_stage(job.pipeline, -1, [tensor.name for tensor in OUTPUTS])(job.inputs)
                self._answers.put(job.key, outputs)
                job.answer(outputs)
        except Exception as error:
            if reason := str(error).partition(BAD_POST)[2]:
                job.fail(BAD_POST + reason, triton.TritonError.INVALID_ARG)
            else:
                job.fail(str(error), triton.TritonError.INTERNAL)
        finally:
            self._count(job.pipeline, -job.posts)

    def _refuse(self, job: _Job, reason: str) -> None:
        self._metrics.add(_REFUSALS, job.posts)
        job.fail(REFUSED + reason, triton.TritonError.UNAVAILABLE)
