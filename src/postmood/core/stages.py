"""The five neural stages: their tensors, the shapes that each target sends them, and batching."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Stage = Callable[[Arrays], Arrays]
"""Batched arrays to batched arrays; a local runtime or a call inside Triton stands behind it."""

LINE_HEIGHT = 48


@dataclass(frozen=True)
class Tensor:
    """`dims` leaves out the batch. A named dimension varies, or is set by the checkpoint."""

    name: str
    dtype: str
    dims: tuple[int | str, ...]


@dataclass(frozen=True)
class StageSpec:
    name: str
    inputs: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]


_IMAGE_FEATURES = Tensor("image_features", "float32", ("patches", "features"))
_TEXT_FEATURES = Tensor("text_features", "float32", ("tokens", "features"))
_TEXT_LENGTH = Tensor("text_length", "int32", (1,))

DETECTOR = StageSpec(
    "ocr_detector",
    (Tensor("pixels", "uint8", ("height", "width", 3)),),
    (Tensor("text_map", "uint8", ("height", "width")),),
)
RECOGNIZER = StageSpec(
    "ocr_recognizer",
    (Tensor("pixels", "uint8", (LINE_HEIGHT, "line_width", 3)),),
    (Tensor("symbols", "int32", ("steps",)), Tensor("confidences", "float32", ("steps",))),
)
IMAGE_ENCODER = StageSpec("image_encoder", (Tensor("pixels", "uint8", ("side", "side", 3)),), (_IMAGE_FEATURES,))
TEXT_ENCODER = StageSpec("text_encoder", (Tensor("token_ids", "int32", ("tokens",)), _TEXT_LENGTH), (_TEXT_FEATURES,))
CODE_HEAD = StageSpec(
    "code_head",
    (
        _IMAGE_FEATURES,
        Tensor("has_image", "int32", (1,)),
        _TEXT_FEATURES,
        _TEXT_LENGTH,
        Tensor("ocr_features", "float32", ("tokens", "features")),
        Tensor("ocr_length", "int32", (1,)),
    ),
    (
        Tensor("probabilities", "float32", ("labels",)),
        Tensor("representation", "float32", ("representation",)),
        Tensor("evidence", "float32", (2, "labels")),
    ),
)
OCR_STAGES = (DETECTOR, RECOGNIZER)
STAGES = {spec.name: spec for spec in (*OCR_STAGES, IMAGE_ENCODER, TEXT_ENCODER, CODE_HEAD)}


@dataclass(frozen=True)
class Shapes:
    """The sizes that inputs are padded to. They depend on the post alone, never on its neighbours."""

    tile_sides: tuple[int, ...]
    line_widths: tuple[int, ...]
    token_counts: tuple[int, ...]
    max_batch: int
    max_image_batch: int

    def batch_limit(self, spec: StageSpec) -> int:
        return self.max_image_batch if spec in (DETECTOR, IMAGE_ENCODER) else self.max_batch

    def token_buckets(self, text_length: int) -> tuple[int, ...]:
        return (*(count for count in self.token_counts if count < text_length), text_length)

    def of_stage(self, spec: StageSpec, sizes: Mapping[str, int]) -> list[dict[str, tuple[int, ...]]]:
        """Every set of input shapes that the stage can be sent, smallest first, without the batch."""
        choices = {name: (size,) for name, size in sizes.items()} | {
            "height": self.tile_sides,
            "width": self.tile_sides,
            "line_width": self.line_widths,
            "tokens": self.token_buckets(sizes.get("tokens", 0)),
        }
        names = sorted({dim for tensor in spec.inputs for dim in tensor.dims if isinstance(dim, str)})
        settings = [dict(zip(names, values, strict=True)) for values in product(*(choices[name] for name in names))]
        return [
            {t.name: tuple(setting[dim] if isinstance(dim, str) else dim for dim in t.dims) for t in spec.inputs}
            for setting in settings
        ]


# A CPU pays for every padded element and gains little from batches; one image already fills its cache.
# A GPU needs few shapes, so that rows share batches and each shape has its own CUDA graph.
CPU_SHAPES = Shapes(
    tuple(range(32, 961, 32)), tuple(range(32, 3201, 16)), tuple(range(8, 513, 8)), max_batch=4, max_image_batch=1
)
GPU_SHAPES = Shapes((480,), (160, 320, 640, 1280, 3200), (48,), max_batch=32, max_image_batch=32)
GPU_BATCH_SIZES = (2, 4, 6, 8, 12, 16, 20, 24, 32)
"""A CUDA graph has one shape, so a GPU runs each batch at the next of these sizes."""


def usual_shapes(choices: Sequence[Mapping[str, tuple[int, ...]]]) -> Mapping[str, tuple[int, ...]]:
    """Of a stage's shapes, smallest first, a typical one: most lines and texts are short."""
    return choices[len(choices) // 3]


def bucket(size: int, buckets: Sequence[int]) -> int:
    """The smallest bucket that holds `size`, or the largest there is."""
    return buckets[min(bisect_left(buckets, size), len(buckets) - 1)]


def padded(array: Array, shape: tuple[int, ...], fill: int = 0) -> Array:
    """`array` with its leading dimensions cut or filled out to `shape`."""
    if array.shape[: len(shape)] == shape:
        return array
    result = np.full(shape + array.shape[len(shape) :], fill, array.dtype)
    kept = tuple(slice(min(sizes)) for sizes in zip(array.shape, shape, strict=False))
    result[kept] = array[kept]
    return result


def run_rows(stage: Stage, rows: Sequence[Arrays], max_batch: int) -> list[Arrays]:
    """Run rows of any shapes through `stage`, equal shapes together; the answers keep their order."""
    groups = defaultdict(list)
    for index, row in enumerate(rows):
        groups[tuple(array.shape for array in row.values())].append(index)
    answers: list[Arrays] = [{} for _ in rows]
    for group in groups.values():
        for start in range(0, len(group), max_batch):
            batch = group[start : start + max_batch]
            outputs = stage({name: np.stack([rows[index][name] for index in batch]) for name in rows[0]})
            for position, index in enumerate(batch):
                answers[index] = {name: array[position] for name, array in outputs.items()}
    return answers
