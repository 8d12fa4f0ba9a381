"""Each stage's time for a post, beside its floor: its multiply-adds at this machine's measured matrix rates."""

import json
import math
import time
from argparse import Namespace
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper, parser

from loadtest.workload import in_memory, latencies, timed_calls
from postmood import Pipeline, Post
from postmood.backends.cpu import Cpu
from postmood.backends.onnx import GRAPH_FILE, OnnxStage
from postmood.core.stages import Arrays, Stage, StageSpec
from postmood.export.graphs.quantize import products_worth_int8, quantized
from postmood.research.evaluation.text_tables import Table

_POSTS, _SIDE = 60, 1024


@dataclass(frozen=True)
class _Watched(Cpu):
    """The `cpu` target, noting each graph's calls."""

    calls: dict[Path, list[tuple[Arrays, float]]] = field(default_factory=lambda: defaultdict(list))

    def load_stage(self, folder: Path, spec: StageSpec, threads: int) -> Stage:
        stage = super().load_stage(folder, spec, threads)

        def run(inputs: Arrays) -> Arrays:
            start, outputs = time.perf_counter(), stage(inputs)
            self.calls[folder].append((inputs, time.perf_counter() - start))
            return outputs

        return run


def _matrix_rates(scratch: Path) -> dict[str, float]:
    """Multiply-adds a second on one thread."""
    model = parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 21]>
        product (float[{_SIDE}, {_SIDE}] x) => (float[{_SIDE}, {_SIDE}] y) {{ y = MatMul(x, weights) }}"""
    )
    matrix, rates = np.random.default_rng(0).random((_SIDE, _SIDE), np.float32), {}
    model.graph.initializer.append(numpy_helper.from_array(matrix, "weights"))
    int8 = quantized(model, scratch, products_worth_int8(model, scratch), {})
    for precision, graph in (("fp32", model), ("int8", int8)):
        onnx.save(graph, scratch / GRAPH_FILE)
        rates[precision] = _SIDE**3 / min(timed_calls(OnnxStage(scratch / GRAPH_FILE), [{"x": matrix}] * 30)[1])
    return rates


def _multiply_adds(folder: Path, calls: list[Arrays], scratch: Path) -> Counter[str]:
    """By precision, from the shapes that the profiler sees in the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_profiling, options.profile_file_prefix = True, str(scratch / "profile")
    session, counts = onnxruntime.InferenceSession(folder / GRAPH_FILE, options), Counter[str]()
    for inputs in calls:
        session.run(None, inputs)
    for node in (event.get("args", {}) for event in json.loads(Path(session.end_profiling()).read_bytes())):
        if (kind := node.get("op_name")) not in ("Conv", "ConvTranspose", "Gemm", "MatMul", "MatMulIntegerToFloat"):
            continue
        (first, *others), [output] = (
            [shape for tensor in node[f"{side}_type_shape"] for shape in tensor.values()]
            for side in ("input", "output")
        )
        if kind == "Conv":
            counts["fp32"] += math.prod(output) * math.prod(others[0][1:])
        elif kind == "ConvTranspose":  # ours have strides as long as their kernels
            counts["fp32"] += math.prod(output) * first[1]
        else:
            counts["int8" if "Integer" in kind else "fp32"] += math.prod(output) * first[-1]
    return counts


def stages(posts: list[Post], arguments: Namespace, scratch: Path) -> Table:
    rates, loaded = _matrix_rates(scratch), in_memory(posts[: min(_POSTS, arguments.limit)])
    print(", ".join(f"{name}: {rate / 1e9:.0f} billion multiply-adds a second" for name, rate in rates.items()))
    rows: dict[str, list[str]] = defaultdict(list)
    for model in arguments.models:
        pipeline = Pipeline(model, target=(target := _Watched()))
        latencies(pipeline, loaded[:10])
        target.calls.clear()
        rest = sum(timed_calls(lambda post, pipeline=pipeline: pipeline.predict_batch([post]), loaded)[1])
        for folder, calls in target.calls.items():
            counts = _multiply_adds(folder, [inputs for inputs, _ in calls], scratch)
            spent, floor = sum(seconds for _, seconds in calls), sum(counts[name] / rates[name] for name in counts)
            rows[folder.name].append(f"{1000 * spent / len(loaded):.1f} / {1000 * floor / len(loaded):.1f}")
            rest -= spent
        rows["all else"].append(f"{1000 * rest / len(loaded):.1f}")
    return [["ms a post / floor", *arguments.models], *([name, *cells] for name, cells in rows.items())]
