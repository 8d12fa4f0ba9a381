import pytest

from postmood import PostmoodError
from postmood.research.datasets.reading import read_dataset
from postmood.research.training.mixture import training_sources, validation_examples
from postmood.research.training.recipe import Recipe


@pytest.fixture
def folder(tmp_path):
    def written(name, **files):
        (tmp_path / name).mkdir()
        for stem, (train, validation) in files.items():
            splits = ["train"] * train + ["validation"] * validation
            rows = [f"{stem} {number},positive,{split}" for number, split in enumerate(splits)]
            (tmp_path / name / f"{stem}.csv").write_text("\n".join(["text,label,split", *rows]))
        return read_dataset(tmp_path / name)

    return written


def summary(sources):
    return {source.name: (len(source.examples), source.draws) for source in sources}


def test_each_file_of_a_folder_gives_its_own_draws(folder):
    data, recipe = (
        folder("main", big=(50, 9), small=(4, 2), plain=(6, 0)),
        Recipe(epochs=2, draws={"big": 10, "small": 8}),
    )
    assert summary(training_sources(data, [], [], recipe)) == {"big": (20, 10), "small": (4, 8), "plain": (6, 6)}
    validation = validation_examples(data, Recipe(validation_posts=3))
    assert [example.source for example in validation] == ["big"] * 3 + ["small"] * 2


def test_extra_sources_split_their_share_by_size(folder):
    sources = training_sources(
        folder("main", own=(40, 1)), [folder("more", a=(90, 0), b=(30, 0))], [], Recipe(epochs=1)
    )
    assert summary(sources) == {"own": (40, 40), "a": (15, 15), "b": (5, 5)}


def test_no_copy_of_an_excluded_post_is_trained_on(folder):
    [source] = training_sources(folder("main", own=(5, 1)), [], [folder("barred", own=(3, 0))], Recipe())
    assert sorted(example.post.text for example in source.examples) == ["own 3", "own 4"]


def test_a_misspelt_source_is_an_error(folder):
    with pytest.raises(PostmoodError, match="draws from onw"):
        training_sources(folder("main", own=(5, 1)), [], [], Recipe(draws={"onw": 3}))
