from dataclasses import replace

from tokenizers import Tokenizer, models, pre_tokenizers

from postmood.core.checkpoint import Checkpoint
from postmood.preprocess.tokens import TextTokenizer

MANIFEST = replace(Checkpoint.find("fast").manifest, text_length=512, format_version=2)


def word_tokenizer():
    tokenizer = Tokenizer(models.WordLevel({"<unk>": 0, "a": 1, "lovely": 2, "day": 3}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    return tokenizer.to_str()


def test_no_word_is_cut_where_one_passage_ends_and_the_next_begins():
    tokens = TextTokenizer(word_tokenizer(), MANIFEST)("a lovely day " * 3000 + "day")
    assert set(tokens.ids) == {1, 2, 3} and tokens.ids[-2:].tolist() == [3, 3] and not tokens.was_cut


def test_what_lies_past_the_last_window_is_not_tokenized():
    tokens = TextTokenizer(word_tokenizer(), replace(MANIFEST, format_version=1))("day " * 2000 + "unknown " * 10_000)
    assert tokens.was_cut and tokens.unknown_share == 0
