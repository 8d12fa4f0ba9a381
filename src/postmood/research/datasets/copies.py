"""Telling when two posts have the same text or image."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from postmood.core.errors import PostError
from postmood.core.posts import Post
from postmood.preprocess.text import clean_text

Fingerprints = tuple[int, ...]


def fingerprints(post: Post) -> Fingerprints:
    """One for the text once cleaned, and one for the image file, for those that the post has."""
    # Checkpoints of every format store these, so the cleaning stays that of the first.
    parts = [clean_text(post.text or post.ocr_text or "", 1).casefold().encode(errors="replace")]
    with suppress(PostError):  # it is reported when the post is read
        parts.append(post.image_bytes())
    return tuple(int.from_bytes(hashlib.sha256(part).digest()[:6]) for part in parts if part)


def all_fingerprints(posts: Iterable[Post]) -> set[int]:
    return {fingerprint for post in posts for fingerprint in fingerprints(post)}
