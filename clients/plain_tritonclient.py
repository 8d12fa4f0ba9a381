"""Score one post with nothing but tritonclient. Usage: plain_tritonclient.py HOST:PORT IMAGE_FILE TEXT"""

import sys
from pathlib import Path

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferInput


def bytes_input(name: str, value: bytes) -> InferInput:
    # An object array: np.bytes_ would drop an image's trailing zero bytes.
    return InferInput(name, [1, 1], "BYTES").set_data_from_numpy(np.array([[value]], dtype=object))


if __name__ == "__main__":
    server, image_file, text = sys.argv[1:]
    inputs = [bytes_input("IMAGE", Path(image_file).read_bytes()), bytes_input("TEXT", text.encode())]
    with InferenceServerClient(server) as triton:
        # `timeout` tells the server, in microseconds, when to stop working on the post.
        response = triton.infer("postmood", inputs, client_timeout=60, timeout=60_000_000)
    print(response.as_numpy("LABEL")[0, 0].decode())
    for label, probability in zip(response.as_numpy("LABELS")[0], response.as_numpy("PROBABILITIES")[0], strict=True):
        print(f"  {label.decode()} {probability:.2f}")
    print(response.as_numpy("OCR_TEXT")[0, 0].decode())
