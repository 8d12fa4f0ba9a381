import numpy as np
import pandas as pd
import pytest
from PIL import Image

from postmood import Post, PostError
from tests.helpers import EXAMPLES

SUNNY, NOTICE, STORM = (EXAMPLES / name for name in ("sunny.jpg", "notice.png", "storm.jpg"))


@pytest.mark.parametrize("predictor", ["pipeline", "client"])
def test_each_of_several_images_is_read_and_seen(request, predictor):
    model = request.getfixturevalue(predictor)
    alone = [model.predict(image).ocr_text for image in (SUNNY, NOTICE)]
    assert model.predict([SUNNY, NOTICE]).ocr_text == "\n".join(alone)
    pairs = [model.predict([SUNNY, second], ocr_text="").probabilities for second in (NOTICE, STORM)]
    assert pairs[0] != pairs[1]


def test_every_form_of_a_post_gets_the_same_result(pipeline):
    picture = Image.open(NOTICE)
    posts = [
        Post(image=NOTICE, text="hi"),
        {"caption": "hi", "image": picture},
        Post(image=np.asarray(picture), text="hi"),
    ]
    first, second, third, text = pipeline.predict_many([*posts, "hi"])
    assert first == second == third and text == pipeline.predict(text="hi")
    frame = pipeline.predict_frame(pd.DataFrame({"words": ["hi", None], "path": [str(NOTICE), np.nan]}), text="words")
    assert frame["probability_positive"][0] == first.probabilities["positive"]
    assert frame["error"][1] == "a post needs an image or some text"
    with pytest.raises(PostError, match="write text='I love it'"):
        pipeline.predict("I love it")
