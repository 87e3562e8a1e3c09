"""Documents cut into segments, whose counts add up to the documents' own."""

import json

import numpy as np
import pandas as pd
import pytest

from ppl_lda import Corpus
from ppl_lda.corpus import Pipeline, align, read_aligned
from ppl_lda.corpus.halves import halve, halve_segments
from tests import oracles

NESTED = [[["a", "b", "a"], [], ["b"]], [], [["c"], ["a", "c"]]]
CORPUS = Corpus.from_tokens(NESTED, segments="given")


def words(corpus):
    """Each document's segments, each as its sorted tokens."""
    segments = corpus.segments
    assert not (segments.by_document() != corpus.counts).nnz
    texts = [" ".join(np.repeat(corpus.vocabulary, row)) for row in segments.counts.toarray()]
    return [texts[start:end] for start, end in zip(segments.starts, segments.starts[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('Cats purr. "Dogs bark!" Cows moo? Yes', ["cats purr", "bark dogs", "cows moo", "yes"]),
        ("cats isn't. dr . smith met J. Doe, e.g. at 3.5 pm . end", ["cats isn", "at doe dr met pm smith", "end"]),
        ("Cats\npurr\r\n\r\nDogs", ["cats purr", "dogs"]),
        ("足球比赛。“银行利率！”教练?球员", ["比赛 足球", "银行利率", "教练", "球员"]),
        ('Cats <a title="one. two">purr</a>. Yahoo! Mail works. End', ["cats purr", "works yahoo! mail", "end"]),
    ],
)
def test_sentences_change_no_document_s_counts(text, expected):
    options = {"stopwords": (), "keep_whole": ["Yahoo! Mail", "足球"]}
    corpus = Corpus.from_texts([text], segments="sentences", **options)
    plain = Corpus.from_texts([text], **options)
    assert words(corpus) == [expected]
    assert corpus.vocabulary == plain.vocabulary and not (corpus.counts != plain.counts).nnz


def test_selections_keep_their_own_segments():
    assert words(CORPUS) == [["a a b", "b"], [], ["c", "a c"]]
    assert words(CORPUS[[2, 2, 1, 0]]) == [["c", "a c"], ["c", "a c"], [], ["a a b", "b"]]
    assert all(words(part) == [words(CORPUS)[id] for id in part.ids] for part in CORPUS.split(0.3))


def test_a_batch_is_sorted_by_document_segment_and_word():
    batch = CORPUS.batch(distinct=True)
    assert batch.segment_document.tolist() == [0, 0, 2, 2] and batch.pairs.starts.tolist() == [0, 3, 3, 6]
    columns = [batch.document, batch.segment, batch.word, batch.count]
    assert [own.tolist() for own in columns] == [
        [0, 0, 0, 2, 2, 2],
        [0, 0, 1, 2, 3, 3],
        [0, 1, 1, 2, 0, 2],
        [2, 1, 1, 1, 1, 1],
    ]
    assert CORPUS.batch().pairs.segments.starts.tolist() == [0, 3, 4, 5, 7]


def test_new_documents_are_cut_as_the_model_s_were():
    trained = Corpus.from_texts(["cats purr\ndogs bark"], segments="lines")
    pipeline = Pipeline.from_json(json.loads(json.dumps(trained.pipeline.to_json())))
    filtered = Corpus.from_texts(["Cats. Dogs\ncows\npurr"], segments="lines", stopwords=["purr"])
    for documents in (["Cats. Dogs\ncows\npurr"], [[["cats", "dogs"], ["cows"], ["purr"]]], filtered):
        found, n_unknown = align(documents, trained.vocabulary, pipeline)
        assert (words(found), n_unknown) == ([["cats dogs", "purr"]], 1)


def test_files_may_hold_lists_of_lists(tmp_path):
    table = pd.DataFrame({"text": NESTED})
    table.to_csv(tmp_path / "a.csv")
    table.to_parquet(tmp_path / "a.parquet")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, NESTED)))
    for path in tmp_path.iterdir():
        assert words(Corpus.read(path, pretokenized=True, segments="given")) == words(CORPUS)
        assert words(read_aligned(path, CORPUS.vocabulary, CORPUS.pipeline, pretokenized=True)[0]) == words(CORPUS)


def test_each_field_is_cut_on_its_own():
    columns = {"text": ["Cats purr. The end", "Dogs"], "tags": [["x", "y"], ["x"]]}
    corpus = Corpus.from_texts(columns, fields={"text": {}, "tags": {"pretokenized": True}}, segments="sentences")
    expected = [["text:cats text:purr", "text:end", "tags:x tags:y"], ["text:dogs", "tags:x"]]
    assert words(corpus) == words(align(columns, corpus.vocabulary, corpus.pipeline)[0]) == expected


def test_halving_segments_observes_the_same_tokens_and_favours_no_segment():
    lists = [[["a"] * 3 + ["b"] * n, ["a", "b"]] for n in range(200)]
    corpus = Corpus.from_tokens(lists, segments="given")
    observed, held_out = halve(corpus.counts)
    seen, unseen = halve_segments(corpus.segments, observed)
    assert not (seen.by_document() != observed).nnz and not (unseen.by_document() != held_out).nnz
    assert len(seen) == len(unseen) == 400 and unseen.counts.min() == 0
    assert oracles.binomial_p_value(seen.counts[1::2].sum(), 400, 0.5) > oracles.FALSE_ALARM


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Corpus.from_texts(["cats"], segments=True), "segments must be one of 'sentences'"),
        (lambda: Corpus.from_texts(["cats"], segments="given"), "is for lists of lists"),
        (lambda: Corpus.from_tokens([["cats"]], segments="sentences"), "no text to cut"),
        (lambda: Corpus.from_tokens([["cats"]], segments="given"), "Document 0 holds 'cats'"),
        (lambda: Corpus.from_tokens(NESTED), "pass segments='given'"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises((TypeError, ValueError), match=message):
        mistake()
