import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn import metrics

from postmood.research.evaluation.metrics import Predictions
from postmood.research.evaluation.text_tables import score_table

LABELS = list("abc")


def predictions(truth, predicted):
    """The predicted label 3 stands for no answer."""
    return Predictions(LABELS, np.array(truth), np.eye(4, 3)[predicted])


def test_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(0, 3, 450), random.dirichlet([1, 2, 3], 450)
    ours, predicted = Predictions(LABELS, truth, probabilities), probabilities.argmax(1)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "weighted_f1": metrics.f1_score(truth, predicted, average="weighted"),
        "weighted_precision": metrics.precision_score(truth, predicted, average="weighted"),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "macro_recall": metrics.balanced_accuracy_score(truth, predicted),
        "log_loss": metrics.log_loss(truth, probabilities),
    }
    assert {name: ours.scores()[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert ours.confusion().tolist() == metrics.confusion_matrix(truth, predicted).tolist()


def test_calibration_error_does_not_let_opposite_gaps_cancel():
    # Ten posts at 0.6 are all right, and ten at 0.9 are all wrong.
    probabilities = np.array([[0.6, 0.4], [0.9, 0.1]] * 10)
    assert Predictions(list("ab"), np.array([0, 1] * 10), probabilities).calibration_error() == pytest.approx(0.65)


def test_a_label_that_no_post_has_does_not_lower_macro_f1():
    truth, predicted = [0, 0, 0, 0, 2, 2], [0, 0, 0, 1, 2, 2]
    expected = metrics.f1_score(truth, predicted, labels=[0, 2], average="macro")
    assert predictions(truth, predicted).scores()["macro_f1"] == pytest.approx(expected, abs=1e-4)


def test_no_answer_is_a_mistake_and_has_no_confidence():
    scores = predictions([0, 0, 1, 1], [0, 3, 1, 1]).scores()
    assert (scores["accuracy"], scores["recall"], scores["calibration_error"]) == (0.75, {"a": 0.5, "b": 1}, 0)
    scores = predictions([0], [3]).scores()
    assert (scores["accuracy"], scores["calibration_error"], scores["log_loss"]) == (0, None, None)


@pytest.mark.parametrize(("right", "posts"), [(15, 15), (0, 15), (1, 1), (12, 15), (340, 450)])
def test_the_interval_of_accuracy_is_clopper_and_pearsons(right, posts):
    truth = np.arange(posts) % 3
    interval = predictions(truth, (truth + (np.arange(posts) >= right)) % 3).intervals()["accuracy"]
    assert interval == pytest.approx(list(binomtest(right, posts).proportion_ci()), abs=0.015)


def test_intervals_from_15_posts_hold_the_true_scores():
    rates = np.array([[51, 2, 2], [3, 10, 2], [2, 1, 27]])

    def of_cells(cells):
        return predictions(cells // 3, cells % 3)

    true_scores, random = of_cells(np.repeat(np.arange(9), rates.ravel())).scores(), np.random.default_rng(0)
    drawn = [of_cells(random.choice(9, 15, p=rates.ravel() / 100)).intervals() for _ in range(100)]
    for name in drawn[0]:
        assert sum(one[name][0] <= true_scores[name] <= one[name][1] for one in drawn) >= 92, name


def test_every_share_in_a_table_is_a_percentage():
    scores = predictions([0, 0, 2, 2], [0, 0, 2, 0]).scores() | {"intervals": {"accuracy": [0.2, 0.99]}}
    [_, row] = score_table({"source:my_posts": scores}, LABELS)
    assert row == ["source: my_posts", 4, "75.0% (20.0-99.0)", "73.3%", "73.3%", "75.0%", "25.0%", "100.0%, -, 50.0%"]
