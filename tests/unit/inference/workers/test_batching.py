import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from postmood.inference.workers.batching import BatchedStage


def run_together(rows, stage, max_batch):
    """The calls all gather while a first one holds the stage. Returns their futures, and the batches that ran."""
    batches, futures = [], []

    def holding(inputs):
        if inputs["x"].shape[1]:
            batches.append(inputs["x"].shape)
            return stage(inputs)
        for row in rows:
            futures.append(pool.submit(batched, {"x": row}))
            while len(batched._waiting) <= len(futures):
                time.sleep(0.001)
        return inputs

    batched = BatchedStage(holding, max_batch)
    with ThreadPoolExecutor(len(rows)) as pool:
        batched({"x": np.zeros((1, 0))})
    return futures, batches


def test_waiting_calls_of_one_shape_share_a_batch_and_get_their_own_rows():
    rows = [np.full((2, width), n) for n, width in enumerate([3, 5, 3, 3, 5])]
    futures, batches = run_together(rows, lambda inputs: {"y": -inputs["x"]}, max_batch=4)
    assert sorted(batches) == [(2, 3), (4, 3), (4, 5)]
    assert [future.result()["y"].tolist() for future in futures] == [(-row).tolist() for row in rows]


def test_a_failed_batch_fails_one_caller_and_hangs_none():
    faults = [ValueError("once")]

    def stage(inputs):
        if faults:
            raise faults.pop()
        return inputs

    futures, batches = run_together([np.ones((1, 1))] * 3, stage, max_batch=8)
    [failed] = [future for future in futures if future.exception()]
    with pytest.raises(ValueError, match="once"):
        failed.result()
    assert batches == [(3, 1), (2, 1)]
