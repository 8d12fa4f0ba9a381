from itertools import count

from postmood.core.parallel import READ_AHEAD, ordered_map


def test_ordered_map_keeps_the_order_and_reads_only_a_little_ahead():
    numbers = count()
    squares = ordered_map(lambda number: number**2, numbers, workers=2)
    assert [next(squares) for _ in range(5)] == [0, 1, 4, 9, 16]
    assert next(numbers) <= 5 + 2 * READ_AHEAD
