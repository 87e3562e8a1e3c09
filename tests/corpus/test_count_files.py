import gzip

import numpy as np
import pytest

from ppl_lda.corpus import Corpus
from ppl_lda.corpus.formats import count_files

WORDS = ["ant", "bee", "cow", "dog"]
COUNTS = [[3, 0, 1, 0], [0, 0, 0, 0], [0, 2, 0, 0]]
LDAC = "2 2:1 0:3\n0\n1 1:2\n"
UCI = "3\n4\n3\n1 1 3\n3 2 2\n1 3 1\n"


@pytest.fixture(params=[1 << 20, 8], ids=["one block", "many blocks"])
def read(request, tmp_path, monkeypatch):
    monkeypatch.setattr(count_files, "_BLOCK_CHARACTERS", request.param)

    def write_and_read(name, text, vocabulary=WORDS, **options):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return Corpus.read(tmp_path / name, vocabulary, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.ldac", LDAC),
        ("A.LDA-C.gz", LDAC),
        ("a.dat", "\ufeff 2\t2:1.0  0:3e0 \r\n0\r\n\r\n3 1:1 3:0 1:1"),
        ("docword.a.txt", UCI),
        ("docword.a.txt.gz", UCI.replace("\n", "\r")),
        ("docword.a.txt", "\ufeff3    \r\n\r\n  4\r\n3   \r\n1\t1\t3.0\r\n\r\n3 2 2\r\n1 3 1"),
    ],
)
def test_count_files_give_canonical_counts(read, name, text):
    corpus = read(name, text)
    assert corpus.counts.toarray().tolist() == COUNTS
    assert (corpus.counts.indices.tolist(), corpus.counts.dtype) == ([0, 2, 1], np.int64)
    assert (corpus.vocabulary, corpus.pipeline) == (tuple(WORDS), None)


def test_ids_are_ldac_line_numbers_and_uci_document_numbers(read):
    assert read("a.ldac", "\n" + LDAC).ids.tolist() == [2, 3, 4]
    assert read("docword.a.txt", UCI).ids.tolist() == [1, 2, 3]


def test_words_come_from_a_file_or_are_numbered(read, tmp_path):
    (tmp_path / "words.txt").write_bytes("\ufeffNA\r\ncafé \r\nnew york\r\n\r\n".encode())
    assert read("a.ldac", LDAC, tmp_path / "words.txt").vocabulary == ("NA", "café", "new york")
    unnamed = read("a.ldac", LDAC, None)
    assert (unnamed.vocabulary, unnamed.named_words) == (("0", "1", "2"), False)


def test_filters_apply_on_request(read):
    corpus = read("a.ldac", LDAC, stopwords=["ant"], min_df=1)
    assert corpus.vocabulary == ("bee", "cow")
    assert corpus.counts.toarray().tolist() == [[0, 1], [0, 0], [2, 0]]
    with pytest.raises(ValueError, match="word file"):
        read("a.ldac", LDAC, None, min_df=1)


@pytest.mark.parametrize(("text", "format"), [(LDAC, "ldac"), (UCI, "uci")])
def test_counts_are_never_read_as_text(read, text, format):
    with pytest.raises(ValueError, match=f"format='{format}'"):
        read("a.txt", text, None)
    assert read("a.txt", text, format=format).counts.toarray().tolist() == COUNTS


@pytest.mark.parametrize("name", ["a.dat", "docword.a.txt"])
def test_text_is_never_read_as_counts(read, name):
    with pytest.raises(ValueError, match="line 1.*format='lines'"):
        read(name, "ant bee\n")
    assert read(name, "ant bee\n", None, format="lines").vocabulary == ("ant", "bee")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("2 0:1", "announces 2 words but lists 1"),
        ("1 0:", "expected LDA-C"),
        ("1 4:1", "word id 4 is not among 0 to 3"),
        ("1 -1:1", "word id -1"),
        ("1 0:-2", "negative"),
        ("1 0:0.5", "fractional"),
        ("1 0:" + "9" * 30, "too large"),
    ],
)
def test_ldac_errors_give_the_line(read, line, cause):
    with pytest.raises(ValueError, match=f"a.ldac, line 5: .*{cause}"):
        read("a.ldac", f"{LDAC}\n{line}\n0\n")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("1 2", "expected 'document word count'"),
        ("1 2 x", "expected 'document word count'"),
        ("4 1 1", "document id 4 is not among 1 to 3"),
        ("1 0 1", "word id 0 is not among 1 to 4"),
        ("1 1.5 1", "word id 1.5"),
        ("1 1 nan", "NaN"),
    ],
)
def test_uci_errors_give_the_line(read, line, cause):
    with pytest.raises(ValueError, match=f"line 8: .*{cause}"):
        read("docword.a.txt", f"{UCI}\n{line}\n")


@pytest.mark.parametrize(
    ("name", "text", "vocabulary", "cause"),
    [
        ("a.ldac", "\n", None, "no documents"),
        ("a.ldac", "0\n0\n", None, "no words"),
        ("a.ldac", "1 99999999999:1\n", None, "line 1: word id 99999999999"),
        ("docword.a", "3\n4\n", None, "cut short"),
        ("docword.a", UCI.removesuffix("1 3 1\n"), None, "announces 3 entries, but 2 follow"),
        ("docword.a", UCI, WORDS[:3], "4 words, but the vocabulary has 3"),
        ("docword.a", "99999999999\n4\n1\n1 1 1\n", None, "line 1: .*too many"),
        ("docword.a", "1\n99999999999\n1\n1 1 1\n", None, "line 2: .*too many"),
    ],
)
def test_wrong_sizes_are_errors_not_allocations(read, name, text, vocabulary, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, text, vocabulary)
