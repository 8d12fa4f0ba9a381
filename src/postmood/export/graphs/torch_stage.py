"""A stage over a plain PyTorch module."""

import torch
from torch import Tensor, nn

from postmood.core.stages import Arrays, StageSpec

_CPU = torch.device("cpu")


class StageModule(nn.Module):
    """`module` with exactly its spec's types at both ends, whatever precision it computes in."""

    def __init__(self, module: nn.Module, spec: StageSpec) -> None:
        super().__init__()
        self.module = module
        self._dtype = next(module.parameters()).dtype
        self._output_types = [getattr(torch, tensor.dtype) for tensor in spec.outputs]

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        result = self.module(*(item.to(self._dtype) if item.is_floating_point() else item for item in inputs))
        outputs = [result] if isinstance(result, Tensor) else result
        return [output.to(dtype) for output, dtype in zip(outputs, self._output_types, strict=True)]


class TorchStage:
    def __init__(self, module: nn.Module, spec: StageSpec, device: torch.device = _CPU) -> None:
        self._module, self._spec, self._device = StageModule(module, spec), spec, device

    @torch.no_grad()
    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self._module([torch.from_numpy(inputs[t.name]).to(self._device) for t in self._spec.inputs])
        return {t.name: output.cpu().numpy() for t, output in zip(self._spec.outputs, outputs, strict=True)}
