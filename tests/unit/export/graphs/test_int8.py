"""The `cpu` target's build, on small graphs whose weak spots are known."""

import json
from types import SimpleNamespace

import numpy as np
import onnx
import onnx_ir
import pytest
from onnx import numpy_helper, parser

from postmood.backends.targets import CPU
from postmood.core.stages import StageSpec, Tensor
from postmood.export.graphs.calibration import most_harmful
from postmood.export.graphs.probing import session_for
from postmood.export.graphs.weights import FP32_WEIGHTS, save_graph

WIDTH, WORDS, LAYERS = 192, 10_001, 8
SPEC = StageSpec("chain", (Tensor("ids", "int32", (5,)),), (Tensor("y", "float32", (5, WIDTH)),))
IDS = {"ids": np.arange(WORDS - 20, WORDS, dtype=np.int32).reshape(4, 5)}


def chain(fragile=()):
    """A vocabulary, then rotations. A fragile layer's input has one huge channel, which its weights ignore."""
    random = np.random.default_rng(0)
    weights = {"table": random.standard_normal((WORDS, WIDTH))}
    steps = ["y0 = Gather(table, ids)"]
    for n in range(1, LAYERS + 1):
        weights[f"w{n}"] = np.linalg.qr(random.standard_normal((WIDTH, WIDTH)))[0] * (np.arange(WIDTH) > 0)[:, None]
        weights[f"b{n}"] = (np.arange(WIDTH) == 0) * (500 if n in fragile else 0)
        steps += [f"x{n} = Add(y{n - 1}, b{n})", f"y{n} = MatMul(x{n}, w{n})"]
    model = parser.parse_model(
        f"""<ir_version: 10, opset_import: ["" : 21]>
        chain (int32[batch, 5] ids) => (float[batch, 5, {WIDTH}] y) {{ {" ".join(steps)} y = Identity(y{LAYERS}) }}"""
    )
    model.graph.initializer.extend(numpy_helper.from_array(w.astype(np.float32), name) for name, w in weights.items())
    return model


def source_of(model):
    session = session_for(model.SerializeToString())
    return SimpleNamespace(
        spec=SPEC,
        run=lambda inputs: {"y": session.run(None, inputs)[0]},
        batches=lambda shapes: [IDS] * 3,
        write_graph=lambda path: save_graph(onnx_ir.from_proto(model), path, FP32_WEIGHTS),
    )


@pytest.mark.parametrize(
    ("fragile", "precision", "fp32_products", "int8_products"),
    [((), "int8", [], 8), ((3, 7), "int8", ["y3", "y7"], 6), ((1, 2, 3, 4), "fp32", [], 0)],
)
def test_only_the_products_that_int8_spoils_stay_in_fp32(tmp_path, fragile, precision, fp32_products, int8_products):
    source = source_of(chain(fragile))
    CPU.build_stage(source, tmp_path)
    record = json.loads((tmp_path / "parity.json").read_text())
    assert (record["precision"], record["fp32_products"]) == (precision, fp32_products)
    operators = [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node]
    assert operators.count("MatMulIntegerToFloat") == int8_products
    assert {path.name for path in tmp_path.iterdir()} == {"model.onnx", f"{precision}.weights", "parity.json"}
    actual, expected = CPU.load_stage(tmp_path, SPEC, 1)(IDS)["y"], source.run(IDS)["y"]
    assert np.linalg.norm(actual - expected) < 0.1 * np.linalg.norm(expected)


def test_the_culprits_are_found_in_few_runs():
    harm, runs = {f"product {n}": 0.0001 for n in range(64)} | {"product 5": 0.2, "product 40": 0.3}, []

    def error(names):
        runs.append(names)
        return sum(harm[name] for name in names)

    culprits = most_harmful(list(harm), error)
    assert [next(culprits), next(culprits)] == ["product 40", "product 5"]
    assert len(runs) < 24
