import numpy as np

from postmood.core.stages import bucket, padded, run_rows


def test_rows_of_one_shape_are_batched_and_answers_keep_their_order():
    batches = []

    def stage(inputs):
        batches.append(inputs["x"].shape)
        return {"sum": inputs["x"].sum(1)}

    answers = run_rows(stage, [{"x": np.full(width, n)} for n, width in enumerate([2, 3, 2, 2])], max_batch=2)
    assert [answer["sum"] for answer in answers] == [0, 3, 4, 6]
    assert batches == [(2, 2), (1, 2), (1, 3)]


def test_a_size_gets_the_smallest_bucket_that_holds_it():
    assert [bucket(size, (8, 16)) for size in (1, 8, 9, 99)] == [8, 8, 16, 16]


def test_padding_fills_or_cuts_the_leading_dimensions():
    assert padded(np.ones((1, 2)), (2,)).tolist() == [[1, 1], [0, 0]]
    assert padded(np.arange(4), (2,)).tolist() == [0, 1]
