import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from postmood import Post, PostError
from postmood.core.image_sources import MAX_IMAGE_BYTES, MAX_IMAGES
from postmood.preprocess.collage import places
from postmood.preprocess.prepare import View, prepare


def plain(shade, width=40, height=30):
    return np.full((height, width, 3), shade, np.uint8)


def prepared(image, text=None):
    return prepare(*Post(image=image, text=text).encoded())


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("count", [2, 3, 4, 7, MAX_IMAGES])
def test_the_collage_shows_every_image_and_ocr_gets_each_at_its_own_size(count):
    images = [plain(n + 1, *[(40, 30), (20, 900), (900, 20)][n % 3]) for n in range(count)]
    post = prepared(images)
    assert all(np.array_equal(*pair) for pair in zip(post.images, images, strict=True))
    shades, pixels = np.unique(post.pixels, return_counts=True)
    assert shades.tolist() == list(range(1, count + 1))
    assert pixels.min() > pixels.sum() / count / 8
    assert [post.pixels[place.top, place.left, 0] for place in places(images)] == shades.tolist()


def test_a_list_of_one_image_is_that_image():
    post = prepared([None, plain(7), ""], "hello")
    assert np.array_equal(post.pixels, plain(7))
    assert len(post.images) == 1
    assert post.shown(View.TEXT).images == ()


def test_a_zip_from_another_program_is_read():
    file = Post(image=plain(9)).image_bytes()
    post = prepared(zipped({"a/": b"", "a/1.png": file, "__MACOSX/._1.png": b"junk", "a/2.png": file}))
    assert len(post.images) == 2


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (lambda: [plain(1)] * 21, "21 images; the limit is 20"),
        (lambda: [plain(1), b"junk"], "image 2 of 2: the image is not a readable"),
        (lambda: [bytes(MAX_IMAGE_BYTES // 2 + 1)] * 2, "bytes together"),
        (lambda: zipped({"large": bytes(MAX_IMAGE_BYTES + 1)}), "bytes together"),
        (lambda: zipped({"a": b"a"}, zipfile.ZIP_BZIP2), "stored or deflated"),
        (lambda: b"PK\x03\x04 cut short", "damaged"),
        (lambda: "https://example.com/a.jpg", "--fetch-images"),
        (lambda: np.zeros((3, 30, 40), np.uint8), "height x width x 3"),
        (lambda: plain(200).astype(float), "floats from 0 to 1"),
        (lambda: io.StringIO("a"), "'rb'"),
        (lambda: 5, "not int"),
    ],
)
def test_bad_images_are_refused(image, message):
    with pytest.raises(PostError, match=message):
        prepared(image())


def test_every_form_of_an_image_gives_the_same_pixels(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    picture, path = Image.fromarray(pixels), tmp_path / "a.png"
    picture.save(path)
    picture.save(buffer := io.BytesIO(), "PNG")
    stored = {"bytes": path.read_bytes(), "path": "gone.png"}
    with path.open("rb") as file:
        for image in (pixels, pixels / 255, pixels.astype(int), picture, buffer, file, stored, np.array([str(path)])):
            assert np.array_equal(prepared(image).pixels, pixels)


def test_nan_is_none_and_numpy_ids_are_plain():
    post = Post(id=np.int64(2**62 + 1), image=np.nan, text=np.float32("nan"), ocr_text=float("nan"))
    assert post == Post(id=2**62 + 1)
    assert type(post.id) is int
