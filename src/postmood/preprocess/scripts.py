"""Which writing system a text is in."""

import re
from collections import Counter

from postmood.preprocess.text import clean_text, without_emoji

BENGALI, LATIN = "Bengali", "Latin"
_BENGALI_LETTER = re.compile("[\u0980-\u09e3]")
_SHORTEST_WORD = 4


def holds_bengali(text: str) -> bool:
    return len(_BENGALI_LETTER.findall(text)) >= _SHORTEST_WORD


def main_script(text: str, least_letters: int = 2) -> str | None:
    """That of most of its letters and their signs. Links, mentions and emoji are in none."""
    words = clean_text(without_emoji(text)).replace("@user", "")
    if words.isascii():
        return LATIN if sum(map(str.isalpha, words)) >= least_letters else None

    from fontTools.unicodedata import category, script, script_name

    letters = [letter for letter in words if category(letter)[0] in "LM" and script(letter) not in ("Zyyy", "Zinh")]
    for code, count in Counter(map(script, letters)).most_common(1):
        # One letter repeated is a face, as in ಠ_ಠ, not a word.
        if count >= least_letters and len({letter for letter in letters if script(letter) == code}) > 1:
            return str(script_name(code))
    return None
