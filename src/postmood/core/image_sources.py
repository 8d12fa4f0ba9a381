"""A post's images, in whatever form they were given, as one run of bytes: an image file, or a ZIP of several."""

import base64
import io
import re
import zipfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from postmood.core.errors import PostError, needs_extra

MAX_IMAGES = 20
"""The most that an Instagram or Reddit post holds."""
MAX_IMAGE_BYTES = 32 * 2**20
"""For all of a post's images together."""

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_DATA_URI = re.compile(r"data:[^,]*;base64,", re.IGNORECASE)
_ZIP_START = b"PK\x03\x04"
_PNG_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "I;16")


def is_url(source: object) -> bool:
    return isinstance(source, str) and bool(_URL.match(source))


def is_data_uri(source: object) -> bool:
    return isinstance(source, str) and bool(_DATA_URI.match(source))


def check_image_size(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise PostError(f"the image file has {size:,} bytes; the limit is {MAX_IMAGE_BYTES:,}")


def check_image_count(count: int) -> None:
    if count > MAX_IMAGES:
        raise PostError(f"the post has {count:,} images; the limit is {MAX_IMAGES}")


def _check_total_size(size: int) -> None:
    if size > MAX_IMAGE_BYTES:
        raise PostError(f"the post's images have more than the limit of {MAX_IMAGE_BYTES:,} bytes together")


def pack_images(sources: Sequence[Any]) -> bytes:
    """The same images always give the same bytes, so that caches know them again."""
    check_image_count(len(sources))
    if len(sources) < 2:
        return file_bytes(sources[0]) if sources else b""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for number, source in enumerate(sources):
            archive.writestr(zipfile.ZipInfo(str(number)), file_bytes(source))
            _check_total_size(buffer.tell())
    return buffer.getvalue()


def unpack_images(content: bytes) -> list[bytes]:
    """Each image file in what `pack_images` made, or in a ZIP from any other program."""
    if not content.startswith(_ZIP_START):
        return [content] if content else []
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [one for one in archive.infolist() if not one.is_dir() and Path(one.filename).name[:1] != "."]
            check_image_count(len(members))
            _check_total_size(sum(member.file_size for member in members))
            # Only with these two methods does `read` stop at the size that a member declares.
            if not members or {one.compress_type for one in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                raise PostError("a ZIP of images must hold at least one, stored or deflated")
            return [archive.open(member).read(member.file_size) for member in members]
    except PostError:
        raise
    except Exception as error:  # A damaged archive fails with many types of error.
        raise PostError(f"the ZIP of images is damaged: {error}") from error


def file_bytes(source: Any) -> bytes:
    """One image, as a file's bytes."""
    if is_url(source):
        raise PostError(f"the image is a URL ({source}); to download it, pass --fetch-images or use fetch_images()")
    if isinstance(source, bytes | bytearray | memoryview):
        content = bytes(source)
    elif is_data_uri(source):
        content = _from_data_uri(source)
    elif isinstance(source, str | PathLike):
        content = _from_path(Path(source))
    elif isinstance(source, np.ndarray):
        content = _from_pillow(_as_pillow(source))
    elif hasattr(source, "getbands"):  # This finds a PIL image without importing Pillow, which a client may lack.
        content = _from_pillow(source)
    elif hasattr(source, "read"):
        content = _from_open_file(source)
    else:
        raise PostError(
            f"image must be a path, bytes, an open file, a PIL image or a NumPy array, not {type(source).__name__}"
        )
    check_image_size(len(content))
    return content


def _from_data_uri(uri: str) -> bytes:
    try:
        content = base64.b64decode(uri.partition(",")[2])
    except ValueError as error:
        raise PostError(f"the image's data URI is not valid base64: {error}") from error
    if not content:
        raise PostError("the image's data URI is empty")
    return content


def _from_path(path: Path) -> bytes:
    try:
        check_image_size(path.stat().st_size)
        content = path.read_bytes()
    except (OSError, ValueError) as error:
        raise PostError(f"cannot read the image {path}: {getattr(error, 'strerror', error)}") from error
    if not content:
        raise PostError(f"the image file {path} is empty")
    return content


def _from_open_file(file: Any) -> bytes:
    if isinstance(file, io.TextIOBase):
        raise PostError("the image file is open as text; open it with 'rb'")
    try:
        if getattr(file, "seekable", bool)():  # A buffer that has just been saved to stands at its end.
            file.seek(0)
        content = file.read(MAX_IMAGE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise PostError(f"cannot read the open image file: {error}") from error
    if not content:
        raise PostError("the open image file is empty")
    if len(content) > MAX_IMAGE_BYTES:
        raise PostError(f"the open image file has more than the limit of {MAX_IMAGE_BYTES:,} bytes")
    return content


def _as_pillow(array: Any) -> Any:
    with needs_extra("runtime"):
        from PIL import Image

    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    if not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))):
        raise PostError(f"an image array must be height x width x 3 (RGB), RGBA or grey, not of shape {array.shape}")
    if array.dtype != np.uint8:
        brightest = 255 if array.dtype.kind in "iu" else 1
        if array.dtype.kind not in "biuf" or not 0 <= array.min() <= array.max() <= brightest:
            raise PostError("an image array must hold whole numbers from 0 to 255, or floats from 0 to 1")
        array = (array * (255 / brightest)).round().astype(np.uint8)
    return Image.fromarray(array)


def _from_pillow(image: Any) -> bytes:
    """The pixels are kept exactly, unless that would take more than a post may hold."""
    from PIL import ImageOps

    try:
        upright = ImageOps.exif_transpose(image)
        if upright.mode not in _PNG_MODES:
            upright = upright.convert("RGB")
        upright.save(buffer := io.BytesIO(), "PNG", compress_level=1)
        if buffer.tell() > MAX_IMAGE_BYTES:
            upright.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=95)
    except Exception as error:  # Pillow decodes a file only now, and its decoders raise many types.
        raise PostError(f"the PIL image is damaged or closed: {error}") from error
    return buffer.getvalue()
