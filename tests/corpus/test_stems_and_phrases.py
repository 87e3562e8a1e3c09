import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import ppl_lda as p
from ppl_lda import Corpus
from ppl_lda.corpus import Pipeline, align
from ppl_lda.corpus.text import sequences
from ppl_lda.models.keywords import find_words
from tests.corpus.test_languages import saved

FILLERS = [f"w{number}x" for number in range(40)]
BOTH = {"stem": True, "phrases": True}


def scattered(*pieces, seed=0):
    """A text for each piece, which lies among words in random order."""
    random = np.random.default_rng(seed)
    return [" ".join([*random.choice(FILLERS, 6), piece, *random.choice(FILLERS, 6)]) for piece in pieces]


def totals(corpus):
    found = zip(corpus.vocabulary, corpus.counts.sum(0).A1.tolist(), strict=True)
    return {word: n for word, n in found if n and word not in FILLERS}


def new_totals(documents, model):
    return totals(align(documents, model.vocabulary, saved(model.pipeline))[0])


TEXTS = scattered(
    *["interest rates"] * 6, *["Interest-rate"] * 2, *["gross domestic product"] * 5, "rate", "rate", "banks", "banks"
) + ["bank"]
TOTALS = {"interest_rates": 8, "gross_domestic_product": 5, "rate": 2, "banks": 3}


@pytest.fixture(scope="module")
def corpus():
    return Corpus.from_texts(TEXTS, **BOTH)


@pytest.fixture(scope="module")
def result(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "stems.lda"
    p.fit(p.LDA(2), corpus, p.SVI(2), starts=1).save(path)
    return p.load(path)


def test_a_stem_is_shown_as_its_commonest_spelling_outside_phrases(read_file):
    assert totals(read_file("a.txt", "\n".join(TEXTS), **BOTH)) == TOTALS
    stems = totals(read_file("a.txt", stem=True))
    assert (stems["rates"], stems["interest"]) == (10, 8)
    assert totals(read_file("a.txt", phrases=True))["interest_rates"] == 6
    assert read_file("a.txt", "Häuser Haus\nHäusern Häuser", language="de", stem=True).vocabulary == ("häuser",)


def test_stop_words_and_words_to_keep_whole_are_not_stemmed():
    corpus = Corpus.from_texts(["beings being being news new new"], stem=True, keep_whole=["news"])
    assert corpus.pipeline.tokens("being beings news new") == ["beings", "news", "new"]
    assert totals(Corpus.from_texts(["windows window"], stem=True, keep_whole=["windows"])).keys() == {
        "windows",
        "window",
    }


def test_the_filters_count_the_documents_of_a_stem():
    assert totals(Corpus.from_texts(["cat dog", "cats"], stem=True, min_df=2)) == {"cat": 2}


@pytest.mark.parametrize(
    "gap",
    [
        ". ",
        ", ",
        "\n",
        "\t",
        " - ",
        "--",
        "—",
        " (",
        "’s ",
        "。",
        " of ",
        " 7 ",
        " x ",
        "<br>",
        " www.a.org ",
        " e-mail ",
    ],
)
def test_no_phrase_is_learned_or_joined_across(gap):
    options = {"phrases": True, "extra_stopwords": ["e-mail"]}
    assert totals(Corpus.from_texts(scattered(*[f"red{gap}wine"] * 9), **options)) == {"red": 9, "wine": 9}
    pipeline = Corpus.from_texts(scattered(*["red wine"] * 9), **options).pipeline
    assert pipeline.tokens(f"red{gap}wine and Red\xa0 wine") == ["red", "wine", "red_wine"]


def test_no_phrase_is_learned_across_documents_segments_or_a_tokenizer_s_sentences():
    lists = [["wine", *text.split(), "red"] for text in scattered(*[""] * 9)]
    apart = {"red": 9, "wine": 9}
    assert totals(Corpus.from_tokens(lists, phrases=True)) == apart
    assert totals(Corpus.from_tokens([lists, []], phrases=True, segments="given")) == apart
    texts = scattered(*["red. wine"] * 9)
    assert totals(Corpus.from_texts(texts, phrases=True, tokenizer=lambda text: text.replace(".", "").split())) == apart


def test_a_phrase_that_min_df_would_drop_leaves_its_words():
    texts = scattered("red wine, " * 9, "red", "wine")
    assert totals(Corpus.from_texts(texts, phrases=True))["red_wine"] == 9
    assert totals(Corpus.from_texts(texts, phrases=True, min_df=2)) == {"red": 10, "wine": 10}


def test_the_stronger_of_two_overlapping_phrases_is_joined():
    corpus = Corpus.from_texts(scattered(*["big red"] * 6, *["red wine"] * 12, *["big"] * 3), phrases=True)
    assert corpus.pipeline.tokens("big red wine, big red") == ["big", "red_wine", "big_red"]


def test_a_pair_that_repeats_is_no_triple():
    assert totals(Corpus.from_texts(scattered(*["new york new york"] * 5), phrases=True)) == {"new_york": 10}


def test_a_triple_takes_no_word_from_a_stronger_pair():
    pieces = *["tory leader michael howard"] * 5, *["michael howard"] * 9, "tory"
    assert totals(Corpus.from_texts(scattered(*pieces), phrases=True))["michael_howard"] == 14


@pytest.mark.parametrize("seed", range(3))
def test_the_pairs_are_those_whose_npmi_is_a_half_or_more(seed):
    random = np.random.default_rng(seed)
    firsts = random.integers(30, size=900)
    seconds = np.where(random.random(900) < firsts / 30, firsts, random.integers(30, size=900))
    lists = [[f"a{first}", f"b{second}"] for first, second in zip(firsts, seconds, strict=True)]
    alone = Counter(word for tokens in lists for word in tokens)
    expected = {
        (a, b)
        for (a, b), n in Counter(map(tuple, lists)).items()
        if n >= 5 and math.log(n * 1800 / alone[a] / alone[b]) / math.log(1800 / n) >= 0.5
    }
    assert 5 < len(expected) < 30
    assert set(Corpus.from_tokens(lists, phrases=True).pipeline.lexicon.phrases) == expected


@pytest.mark.parametrize("seed", range(6))
def test_every_way_in_counts_random_text_alike(seed, tmp_path, monkeypatch):
    random = np.random.default_rng(seed)
    pieces = [
        "red wine",
        "Red wines",
        "wine glass",
        "red wine glasses",
        "new york city",
        "york",
        "the",
        "café",
        "机器学习",
    ]
    pieces += [".", ",", "-", "9", "e-mail", "<p>", *FILLERS]
    texts = [" ".join(random.choice(pieces, random.integers(1, 40))) for _ in range(60)]
    options = {"stem": seed % 3 > 0, "phrases": seed % 3 < 2, "extra_stopwords": ["e-mail"], "min_df": 3}
    corpus = Corpus.from_texts(texts, **options)
    assert bool(corpus.pipeline.lexicon.phrases) == options["phrases"]

    monkeypatch.setattr(sequences, "_TOKENS_AT_ONCE", 50)
    (tmp_path / "a.txt").write_text("\n".join(texts), "utf-8")
    converted = Corpus.read(tmp_path / "a.txt", into=tmp_path / "out", **options)
    assert converted.pipeline == corpus.pipeline and converted.filter_summary().equals(corpus.filter_summary())
    segmented = Corpus.from_texts(texts, segments="sentences", **options)
    others = [
        converted,
        segmented,
        Corpus.from_texts(texts[::-1], **options)[::-1],
        align(texts, corpus.vocabulary, saved(corpus.pipeline))[0],
        align(Corpus.from_texts(texts), corpus.vocabulary, corpus.pipeline)[0],
        again := align(texts, corpus.vocabulary, saved(segmented.pipeline))[0],
    ]
    for other in others:
        assert other.vocabulary == corpus.vocabulary and not (other.counts != corpus.counts).nnz
    assert len(segmented.segments) > 60 and not (again.segments.counts != segmented.segments.counts).nnz
    # Breaks change no token.
    plain = replace(corpus.pipeline, stem=False, phrases=False)
    assert all([token for token in corpus.pipeline.cut(text) if token != "\0"] == plain.split(text) for text in texts)


def test_a_saved_model_takes_the_same_steps(result, corpus):
    assert result.pipeline == corpus.pipeline and (result.pipeline.stem, result.pipeline.phrases) == (True, True)
    assert totals(result.align(["Banking on interesting ratings"])[0]) == {"banks": 1, "interest_rates": 1}
    assert totals(result.align([["banking", "interest", "rate", "interest_rates"]])[0]) == {
        "banks": 1,
        "interest_rates": 2,
    }
    np.testing.assert_array_equal(result.transform(["banking"]), result.transform(["banks"]))


def test_a_known_form_does_not_depend_on_the_stemmer(corpus, monkeypatch):
    monkeypatch.setattr(Pipeline, "stems_of", lambda self, words: list(words))
    assert new_totals(TEXTS, corpus) == TOTALS


def test_a_corpus_with_other_steps_is_matched(corpus, tmp_path):
    texts = ["banking interest rate", "banking bank"]
    expected = {"banks": 3, "interest_rates": 1}
    assert (
        new_totals(Corpus.from_texts(texts), corpus) == new_totals(Corpus.from_texts(texts, **BOTH), corpus) == expected
    )
    assert new_totals(corpus, Corpus.from_texts(["bank interest"])) == {"bank": 1, "interest": 8}
    (tmp_path / "a.txt").write_text("\n".join(texts))
    with pytest.warns(UserWarning, match="other phrases.*Pass the texts"):
        converted = Corpus.read(tmp_path / "a.txt", into=tmp_path / "out", **BOTH)
        assert new_totals(converted, corpus) == {"banks": 3, "rate": 1}


@pytest.mark.filterwarnings("error")
def test_a_corpus_brings_the_tokenizer_that_a_model_lacks():
    model = Corpus.from_texts([text.lower() for text in TEXTS], tokenizer=str.split, **BOTH)
    assert new_totals(Corpus.from_texts(["interest rate"], tokenizer=str.split), model) == {"interest_rates": 1}
    of_tokens = Corpus.from_tokens([["猫", "金利"]])
    assert new_totals(Corpus.from_texts(["銀行の金利"], language="ja"), of_tokens) == {"金利": 1}


def test_a_corpus_of_fields_with_other_steps_is_matched():
    model = Corpus.from_texts({"a": TEXTS, "b": TEXTS}, fields={"a": BOTH, "b": {}})
    new = Corpus.from_texts({"a": ["interest rate"], "b": ["interest"]}, fields=["a", "b"])
    assert new_totals(new, model) == {"a:interest_rates": 1, "b:interest": 1}
    assert find_words("seeds", {"": ["a:Banking"]}, model) == [[model.vocabulary.index("a:banks")]]
    assert find_words("seeds", {"": ["a:gross"]}, model) == [[model.vocabulary.index("a:gross_domestic_product")]]


def test_token_lists_have_stems_and_phrases_and_their_model_reads_text():
    corpus = Corpus.from_tokens([text.lower().replace("-", " ").split() for text in TEXTS], **BOTH)
    assert totals(corpus) == TOTALS
    assert new_totals(["Interest rate; interest, rate"], corpus) == {"interest_rates": 1, "rate": 1}


def test_a_vocabulary_spells_the_stems_and_names_the_phrases():
    corpus = Corpus.from_texts(TEXTS, vocabulary=["banking", "interest_rate", "rates"], **BOTH)
    assert totals(corpus) == {"banking": 3, "interest_rate": 8, "rates": 2}
    assert new_totals(["interest ratings"], corpus) == {"interest_rate": 1}


@pytest.mark.parametrize("read", [list, Corpus.from_texts, lambda texts: Corpus.from_texts(texts, stem=True)])
def test_an_update_adds_each_new_stem_once(result, read):
    updated = p.update(result, read(["zebras zebra banking", "zebras interest rate"]), new_words="add")
    assert updated.vocabulary == (*result.vocabulary, "zebras")
    assert totals(updated.corpus) == {"zebras": 3, "banks": 1, "interest_rates": 1}
    assert new_totals(["zebra"], updated) == {"zebras": 1}


def test_a_fit_resumes_on_the_same_text_read_again(tmp_path):
    def fitted(passes, **how):
        return p.fit(p.LDA(2), Corpus.from_texts(TEXTS, **BOTH), p.Gibbs(passes), starts=1, **how)

    first = fitted(4, checkpoint=tmp_path / "state")
    again = fitted(4, checkpoint=tmp_path / "state", callback=lambda run: pytest.fail("it started afresh"))
    assert again.pipeline == first.pipeline and again.run["filters"] == first.run["filters"]


@pytest.mark.parametrize(
    ("given", "word"),
    [
        ("Banking", "banks"),
        ("interest rate", "interest_rates"),
        ("interest_rate", "interest_rates"),
        ("rates", "rate"),
        ("domestic", "gross_domestic_product"),
        ("rates*", "rate"),
    ],
)
def test_a_seed_word_finds_its_stem_or_its_phrase(corpus, given, word):
    assert find_words("seeds", {"": [given]}, corpus) == [[corpus.vocabulary.index(word)]]


@pytest.mark.parametrize("measure", ["npmi", "c_v"])
def test_coherence_meets_stems_and_phrases(result, corpus, measure):
    shown = p.coherence([["interest_rates", "banks", "w1x"]], corpus, measure)
    assert p.coherence([["interest rate", "banking", "w1x"]], corpus, measure) == shown
    np.testing.assert_array_equal(result.coherence(TEXTS, measure), p.coherence(result.top_words(), corpus, measure))


def test_a_token_that_is_no_string_is_named():
    with pytest.raises(TypeError, match="Tokens must be strings"):
        Corpus.from_tokens([["cats", 3]], **BOTH)
