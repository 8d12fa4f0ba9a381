"""Triton's gRPC protocol."""

from pathlib import Path

import grpc
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput
from tritonclient.utils import np_to_triton_dtype

from postmood.clients.transport import Connection, Transport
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
_FINAL = ("UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND", "UNIMPLEMENTED", "INVALID_ARGUMENT")


class GrpcTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        credentials = None
        if connection.uses_tls:
            credentials = grpc.ssl_channel_credentials(connection.ca_file and Path(connection.ca_file).read_bytes())
        self._triton = InferenceServerClient(connection.address, creds=credentials, channel_args=list(_CHANNEL.items()))
        self._headers = {name.lower(): value for name, value in (connection.headers or {}).items()}

    def infer(self, model: str, inputs: Arrays, timeout: float) -> Arrays:
        tensors = [
            InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
            for name, array in inputs.items()
        ]
        try:
            response = self._triton.infer(model, tensors, client_timeout=timeout, headers=self._headers)
        except InferenceServerException as error:
            raise self.failure(str(error), is_final=str(error.status()).endswith(_FINAL)) from error
        return {output.name: response.as_numpy(output.name) for output in response.get_response().outputs}

    def close(self) -> None:
        self._triton.close()
