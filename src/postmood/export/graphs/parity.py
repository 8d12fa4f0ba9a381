"""Checking a built stage against its source."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from postmood.core.errors import PostmoodError
from postmood.core.stages import Array, Arrays, Shapes, Stage, StageSpec, usual_shapes
from postmood.export.graphs.samples import sample_batch
from postmood.preprocess.tokens import TextTokenizer

PARITY_FILE = "parity.json"
# The largest error allowed in any one row; see `output_errors`.
TOLERANCES = {"fp32": 0.002, "fp16": 0.05, "int8": 0.15}

log = logging.getLogger(__name__)


class ParityError(PostmoodError):
    pass


@dataclass(frozen=True)
class Source:
    """A stage as its makers or its checkpoint define it, with what is needed to feed it."""

    spec: StageSpec
    run: Stage
    sizes: Mapping[str, int]
    tokenize: TextTokenizer | None = None

    def batches(self, shapes: Shapes) -> list[Arrays]:
        """The largest shape alone, a middling one as a batch of 3, and the smallest as a full batch."""
        choices = shapes.of_stage(self.spec, self.sizes)
        cases = [(choices[-1], 1), (usual_shapes(choices), 3), (choices[0], shapes.max_batch)]
        return [sample_batch(self.spec, shape, size, self.tokenize) for shape, size in cases]


def record_parity(
    built: Stage, source: Source, shapes: Shapes, precision: str, folder: Path, fp32_products: Sequence[str] = ()
) -> None:
    """Check a built stage, and write beside it its precision, its errors and the products that were spared int8."""
    errors = check_parity(built, source, shapes, TOLERANCES[precision])
    record = {"precision": precision, "fp32_products": fp32_products, "errors": errors}
    (folder / PARITY_FILE).write_text(json.dumps(record))
    precision += f" with {len(fp32_products)} products in fp32" if fp32_products else ""
    log.info("  %s, error against its source: %s", precision, ", ".join(f"{n} {e:.2g}" for n, e in errors.items()))


def check_parity(built: Stage, source: Source, shapes: Shapes, tolerance: float) -> dict[str, float]:
    """The worst error of each output, all within `tolerance`."""
    worst: dict[str, float] = {}
    for inputs in source.batches(shapes):
        for name, error in output_errors(built(inputs), source.run(inputs), inputs).items():
            if not error <= tolerance:  # written so that NaN fails
                shape = next(iter(inputs.values())).shape
                raise ParityError(
                    f"{source.spec.name}: {name} differs from its source by {error:.3g} for input of shape "
                    f"{shape}; the limit is {tolerance}"
                )
            worst[name] = max(error, worst.get(name, 0))
    return worst


def output_errors(actual: Arrays, expected: Arrays, inputs: Arrays) -> dict[str, float]:
    errors = {}
    for name, reference in expected.items():
        if (actual[name].shape, actual[name].dtype) != (reference.shape, reference.dtype):
            errors[name] = float("inf")
        elif name == "symbols":
            errors[name] = float(np.mean(actual[name] != reference))
        elif name == "text_map":
            errors[name] = max(map(_map_error, actual[name], reference))
        elif name == "text_features":
            # A row's median token: under any rounding, a few of BERT's tokens flip to or from being attention sinks.
            rows = zip(actual[name], reference, inputs["text_length"][:, 0], strict=True)
            errors[name] = float(np.max([np.median(_relative_errors(a[:end], b[:end])) for a, b, end in rows]))
        else:
            errors[name] = float(np.max(_relative_errors(actual[name], reference)))
    return errors


def _relative_errors(actual: Array, expected: Array) -> Array:
    """One for each item along the first axis."""
    ours, theirs = (array.reshape(len(array), -1).astype(np.float64) for array in (actual, expected))
    return np.linalg.norm(ours - theirs, axis=1) / np.maximum(np.linalg.norm(theirs, axis=1), 1e-6)


def _map_error(actual: Array, expected: Array) -> float:
    """The RMS difference in probability where either map sees anything, over no less than a word's area."""
    difference = (actual.astype(np.float64) - expected) / 255
    return float(np.sqrt(np.square(difference).sum() / max(np.count_nonzero(actual | expected), 1000)))
