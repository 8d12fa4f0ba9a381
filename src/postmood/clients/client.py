"""The client of a postmood server."""

import json
import random
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from threading import BoundedSemaphore, Event

from postmood.api.predictor import Predictor
from postmood.clients.transport import Connection, NoAnswerError, RefusedError, Request, Transport
from postmood.core.errors import CancelledError, PostError, PostmoodError, needs_extra
from postmood.core.posts import Failure, Outcome, Post
from postmood.core.protocol import ENSEMBLE, EXPLAINER, EXPLANATION, SAMPLES, SEED, Endpoints, first_result, inputs_of
from postmood.core.stages import Arrays
from postmood.explanation.result import DEFAULT_SAMPLES, Explanation

DEFAULT_TIMEOUT = 120
LOCAL_SERVER = Endpoints().grpc
# A server that has never answered is more likely misnamed than restarting.
_FIRST_CONTACT_SECONDS = 3
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 0.1, 2


class Client(Predictor):
    """Scores posts on a server, one a request so that each fails alone; the server batches them.

    At most `workers` requests are in flight. A refusal or a lost connection is retried, with back-off, until the
    post's `timeout` in seconds has passed; then, as for any fault that is not the post's, `PostmoodError` is raised.
    """

    def __init__(
        self,
        server: str = LOCAL_SERVER,
        *,
        workers: int = 8,
        timeout: float = DEFAULT_TIMEOUT,
        retry: bool = True,
        headers: Mapping[str, str] | None = None,
        ca_file: str | PathLike[str] | None = None,
    ) -> None:
        super().__init__(workers, batch_size=1)
        self._transport = _transport(server, headers, ca_file)
        self._another = partial(Client, server, timeout=timeout, retry=retry, headers=headers, ca_file=ca_file)
        self._timeout, self._retry = timeout, retry
        self._slots, self._closed, self._was_reached = BoundedSemaphore(workers), Event(), False

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        return [post if isinstance(post, Failure) else self._ask(post) for post in posts]

    def probe(self) -> None:
        """Raise unless the server can make a real inference, or is up but too busy to."""
        with suppress(RefusedError):
            self._transport.probe(self._timeout)

    def _explain(
        self, post: Post, samples: int, seed: int, progress: bool, cancelled: Callable[[], bool] | None
    ) -> Explanation:
        request = Request(EXPLAINER, inputs_of(post), {SAMPLES: int(samples), SEED: int(seed)})
        timeout = self._timeout * max(1, samples / DEFAULT_SAMPLES)
        outputs = (
            self._until_cancelled(request, timeout, cancelled) if cancelled else self._until_answered(request, timeout)
        )
        return Explanation.from_dict(json.loads(outputs[EXPLANATION.name].item()) | {"id": post.id})

    def _until_cancelled(self, request: Request, timeout: float, cancelled: Callable[[], bool]) -> Arrays:
        """The request has a connection of its own, because closing that is what tells the server to stop."""
        with self._another() as client:
            client._was_reached, thread = self._was_reached, ThreadPoolExecutor(1)
            answer = thread.submit(client._until_answered, request, timeout)
            thread.shutdown(wait=False)
            while not (cancelled() or self._closed.is_set()):
                if wait([answer], _FIRST_WAIT_SECONDS).done:
                    return answer.result()
        raise CancelledError("the explanation was cancelled")

    def _ask(self, post: Post) -> Outcome:
        try:
            with self._slots:
                return first_result(post.id, self._until_answered(Request(ENSEMBLE, inputs_of(post)), self._timeout))
        except PostError as error:
            return Failure(post.id, str(error))

    def _until_answered(self, request: Request, timeout: float) -> Arrays:
        start, longest_wait = time.monotonic(), _FIRST_WAIT_SECONDS
        while not self._closed.is_set():
            try:
                outputs = self._transport.infer(request, max(0.001, start + timeout - time.monotonic()))
            except NoAnswerError as error:
                self._was_reached |= isinstance(error, RefusedError)
                patience = timeout if self._was_reached else min(timeout, _FIRST_CONTACT_SECONDS)
                # At random, so that clients which were refused together do not return together.
                pause = random.uniform(longest_wait / 2, longest_wait)
                if not self._retry or time.monotonic() + pause > start + patience:
                    raise
                self._closed.wait(pause)
                longest_wait = min(2 * longest_wait, _LONGEST_WAIT_SECONDS)
            else:
                self._was_reached = True
                return outputs
        raise PostmoodError("this client is closed")

    def close(self) -> None:
        self._closed.set()
        self._transport.close()


def _transport(server: str, headers: Mapping[str, str] | None, ca_file: str | PathLike[str] | None) -> Transport:
    scheme, _, address = server.rstrip("/").rpartition("://")
    is_http, uses_tls = scheme in ("http", "https"), scheme in ("grpcs", "https")
    if not is_http and (scheme not in ("", "grpc", "grpcs") or not address.rpartition(":")[2].isdigit()):
        raise PostmoodError(
            f"a server is HOST:PORT, or a URL that starts grpcs://, http:// or https://, not '{server}'"
        )
    if ca_file and not (uses_tls and Path(ca_file).is_file()):
        raise PostmoodError(f"{ca_file} must be a certificate file, and the server a grpcs:// or https:// URL")
    with needs_extra("client"):
        from postmood.clients.grpc import GrpcTransport
        from postmood.clients.http import HttpTransport

    return (HttpTransport if is_http else GrpcTransport)(Connection(address, uses_tls, headers, ca_file))
