"""A stage of the `cuda` target as a Python-backend model."""

import torch

from postmood.backends.cuda_graphs import CudaStage
from postmood.backends.torch_modules import load_stage_module
from postmood.core.stages import STAGES, Arrays, Stage
from postmood.export.graphs.torch_stage import TorchStage
from postmood.serving.models.backend import BatchedModel


class CudaModel(BatchedModel):
    """With `KIND_CPU` in its config, the same module runs on the CPU."""

    def load(self) -> None:
        spec = STAGES[self.parameters["stage"]]
        self._stage: Stage
        if self.arguments["model_instance_kind"] == "GPU":
            self._stage = CudaStage(self.folder, spec, int(self.arguments["model_instance_device_id"]))
        else:
            self._stage = TorchStage(load_stage_module(self.folder, spec, torch.device("cpu")), spec)

    def run(self, inputs: Arrays) -> Arrays:
        return self._stage(inputs)
