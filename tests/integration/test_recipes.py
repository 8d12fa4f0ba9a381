"""The paper's other models, on small encoders."""

import pytest

from postmood import Client, Failure, Pipeline, Post, PostmoodError
from postmood.backends.targets import CPU
from postmood.core.checkpoint import Checkpoint
from postmood.core.protocol import Endpoints
from postmood.research.datasets.reading import read_dataset
from postmood.research.evaluation.paper_tables import TABLES
from postmood.research.evaluation.reproduce import reproduce
from postmood.research.training.recipe import Recipe, shipped_recipes
from postmood.research.training.run import Plan, train
from postmood.serving.repository import export_repository
from postmood.serving.supervisor.server import running_server
from tests.helpers import SMALL, largest_difference


@pytest.fixture
def trained(topics_file, tmp_path):
    def train_with(*layers):
        data = read_dataset(topics_file)
        data.examples[:] = [example for example in data.examples if example.post.image]
        train(Plan(data, Recipe.layered([*layers, *SMALL, "frozen"])), tmp_path / "model")
        return Checkpoint.find(tmp_path / "model")

    return train_with


@pytest.fixture
def posts(topics_file):
    return [
        Post(image=topics_file.with_name(f"{colour}.png"), text=text, ocr_text=ocr_text)
        for colour, text, ocr_text in (("red", "great pizza", ""), ("blue", "no golf", "no golf or tennis today"))
    ]


def test_every_shipped_recipe_loads_and_the_papers_is_section_4_2():
    assert all(isinstance(Recipe.layered([name]), Recipe) for name in shipped_recipes())
    paper = Recipe.layered(["paper"])
    rates = (paper.image_learning_rate, paper.text_learning_rate, paper.classifier_learning_rate, paper.learning_rate)
    assert (paper.epochs, paper.batch_size, paper.feature_width, rates) == (20, 16, 768, (5e-5, 2e-5, 1e-3, 2e-4))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("epoch = 1", "not a setting"),
        ("epochs = 0", "at least 1"),
        ("epochs = 'many'", "of type int"),
        ("head = 'mvcn'", "must be one of code"),
        ("reads_ocr = false", "needs an input"),
    ],
)
def test_bad_recipes(tmp_path, text, cause):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(PostmoodError, match=cause):
        Recipe.layered([str(tmp_path / "recipe.toml")])


@pytest.mark.parametrize("layers", ["cnn with-ocr", "bilstm with-ocr", "clmlf", "att"])
def test_each_kind_of_head_exports(trained, posts, layers):
    with Pipeline(trained(*layers.split()).folder, target="cpu-fp32") as pipeline:
        assert [result.label for result in pipeline.predict_batch(posts)] == ["food", "sport"]


@pytest.mark.parametrize(("recipe", "missing"), [("swin", "an image"), ("bert", "text")])
def test_a_model_of_one_modality_serves_and_refuses_the_other_alone(trained, posts, tmp_path, recipe, missing):
    checkpoint = trained(recipe)
    posts.insert(1, Post(text="golf") if missing == "an image" else Post(image=posts[0].image))
    export_repository([checkpoint], CPU, tmp_path / "repository", cores=1)
    assert len(list(tmp_path.glob("repository/model_*_encoder"))) == 1
    endpoints = Endpoints.on_free_ports()
    with running_server(tmp_path / "repository", endpoints), Client(endpoints.grpc) as client:
        served = list(client.predict_many(posts))
    local = Pipeline(checkpoint.folder).predict_batch(posts)
    assert served[1] == local[1] == Failure(None, f"the model model needs {missing}, and this post has none")
    assert [result.label for result in served[::2]] == ["food", "sport"]
    assert largest_difference(served[::2], local[::2]) < 1e-5


def test_the_papers_tables_are_built_and_finished_runs_are_kept(topics_file, tmp_path, monkeypatch):
    rows = [entry for entry in TABLES["Table 3: comparison"] if entry.method in ("BERT", "Att", "MVCN", "CoDe")]
    monkeypatch.setattr("postmood.research.evaluation.reproduce.TABLES", {"Table 3": rows})
    arguments = read_dataset(topics_file), ["paper-frozen", *SMALL], 1, tmp_path
    document = reproduce(*arguments)
    cells = [[cell.strip() for cell in line.split("|")[1:-1]] for line in document.splitlines()[-2:]]
    assert cells == [["MVCN", "-", "-", "75.83", "75.33"], ["CoDe", "100.0", "100.0", "76.94", "76.34"]]
    assert "accuracy (frozen)" in document and "do not beat Att" in document
    written = {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
    assert len(written) == 3 and reproduce(*arguments) == document
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.iterdir()}
