"""Several images as one picture, since a model looks at one picture for each post."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from postmood.core.stages import Array
from postmood.preprocess.images import resized

_WIDTH = 896
# A longer image is squeezed to this shape, or it would leave its neighbours no room.
_LONGEST_SHAPE = 2


class Place(NamedTuple):
    """Where an image lies in the collage, in the collage's pixels."""

    left: int
    top: int
    width: int
    height: int


def places(images: Sequence[Array]) -> list[Place]:
    """The images stand in order, in rows of one width. A lone image is its own collage."""
    if len(images) == 1:
        return [Place(0, 0, images[0].shape[1], images[0].shape[0])]
    shapes = np.clip([image.shape[1] / image.shape[0] for image in images], 1 / _LONGEST_SHAPE, _LONGEST_SHAPE)
    found, top = [], 0
    for row in np.array_split(shapes, round(math.sqrt(len(images)))):
        height = round(_WIDTH / float(row.sum()))
        edges = [0, *(round(float(edge)) for edge in _WIDTH * row.cumsum() / row.sum())]
        found += [Place(edges[n], top, edges[n + 1] - edges[n], height) for n in range(len(row))]
        top += height
    return found


def collage(images: Sequence[Array]) -> Array:
    layout = places(images)
    pixels = np.empty((layout[-1].top + layout[-1].height, _WIDTH, 3), np.uint8)
    for image, (left, top, width, height) in zip(images, layout, strict=True):
        pixels[top : top + height, left : left + width] = resized(image, width, height)
    return pixels
