from pathlib import Path

import pytest

from ppl_lda import Corpus

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def write(*names):
    for name in names:
        path = Path("mail", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("cats")


@pytest.mark.parametrize("name", ["101551", "12.", "msg.004", "00001.7c53336b37003a92", "a.txt"])
def test_a_subfolder_is_a_column(read_file, name):
    write(f"rec.autos/{name}", f"sci.med/old/{name}", "rec.autos/.DS_Store", "picture.png", "a.7z", ".git/HEAD")
    corpus = read_file("mail")
    assert corpus.metadata["folder"].to_dict() == {
        f"rec.autos/{name}": "rec.autos",
        f"sci.med/old/{name}": "sci.med/old",
    }
    assert corpus.n_tokens == 2


def test_text_files_are_read_alone_and_a_flat_folder_has_no_column(read_file):
    write("a.txt", "b.md", "LICENSE")
    corpus = read_file("mail")
    assert (corpus.ids.tolist(), corpus.metadata.columns.tolist()) == (["a.txt", "b.md"], [])


def test_a_converted_corpus_within_the_folder_is_no_document(read_file):
    write("a/1", "b/2")
    Corpus.read("mail", into="mail/converted")
    assert read_file("mail").ids.tolist() == ["a/1", "b/2"]
