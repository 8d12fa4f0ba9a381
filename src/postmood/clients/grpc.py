"""Triton's gRPC protocol."""

from pathlib import Path

import grpc
import urllib3
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput, InferRequestedOutput
from tritonclient.utils import np_to_triton_dtype

from postmood.clients.transport import Connection, NoAnswerError, RefusedError, Request, ServerError, Transport
from postmood.core.errors import PostmoodError
from postmood.core.protocol import ENGINE, EXPLAINER, EXPLANATION, REFUSED
from postmood.core.stages import Arrays

_CHANNEL = {
    "grpc.max_send_message_length": -1,
    "grpc.max_receive_message_length": -1,
    # Spread posts over every address that the name has, as a headless Kubernetes service gives.
    "grpc.lb_policy_name": "round_robin",
    # By default gRPC waits up to two minutes before it tries a restarted server.
    "grpc.initial_reconnect_backoff_ms": 200,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.use_local_subchannel_pool": 1,
}
_KINDS: dict[str, type[PostmoodError]] = {
    "INTERNAL": ServerError,
    **dict.fromkeys(["UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "UNIMPLEMENTED"], PostmoodError),
    "INVALID_ARGUMENT": PostmoodError,
}


class GrpcTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        credentials = None
        if connection.uses_tls:
            credentials = grpc.ssl_channel_credentials(connection.ca_file and Path(connection.ca_file).read_bytes())
        self._triton = InferenceServerClient(connection.address, creds=credentials, channel_args=list(_CHANNEL.items()))
        self._headers = {name.lower(): value for name, value in (connection.headers or {}).items()}

    def infer(self, request: Request, timeout: float) -> Arrays:
        tensors = [
            InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for name, array in request.inputs.items()
        ]
        try:
            # An ensemble does not tell its step when a client hangs up, so the engine is called without one.
            response = self._triton.infer(
                ENGINE,
                tensors,
                outputs=[InferRequestedOutput(EXPLANATION.name)] if request.ensemble == EXPLAINER else None,
                client_timeout=timeout,
                headers=self._headers,
                parameters=request.parameters,
            )
        except InferenceServerException as error:
            raise self._failure(error) from error
        return {output.name: response.as_numpy(output.name) for output in response.get_response().outputs}

    def _failure(self, error: InferenceServerException) -> PostmoodError:
        message, status = str(error), str(error.status()).removeprefix("StatusCode.")
        if status == "UNAVAILABLE":
            if REFUSED in message:  # A lost connection has this status too.
                return self.failure(message, RefusedError)
            if self._speaks_http():
                message = "that is an HTTP port; name the gRPC port, or start the address with http://"
        return self.failure(message, _KINDS.get(status, NoAnswerError))

    def _speaks_http(self) -> bool:
        try:
            url = f"http://{self.connection.address}/v2/health/live"
            return not self.connection.uses_tls and urllib3.request("GET", url, timeout=1, retries=False).status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def close(self) -> None:
        self._triton.close()
