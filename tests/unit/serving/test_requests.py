from base64 import b64encode, encodebytes, urlsafe_b64encode

import pytest
from PIL import Image

from postmood import Post, PostmoodError
from postmood.core.protocol import bytes_column
from postmood.serving.models.admission import LARGE_COST
from postmood.serving.models.answer_cache import AnswerCache
from postmood.serving.models.cost import cost_of
from postmood.serving.models.requests import Row, rows_of
from tests.helpers import EXAMPLES, encoded

FILE = (EXAMPLES / "sunny.jpg").read_bytes()


@pytest.mark.parametrize(
    "encode",
    [
        bytes,
        b64encode,
        encodebytes,
        lambda file: urlsafe_b64encode(file).rstrip(b"="),
        lambda file: b"data:image/jpeg;base64," + b64encode(file),
    ],
    ids=["bytes", "base64", "in lines", "for URLs", "data URI"],
)
@pytest.mark.parametrize("end", [b"", b"\0", b"\0\0"])
def test_an_image_is_read_in_each_form(encode, end):
    assert Row(encode(FILE + end), b"", None).post().image == FILE + end


@pytest.mark.parametrize("sent", [b"=", b" ", b"a", b"data:image/png;base64,", b"data:image/png;base64,*"])
def test_broken_base64_is_never_taken_for_no_image(sent):
    assert Row(sent, b"a text", None).post().image == sent


def test_absent_inputs_differ_from_empty_ones():
    assert rows_of({"TEXT": bytes_column([b"a", b"b"])}, {}) == [Row(b"", b"a", None), Row(b"", b"b", None)]
    rows = [Row(b"", b"a", None), Row(b"", b"a", b""), Row(b"a", b"", None), Row(b"", b"", b"a")]
    assert len({AnswerCache.key(suffix, row) for row in rows for suffix in ("", "_2")}) == 8


@pytest.mark.parametrize("counts", [(0, 0), (65, 65), (1, 2)])
def test_the_rows_are_counted(counts):
    inputs = {name: bytes_column([b"a"] * count) for name, count in zip(("IMAGE", "TEXT"), counts, strict=True)}
    with pytest.raises(PostmoodError, match="equally many rows, from 1 to 64"):
        rows_of(inputs, {})


def image(width, height, format="PNG"):
    return encoded(Image.new("1" if format == "PNG" else "L", (width, height)), format)


@pytest.mark.parametrize(
    ("make_post", "is_large"),
    [
        (lambda: Post(image=FILE, text="an ordinary post " * 20), False),
        (lambda: Post(image=image(4032, 3024, "JPEG")), False),
        (lambda: Post(image=image(1080, 6000, "JPEG")), True),
        (lambda: Post(image=image(1080, 18_000)), True),
        (lambda: Post(image=[image(1080, 1920)] * 3), True),
        (lambda: Post(text="word " * 10_000), True),
        (lambda: Post(ocr_text="😀" * 10_000), True),
        (lambda: Post(image=b"junk"), False),
        (lambda: Post(text="a" * 100_001), False),
    ],
)
def test_cost_counts_pixels_and_text_but_not_what_will_be_rejected(make_post, is_large):
    assert (cost_of(make_post()) > LARGE_COST) == is_large
