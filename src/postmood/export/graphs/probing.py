"""Running a graph during a build, and looking inside it."""

from collections.abc import Sequence
from pathlib import Path

import onnx
import onnxruntime

from postmood.core.parallel import usable_cores
from postmood.core.stages import Array, Arrays


def session_for(graph: Path | bytes, weights_folder: Path | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    if weights_folder:
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", str(weights_folder))
    options.intra_op_num_threads = usable_cores()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def inner_values(
    model: onnx.ModelProto, names: Sequence[str], inputs: Arrays, weights_folder: Path | None = None
) -> list[Array]:
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.output.extend(onnx.helper.make_empty_tensor_value_info(name) for name in names)
    return session_for(probe.SerializeToString(), weights_folder).run(names, inputs)
