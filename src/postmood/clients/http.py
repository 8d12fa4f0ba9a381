"""Triton's HTTP protocol, in its binary form. tritonclient's own HTTP client is tied to one thread by gevent."""

import io
import json
from contextlib import suppress
from http import HTTPStatus

import numpy as np
import urllib3
from tritonclient.utils import deserialize_bytes_tensor, np_to_triton_dtype, serialize_byte_tensor, triton_to_np_dtype

from postmood.clients.transport import Connection, Transport
from postmood.core.stages import Arrays

_JSON_LENGTH = "Inference-Header-Content-Length"
_KEPT_CONNECTIONS = 256
_WORTH_RETRYING = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)


class HttpTransport(Transport):
    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._url = f"{'https' if connection.uses_tls else 'http'}://{connection.address}"
        self._pool = urllib3.PoolManager(maxsize=_KEPT_CONNECTIONS, retries=False, ca_certs=connection.ca_file)

    def infer(self, model: str, inputs: Arrays, timeout: float) -> Arrays:
        payloads = {
            name: serialize_byte_tensor(array).item() if array.dtype == object else array.tobytes()
            for name, array in inputs.items()
        }
        described = [
            {
                "name": name,
                "shape": array.shape,
                "datatype": np_to_triton_dtype(array.dtype),
                "parameters": {"binary_data_size": len(payloads[name])},
            }
            for name, array in inputs.items()
        ]
        request = json.dumps({"inputs": described, "parameters": {"binary_data_output": True}}).encode()
        try:
            response = self._pool.request(
                "POST",
                f"{self._url}/v2/models/{model}/infer",
                body=b"".join([request, *payloads.values()]),
                headers={**(self.connection.headers or {}), _JSON_LENGTH: str(len(request))},
                timeout=urllib3.Timeout(total=timeout),
            )
        except urllib3.exceptions.HTTPError as error:
            raise self.failure(str(error)) from error
        if response.status != HTTPStatus.OK or _JSON_LENGTH not in response.headers:
            reason = response.reason
            with suppress(ValueError, KeyError, TypeError):  # a proxy's own answers are not Triton's JSON
                reason = response.json()["error"]
            is_final = response.status < HTTPStatus.INTERNAL_SERVER_ERROR and response.status not in _WORTH_RETRYING
            raise self.failure(f"[HTTP {response.status}] {reason}", is_final=is_final)
        return _outputs(io.BytesIO(response.data), int(response.headers[_JSON_LENGTH]))

    def close(self) -> None:
        self._pool.clear()


def _outputs(body: io.BytesIO, json_length: int) -> Arrays:
    arrays = {}
    for output in json.loads(body.read(json_length))["outputs"]:
        data, kind = body.read(output["parameters"]["binary_data_size"]), output["datatype"]
        array = deserialize_bytes_tensor(data) if kind == "BYTES" else np.frombuffer(data, triton_to_np_dtype(kind))
        arrays[output["name"]] = array.reshape(output["shape"])
    return arrays
