"""Joining the calls that threads make to one stage, so that a GPU gets large batches."""

from dataclasses import dataclass
from threading import Condition

import numpy as np

from postmood.core.stages import Arrays, Stage


@dataclass(eq=False)
class _Call:
    inputs: Arrays
    outputs: Arrays | None = None

    @property
    def rows(self) -> int:
        return len(next(iter(self.inputs.values())))

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: array.shape[1:] for name, array in self.inputs.items()}


class BatchedStage:
    """A caller that finds the stage free runs its own rows, and the waiting ones of the same shapes.

    Nobody waits for a batch to fill: a batch is whatever gathered while the stage was busy.
    """

    def __init__(self, stage: Stage, max_batch: int) -> None:
        self._stage, self._max_batch = stage, max_batch
        self._changed, self._is_busy = Condition(), False
        self._waiting: list[_Call] = []

    def __call__(self, inputs: Arrays) -> Arrays:
        call, batch = _Call(inputs), []
        try:
            with self._changed:
                self._waiting.append(call)
                self._changed.wait_for(lambda: call.outputs is not None or not self._is_busy)
                if call.outputs is not None:
                    return call.outputs
                batch = self._batch_with(call)
                self._is_busy = True
            return self._run(batch)
        finally:
            # If the stage failed, the batch's other calls are still waiting, and each gets a try of its own.
            with self._changed:
                self._waiting.remove(call)
                if batch:
                    self._is_busy = False
                    self._changed.notify_all()

    def _batch_with(self, first: _Call) -> list[_Call]:
        batch, rows, shapes = [first], first.rows, first.shapes
        for call in self._waiting:
            if call is first or call.outputs is not None:
                continue
            if rows + call.rows <= self._max_batch and call.shapes == shapes:
                batch.append(call)
                rows += call.rows
        return batch

    def _run(self, batch: list[_Call]) -> Arrays:
        """Answer every call, and return the first one's answer."""
        inputs = batch[0].inputs
        if len(batch) > 1:
            inputs = {name: np.concatenate([call.inputs[name] for call in batch]) for name in inputs}
        outputs, start = self._stage(inputs), 0
        for call in batch:
            call.outputs = {name: array[start : start + call.rows] for name, array in outputs.items()}
            start += call.rows
        return batch[0].outputs or {}
