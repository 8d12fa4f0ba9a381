"""An image's regions, as the things that LIME hides."""

import cv2
import numpy as np
from scipy import ndimage
from skimage.segmentation import slic

from postmood.core.stages import Array
from postmood.explanation.result import ByLabel, Region
from postmood.preprocess.images import resized

_WANTED_REGIONS = 36
_COMPACTNESS = 20


class Regions:
    """Superpixels of the square that the image encoder sees. A hidden one is filled with its mean colour."""

    def __init__(self, pixels: Array, side: int) -> None:
        self.pixels = resized(pixels, side, side)
        self.numbers = slic(self.pixels, _WANTED_REGIONS, _COMPACTNESS, sigma=1, start_label=0)
        every = np.arange(len(self))
        means = np.stack([ndimage.mean(plane, self.numbers, every) for plane in self.pixels.transpose(2, 0, 1)], 1)
        self._flat = means.astype(np.uint8)[self.numbers]

    def __len__(self) -> int:
        return int(self.numbers.max()) + 1

    def only(self, kept: Array) -> Array:
        return np.where(kept[self.numbers][..., None], self.pixels, self._flat)

    def weighted(self, weights: list[ByLabel]) -> list[Region]:
        regions = []
        for number, by_label in enumerate(weights):
            contours, _ = cv2.findContours(
                (self.numbers == number).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
            )
            outlines = [(cv2.approxPolyDP(one, 0.8, True)[:, 0] + 0.5) / len(self.numbers) for one in contours]
            regions.append(Region([[(x, y) for x, y in one.round(4).tolist()] for one in outlines], by_label))
        return regions
