"""One picture, in the forms that people post."""

from functools import cache

import numpy as np
from PIL import Image

import postmood.preprocess.images  # noqa: F401 (lets Pillow write HEIC)
from tests.helpers import encoded, picture

WORDS = "Lovely morning"


def clean(size=(400, 240), font_size=40, **colours):
    return picture(size, {(20, size[1] // 3): WORDS}, font_size, **{"ink": "navy", "paper": "gold"} | colours)


def turned(format):
    exif = Image.Exif()
    exif[0x0112] = 6
    return encoded(clean().rotate(90, expand=True), format, exif=exif.tobytes())


def animated(format):
    return encoded(clean(), format, save_all=True, append_images=[Image.new("RGB", (400, 240))], duration=500)


def on_transparency(ink):
    return encoded(clean(ink=ink, paper=(0, 0, 0, 0), mode="RGBA"))


_MAKERS = {
    "progressive JPEG": lambda: encoded(clean(), "JPEG", progressive=True),
    "CMYK JPEG": lambda: encoded(clean().convert("CMYK"), "JPEG"),
    "grey JPEG": lambda: encoded(clean().convert("L"), "JPEG"),
    "turned JPEG": lambda: turned("JPEG"),
    "turned HEIC": lambda: turned("HEIF"),
    "palette PNG": lambda: encoded(clean().quantize()),
    "16-bit PNG": lambda: encoded(Image.fromarray(np.asarray(clean().convert("L")).astype(np.uint16) * 257)),
    "white on transparency": lambda: on_transparency("white"),
    "black on transparency": lambda: on_transparency("black"),
    "animated GIF": lambda: animated("GIF"),
    "animated WebP": lambda: animated("WEBP"),
    "BMP": lambda: encoded(clean(), "BMP"),
    "TIFF": lambda: encoded(clean(), "TIFF", compression="tiff_lzw"),
    "AVIF": lambda: encoded(clean(), "AVIF"),
    "thin strip": lambda: encoded(clean((2400, 48), 24)),
    "48 megapixels": lambda: encoded(clean((8000, 6000), 700), "JPEG"),
}
POSTED_IMAGES = {name: cache(make) for name, make in _MAKERS.items()}
