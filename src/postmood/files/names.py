"""The names that exports give their columns. Each is written as `key_of_name` leaves it."""

import re
from functools import lru_cache
from typing import Any

Record = dict[str, Any]
"""One row's cells, by the file's own column names."""


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.replace("_", "").split())


DOCUMENTED = frozenset(_names("id image text ocr_text label split image_label text_label"))

IDS = _names("id_str id comment_id tweet_id status_id post_id mention_id message_id media_id review_id short_code")
"""The first that a file has is the post's id."""
TITLES = _names("title headline subject post_title review_title")
# Each group holds versions of one thing, the fullest first. A post takes the first version that it has.
TEXT_GROUPS = (
    _names("note_tweet_text extended_tweet_full_text full_text text snippet"),
    _names("raw_content rendered_content content"),
    *zip(_names("tweet tweet_text tweet_content status_text body selftext post post_text post_body post_content")),
    *zip(_names("caption caption_text post_caption description message message_text comment comment_text")),
    *zip(_names("comment_body review review_text review_body hit_sentence opening_text sentence mention_content")),
)
IMAGE_GROUPS = (
    _names("extended_tweet_extended_entities_media extended_entities_media entities_media"),
    _names("media_url_https media_url"),
    _names("images display_url"),
    *zip(_names("image img image_url image_urls image_path image_paths image_file image_name image_link img_url")),
    *zip(_names("img_path photo photos photo_url photo_urls picture pictures picture_url full_picture")),
    *zip(_names("media media_urls media_path media_file")),
)
FILES = _names("file file_name file_path path attachment attachments")
"""These are the post's images if they hold images."""
LINKS = _names("url link")
"""Reddit puts an image post's image here, and a web page for any other post."""
DATES = _names(
    "created_at created_utc created date datetime timestamp published_at published publish_time posted_at "
    "post_date created_time taken_at time day"
)

CONTENT = frozenset(("ocrtext", *TITLES, *FILES, *(name for group in TEXT_GROUPS + IMAGE_GROUPS for name in group)))
KNOWN = DOCUMENTED | CONTENT | {*IDS, *DATES}

# The rest are single words, which may stand anywhere in a name.
TEXT_WORDS = frozenset(_names("text caption body message comment content review feedback"))
OTHERS_WORDS = frozenset(_names("user author owner profile account quoted retweeted parent reply html"))
"""A column with one of these is about the author or another post, or repeats this post as HTML."""
DECORATION_WORDS = frozenset(_names("avatar banner icon logo profile thumbnail thumb preview quoted retweeted"))
METADATA_WORDS = frozenset(
    _names("id name bio location place address source date time at query keywords hashtags tags topics category ")
    + _names("categories flair label sentiment type language url link")
)
"""A column whose name ends in one of these is never the post's text."""

_WRAPPER = re.compile(r"^(tweet|data|node|legacy)\.")


@lru_cache(4096)
def key_of_name(name: str) -> str:
    """`Full Text`, `full_text`, `fullText` and an archive's `tweet.full_text` are one name."""
    return re.sub(r"[\s\ufeff_./-]", "", _WRAPPER.sub("", name.lower()))


def words_of_name(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]
