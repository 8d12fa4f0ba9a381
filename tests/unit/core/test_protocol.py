from postmood import Result
from postmood.core.protocol import first_result, results_to_tensors

BOTH = Result(
    7, "up", {"up": 0.75, "down": 0.25}, "SALE", "m", ["é"], {"up": 1.0, "down": 0.0}, {"up": 0.5, "down": 0.5}
)
TEXT_ONLY = Result(7, "down", {"up": 0.25, "down": 0.75}, "", "m", [])


def test_results_come_back_from_their_tensors():
    assert first_result(7, results_to_tensors([BOTH, TEXT_ONLY])) == BOTH
    assert first_result(7, results_to_tensors([TEXT_ONLY, BOTH])) == TEXT_ONLY
