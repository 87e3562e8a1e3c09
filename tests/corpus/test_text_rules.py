import time
import unicodedata
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ppl_lda.corpus import DEFAULT_STOPWORDS, Corpus, Pipeline, align
from ppl_lda.corpus.text.filters import default_min_df
from ppl_lda.corpus.text.tokenising import fold

pytestmark = pytest.mark.filterwarnings("error")

LATEST = Pipeline(text_rules=2)
WORDS = st.text("abcdefghij", min_size=2, max_size=8)


def pipeline_of(**options):
    return Corpus.from_texts(["filler"], **options).pipeline


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("see https://example.org/annual-report or mail desk@example.org", "see or mail"),
        ("see WWW.Example.org/Report, then HTTP://EXAMPLE.ORG.", "see then"),
        ("(www.example.org)left [link](https://example.org/a_(bc)_de?q=fg&hi=1#top)right", "left link right"),
        ("Pat <o'brien+news@mail.example.co.uk> mailto:desk@example.org", "pat"),
        ("ftp://user:word@example.org:21/files file:///home/notes done", "done"),
        ("https://de.example.org/wiki/Straße—ende “www.example.org”", "ende"),
        ("详见https://example.org/report获取报告，联系desk@example.org咨询", "详见 获取 报告 联系 咨询"),
        ("访问ｗｗｗ．ｅｘａｍｐｌｅ．ｏｒｇ，Python教程", "访问 python 教程"),
        ("awww.cute @name meet@noon node.js", "awww cute name meet noon node js"),
    ],
)
def test_addresses_are_dropped_and_their_neighbours_kept(text, words):
    assert LATEST.tokens(text) == words.split()


@given(WORDS, WORDS, st.sampled_from("-\xad\u2010\u2011"), st.sampled_from(["\n", "\r\n", "\r", " \n\t  ", "\n\f"]))
def test_a_word_broken_at_a_line_end_is_whole(start, end, hyphen, line_end):
    broken = start + hyphen + line_end + end
    assert LATEST.tokens(broken) == LATEST.tokens(broken.upper()) == [start + end]


@pytest.mark.parametrize("text", ["cats -\ndogs", "cats-\n\ndogs", "cats--\ndogs", "cats- dogs", "cats-\nDogs"])
def test_other_hyphens_join_nothing(text):
    assert LATEST.tokens(text) == ["cats", "dogs"]


@pytest.mark.parametrize(
    ("spellings", "word"),
    [
        ("İstanbul istanbul İSTANBUL I\u0307stanbul", "istanbul"),
        ("STRASSE Straße STRAẞE", "strasse"),
        ("ΛΌΓΟΣ λόγος λόγοσ", "λόγος"),
        ("gov\u200bern gov\u200dern \ufeffgovern gov\u2060ern gov\xadern govern\u200c \u200fgovern", "govern"),
        ("café cafe\u0301 cafe\u200b\u0301 CAFÉ", "café"),
        ("می\u200cخواهم \u200fمی\u200cخواهم\u200c", "می\u200cخواهم"),
        ("CO2 co2 CO₂", "co2"),
    ],
)
def test_spellings_of_a_word_are_one_readable_word(spellings, word):
    assert LATEST.tokens(spellings) == [word] * len(spellings.split())
    assert pipeline_of(stopwords=spellings.split()[:1]).tokens(spellings) == []


@given(st.text() | st.text("İIıißẞΣσςΐǰª™'’ \u0307\u0301\u0345\u200b\u200c\u200dیกक्"))
def test_a_stored_word_is_spelt_the_same_when_loaded(text):
    assert fold(fold(text)) == fold(text) == unicodedata.normalize("NFKC", fold(text))


def test_only_bare_numbers_are_dropped():
    text = "CO2 H1N1 B2B 3D été2 2019 1,000.50 ½ १२३ ٢٠١٩ 1️⃣ 2008年"
    assert LATEST.tokens(text) == ["co2", "h1n1", "b2b", "3d", "été2"]


@pytest.mark.parametrize(
    ("traditional", "simplified"),
    [
        ("銀行調整貸款利率並擴大業務範圍", "银行调整贷款利率并扩大业务范围"),
        ("我們認為這些問題隨著經濟發展已經解決", "我们认为这些问题随着经济发展已经解决"),
        ("他們爲了這裏的學生準備電腦", "他们为了这里的学生准备电脑"),
    ],
)
def test_traditional_chinese_is_cut_and_filtered_as_simplified_is(traditional, simplified):
    tokens = pipeline_of().tokens
    in_simplified = str.maketrans(traditional, simplified)
    assert [word.translate(in_simplified) for word in tokens(traditional)] == tokens(simplified)
    assert all(word in traditional for word in tokens(traditional))


def test_chinese_words_stay_in_their_own_script():
    assert Corpus.from_texts(["我們擴大貸款", "我们扩大"]).vocabulary == ("扩大", "擴大", "貸款")
    assert LATEST.tokens("乾隆有什么显著成就") == Pipeline().tokens("乾隆有什么显著成就")


@pytest.mark.parametrize(
    "words", ["銀行 が 金利 を 調整", "ฉัน ชอบ แมว", "ຂ້ອຍ ມັກ ແມວ", "ខ្ញុំ ចូលចិត្ត ឆ្មា", "ကြောင် ကို ချစ်", "ｶﾞｲﾄﾞ ﾌﾞｯｸ"]
)
def test_a_script_without_spaces_is_reported_and_a_tokenizer_mends_it(words):
    words = words.split()
    text = "".join(words)
    with pytest.warns(UserWarning, match="without spaces.*tokenizer="):
        Corpus.from_texts(["cats purr"] * 50 + [text])
    assert set(Corpus.from_texts([text], tokenizer={text: words}.get).vocabulary) == set(words)
    assert set(Corpus.from_texts([" ".join(words)], tokenizer=str.split).vocabulary) == set(words)


def test_a_quoted_name_or_an_emoticon_is_not_reported():
    assert LATEST.tokens("The firm ソニー sells televisions and games")[2] == "ソニー"
    assert LATEST.tokens("ok (ツ)") == ["ok"]


@pytest.mark.parametrize(
    ("stopwords", "text", "words"),
    [
        (["e-mail", "New York"], "E-mail from New\nYork: new mail for York", "from new mail for york"),
        (["new york", "new york times"], "New York Times times New York", "times"),
        (["new york", "york city"], "old New York City hall", "old hall"),
        (["covid-19", "vitamin C"], "covid-19 covid vitamin C vitamin D", "covid vitamin"),
        (["won't", "o’clock"], "won't won o'clock clock", "won clock"),
        (["机器学习", "的是"], "机器学习的目的是学习", "目的 学习"),
        ([",", "-", ""], "well-known, cats", "well known cats"),
    ],
)
def test_a_stop_word_of_several_tokens_is_dropped_only_whole(stopwords, text, words):
    pipeline = pipeline_of(stopwords=stopwords)
    assert pipeline.tokens(text) == Pipeline.from_json(pipeline.to_json()).tokens(text) == words.split()


def test_words_to_keep_whole_outrank_the_other_rules():
    pipeline = pipeline_of(stopwords=["new york"], keep_whole=["New York Times", "www.example.org", "1984", "Groß-X"])
    text = "New York Times, New York, www.example.org. www.other.org/1984 1984 GROSS-X"
    assert pipeline.tokens(text) == ["new york times", "www.example.org", "1984", "gross-x"]


@pytest.mark.parametrize("options", [{"tokenizer": str.split}, {"text_rules": 1}])
def test_a_stop_phrase_that_cannot_match_is_named(options):
    with pytest.warns(UserWarning, match="'new york'.*one by one"):
        Corpus.from_texts(["New York cats"], stopwords=["New York"], **options)
    assert Corpus.from_texts(["New York cats"], stopwords=["New", "York"], **options).vocabulary == ("cats",)


def test_a_vocabulary_word_that_case_folding_respells_is_named():
    with pytest.warns(UserWarning, match=r"'straße'.*Spell them \['strasse'\], or pass text_rules=1"):
        Corpus.from_texts(["Straße Weg"], vocabulary=["straße", "weg"])
    assert Corpus.from_texts(["Straße Weg"], vocabulary=["strasse", "weg"]).n_tokens == 2
    assert Corpus.from_texts(["Straße Weg"], vocabulary=["straße", "weg"], text_rules=1).n_tokens == 2


@pytest.fixture(scope="module")
def headlines():
    """Five words each, from a vocabulary with a long tail."""
    weights = 1 / np.arange(50, 20_050)
    ranks = np.random.default_rng(0).choice(len(weights), (10_000, 5), p=weights / weights.sum())
    spelt = str.maketrans("0123456789", "abcdefghij")
    return [" ".join(f"zz{rank}".translate(spelt) for rank in row) for row in ranks]


def test_headlines_keep_their_words_by_default(headlines):
    corpus = Corpus.from_texts(headlines)
    assert corpus.vocabulary == Corpus.from_texts(headlines, min_df=2).vocabulary
    assert (corpus.counts.getnnz(axis=1) == 0).sum() < 10


def test_emptied_documents_are_counted_in_a_warning(headlines):
    with pytest.warns(UserWarning, match="empty.*lower min_df") as caught:
        corpus = Corpus.from_texts(headlines, text_rules=1)
    assert corpus.counts.getnnz(axis=0).min() == 10
    assert f"left {(corpus.counts.getnnz(axis=1) == 0).sum():,} of the 10,000" in str(caught[0].message)
    assert Corpus.from_texts(headlines, min_df=1, text_rules=1).counts.getnnz(axis=1).all()


@pytest.mark.parametrize(("common", "remedy"), [("thanks", {"max_df": 1.0}), ("nothing", {"stopwords": ()})])
def test_the_other_remedies_for_emptied_documents_work(common, remedy):
    texts = [common] * 10 + [f"{common} word{at}" for at in range(90)]
    with pytest.warns(UserWarning, match="left 10 of the 100"):
        Corpus.from_texts(texts)
    assert Corpus.from_texts(texts, **{"max_df": 1.0} | remedy).counts.getnnz(axis=1).all()


@pytest.mark.parametrize(
    ("n_documents", "length", "first", "latest"),
    [(100, 5, 1, 1), (2_500, 100, 5, 5), (2_500, 900, 5, 5), (10_000, 5, 10, 2), (10**6, 5, 100, 22)],
)
def test_the_default_min_df_is_lower_only_for_short_texts(n_documents, length, first, latest):
    assert [default_min_df(n_documents, n_documents * length, rules) for rules in (1, 2)] == [first, latest]


@pytest.mark.parametrize(
    ("texts", "options", "advice", "remedy"),
    [
        (["x 2019 a@b.org"], {}, "bare numbers.*tokenizer=str.split", {"tokenizer": str.split}),
        (["b2b"], {"text_rules": 1}, "with digits.*tokenizer=str.split", {"tokenizer": str.split}),
        (["the and"], {}, r"stopwords=\(\)", {"stopwords": ()}),
        (["cats", "dogs"], {"min_df": 2}, "Lower min_df", {"min_df": 1}),
        (["cats", "cats"], {"max_df": 1}, "raise max_df", {"max_df": 2}),
        (["cats"], {"vocabulary": ["cats"], "min_df": 1}, "one or the other", {"min_df": None}),
        (["cats"], {"vocabulary": ["Cats"]}, "spelling and case", {"vocabulary": ["cats"]}),
        (["cats"], {"keep_whole": ["c"], "tokenizer": str.split}, "Leave it out", {"keep_whole": ()}),
        (["cats"], {"keep_whole": ["c"], "tokenizer": str.split}, "leave out the tokenizer", {"tokenizer": None}),
        *[(["cats"], {"text_rules": bad}, "text_rules.*1 to 2", {"text_rules": 2}) for bad in (0, 3, "2", True, 1.5)],
    ],
)
def test_a_refusal_s_remedy_works(texts, options, advice, remedy):
    with pytest.raises(ValueError, match=advice):
        Corpus.from_texts(texts, **options)
    assert Corpus.from_texts(texts, **options | remedy).n_tokens


def test_a_stored_custom_pipeline_takes_what_its_refusal_names():
    corpus = Corpus.from_texts(["B2B x"], tokenizer=str.split)
    stored = Pipeline.from_json(corpus.pipeline.to_json())
    with pytest.raises(ValueError, match="lists of tokens, or a Corpus"):
        align(["x"], corpus.vocabulary, stored)
    for documents in ([["x"]], Corpus.from_texts(["x"], tokenizer=str.split)):
        assert align(documents, corpus.vocabulary, stored)[0].counts.toarray().tolist() == [[0, 1]]


@pytest.mark.parametrize("unit", ["a", "a.", "a@", "a-", "a@b-", "a://", "www.a/(", "- ", "\u0301", "\u200d", "σ"])
def test_a_long_token_takes_linear_time(unit):
    began = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        assert LATEST.split(f"é@ www.\n{unit * 100_000} end")[-1] == "end"
    assert time.process_time() - began < 5  # a quadratic search takes minutes


@given(st.lists(st.text("abZéßİΣ1 _'’.-@/:\u200bя語语言"), min_size=2, max_size=2))
def test_a_space_separates_texts(texts):
    left, right = map(LATEST.tokens, texts)
    assert LATEST.tokens(" ".join(texts)) == left + right
    assert all(len(word) > 1 and word.isalnum() and not word.isdigit() for word in left)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "see https://example.org/annual-report or desk@example.org",
            "see https example org annual report desk example org",
        ),
        ("govern-\nment gov\u200bern", "govern ment gov ern"),
        ("İstanbul Straße λόγοσ", "i\u0307stanbul straße λόγοσ"),
        ("CO2 H1N1 B2B 2019", ""),
        ("我們擴大業務範圍", "我們 擴大業務範圍"),
        ("ฉันชอบแมว", "ฉันชอบแมว"),
    ],
)
def test_rules_1_never_change(text, words):
    stored = Pipeline.from_json({"splitter": "builtin", "stopwords": sorted(DEFAULT_STOPWORDS)})
    assert stored == pipeline_of(text_rules=1)
    assert stored.tokens(text) == words.split()


def test_rules_1_spell_the_user_s_words_as_they_did():
    pipeline = pipeline_of(stopwords=["Straße", "o'clock", "e-mail"], keep_whole=["Groß-X"], text_rules=1)
    assert pipeline.tokens("Straße STRASSE clock e-mail Groß-X GROSS-X") == ["strasse", "mail", "groß-x", "gross"]


@pytest.mark.parametrize("stored", [None, {"splitter": "pretokenized", "stopwords": []}])
def test_an_earlier_model_of_tokens_or_counts_reads_text_by_rules_1(stored):
    pipeline = stored and Pipeline.from_json(stored)
    corpus, n_unknown = align(["https://example.org CO2"], ["example", "org"], pipeline)
    assert corpus.counts.toarray().tolist() == [[1, 1]]
    assert n_unknown == 1
