import gzip
import json
import resource
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import mmwrite
from scipy.sparse import csc_matrix, csr_matrix

from ppl_lda import LDA, Corpus, fit, limits
from ppl_lda.corpus import align
from ppl_lda.corpus.formats.files import MANIFEST
from ppl_lda.corpus.store import converted, converting, mapped

COUNTS = np.random.default_rng(0).poisson(0.6, (70, 9)) * (np.arange(70) % 9 != 0)[:, None]
WORDS = list("abcdefghi")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(converting, "_BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr("ppl_lda.corpus.formats.count_files._BLOCK_CHARACTERS", 100)
    for module in (mapped, converting):
        monkeypatch.setattr(module, "PAIRS_AT_ONCE", 40)


@pytest.fixture
def table(texts):
    """Its last rows bring new words, a new label and a gap."""
    rows = range(101)
    return pd.DataFrame(
        {
            "text": [f"{texts[at % 30]} the common {'late' * (at > 90)}" if at != 50 else "" for at in rows],
            "label": ["rare" if at > 95 else "=usual" for at in rows],
            "size": [None if at == 99 else at / 7 for at in rows],
            "day": pd.date_range("2024-01-01", periods=101),
            "code": [f"{at:03}" if at < 98 else f"1{at}" for at in rows],
        }
    )


def assert_converts(path, **options):
    expected, found = Corpus.read(path, **options), Corpus.read(path, into="out", **options)
    for corpus in (found, Corpus.read("out")):
        assert corpus.on_disk and not expected.on_disk and corpus.counts.has_canonical_format
        assert (corpus.vocabulary, corpus.named_words) == (expected.vocabulary, expected.named_words)
        assert corpus.pipeline == expected.pipeline and corpus.counts.shape == expected.counts.shape
        assert corpus.counts.dtype == np.int64 and not (corpus.counts != expected.counts).nnz
        assert corpus.ids.equals(expected.ids) and corpus.ids.names == expected.ids.names
        assert corpus.metadata.to_csv() == expected.metadata.to_csv()
        assert [kind.kind for kind in corpus.metadata.dtypes] == [kind.kind for kind in expected.metadata.dtypes]
    assert not list(Path().glob(".*"))
    return found


WRITERS = {
    "t.csv": lambda table, path: table.to_csv(path, index=False),
    "t.tsv.gz": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "t.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True, date_format="iso"),
    "t.json": lambda table, path: table.to_json(path, orient="records", date_format="iso", indent=1),
    "t.xlsx": lambda table, path: table.to_excel(path, index=False),
    "t.parquet": lambda table, path: table.set_axis(pd.RangeIndex(5, 207, 2, name="n")).to_parquet(path),
    "named.parquet": lambda table, path: table.set_index("code").to_parquet(path),
    "pairs.parquet": lambda table, path: table.set_index(["label", "code"]).to_parquet(path),
    "t.txt": lambda table, path: Path(path).write_text("\n".join(table["text"]), "utf-8"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_converted_text_equals_the_text_as_read(table, name):
    WRITERS[name](table, name)
    assert "common" not in assert_converts(name).vocabulary


def test_a_folder_of_texts_keeps_its_names(table):
    Path("texts").mkdir()
    for at, text in enumerate(table["text"]):
        Path("texts", f"文{at}.txt").write_text(text, "utf-8")
    assert assert_converts("texts").ids[0] == "文0.txt"


def test_a_table_s_title_and_margins_are_left_out_and_no_other_row(table):
    table.loc[[29, 30, 59, 60], ["text", "label"]] = "", "Total"
    header, *rows = table.to_csv(index=False, sep=";").splitlines()
    lines = ["```csv", "A title", "", header, ";;metres;;", *rows[:40], header, *rows[40:], ";Total;7;;", "```", ""]
    Path("t.csv").write_text("\n".join(lines), "utf-8")
    with pytest.warns(UserWarning, match="units or totals"):
        assert len(assert_converts("t.csv")) == 101


@pytest.mark.parametrize(
    "options",
    [{"min_df": 12, "stopwords": ["cat"]}, {"vocabulary": ["late", "cat", "absent"]}, {"keep_whole": ["the common"]}],
)
def test_the_options_for_text_apply(table, options):
    table.to_csv("t.csv", index=False)
    assert_converts("t.csv", **options)


@pytest.mark.parametrize("name", ["c.ldac", "c.uci", "c.mm", "by-column.mtx", "symmetric.mtx"])
@pytest.mark.parametrize("options", [{}, {"vocabulary": WORDS}, {"vocabulary": WORDS, "stopwords": ["b"]}])
def test_converted_counts_equal_the_counts_as_read(name, options):
    if name.startswith("c."):
        Corpus.from_counts(COUNTS).write(name)
    else:
        mmwrite(name, csc_matrix(COUNTS if name == "by-column.mtx" else COUNTS.T @ COUNTS))
    assert_converts(name, **options)


@settings(max_examples=30)
@given(st.lists(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), max_size=12), max_size=25))
def test_any_ldac_file_converts_with_its_repeats_and_zeros(documents):
    lines = [" ".join([str(len(pairs)), *(f"{word}:{n}" for word, n in pairs)]) for pairs in [*documents, [(1, 1)]]]
    Path("any.ldac").write_text("\n".join(lines))
    assert_converts("any.ldac")


@pytest.mark.parametrize("most", [0, 100])
def test_indices_widen_when_32_bits_cannot_count_the_pairs(monkeypatch, most):
    monkeypatch.setattr(mapped, "_MOST_NARROW_PAIRS", most)
    Corpus.from_counts(COUNTS).write("c.ldac")
    corpus = assert_converts("c.ldac")
    assert corpus.counts.indices.dtype == corpus.counts.indptr.dtype == np.int64
    assert corpus.batch([3, 1]).count.sum() == COUNTS[[1, 3]].sum()


def test_another_model_finds_the_words_that_the_filters_dropped(table):
    table.to_csv("t.csv", index=False)
    (found, unknown), (expected, expected_unknown) = (
        align(Corpus.read("t.csv", **how), ["common", "cat", "absent"], None) for how in ({"into": "out"}, {})
    )
    assert found.on_disk and found.counts[:, 0].sum() == 100 and unknown == expected_unknown
    assert not (found.counts != expected.counts).nnz
    assert not align(Corpus.read("out"), ["absent"], None)[0].n_tokens


def test_a_column_may_first_appear_late(table):
    lines = [json.dumps({"text": text} | ({"year": at} if at > 95 else {})) for at, text in enumerate(table["text"])]
    Path("t.jsonl").write_text("\n".join(lines))
    assert assert_converts("t.jsonl").metadata["year"].count() == 5
    assert Corpus.read("t.jsonl", into="out", columns=["year"]).metadata["year"].count() == 5
    with pytest.raises(ValueError, match="no column 'absent'"):
        Corpus.read("t.jsonl", into="out", columns=["absent"])


@pytest.mark.parametrize(("header", "kept"), [("text,,", ["column 2"]), ("text,,b,b,", ["column 2", "b", "b"])])
def test_a_column_with_no_name_is_kept_if_any_row_fills_it(table, header, kept):
    rows = [f"{text},{'note' * (at == 90)}" + "," * (header.count(",") - 1) for at, text in enumerate(table["text"])]
    Path("t.csv").write_text("\n".join([header, *rows]), "utf-8")
    assert assert_converts("t.csv").metadata.columns.tolist() == kept


@pytest.mark.parametrize("gap", [0, 50, 100])
@pytest.mark.parametrize("columns", [None, []])
def test_a_gap_among_whole_number_ids_moves_no_other_id(table, gap, columns):
    ids = [None if at == gap else 3 * at for at in range(101)]
    table.set_axis(pd.Index(ids, dtype="Int64")).to_parquet("t.parquet")
    found = Corpus.read("t.parquet", into="out", columns=columns).ids
    assert [None if pd.isna(id) else id for id in found] == ids


def test_categories_keep_their_order_and_do_not_become_numbers(table):
    table.assign(region=pd.Categorical(["20", "10"] * 50 + [None], ["20", "10"])).to_parquet("t.parquet")
    assert assert_converts("t.parquet").metadata["region"].cat.categories.tolist() == ["20", "10"]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "named.parquet"])
def test_columns_choose_what_is_loaded_and_the_folder_keeps_all(table, name):
    WRITERS[name](table.astype({"label": "category"}), name)
    expected = Corpus.read(name).metadata
    assert Corpus.read(name, into="out", columns=[]).metadata.shape == (101, 0)
    assert Corpus.read("out").metadata.to_csv() == expected.to_csv()
    for asked, found in ((["Size"], ["size"]), ("label", ["label"]), (["day", "label"], ["label", "day"]), ([], [])):
        assert Corpus.read("out", columns=asked).metadata.to_csv() == expected[found].to_csv()
    with pytest.raises(ValueError, match="no column 'absent'. Its columns are 'label', 'size'"):
        Corpus.read("out", columns=["absent"])
    with pytest.raises(ValueError, match="is not one"):
        Corpus.read(name, columns=["size"])


def test_a_column_that_is_not_loaded_takes_no_memory(table):
    """Its cells take 10 MB, in some thirty blocks."""
    pd.concat([table] * 10).assign(page="x" * 10_000).to_csv("t.csv", index=False)
    Corpus.read("t.csv", into="out")
    tracemalloc.start()
    try:
        assert Corpus.read("out", columns=["size"]).metadata["size"].count() == 1000
        assert tracemalloc.get_traced_memory()[1] < 4_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.txt", "t.parquet", "t.tsv.gz"])
def test_a_file_too_large_to_read_converts(table, monkeypatch, name):
    WRITERS[name](table, name)
    monkeypatch.setattr(limits, "memory", lambda: 4000)
    with pytest.raises(ValueError, match="ppl-lda convert"):
        Corpus.read(name)
    assert len(Corpus.read(name, into="out")) >= 100


@pytest.fixture
def folder(table):
    table.to_csv("t.csv", index=False)
    Corpus.read("t.csv", into="out")
    return Path("out")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("late.ldac", "1 0:1\n" * 200 + "2 0:1\n", "line 201"),
        ("short.uci", "2\n2\n3\n1 1 1\n", "announces 3 entries"),
        ("empty.txt", "\n", "no documents"),
        ("empty.ldac", "", "no documents"),
        ("none.ldac", "0\n0\n", "no words"),
        ("blank.csv", "text,n\n,1\n", "every text is empty"),
        ("stop.txt", "the and\n", "stop word"),
        ("cut.txt.gz", gzip.compress(b"cats chase mice\n" * 999, mtime=0)[:-9], "not a whole gzip"),
    ],
    ids=lambda value: ascii(value)[:16],
)
def test_a_fault_in_the_file_leaves_the_earlier_folder_whole(folder, name, content, message):
    before = contents(folder)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(ValueError, match=message):
        Corpus.read(name, into=folder)
    assert contents(folder) == before and not list(Path().glob(".*"))


def test_a_full_disk_is_named_and_leaves_nothing(folder):
    limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limit[1]))
    try:
        with pytest.raises(OSError, match="too large.*'new'"):
            Corpus.read("t.csv", into="new")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limit)
    assert sorted(path.name for path in Path().iterdir()) == ["out", "t.csv"]


def test_nothing_else_is_overwritten(folder):
    (folder / "model.lda").write_text("mine")
    for out in (folder, "t.csv", "."):
        with pytest.raises(FileExistsError, match="holds something else"):
            Corpus.read("t.csv", into=out)
    assert len(Corpus.read(folder)) == 101


@pytest.mark.parametrize("name", [MANIFEST, *converted.FILES])
@pytest.mark.parametrize("damage", ["missing", "cut", "changed"])
def test_any_damage_is_noticed(folder, name, damage):
    content = bytearray((folder / name).read_bytes())
    content[len(content) // 2] ^= 1
    (folder / name).unlink()
    if damage != "missing":
        (folder / name).write_bytes(content[: len(content) // 3] if damage == "cut" else content)
    with pytest.raises(ValueError, match="out is (damaged|a converted corpus that lacks)"):
        Corpus.read(folder)


def test_a_word_past_the_vocabulary_is_refused_whatever_the_checksum(folder):
    corpus = Corpus.read(folder)
    corpus.vocabulary = corpus.vocabulary[:-1]
    converted.write_manifest(folder, converted.facts_of(vars(corpus)))
    with pytest.raises(ValueError, match="no count matrix"):
        Corpus.read(folder)


def test_a_later_version_asks_for_an_upgrade(folder):
    (folder / MANIFEST).write_text(json.dumps(json.loads((folder / MANIFEST).read_text()) | {"version": 99}))
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        Corpus.read(folder)


@pytest.mark.parametrize(
    "options", [{"min_df": 2}, {"stopwords": ["cat"]}, {"vocabulary": ["cat"]}, {"into": "again"}, {"text_rules": 1}]
)
def test_its_words_cannot_be_chosen_again(folder, options):
    with pytest.raises(ValueError, match="already converted"):
        Corpus.read(folder, **options)


@pytest.mark.parametrize(("version", "tokens"), [(1, ["cats"]), (2, ["cats", "co2"]), (3, ["cats", "co2"])])
def test_a_folder_of_each_version_opens_with_its_own_text_rules(version, tokens):
    corpus = Corpus.read(shutil.copytree(Path(__file__).with_name(f"version-{version}.corpus"), "moved"))
    assert json.loads(Path("moved", MANIFEST).read_text())["version"] == version
    assert corpus.vocabulary == ("banks", "cats", "mice") and corpus.ids.tolist() == [2, 3, 4]
    assert not (corpus.counts != csr_matrix([[0, 2, 1], [0, 0, 0], [1, 0, 0]])).nnz
    assert corpus.metadata["year"].tolist() == [2020, 2021, 2022] and corpus.pipeline.tokens("The CATS CO2") == tokens
    assert align(corpus, ["the"], None)[0].n_tokens == 2


@pytest.mark.parametrize("text_rules", [1, 2])
def test_a_new_folder_is_of_version_3_and_keeps_its_text_rules(table, text_rules):
    table.to_csv("t.csv", index=False)
    assert assert_converts("t.csv", text_rules=text_rules).pipeline.text_rules == text_rules
    assert json.loads(Path("out", MANIFEST).read_text())["version"] == 3


def test_a_folder_of_version_2_does_not_claim_that_nothing_was_removed():
    corpus = Corpus.read(Path(__file__).with_name("version-2.corpus"))
    with pytest.warns(UserWarning, match="not recorded"):
        corpus.filter_summary()
    assert "does not record the filters" in str(fit(LDA(2), corpus, starts=1).methods())


def test_a_folder_of_version_3_keeps_its_stems_and_its_summary():
    corpus = Corpus.read(Path(__file__).with_name("version-3.corpus"))
    assert corpus.pipeline.tokens("A cat is banking") == ["cats", "banks"]
    assert corpus.filter_summary()["step"].tolist() == ["read", "stop words", "stems", "phrases"]


def test_the_corpus_that_is_returned_keeps_a_tokenizer(table):
    table.to_csv("t.csv", index=False)
    assert Corpus.read("t.csv", into="out", tokenizer=str.split).pipeline.split("A b") == ["A", "b"]
