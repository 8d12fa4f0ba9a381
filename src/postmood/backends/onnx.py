"""A stage on ONNX Runtime's CPU provider."""

from pathlib import Path

import onnxruntime

from postmood.core.stages import Arrays

GRAPH_FILE = "model.onnx"
_SLOWER_WHEN_FUSED = ["SkipLayerNormFusion"]


class OnnxStage:
    def __init__(self, graph: Path, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        # Stages share the cores, so one stage's idle threads must not spin on them.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # Shapes vary with the post, and a plan for each would only hold memory.
        options.enable_mem_pattern = False
        self.session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=_SLOWER_WHEN_FUSED
        )
        self._output_names = [output.name for output in self.session.get_outputs()]

    def __call__(self, inputs: Arrays) -> Arrays:
        return dict(zip(self._output_names, self.session.run(None, inputs), strict=True))
