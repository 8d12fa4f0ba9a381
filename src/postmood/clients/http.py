"""Triton's HTTP protocol, in its binary form. tritonclient's own HTTP client is tied to one thread by gevent."""

import io
import json
from http import HTTPStatus
from http.client import BadStatusLine

import numpy as np
import urllib3
from tritonclient.utils import deserialize_bytes_tensor, np_to_triton_dtype, serialize_byte_tensor, triton_to_np_dtype

from postmood.clients.transport import Connection, NoAnswerError, RefusedError, Request, ServerError, Transport
from postmood.core.errors import PostmoodError
from postmood.core.stages import Arrays

_JSON_LENGTH = "Inference-Header-Content-Length"
_KEPT_CONNECTIONS = 256
# Triton answers 499 when it drops a request whose timeout has passed.
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS, 499)
_TRITONS_KINDS: dict[int, type[PostmoodError]] = {
    HTTPStatus.SERVICE_UNAVAILABLE: RefusedError,
    HTTPStatus.INTERNAL_SERVER_ERROR: ServerError,
}


class HttpTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._url = f"{'https' if connection.uses_tls else 'http'}://{connection.address}"
        self._pool = urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS, retries=False, ca_certs=connection.ca_file)

    def infer(self, request: Request, timeout: float) -> Arrays:
        payloads = {
            name: serialize_byte_tensor(array).item() if array.dtype == object else array.tobytes()
            for name, array in request.inputs.items()
        }
        described = [
            {
                "name": name,
                "shape": array.shape,
                "datatype": np_to_triton_dtype(array.dtype),
                "parameters": {"binary_data_size": len(payloads[name])},
            }
            for name, array in request.inputs.items()
        ]
        # The server cannot see an HTTP client leave, so it is told in microseconds how long this one will wait.
        parameters = {"binary_data_output": True, "timeout": round(timeout * 1e6), **request.parameters}
        header = json.dumps({"inputs": described, "parameters": parameters}).encode()
        try:
            response = self._pool.request(
                "POST",
                f"{self._url}/v2/models/{request.ensemble}/infer",
                body=b"".join([header, *payloads.values()]),
                headers={**(self.connection.headers or {}), _JSON_LENGTH: str(len(header))},
                timeout=urllib3.Timeout(total=timeout),
            )
        except urllib3.exceptions.HTTPError as error:
            # A gRPC server starts with a binary frame, where HTTP has a line of text.
            if any(isinstance(cause, BadStatusLine) and str(cause).startswith("\0") for cause in error.args):
                reason = "that is a gRPC port; name the HTTP port, or leave http:// out of the address"
                raise self.failure(reason, PostmoodError) from error
            raise self.failure(str(error), NoAnswerError) from error
        if response.status != HTTPStatus.OK or _JSON_LENGTH not in response.headers:
            raise self._failure(response)
        return _outputs(io.BytesIO(response.data), int(response.headers[_JSON_LENGTH]))

    def _failure(self, response: urllib3.BaseHTTPResponse) -> PostmoodError:
        is_final = response.status < HTTPStatus.INTERNAL_SERVER_ERROR and response.status not in _WORTH_RETRYING
        kind = PostmoodError if is_final else NoAnswerError
        try:
            reason, kind = response.json()["error"], _TRITONS_KINDS.get(response.status, kind)
        except (ValueError, KeyError, TypeError):  # A proxy's own answers are not Triton's JSON.
            reason = response.reason
        return self.failure(f"[HTTP {response.status}] {reason}", kind)

    def close(self) -> None:
        self._pool.clear()


def _outputs(body: io.BytesIO, json_length: int) -> Arrays:
    arrays = {}
    for output in json.loads(body.read(json_length))["outputs"]:
        data, kind = body.read(output["parameters"]["binary_data_size"]), output["datatype"]
        array = deserialize_bytes_tensor(data) if kind == "BYTES" else np.frombuffer(data, triton_to_np_dtype(kind))
        arrays[output["name"]] = array.reshape(output["shape"])
    return arrays
