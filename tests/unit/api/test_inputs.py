import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from postmood import Failure, Post, PostError, PostmoodError, Result
from postmood.api.frames import posts_in_frame, with_results
from postmood.api.inputs import as_post, as_posts, check_is_not_text


def test_each_form_of_a_post():
    picture = Image.new("RGB", (4, 4), "red")
    assert as_post("a.jpg") == Post(text="a.jpg")
    assert as_post(Path("a.jpg")) == Post(image=Path("a.jpg"))
    assert as_post({"sentence": "hi", "label": 1, "idx": 0}) == Post(text="hi")
    assert as_post({"text": "hi", "image": np.nan}) == Post(text="hi")
    assert as_post({"caption": "hi", "image": picture}) == Post(text="hi", image=[picture.copy()])
    assert as_post({"text": None, "image": {"bytes": b"file", "path": None}}) == Post(image=b"file")
    assert json.dumps(as_post({"id": np.int64(7), "text": "hi"}).id) == "7"
    assert as_post({"id": 3, "caption": "hi", "comment": "ho"}).error.endswith("call the key to read 'text'")
    assert "not tuple" in as_post(("a.jpg", "hi")).error


def test_an_image_is_taken_as_it_is_when_its_post_is_drawn(tmp_path):
    (tmp_path / "a").write_bytes(b"file")
    frame = np.zeros((2, 2, 3), np.uint8)
    with (tmp_path / "a").open("rb") as file:
        post = as_post({"image": [file, frame]})
    frame += 1
    assert post.images[0] == b"file" and not post.images[1].any()


@pytest.mark.parametrize(
    ("posts", "advice"), [("hi", "use predict"), ({"text": ["hi"]}, "a list"), (pd.DataFrame(), "use predict_frame")]
)
def test_one_thing_is_not_taken_for_many_posts(posts, advice):
    with pytest.raises(PostmoodError, match=advice):
        as_posts(posts)


@pytest.mark.parametrize("text", ["I love it", "Great. 10/10", "long " * 2000], ids=range(3))
def test_a_text_in_the_images_place(text):
    with pytest.raises(PostError, match="write text="):
        check_is_not_text(text)


def test_a_frames_posts():
    frame = pd.DataFrame({"words": ["hi", pd.NA], "where": [np.nan, np.array(["a.jpg", "b.jpg"])], 0: [1, 2]})
    expected = [Post(text="hi"), Post(image=[Path("a.jpg"), Path("b.jpg")])]
    assert list(posts_in_frame(frame, "words", "where")) == expected
    assert list(posts_in_frame(frame[:0], "words", "where")) == []
    with pytest.raises(PostmoodError, match="no column 'caption', only 'words', 'where', '0'; choose with text="):
        posts_in_frame(frame, "caption", None)


def test_results_join_a_frame_by_position_and_lose_none_of_its_columns():
    frame = pd.DataFrame({"id": [2**62 + 1, 2], "label": ["mine", "yours"]}, index=[5, 5])
    scored = with_results(frame, [Result(None, "a", {"a": 0.75, "b": 0.25}, "", "m", []), Failure(None, "broken")])
    assert list(scored.columns[:4]) == ["id", "input_label", "label", "probability_a"]
    assert scored.iloc[0, :4].tolist() == [2**62 + 1, "mine", "a", 0.75]
    assert (scored["error"].iloc[1], list(scored.index), list(frame.columns)) == ("broken", [5, 5], ["id", "label"])
