"""Looking inside a graph."""

from collections.abc import Sequence

import onnx
import onnxruntime

from postmood.core.stages import Array, Arrays


def inner_values(model: onnx.ModelProto, names: Sequence[str], inputs: Arrays) -> list[Array]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    return onnxruntime.InferenceSession(probe.SerializeToString(), providers=["CPUExecutionProvider"]).run(
        names, inputs
    )
