"""What every one of our Python-backend models shares. Importable only inside tritonserver."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import triton_python_backend_utils as triton

from postmood.core.stages import Arrays


class Model(ABC):
    def initialize(self, arguments: dict[str, str]) -> None:
        self.arguments = arguments
        self.config = json.loads(arguments["model_config"])
        self.parameters = {name: value["string_value"] for name, value in self.config.get("parameters", {}).items()}
        self.folder = Path(arguments["model_repository"], arguments["model_version"])
        self.load()

    @abstractmethod
    def load(self) -> None: ...


class BatchedModel(Model):
    """A stage's model. It runs a batch's requests of each shape together, and parts the answers again."""

    @abstractmethod
    def run(self, inputs: Arrays) -> Arrays: ...

    def execute(self, requests: Sequence[Any]) -> list[Any]:
        by_shape: dict[frozenset, dict[int, Arrays]] = defaultdict(dict)
        for number, request in enumerate(requests):
            inputs = arrays_of(request.inputs())
            by_shape[frozenset((name, array.shape[1:]) for name, array in inputs.items())][number] = inputs
        responses: dict[int, Any] = {}
        for group in by_shape.values():
            try:
                responses |= dict(zip(group, self._answer(list(group.values())), strict=True))
            except Exception as error:  # Raising would also fail the requests of other shapes.
                failure = triton.TritonError(f"{type(error).__name__}: {error}")
                responses |= {number: triton.InferenceResponse(error=failure) for number in group}
        return [responses[number] for number in range(len(requests))]

    def _answer(self, parts: list[Arrays]) -> list[Any]:
        joined = parts[0] if len(parts) == 1 else {name: np.concatenate([p[name] for p in parts]) for name in parts[0]}
        outputs = self.run(joined)
        ends = np.cumsum([len(next(iter(part.values()))) for part in parts])
        return [
            triton.InferenceResponse(tensors_of({name: array[start:end] for name, array in outputs.items()}))
            for start, end in zip([0, *ends], ends, strict=False)
        ]


def arrays_of(tensors: Sequence[Any]) -> Arrays:
    return {tensor.name(): tensor.as_numpy() for tensor in tensors}


def tensors_of(arrays: Arrays) -> list[Any]:
    return [triton.Tensor(name, array) for name, array in arrays.items()]
