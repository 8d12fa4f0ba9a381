import pytest

from postmood import PostError
from postmood.core.checkpoint import Manifest
from postmood.inference.routing import model_for
from postmood.preprocess.prepare import PreparedPost


def model(scripts, main_script=None):
    return Manifest("m", ["a", "b"], None, None, 1, 1, 8, 8, scripts=scripts, main_script=main_script)


ANY, BENGALI = model(None, "Latin"), model(None, "Bengali")
LATIN_ONLY, BENGALI_AND_LATIN = model(["Latin"]), model(["Bengali", "Latin"])
POSTS = [
    PreparedPost(None, text, ocr_text)
    for text, ocr_text in [("so happy", ""), ("খুব ভালো", ""), ("so true", "কিছুই পারিনি"), ("😍", "")]
]
RUSSIAN = PreparedPost(None, "какой чудесный день", "")


@pytest.mark.parametrize(
    ("models", "chosen"),
    [
        ([ANY], [0, 0, 0, 0]),
        ([ANY, BENGALI], [0, 1, 1, 0]),
        ([BENGALI, ANY], [1, 0, 0, 0]),
        ([LATIN_ONLY, BENGALI_AND_LATIN], [0, 1, 1, 0]),
        ([BENGALI_AND_LATIN, LATIN_ONLY], [0, 0, 0, 0]),
        ([ANY, BENGALI_AND_LATIN], [0, 1, 1, 0]),
        ([LATIN_ONLY, ANY], [0, 1, 1, 0]),
    ],
)
def test_a_post_goes_to_the_first_model_that_suits_its_script(models, chosen):
    assert [model_for(post, models) for post in POSTS] == chosen


def test_a_script_is_refused_only_if_no_model_reads_it():
    assert model_for(RUSSIAN, [LATIN_ONLY, BENGALI]) == 1
    with pytest.raises(PostError, match="mostly in the Cyrillic script"):
        model_for(RUSSIAN, [LATIN_ONLY, BENGALI_AND_LATIN])
