"""`backend: "onnxruntime"` for the tritonserver of the nvidia-pytriton wheel, which lacks the native one."""

from postmood.backends.onnx import GRAPH_FILE, OnnxStage
from postmood.core.stages import Arrays
from postmood.serving.models.backend import BatchedModel

_CONFIG_TYPES = {"tensor(float)": "TYPE_FP32", "tensor(int32)": "TYPE_INT32", "tensor(uint8)": "TYPE_UINT8"}


class OnnxModel(BatchedModel):
    def load(self) -> None:
        self._stage = OnnxStage(self.folder / GRAPH_FILE, int(self.parameters.get("intra_op_thread_count", 1)))
        # The native backend refuses a config that differs from its graph, so this one must too.
        session = self._stage.session
        for side, tensors in (("input", session.get_inputs()), ("output", session.get_outputs())):
            in_config = {t["name"]: (t["data_type"], [-1, *map(int, t["dims"])]) for t in self.config[side]}
            in_graph = {
                t.name: (_CONFIG_TYPES.get(t.type), [dim if isinstance(dim, int) else -1 for dim in t.shape])
                for t in tensors
            }
            if in_config != in_graph:
                raise ValueError(f"the config's {side}s are {in_config}, but the graph's are {in_graph}")

    def run(self, inputs: Arrays) -> Arrays:
        return self._stage(inputs)
