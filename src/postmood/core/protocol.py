"""The `postmood` ensemble's interface, as the server and its clients both see it."""

import json
import socket
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from postmood.core.posts import ByLabel, Post, PostId, Result
from postmood.core.stages import Array, Arrays, Tensor

ENSEMBLE, EXPLAINER = "postmood", "explain"
ENGINE = "engine"
"""The model behind both ensembles. It has the inputs and outputs of both."""
MAX_POSTS_PER_REQUEST = 64
IN_FLIGHT_METRIC = "postmood_posts_in_flight"
# These start the engine's own error messages, which Triton may then put its own words in front of.
BAD_POST, BAD_REQUEST, REFUSED = "bad post: ", "bad request: ", "try again: "
# These are request parameters. A probe's value says whether it is for the live checkpoints or a swap's candidates.
SAMPLES, SEED, PROBE = "samples", "seed", "probe"
LIVE, CANDIDATE = "live", "candidate"

IMAGE, TEXT, OCR_OVERRIDE = INPUTS = tuple(Tensor(name, "object", (1,)) for name in ("IMAGE", "TEXT", "OCR_OVERRIDE"))
LABEL, OCR_TEXT, MODEL, WARNINGS = (Tensor(name, "object", (1,)) for name in ("LABEL", "OCR_TEXT", "MODEL", "WARNINGS"))
PROBABILITIES, LABELS = Tensor("PROBABILITIES", "float32", ("labels",)), Tensor("LABELS", "object", ("labels",))
IMAGE_ALONE, TEXT_ALONE = (Tensor(name, "float32", ("labels",)) for name in ("IMAGE_ALONE", "TEXT_ALONE"))
OUTPUTS = (LABEL, PROBABILITIES, LABELS, OCR_TEXT, MODEL, WARNINGS, IMAGE_ALONE, TEXT_ALONE)
EXPLANATION = Tensor("EXPLANATION", "object", (1,))


@dataclass(frozen=True)
class Endpoints:
    host: str = "127.0.0.1"
    grpc_port: int = 8001
    http_port: int = 8000
    metrics_port: int = 8002

    @classmethod
    def on_free_ports(cls) -> "Endpoints":
        probes = [socket.create_server((cls.host, 0)) for _ in range(3)]
        ports = [probe.getsockname()[1] for probe in probes]
        for probe in probes:
            probe.close()
        return cls(cls.host, *ports)

    @property
    def ports(self) -> dict[str, int]:
        return {"grpc": self.grpc_port, "http": self.http_port, "metrics": self.metrics_port}

    @property
    def grpc(self) -> str:
        return f"{self.host}:{self.grpc_port}"

    @property
    def http(self) -> str:
        return f"http://{self.host}:{self.http_port}"


def pipeline_label(suffix: str) -> str:
    """The in-flight metric has this label for posts on the checkpoints with that suffix."""
    return f"pipeline{suffix}"


def bytes_column(values: Sequence[bytes]) -> Array:
    """A [batch, 1] BYTES tensor. It is an object array, since `np.bytes_` drops trailing zero bytes."""
    return np.array([[value] for value in values], dtype=object)


def text_column(values: Sequence[str]) -> Array:
    return bytes_column([value.encode() for value in values])


def inputs_of(post: Post) -> Arrays:
    fields = zip(INPUTS, post.encoded(), strict=True)
    return {tensor.name: bytes_column([value]) for tensor, value in fields if value is not None}


def results_to_tensors(results: Sequence[Result]) -> Arrays:
    def by_label(rows: Iterable[ByLabel | None]) -> Array:
        # Zeros stand for None, since Triton cannot write NaN in JSON.
        nothing = [0.0] * len(results[0].probabilities)
        return np.array([list(row.values()) if row else nothing for row in rows], np.float32)

    return {
        LABEL.name: text_column([result.label for result in results]),
        PROBABILITIES.name: by_label(result.probabilities for result in results),
        LABELS.name: np.array([[label.encode() for label in result.probabilities] for result in results], object),
        OCR_TEXT.name: text_column([result.ocr_text for result in results]),
        MODEL.name: text_column([result.model for result in results]),
        WARNINGS.name: text_column([json.dumps(result.warnings) for result in results]),
        IMAGE_ALONE.name: by_label(result.image_alone for result in results),
        TEXT_ALONE.name: by_label(result.text_alone for result in results),
    }


def first_result(post_id: PostId, outputs: Arrays) -> Result:
    row = {name: array[0] for name, array in outputs.items()}
    labels = [label.decode() for label in row[LABELS.name]]
    label, ocr_text, model, warnings = (row[tensor.name][0].decode() for tensor in (LABEL, OCR_TEXT, MODEL, WARNINGS))
    whole, image_alone, text_alone = (
        dict(zip(labels, row[tensor.name].tolist(), strict=True)) for tensor in (PROBABILITIES, IMAGE_ALONE, TEXT_ALONE)
    )
    alone = (one if any(one.values()) else None for one in (image_alone, text_alone))
    return Result(post_id, label, whole, ocr_text, model, json.loads(warnings), *alone)
