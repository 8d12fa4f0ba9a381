"""The posts of a load test, each with the answer that it must get."""

import io
import random
from dataclasses import replace

from PIL import Image

from postmood import Failure, Post
from postmood.core.posts import Outcome

# Long sides in pixels, and how often each is posted: thumbnails, feed images, and a few straight from a phone.
_SIDES = {48: 5, 320: 15, 640: 35, 1080: 35, 2048: 8, 4032: 2}
# A GPU's batches move a probability a little.
_TOLERANCE = 0.03


def with_varied_sizes(posts: list[Post]) -> list[Post]:
    sides = random.Random(0).choices(list(_SIDES), list(_SIDES.values()), k=len(posts))
    return [
        replace(post, image=_resized(post.image_bytes(), side)) if post.image else post
        for post, side in zip(posts, sides, strict=True)
    ]


def _resized(content: bytes, side: int) -> bytes:
    image, encoded = Image.open(io.BytesIO(content)).convert("RGB"), io.BytesIO()
    image.resize([max(1, length * side // max(image.size)) for length in image.size]).save(encoded, "JPEG", quality=85)
    return encoded.getvalue()


def corrupted(post: Post) -> Post:
    content = post.image_bytes()
    return replace(post, image=random.choice([content[: len(content) // 3], b""]) or b"<html>Not found</html>")


def uncached(post: Post) -> Post:
    """Trailing white space changes the response cache's key, but is cleaned away before the model."""
    return replace(post, text=(post.text or "") + "".join(random.choices(" \t\n", k=40)))


def is_right(outcome: Outcome, expected: dict | None) -> bool:
    """`expected` is the post's result from an unloaded server, or None for a corrupt post."""
    if isinstance(outcome, Failure) or expected is None:
        return isinstance(outcome, Failure) and expected is None
    return all(
        abs(value - expected["probabilities"][label]) < _TOLERANCE for label, value in outcome.probabilities.items()
    )
