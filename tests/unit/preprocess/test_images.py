import numpy as np
import pytest
from PIL import Image

from postmood import PostError
from postmood.preprocess.images import decode_image, resized
from tests.helpers import EXAMPLES, encoded, picture

CLEAN = picture((320, 200), {(20, 70): "Hello there"}, ink="navy", paper="gold")


def difference(pixels, image):
    return np.abs(pixels.astype(int) - np.asarray(image.convert("RGB"))).mean()


@pytest.mark.parametrize(
    ("mode", "format"),
    [("RGB", name) for name in ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")]
    + [("CMYK", "JPEG"), ("P", "PNG"), ("RGBA", "PNG")],
)
def test_formats_give_the_clean_pixels(mode, format):
    image = CLEAN.quantize() if mode == "P" else CLEAN.convert(mode)
    assert difference(decode_image(encoded(image, format)), CLEAN) < 4


def test_exif_rotation_is_applied():
    exif = Image.Exif()
    exif[0x0112] = 6
    assert difference(decode_image(encoded(CLEAN.rotate(90, expand=True), "JPEG", exif=exif)), CLEAN) < 4


def test_sixteen_bits_are_scaled_not_clipped():
    grey = CLEAN.convert("L")
    assert difference(decode_image(encoded(Image.fromarray(np.asarray(grey).astype(np.uint16) * 257))), grey) == 0


@pytest.mark.parametrize(("ink", "background"), [("white", 0), ("black", 255)])
def test_text_on_transparency_stays_visible(ink, background):
    pixels = decode_image(encoded(picture((320, 200), {(20, 70): "Hello"}, 60, ink, (0, 0, 0, 0), "RGBA")))
    assert pixels[0, 0].tolist() == [background] * 3
    assert (pixels == 255 - background).any()


@pytest.mark.parametrize("photo", ["black", "navy", "white"])
@pytest.mark.parametrize("inks", [["white"], ["black"], ["white", "black"]])
def test_text_on_transparency_stays_visible_beside_a_photograph(photo, inks):
    image = Image.new("RGBA", (600, 600))
    image.paste(photo, (50, 200, 550, 600))
    for number, ink in enumerate(inks):
        image.alpha_composite(picture((600, 80), {(20, 10): "Hello"}, 50, ink, (0, 0, 0, 0), "RGBA"), (0, 80 * number))
    pixels = decode_image(encoded(image))
    assert all(np.ptp(pixels[80 * number : 80 * number + 80]) >= 127 for number in range(len(inks)))


def test_a_large_photo_is_shrunk_and_a_long_screenshot_is_not():
    assert decode_image(encoded(Image.new("RGB", (4000, 3000)), "JPEG")).shape == (1440, 1920, 3)
    assert decode_image(encoded(Image.new("RGB", (800, 6500)))).shape == (6500, 800, 3)


def test_shrinking_averages_fine_patterns():
    stripes = np.zeros((1200, 1200, 3), np.uint8)
    stripes[:, ::2] = 200
    assert np.abs(resized(stripes, 224, 224).astype(int) - 100).max() <= 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"<html>not found</html>", "not a readable JPEG", id="html"),
        pytest.param(encoded(CLEAN, "EPS"), "not a readable JPEG", id="eps"),
        pytest.param((EXAMPLES / "sunny.jpg").read_bytes()[:6000], "damaged.*truncated", id="truncated"),
        pytest.param(encoded(Image.new("1", (10_001, 10_000))), "limit of 100,000,000 pixels", id="pixels"),
        pytest.param(bytes(32 * 2**20 + 1), "limit is 33,554,432", id="bytes"),
    ],
)
@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_bad_images_name_their_cause(content, cause):
    with pytest.raises(PostError, match=cause):
        decode_image(content)
