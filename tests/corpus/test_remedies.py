"""For each message that names a remedy: the mistake gets that message, and the remedy then succeeds, unwarned."""

import json
import shutil
import warnings
from pathlib import Path

import pandas as pd
import pytest

from ppl_lda import Corpus
from ppl_lda.corpus import Pipeline, align, read_aligned
from ppl_lda.corpus.alignment import unknown_words
from ppl_lda.corpus.formats.files import MANIFEST, read_word_groups
from tests.cli.conftest import cli as cli

WORDS = ("cats", "dogs")
COUNTS = [[1, 0], [0, 1]]
TABLE = pd.DataFrame(COUNTS, columns=WORDS)
SHUFFLED = pd.Series(WORDS, [1, 0])
YEARS = pd.DataFrame({"year": [2020, 2021]})
UCI = "2\n2\n2\n1 1 1\n2 2 1\n"
MARKET = "%%MatrixMarket matrix {} real general\n"


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, list):
        pd.DataFrame(content).to_excel(name, header=False, index=False)
    else:
        Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def complaint(mistake):
    """The error, or the first warning."""
    with pytest.raises((ValueError, TypeError, OSError, UserWarning)) as caught:
        mistake()
    return str(caught.value)


@pytest.fixture(autouse=True)
def warnings_are_errors(cli):
    write("words.txt", "cats\ndogs")
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


def flags(options):
    def flag(name, value):
        switches = {"header": "--no-header", "pretokenized": "--pretokenized"}
        return switches.get(name) or f"--{name.replace('_', '-')} {value}"

    return " ".join(flag(*option) for option in options.items())


def assert_reads(cli, name, options):
    """As two documents, of cats and of dogs, in Python and on the command line."""
    corpus = Corpus.read(name, **options)
    assert corpus.counts[:, [corpus.vocabulary.index(word) for word in WORDS]].toarray().tolist() == COUNTS
    status, _, err = cli(f"convert {name} --out out {flags(options)}")
    assert status == 0 and "Warning" not in err
    assert Corpus.read("out").vocabulary == corpus.vocabulary


def assert_complains(cli, name, options, advice):
    assert advice in complaint(lambda: Corpus.read(name, **options))
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        assert advice in cli(f"convert {name} --out out {flags(options)}")[2]


NO_HEADER = {"header": False, "text_column": 1}
NAMED = {"vocabulary": "words.txt"}
TOKENS = {"pretokenized": True}

# A file, the options that are wrong for it, the advice, and the options that follow it.
OTHER_OPTIONS = [
    ("a.txt", "cats\ndogs".encode("utf-16"), {}, "encoding= (--encoding)", {"encoding": "utf-16"}),
    ("a.txt", b"cats \x81\ndogs", {"encoding": "cp1252"}, "latin-1", {"encoding": "latin-1"}),
    ("a.txt", "cats\ndogs", {"encoding": "klingon"}, "such as utf-8", {"encoding": "utf-8"}),
    ("a.txt", "cats\ndogs", {"format": "xml"}, "Choose one of lines", {"format": "lines"}),
    ("a.txt", "1 0:1\n1 1:1", NAMED, "format='ldac' (--format)", NAMED | {"format": "ldac"}),
    ("a.txt", UCI, NAMED, "format='uci' (--format)", NAMED | {"format": "uci"}),
    ("a.dat", "cats\ndogs", {}, "format='lines' (--format)", {"format": "lines"}),
    ("a.uci", "cats\ndogs", {}, "format='lines' (--format)", {"format": "lines"}),
    ("a.uci", UCI, {"min_df": 1}, "vocabulary= (--vocabulary)", NAMED | {"min_df": 1}),
    ("a.uci", UCI, NAMED | {"keep_whole": "words.txt"}, "Leave out tokenizer, keep_whole", NAMED),
    ("a.csv", "n,body\n1,cats\n2,dogs", {}, "text_column= (--text-column)", {"text_column": "body"}),
    ("a.csv", "body\ncats, mice\ndogs, rats", {}, "If the header is higher up", {"text_column": "body"}),
    ("a.csv", "Why?\ncats\ndogs", {}, "Name the column with text_column=", {"text_column": "Why?"}),
    ("a.csv", "The cats purr.\ndogs", {}, "format='lines' (--format)", {"format": "lines"}),
    ("a.xlsx", [["The cats purr."], ["dogs"]], {}, "header=False (--no-header)", {"header": False}),
    ("a.csv", "1,cats\n2,dogs", {}, "header=False (--no-header)", NO_HEADER),
    ("a.csv", "x,cats\ny,dogs", {"text_column": "1"}, "header=False (--no-header)", NO_HEADER),
    ("a.csv", "x,cats\ny,dogs", {"header": False}, "a number from 0 to 1", NO_HEADER),
    ("a.csv", "so, cats\nso, so, dogs", {"header": False, "text_column": 0}, "format='lines'", {"format": "lines"}),
    ("a.tsv", 'id\ttext\n1\t"cats\n2\tdogs 15"', {}, "format='plain-tsv' (--format)", {"format": "plain-tsv"}),
    ("a.tsv", 'text\tn\n"cats\t1\ndogs', {}, "format='plain-tsv' (--format)", {"format": "plain-tsv"}),
    ("a.jsonl", '{"a": "cats", "n": 1}\n{"a": "dogs"}', {}, "text_column= (--text-column)", {"text_column": "a"}),
    ("a.jsonl", '{"text": ["cats"]}\n{"text": ["dogs"]}', {}, "pretokenized=True (--pretokenized)", TOKENS),
    ("a.json", '[["cats"], ["dogs"]]', {}, "pretokenized=True (--pretokenized)", TOKENS),
    ("a.jsonl", '["cats"]\n["dogs"]', {}, "pretokenized=True (--pretokenized)", TOKENS),
    ("a.csv", "text\n['cats']\n['dogs']", {}, "pretokenized=True (--pretokenized)", TOKENS),
    ("a.csv", "text\ncats\ndogs", TOKENS, "leave out pretokenized=True", {}),
    ("a.txt", "['cats']\n['dogs']", TOKENS | {"text_rules": 1}, "text_rules (--text-rules)", TOKENS),
]

# A file, its options, the advice, and the file that follows it.
OTHER_FILES = [
    ("a.txt", "cats\ndogs é".encode("cp1252"), {}, "Save it as UTF-8", "a.txt", "cats\ndogs é"),
    ("a.ods", "PK", {}, "save it as CSV or .xlsx", "a.xlsx", [["text"], ["cats"], ["dogs"]]),
    ("a.xls", "old", {}, "Save it as one, or as CSV", "a.csv", "text\ncats\ndogs"),
    ("a.csv", "text,text\ncats,x\ndogs,y", {}, "Rename all but one", "a.csv", "text,b\ncats,x\ndogs,y"),
    ("a.csv", "n,text\n1,cats\n2,so, dogs", {}, "Put quotes around", "a.csv", 'n,text\n1,cats\n2,"so, dogs"'),
    ("a.csv", 'n,text\n1,"cats\n2,dogs', {}, 'inside it as ""', "a.csv", 'n,text\n1,"""cats"\n2,dogs'),
    ("a.csv", 'n,text\n1,"cats\n2,dogs"', {}, 'inside it as ""', "a.csv", 'n,text\n1,"""cats"\n2,"dogs"""'),
    (
        "a.tsv",
        "n\ttext\n1\tcats\n2\tso\tdogs",
        {"format": "plain-tsv"},
        "Take the tabs out",
        "a.tsv",
        "n\ttext\n1\tcats\n2\tso dogs",
    ),
    ("a.csv", "1,cats,x\n2,dogs", NO_HEADER, "give every row all its cells", "a.csv", "1,cats,x\n2,dogs,"),
    ("a.csv", "Report,\n1,cats\n2,dogs", NO_HEADER, "If it is a title, delete it", "a.csv", "1,cats\n2,dogs"),
    ("a.jsonl", '{"text":\n"cats"}', {}, "one whole object", "a.jsonl", '{"text": "cats"}\n{"text": "dogs"}'),
    (
        "a.mm",
        MARKET.format("array"),
        NAMED,
        "Save a sparse matrix",
        "a.mm",
        MARKET.format("coordinate") + "2 2 2\n1 1 1\n2 2 1",
    ),
    ("a.uci", "2\n1\n1\n1 1 1", NAMED, "put 2 there", "a.uci", UCI),
]


@pytest.mark.parametrize(("name", "content", "wrong", "advice", "right"), OTHER_OPTIONS)
def test_the_advised_options_read_the_file(cli, name, content, wrong, advice, right):
    assert_complains(cli, write(name, content), wrong, advice)
    assert_reads(cli, name, right)


@pytest.mark.parametrize(("name", "content", "options", "advice", "new_name", "new_content"), OTHER_FILES)
def test_the_file_reads_once_it_is_mended_as_advised(cli, name, content, options, advice, new_name, new_content):
    assert_complains(cli, write(name, content), options, advice)
    assert_reads(cli, write(new_name, new_content), options)


@pytest.mark.parametrize("words", [["銀行", "が", "金利", "を", "上げる"], ["ฉัน", "ชอบ", "แมว"]])
def test_a_script_without_spaces_has_a_remedy_on_the_command_line(cli, words):
    assert_complains(cli, write("raw.txt", "".join(words)), {}, "pass --pretokenized")
    write("cut.txt", json.dumps(words, ensure_ascii=False))
    status, _, err = cli("convert cut.txt --out cut --pretokenized")
    assert status == 0 and "Warning" not in err
    assert set(Corpus.read("cut").vocabulary) == set(words)


def folder(files):
    shutil.rmtree("mail", ignore_errors=True)
    for name, content in files.items():
        write(f"mail/{name}", content)
    return Corpus.read("mail")


def converted(without=None):
    Corpus.read("words.txt", into="out")
    if without:
        Path("out", without).unlink()
    return Corpus.read("out")


def written(name, **options):
    Corpus.from_counts(COUNTS, WORDS).write(name, **options)
    return Corpus.read(name, WORDS, format="uci")


def joined(metadata):
    return Corpus.from_texts(SHUFFLED, metadata=metadata)


def aligned(documents, pipeline=None):
    return align(documents, WORDS, pipeline)[0]


def seeds(content):
    return Corpus.from_tokens(read_word_groups(write("seeds.txt", content)).values())


# The advice, a call that gets it, and one that follows it.
OTHER_CALLS = [
    ("Write [text]", lambda: Corpus.from_texts("cats"), lambda: Corpus.from_texts(["cats", "dogs"])),
    ("Corpus.read(path)", lambda: Corpus.from_texts(Path("words.txt")), lambda: Corpus.read(Path("words.txt"))),
    ("one column of a table", lambda: Corpus.from_texts(SHUFFLED.to_frame()), lambda: Corpus.from_texts(SHUFFLED)),
    ('Write ""', lambda: Corpus.from_texts([*WORDS, None]), lambda: Corpus.from_texts([*WORDS, ""])[:2]),
    ("Corpus.from_tokens", lambda: Corpus.from_texts([["cats"]]), lambda: Corpus.from_tokens([["cats"], ["dogs"]])),
    ("Corpus.from_texts", lambda: Corpus.from_tokens(WORDS), lambda: Corpus.from_texts(WORDS)),
    ("Corpus.from_counts", lambda: Corpus.from_tokens(COUNTS), lambda: Corpus.from_counts(COUNTS)),
    ("Corpus.from_texts", lambda: Corpus.from_counts(list(WORDS)), lambda: Corpus.from_texts(list(WORDS))),
    ("Write 0", lambda: Corpus.from_counts(TABLE[TABLE > 0]), lambda: Corpus.from_counts(TABLE[TABLE > 0].fillna(0))),
    ("raw integer counts", lambda: Corpus.from_counts(TABLE / 2), lambda: Corpus.from_counts(TABLE)),
    ("number of times", lambda: Corpus.from_counts(-TABLE), lambda: Corpus.from_counts(TABLE)),
    (
        "make it the index",
        lambda: Corpus.from_counts(TABLE.assign(id=["a", "b"])),
        lambda: Corpus.from_counts(TABLE.assign(id=["a", "b"]).set_index("id")),
    ),
    (
        "Corpus.from_dataframe",
        lambda: aligned(YEARS.assign(text=WORDS)),
        lambda: aligned(Corpus.from_dataframe(YEARS.assign(text=WORDS))),
    ),
    (
        "pretokenized=True",
        lambda: Corpus.from_dataframe(YEARS.assign(text=["['cats']", "['dogs']"])),
        lambda: Corpus.from_dataframe(YEARS.assign(text=["['cats']", "['dogs']"]), pretokenized=True),
    ),
    (
        "a file or a list of words",
        lambda: Corpus.from_texts(WORDS, stopwords="english"),
        lambda: Corpus.from_texts(WORDS, stopwords=["english"]),
    ),
    ("its own word", lambda: Corpus.from_counts(COUNTS, ["a", "a"]), lambda: Corpus.from_counts(COUNTS, ["a", "b"])),
    ("in column order", lambda: Corpus.from_counts(COUNTS, set(WORDS)), lambda: Corpus.from_counts(COUNTS, WORDS)),
    ("one row for each", lambda: joined({"year": [1]}), lambda: joined({"year": [1, 2]})),
    ("metadata.reindex(ids)", lambda: joined(YEARS), lambda: joined(YEARS.reindex(SHUFFLED.index))),
    ("metadata.set_axis(ids)", lambda: joined(YEARS), lambda: joined(YEARS.set_axis(SHUFFLED.index))),
    (
        "one row for each",
        lambda: joined(None).with_metadata(write("m.csv", "id\n1")),
        lambda: joined(None).with_metadata(write("m.csv", "id\n1\n2")),
    ),
    (
        "pass header=False",
        lambda: Corpus.read(write("a.csv", "x,cats\ny,dogs"), text_column=1),
        lambda: Corpus.read("a.csv", text_column=1, header=False),
    ),
    (
        "give it a header row",
        lambda: Corpus.read(write("a.csv", "a;b,cats\nc;d,dogs"), **NO_HEADER),
        lambda: Corpus.read(write("a.csv", "label,text\na;b,cats\nc;d,dogs")),
    ),
    (
        "to read it as text, format='lines'",
        lambda: Corpus.read(write("a.txt", "1\n2"), tokenizer=str.split),
        lambda: Corpus.read("a.txt", tokenizer=str.split, format="lines"),
    ),
    ("Pass one as format=", lambda: written("counts"), lambda: written("counts", format="uci")),
    ("Give that file's path", lambda: folder({"a.uci": UCI}), lambda: Corpus.read("mail/a.uci")),
    ("ends in .txt", lambda: folder({"a.log": "cats"}), lambda: folder({"a.txt": "cats", "b.txt": "dogs"})),
    (
        "move the others out",
        lambda: folder({"README.md": "mail", "a/1": "cats", "a/2": "dogs"}),
        lambda: folder({"a/1": "cats", "a/2": "dogs"}),
    ),
    ("convert it again", lambda: converted(without=MANIFEST), converted),
    ("convert it again", lambda: converted(without="kept.words"), converted),
    ("Use the model's columns", lambda: aligned([[1], [1]]), lambda: aligned(COUNTS)),
    (
        "give both corpora a vocabulary",
        lambda: aligned(Corpus.from_counts([[1, 0, 5], [0, 1, 5]])),
        lambda: aligned(Corpus.from_counts([[1, 0, 5], [0, 1, 5]], [*WORDS, "owls"])),
    ),
    (
        "Pass a count matrix",
        lambda: align(WORDS, ["0", "1"], None, named_words=False),
        lambda: align(COUNTS, ["0", "1"], None, named_words=False)[0],
    ),
    (
        "new documents have a vocabulary",
        lambda: unknown_words(Corpus.from_counts(COUNTS), ["owls"], None, True),
        lambda: Corpus.from_texts(unknown_words(Corpus.from_counts(COUNTS, WORDS), ["owls"], None, True)),
    ),
    (
        "text_rules=1 (--text-rules)",
        lambda: aligned(Corpus.from_texts(WORDS), Pipeline(text_rules=1)),
        lambda: aligned(Corpus.from_texts(WORDS, text_rules=1), Pipeline(text_rules=1)),
    ),
    (
        "Leave out the vocabulary",
        lambda: read_aligned("words.txt", WORDS, None, word_file="words.txt"),
        lambda: read_aligned("words.txt", WORDS, None)[0],
    ),
    ("'name: word word'", lambda: seeds("pets:"), lambda: seeds("a: cats\nb: dogs")),
]


@pytest.mark.parametrize(("advice", "mistake", "remedy"), OTHER_CALLS, ids=[case[0] for case in OTHER_CALLS])
def test_the_advised_call_succeeds(advice, mistake, remedy):
    assert advice in complaint(mistake)
    assert remedy().counts.toarray().tolist() == COUNTS


FIT = "fit texts.csv --text-column body --passes 1"


@pytest.mark.parametrize(
    ("mistake", "advice", "remedy"),
    [
        (FIT, "such as -k 20", f"{FIT} -k 20"),
        (f"{FIT} -k 2 --model dmr", "needs --formula", f"{FIT} -k 2 --model dmr --formula n"),
        (f"{FIT} -k 2 --model seeded", "needs --seed-words", f"{FIT} -k 2 --model seeded --seed-words seeds.txt"),
        (f"{FIT} -k 2 --model labeled --column n", "The labels set -k", f"{FIT} --model labeled --column n"),
        ("select-k texts.txt --grid 1-2", "such as 5,10,20", "select-k texts.txt --grid 1,2 --seeds 1"),
    ],
)
def test_the_advised_command_succeeds(cli, mistake, advice, remedy):
    write("seeds.txt", "pets: cat")
    warnings.simplefilter("ignore", UserWarning)
    assert advice in cli(mistake)[2]
    assert cli(remedy)[0] == 0
