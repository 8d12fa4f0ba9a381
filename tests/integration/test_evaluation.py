import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

from postmood import PostmoodError
from postmood.backends.targets import CPU
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.evaluate import evaluate
from postmood.research.evaluation.metrics import Predictions
from postmood.research.evaluation.report import html_report
from tests.helpers import postmood


@pytest.fixture(scope="module")
def on_real_posts(base, real_data):
    dataset = read_dataset(real_data / "mvsa-single-sample")
    return replace(dataset, examples=dataset.examples[:30]), base


def test_scores_are_scikit_learns():
    random = np.random.default_rng(0)
    truth, probabilities = random.integers(0, 3, 450), random.dirichlet([1, 2, 3], 450)
    predictions, predicted = Predictions(list("abc"), truth, probabilities), probabilities.argmax(1)
    expected = {
        "accuracy": metrics.accuracy_score(truth, predicted),
        "weighted_f1": metrics.f1_score(truth, predicted, average="weighted"),
        "macro_f1": metrics.f1_score(truth, predicted, average="macro"),
        "macro_recall": metrics.balanced_accuracy_score(truth, predicted),
        "log_loss": metrics.log_loss(truth, probabilities),
    }
    assert {name: predictions.scores()[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert predictions.confusion().tolist() == metrics.confusion_matrix(truth, predicted).tolist()
    accuracy = expected["accuracy"]
    reach = 1.96 * np.sqrt(accuracy * (1 - accuracy) / 450)
    assert predictions.intervals()["accuracy"] == pytest.approx([accuracy - reach, accuracy + reach], abs=0.005)


def test_calibration_error_does_not_let_opposite_gaps_cancel():
    # Ten posts at 0.6 that are all right, and ten at 0.9 that are all wrong.
    probabilities = np.array([[0.6, 0.4], [0.9, 0.1]] * 10)
    assert Predictions(list("ab"), np.array([0, 1] * 10), probabilities).calibration_error() == pytest.approx(0.65)


def test_evaluation_scores_what_predict_returns(on_real_posts, pipeline):
    dataset, base = on_real_posts
    evaluation = evaluate(base, CPU, dataset)
    results = list(pipeline.predict_many(example.post for example in dataset.examples))
    np.testing.assert_allclose(
        evaluation.overall.probabilities, [list(one.probabilities.values()) for one in results], atol=1e-6
    )
    posts = {name: scores["posts"] for name, scores in evaluation.scores().items()}
    assert posts["with_ocr_text"] == sum(bool(result.ocr_text) for result in results) == 30 - posts["without_ocr_text"]
    assert posts["with_discrepancy"] == sum(example.is_discrepant for example in dataset.examples)
    assert evaluation.slices["text_alone"].truth.tolist() == [
        base.manifest.labels.index(example.text_label) for example in dataset.examples
    ]
    assert "trained on all of these posts" in evaluation.notes[0]


def test_the_posts_that_a_model_was_trained_on_are_left_out(topics_file, topics_model, tmp_path):
    arguments = ["evaluate", topics_file, "--model", topics_model.folder, "--json", "-o", tmp_path / "report.html"]
    answer = json.loads(postmood(*arguments).stdout)
    assert (answer["scores"]["all"]["posts"], answer["confusion"]) == (4, [[2, 0], [0, 2]])
    assert answer["notes"] == ["36 posts that the model was trained on are left out."]
    assert "Confusion matrix" in (tmp_path / "report.html").read_text()
    assert "already exists" in postmood(*arguments).stderr


def test_labels_that_the_model_lacks_are_refused(base, topics_file):
    with pytest.raises(PostmoodError, match="the label 'food' is not one of"):
        evaluate(base, CPU, read_dataset(topics_file))


def test_users_text_stays_text_in_the_report(topics_file, topics_model):
    evaluation = evaluate(topics_model, CPU, read_dataset(topics_file), "all")
    labels = ["<b>$5 to $9</b>", "_খুশি"]
    slices = {"all": replace(evaluation.overall, labels=labels)}
    page = html_report(replace(evaluation, model=replace(evaluation.model, labels=labels), slices=slices))
    drawings = page.split("<svg")[1:]
    assert "<b>" not in page and len(drawings) == 2
    assert "&lt;b&gt;$5 to $9&lt;/b&gt;" in drawings[1] and "_খুশি" in drawings[1]
