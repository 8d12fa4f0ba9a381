"""The gRPC client of a postmood server."""

from collections.abc import Sequence
from typing import Any

from postmood.errors import PostError, PostmoodError, needs_extra
from postmood.posts import Failure, Outcome, Post
from postmood.predictor import Predictor
from postmood.protocol import BAD_POST, ENSEMBLE, INPUTS, OUTPUTS, Endpoints, bytes_column, result_from_row

_LOCAL_SERVER = Endpoints().grpc


class Client(Predictor):
    """Scores posts on a server, one a request so that each fails alone; the server batches them.

    `predict_many` keeps `workers` requests in flight. `timeout` is in seconds, for each post.
    A server that cannot be reached, or does not answer in time, raises `PostmoodError`.
    """

    def __init__(self, server: str = _LOCAL_SERVER, *, workers: int = 8, timeout: float = 120) -> None:
        with needs_extra("client"):
            import tritonclient.grpc

        if "://" in server or not server.rpartition(":")[2].isdigit():
            raise PostmoodError(f"a server is named as HOST:PORT, not '{server}'")
        super().__init__(workers, batch_size=1)
        self._grpc = tritonclient.grpc
        self._server, self._timeout = server, timeout
        self._triton = tritonclient.grpc.InferenceServerClient(server)

    def predict_batch(self, posts: Sequence[Post | Failure]) -> list[Outcome]:
        return [post if isinstance(post, Failure) else self._ask(post) for post in posts]

    def _ask(self, post: Post) -> Outcome:
        try:
            response = self._triton.infer(ENSEMBLE, self._inputs(post), client_timeout=self._timeout)
        except PostError as error:
            return Failure(post.id, str(error))
        except self._grpc.InferenceServerException as error:
            if reason := error.message().partition(BAD_POST)[2]:
                return Failure(post.id, reason)
            raise PostmoodError(f"no answer from the gRPC server at {self._server}: {error}") from error
        return result_from_row(post.id, {tensor.name: response.as_numpy(tensor.name)[0] for tensor in OUTPUTS})

    def _inputs(self, post: Post) -> list[Any]:
        return [
            self._grpc.InferInput(tensor.name, [1, 1], "BYTES").set_data_from_numpy(bytes_column([value]))
            for tensor, value in zip(INPUTS, post.encoded(), strict=True)
            if value is not None
        ]

    def close(self) -> None:
        self._triton.close()
