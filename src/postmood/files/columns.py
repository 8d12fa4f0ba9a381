"""Choosing the columns that hold a post, so that none is lost in silence."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from postmood.core.errors import PostmoodError
from postmood.files import names
from postmood.files.layout import Layout, Versions
from postmood.files.names import key_of_name, words_of_name
from postmood.files.survey import Survey

Choice = str | Sequence[str] | None
_MOST_LISTED = 20
_PROSE_SHARE = 0.2


@dataclass(frozen=True)
class Columns:
    """The columns that the user has named. None leaves the choice to postmood, and '' means no column."""

    text: Choice = None
    image: Choice = None
    id: str | None = None
    label: str | None = None
    required: bool = True
    """If false, a choice is passed over for a file that lacks its columns."""

    def named(self) -> list[str]:
        return [name for choice in (self.text, self.image, self.id, self.label) for name in _as_list(choice)]


class ColumnError(PostmoodError):
    """The user has to choose the column for `role`."""

    def __init__(self, problem: str, role: str) -> None:
        self.problem, self.role = problem, role
        repeat = ", once for each column to read" if role in ("text", "image") else ""
        none = "" if role == "label" else f", or --{role}-column '' for none"
        super().__init__(f"{problem}; choose with --{role}-column NAME{repeat}{none}")


def listed(columns: Iterable[str]) -> str:
    quoted = [repr(name[:60]) for name in columns]
    more = f" and {len(quoted) - _MOST_LISTED} more" if len(quoted) > _MOST_LISTED else ""
    return ", ".join(quoted[:_MOST_LISTED]) + more


def choose_columns(survey: Survey, chosen: Columns, source: str) -> tuple[Layout, dict[str, list[str]]]:
    """Also returns the unread columns of prose and of images, by role, where they are no reason to stop."""
    chooser = _Chooser(survey, chosen, source)
    given_text, given_image = chooser.given(chosen.text, "text"), chooser.given(chosen.image, "image")
    text = chooser.text() if given_text is None else given_text
    image = chooser.image() if given_image is None else given_image
    # A file that uses the documented name has already said which column is meant.
    says_text, says_image = _is_just(text, "text"), _is_just(image, "image")
    links = chooser.links() if not image and given_image is None and not says_text else ()
    given_id = chooser.given(chosen.id, "id")
    post_id = chooser.id() if given_id is None else sum(given_id, ())
    layout = Layout(post_id, text, (links,) if links else image, chooser.spellings("ocrtext"), bool(links))

    read = {name for columns in layout.roles().values() for name in columns}
    unread = [name for name in survey if name not in read and key_of_name(name) not in names.DOCUMENTED]
    missed = {
        "text": [name for name in unread if given_text is None and chooser.is_prose(name, has_text=bool(text))],
        "image": [name for name in unread if given_image is None and chooser.holds_images(name)],
    }
    if missed["text"] and not says_text:
        beside = f", beside {listed(layout.roles()['text'])}" if text else ""
        raise ColumnError(f"{source} has prose in {listed(missed['text'])} that would go unread{beside}", "text")
    if missed["image"] and not (says_text or says_image):
        raise ColumnError(f"{source} has images in {listed(missed['image'])} that would go unread", "image")
    if not (layout.text or layout.image or layout.ocr_text):
        raise ColumnError(f"{source} has no column of text or images with a usual name, only {listed(survey)}", "text")
    return layout, missed


def label_column(survey: Survey, chosen: Columns, source: str) -> Versions:
    chooser = _Chooser(survey, chosen, source)
    if found := sum(chooser.given(chosen.label, "label") or (), ()) or chooser.spellings("label"):
        return found
    raise ColumnError(f"{source} has no column 'label', only {listed(survey)}", "label")


def spellings(survey: Survey, *keys: str) -> Versions:
    """The file's names for these keys, in the keys' order. Rows of JSON may spell one name in several ways."""
    return tuple(name for key in keys for name in survey if key_of_name(name) == key)


def _as_list(choice: Choice) -> list[str]:
    return [name for name in ([choice] if isinstance(choice, str) else choice or []) if name]


def _is_just(parts: tuple[Versions, ...], key: str) -> bool:
    return len(parts) == 1 and key_of_name(parts[0][0]) == key


class _Chooser:
    def __init__(self, survey: Survey, chosen: Columns, source: str) -> None:
        self._survey, self._chosen, self._source = survey, chosen, source
        # A column that the user has given one role is not considered for another. Any column may be the id.
        named = replace(chosen, id=None).named() if chosen.required else []
        taken = {key_of_name(name) for name in named}
        self._free = {name: contents for name, contents in survey.items() if key_of_name(name) not in taken}
        self._keys = {key_of_name(name) for name in self._free}

    def spellings(self, *keys: str) -> Versions:
        return spellings(self._free, *(key for key in keys if key in self._keys))

    def given(self, choice: Choice, role: str) -> tuple[Versions, ...] | None:
        if choice is None:
            return None
        found = {
            name: (name,) if name in self._survey else spellings(self._survey, key_of_name(name))
            for name in _as_list(choice)
        }
        if not (absent := [name for name, versions in found.items() if not versions]):
            return tuple(found.values())
        if self._chosen.required:
            raise ColumnError(f"{self._source} has no column {listed(absent)}, only {listed(self._survey)}", role)
        return None

    def id(self) -> Versions:
        return self.spellings("idstr", "id") or self.spellings(*names.IDS)[:1]

    def text(self) -> tuple[Versions, ...]:
        groups = [versions for group in names.TEXT_GROUPS if (versions := self.spellings(*group))]
        bodies = [versions for versions in groups if any(map(self._holds_text, versions))]
        # Only a fuller version of it can displace a column called `text`.
        if any(self._survey[name].filled for name in self.spellings("text")):
            versions = self.spellings(*names.TEXT_GROUPS[0][:-1])
            if key_of_name(versions[0]) == "text":
                return (versions,)
            bodies = [versions]
        titles = [(name,) for name in self.spellings(*names.TITLES) if self._holds_text(name)]
        for found in (bodies, titles):
            if len(found) > 1:
                columns = listed(versions[0] for versions in titles + bodies)
                raise ColumnError(f"{self._source} has several columns that may be the post's text: {columns}", "text")
        empty = [versions for versions in groups if not any(self._survey[name].filled for name in versions)]
        return tuple(titles + bodies or empty[:1])

    def image(self) -> tuple[Versions, ...]:
        if any(self._survey[name].filled for name in self.spellings("image")):
            return (self.spellings("image"),)
        # Each candidate is a list of parts, since numbered columns such as `image1` and `image2` go together.
        candidates: list[list[Versions]] = []
        numbered = {name: re.sub(r"\d+", "", key_of_name(name)) for name in self._free if re.search(r"\d", name)}
        for group in (*names.IMAGE_GROUPS, *zip(names.FILES)):
            parts = [self.spellings(*group), *((name,) for name, key in numbered.items() if key in group)]
            holds = self.holds_images if group[0] in names.FILES else self._may_hold_images
            if parts := [versions for versions in parts if any(map(holds, versions))]:
                candidates.append(parts)
        if len(candidates) > 1:
            columns = listed(versions[0] for parts in candidates for versions in parts)
            raise ColumnError(f"{self._source} has several columns that may be the post's images: {columns}", "image")
        if candidates:
            return tuple(candidates[0])
        return (versions,) if (versions := self.spellings("image")) else ()

    def links(self) -> Versions:
        return tuple(name for name in self.spellings(*names.LINKS) if self._survey[name].images)[:1]

    def is_prose(self, name: str, *, has_text: bool) -> bool:
        """With no text at all, less is needed for a column to be suspected."""
        contents, words = self._survey[name], words_of_name(name)
        if not self._holds_text(name) or name not in self._free or words[-1] in names.METADATA_WORDS:
            return False
        if has_text:
            is_others = bool(names.OTHERS_WORDS.intersection(words))
            return not is_others and contents.sentences > _PROSE_SHARE * contents.filled
        return bool(names.TEXT_WORDS.intersection(words)) or contents.phrases > _PROSE_SHARE * contents.filled

    def holds_images(self, name: str) -> bool:
        words = words_of_name(name)
        is_others = (names.DECORATION_WORDS | names.OTHERS_WORDS).intersection(words) or words[-1] == "id"
        return bool(self._survey[name].images) and not is_others

    def _holds_text(self, name: str) -> bool:
        contents = self._survey[name]
        return contents.filled > contents.flags + max(contents.urls, contents.images)

    def _may_hold_images(self, name: str) -> bool:
        return self._survey[name].filled > self._survey[name].flags
