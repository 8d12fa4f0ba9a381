"""Choosing, from sample inputs, which of a graph's matrix products become int8 and how they are scaled."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
import onnx

from postmood.core.stages import OCR_STAGES, TEXT_ENCODER, Arrays, Shapes
from postmood.export.graphs.parity import TOLERANCES, Source, output_errors
from postmood.export.graphs.pointwise import with_matrix_products
from postmood.export.graphs.probing import inner_values, session_for
from postmood.export.graphs.quantize import Products, products_worth_int8, quantized

# A graph that is tuned on the samples must pass with room to spare, since real posts may fare worse.
_MARGIN = 0.8
# With more of its products than this in fp32, a graph has lost much of what int8 gains.
_MOST_IN_FP32 = 1 / 4


def int8_graphs(
    graph: onnx.ModelProto, folder: Path, source: Source, shapes: Shapes
) -> Iterator[tuple[onnx.ModelProto, list[str]]]:
    """Int8 versions of `graph` to try in turn, fastest first, each with the products that it keeps in fp32."""
    graph = with_matrix_products(graph) if source.spec in OCR_STAGES else graph
    if not (products := products_worth_int8(graph, folder)):
        return
    batches = source.batches(shapes)
    # Text encoders have a few huge channels. Smoothing halves BERT's error, and does not help Swin or SigLIP.
    smoothing = _smoothing(graph, folder, products, batches[1]) if source.spec is TEXT_ENCODER else {}

    def with_int8(names: Sequence[str]) -> onnx.ModelProto:
        return quantized(graph, folder, {name: products[name] for name in names}, smoothing)

    def errors(names: Sequence[str], *cases: tuple[Arrays, Arrays]) -> Iterator[float]:
        session = session_for(with_int8(names).SerializeToString(), folder)
        for inputs, expected in cases:
            outputs = dict(zip(expected, session.run(list(expected), inputs), strict=True))
            yield max(output_errors(outputs, expected, inputs).values())

    yield with_int8(chosen := list(products)), []
    rows = [{name: array[[row]] for name, array in batches[-1].items()} for row in range(shapes.max_batch)]
    cases = [(inputs, source.run(inputs)) for inputs in rows]
    hardest = cases[np.argmax(list(errors(chosen, *cases)))]
    culprits = most_harmful(list(products), lambda names: max(errors(names, hardest)))
    for culprit in islice(culprits, int(len(products) * _MOST_IN_FP32)):
        chosen.remove(culprit)
        if max(errors(chosen, *cases)) <= _MARGIN * TOLERANCES["int8"]:
            yield with_int8(chosen), [product for name in products if name not in chosen for product in products[name]]


def most_harmful(names: list[str], error: Callable[[list[str]], float]) -> Iterator[str]:
    """The names, starting with the one whose rounding alone gives the largest error in the graph's outputs.

    A product's own error tells little, since later layers damp or amplify it. A group does about as much harm as
    its worst member or more, so halving the worst group each time finds the few culprits in a few runs.
    """
    groups = [(0.0, names)]
    while groups:
        _, group = heapq.heappop(groups)
        if len(group) == 1:
            yield group[0]
            continue
        for half in (group[: len(group) // 2], group[len(group) // 2 :]):
            heapq.heappush(groups, (-error(half), half))


def _smoothing(graph: onnx.ModelProto, folder: Path, products: Products, inputs: Arrays) -> Arrays:
    """A factor for each input channel that moves half of its size into the weights, as in SmoothQuant."""
    factors = {}
    for name, values in zip(products, inner_values(graph, list(products), inputs, folder), strict=True):
        size = np.sqrt(np.square(values).reshape(-1, values.shape[-1]).mean(axis=0))
        weight_size = np.abs(np.hstack(list(products[name].values()))).max(axis=1)
        # A channel that these few inputs leave quiet may be loud for others.
        factors[name] = np.sqrt((weight_size + 1e-8) / (np.maximum(size, np.median(size)) + 1e-8))
    return factors
