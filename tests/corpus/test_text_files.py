import csv
import gzip

import pytest

from ppl_lda.corpus import Corpus


@pytest.fixture
def read(tmp_path):
    def write_and_read(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return Corpus.read(tmp_path / name, **options)

    return write_and_read


def bags(corpus):
    return [" ".join(corpus.vocabulary[word] for word in row.indices) for row in corpus.counts]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_each_filled_line_is_a_document(read, end):
    corpus = read("a.txt", end.join(["\ufeffcats\u2028mice", " ", "of the", "café"]))
    assert bags(corpus) == ["cats mice", "", "café"]
    assert corpus.ids.tolist() == [1, 3, 4]


def test_gzip_is_read_and_a_cut_one_is_named(read):
    assert bags(read("a.txt.gz", gzip.compress(b"cats\n"))) == ["cats"]
    with pytest.raises(ValueError, match="a.txt.gz is not a whole gzip file"):
        read("a.txt.gz", gzip.compress(b"cats\n")[:-9])


def test_another_encoding_must_be_named(read):
    content = "机器学习".encode("gb18030")
    with pytest.raises(ValueError, match="a.txt is not utf-8 text.*encoding=.*--encoding"):
        read("a.txt", content)
    assert bags(read("a.txt", content, encoding="gb18030")) == ["学习 机器"]


def test_a_folder_has_a_document_per_file(tmp_path):
    (tmp_path / "sub").mkdir()
    for name, text in {"b.txt": "cats\nmice", "sub/a.TXT": "dogs", ".hidden.txt": "no", "picture.png": "no"}.items():
        (tmp_path / name).write_text(text)
    corpus = Corpus.read(tmp_path)
    assert (bags(corpus), corpus.ids.tolist()) == (["cats mice", "dogs"], ["b.txt", "sub/a.TXT"])
    (tmp_path / "docword.a.txt").touch()
    with pytest.raises(ValueError, match="count file docword.a.txt"):
        Corpus.read(tmp_path)


@pytest.mark.parametrize(
    "content",
    [
        'year,text\n2001,"cats, mice"\n2002,dogs\n',
        '\ufeffyear,text\r\n2001,"cats\r\nmice"\r\n,\r\n\r\n2002,dogs',
        "year;text\n2001;cats, mice\n2002;dogs\n",
        "sep=;\nyear;text\n2001;cats, mice\n2002;dogs\n",
        "year\ttext\n2001\tcats; mice\n2002\tdogs\n",
        'year , Text \n2001, "cats, mice"\n2002, dogs\n',
        "Animal report\n\nyear,text\n2001,cats mice\n2002,dogs\n",
        "Text,\n,\nyear,text\n2001,cats mice\n2002,dogs\n",
        ",year,text,\n,2001,cats mice,\n,2002,dogs\n",
        "year,text\n2001,cats mice\nyear,text\n2002,dogs\n",
        "```csv\nyear,text\n2001,cats mice\n2002,dogs\n```\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(read, content):
    corpus = read("a.csv", content)
    assert bags(corpus) == ["cats mice", "dogs"]
    assert corpus.metadata.to_dict("list") == {"year": [2001, 2002]}


def test_cells_keep_their_meaning(read):
    content = 'code,land,score,body\n007,NA,1.5,None\n\n8,None,NA,"NA\nnull"\n9,UK,2,\n'
    corpus = read("a.csv", content, text_column="body", stopwords=())
    assert bags(corpus) == ["none", "na null", ""]
    assert corpus.metadata.fillna(-1).to_dict("index") == {
        2: {"code": "007", "land": "NA", "score": 1.5},
        4: {"code": "8", "land": "None", "score": -1},
        6: {"code": "9", "land": "UK", "score": 2},
    }


@pytest.mark.parametrize("header", ["text", "Report\ntext"])
def test_the_only_column_may_hold_bare_commas(read, header):
    assert bags(read("a.csv", f"{header}\ncats, mice\ndogs, rats\n")) == ["cats mice", "dogs rats"]


def test_a_lone_name_above_a_grid_may_be_a_title_so_the_user_decides(read):
    content = "body\ncats, mice\ndogs, rats\n"
    with pytest.raises(ValueError, match="text_column=.*line 2 has 'cats', 'mice'.*higher up"):
        read("a.csv", content)
    assert bags(read("a.csv", content, text_column="body")) == ["cats mice", "dogs rats"]
    assert bags(read("a.csv", content + "owls\n")) == ["cats mice", "dogs rats", "owls"]


def test_a_long_cell_leaves_the_csv_module_as_it_was(read):
    limit = csv.field_size_limit()
    assert read("a.csv", "id,text\n1," + "cats " * 50_000).n_tokens == 50_000
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize(
    ("name", "content", "options", "cause"),
    [
        ("a.csv", "id,body\n1,cats\n", {}, "text_column=.*'id', 'body'"),
        ("a.csv", "Report\nid;body\n1;cats\n2;dogs\n", {}, "text_column=.*'id', 'body'"),
        ("a.csv", "kind,body\ntext,cats\n", {}, "'kind', 'body'"),
        ("a.csv", "id,body\n1,cats\n", {"text_column": "words"}, "no column 'words'.*'id', 'body'"),
        ("a.csv", "text,text\ncats,dogs\n", {}, "2 columns named 'text'"),
        ("a.csv", "Cats chase mice\nDogs bark\n", {}, "format='lines'"),
        ("a.csv", "id,text\n1,dogs\n2,cats, mice\n", {}, "line 3: 3 cells"),
        ("a.csv", 'id,text\n1,"cats\n2,dogs\n', {}, "line 2: a quoted cell"),
        ("a.csv", "id,text\n", {}, "no documents"),
        ("a.csv", "", {}, "no documents"),
        ("a.txt", "\n \n", {}, "no documents"),
        ("a.txt", "cats", {"format": "xml"}, "Unknown format"),
        ("a.txt", "cats", {"encoding": "klingon"}, "Unknown encoding"),
        ("a.pdf", "%PDF", {}, "save it as CSV"),
        ("a.txt", "cats".encode("utf-16-le"), {}, "a.txt is not utf-8.*--encoding"),
        ("a.csv", "text\ncats".encode("utf-16"), {}, "a.csv is not utf-8.*--encoding"),
        ("a.jsonl", '{"text": "café"}'.encode("cp1252"), {}, "a.jsonl is not utf-8.*--encoding"),
        ("a.jsonl", '{"text": "cats"}\n\n{"text": "do', {}, "line 3: not JSON"),
        ("a.jsonl", '{"text": "cats"}\n7', {}, "record 2: expected an object"),
        ("a.jsonl", '{"text": ["cats"]}', {}, "document 1.*from_tokens"),
        ("a.jsonl", '{"a": "cats", "b": 1}', {}, "text_column=.*'a', 'b'"),
        ("a.xlsx", "text\ncats", {}, "a.xlsx is not a whole .xlsx"),
        ("a.parquet", "text\ncats", {}, "a.parquet is not a whole Parquet"),
    ],
)
def test_unusable_files_name_the_cause(read, name, content, options, cause):
    with pytest.raises(ValueError, match=cause):
        read(name, content, **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.txt"):
        Corpus.read(tmp_path / "absent.txt")
