import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ppl_lda.corpus import DEFAULT_STOPWORDS, Corpus, Pipeline


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("The U.S. won 3 medals in Rio2016!", ["the", "won", "medals", "in"]),
        ("well-known snake_case", ["well", "known", "snake", "case"]),
        ("Ｆｕｌｌ ﬁsh", ["full", "fish"]),
        ("Café cafe\u0301 “naïve”—été2 é", ["café", "café", "naïve"]),
        ("Привет, МИР", ["привет", "мир"]),
        ("हिन्दी भाषा। १२३", ["हिन्दी", "भाषा"]),
        ("كَتَبَ الولد،", ["كَتَبَ", "الولد"]),
        ("می\u200cخواهم", ["می\u200cخواهم"]),
        ("hy\xadphen 😀 \ud800", ["hyphen"]),
        ('<P>Caf&eacute;&nbsp;cats<br />chase <a href="/page">mice</a>', ["café", "cats", "chase", "mice"]),
        ("List<String> if x<a or y>b, Q&notes", ["list", "string", "if", "or", "notes"]),
        ("\x1b[1;32mCats\x1b[0m", ["cats"]),
        ("我喜欢Python编程，2008年的北京。", ["喜欢", "python", "编程", "北京"]),
    ],
)
def test_builtin_tokens(text, tokens):
    assert Pipeline().tokens(text) == tokens


@pytest.mark.parametrize("apostrophe", ["'", "’", "ʼ"])
def test_contractions_leave_only_content_words(apostrophe):
    text = "The dog's owner won't say they've won, doesn't she?".replace("'", apostrophe)
    assert Pipeline(DEFAULT_STOPWORDS).tokens(text) == ["dog", "owner", "say", "won"]


def test_default_stop_list_has_function_words_only():
    assert {"the", "whom", "although", "我们", "因为"} <= DEFAULT_STOPWORDS
    assert not {"computer", "world", "system", "fire", "interest", "世界", "问题"} & DEFAULT_STOPWORDS


def test_json_keeps_the_stop_words_in_full():
    pipeline = Pipeline(frozenset({"Zebra", "ant"}))
    assert pipeline.to_json() == {
        "splitter": "builtin",
        "stopwords": ["ant", "zebra"],
        "keep_whole": [],
        "text_rules": 1,
    }
    assert Pipeline.from_json(json.loads(json.dumps(pipeline.to_json()))) == pipeline


@pytest.mark.parametrize(
    "data", [{}, [], {"splitter": "os.system", "stopwords": []}, {"splitter": "builtin", "stopwords": [1]}]
)
def test_malformed_json_is_refused(data):
    with pytest.raises(ValueError, match="stored pipeline"):
        Pipeline.from_json(data)


def test_a_custom_tokenizer_works_until_it_is_stored():
    pipeline = Corpus.from_texts(["The B2B x"], tokenizer=str.split).pipeline
    assert pipeline.tokens("The B2B x") == ["B2B", "x"]
    with pytest.raises(ValueError, match="lists of tokens"):
        Pipeline.from_json(pipeline.to_json()).tokens("B2B")


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.text("abZé1 _'’.-я语言"), st.text("abZé1 _'’.-я语言"))
def test_a_space_separates_texts(left, right):
    tokens = Pipeline().tokens
    assert tokens(f"{left} {right}") == tokens(left) + tokens(right)
    assert all(len(word) > 1 and word.isalpha() for word in tokens(left))
