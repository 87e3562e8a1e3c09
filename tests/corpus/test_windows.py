"""Converting where a mapped file cannot be renamed or deleted, as on Windows."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from ppl_lda import Corpus
from ppl_lda.corpus import align
from ppl_lda.corpus.store import converting, mapped

MAPS = Path("/proc/self/maps")
pytestmark = pytest.mark.skipif(not MAPS.exists(), reason="needs the list of this process's maps")

COUNTS = np.array([[2, 0, 1], [0, 0, 0], [0, 3, 1]])
WORDS = ["cats", "dogs", "the"]


@pytest.fixture(autouse=True)
def strict_file_system(monkeypatch, tmp_path):
    """A refusal is recorded too, since `rmtree` may be told to ignore it."""
    refused = []

    def refusing(function, n_paths):
        def checked(*arguments, **options):
            paths = [os.path.realpath(path) for path in arguments[:n_paths] if options.get("dir_fd") is None]
            in_use = [line.split(maxsplit=5)[-1] for line in MAPS.read_text().splitlines()]
            if any(name == path or name.startswith(f"{path}/") for name in in_use for path in paths):
                refused.append(paths)
                raise PermissionError(13, "The file is in use", paths[0])
            return function(*arguments, **options)

        return checked

    monkeypatch.chdir(tmp_path)
    for module, name, n_paths in ((os, "rename", 2), (os, "replace", 2), (os, "unlink", 1), (shutil, "rmtree", 1)):
        monkeypatch.setattr(module, name, refusing(getattr(module, name), n_paths))
    for name in ("c.ldac", "c.uci", "c.mm"):
        Corpus.from_counts(COUNTS).write(name)
    Path("t.csv").write_text("text,n\ncats cats the,1\n,2\ndogs dogs dogs the,3")
    yield
    assert not refused
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["t.csv", "c.ldac", "c.uci", "c.mm"])
@pytest.mark.parametrize("stopwords", [[], ["the"]])
@pytest.mark.parametrize("most_narrow_pairs", [1, 100])
def test_no_file_is_mapped_when_it_is_renamed_or_deleted(monkeypatch, name, stopwords, most_narrow_pairs):
    monkeypatch.setattr(mapped, "_MOST_NARROW_PAIRS", most_narrow_pairs)
    options = {"stopwords": stopwords, "vocabulary": None if name == "t.csv" else WORDS}
    Corpus.read(name, into="out", **options)
    corpus = Corpus.read(name, into="out", **options)  # it replaces the first
    assert corpus.counts.toarray().tolist() == COUNTS[:, : 3 - len(stopwords)].tolist()
    assert align(corpus, ["the", "cats"], None)[0].counts.toarray().tolist() == [[1, 2], [0, 0], [1, 0]]


@pytest.mark.parametrize("name", ["t.csv", "c.uci"])
def test_a_failure_after_the_counts_are_mapped_leaves_nothing(name):
    with pytest.raises(ValueError, match="filtered out"):
        Corpus.read(name, None if name == "t.csv" else WORDS, into="out", min_df=9)
    assert not Path("out").exists()


@pytest.mark.parametrize("step", ["row_blocks", "facts_of", "write_manifest"])
def test_ctrl_c_at_a_late_step_leaves_nothing(monkeypatch, step):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(converting, step, interrupt)
    with pytest.raises(KeyboardInterrupt):
        Corpus.read("t.csv", into="out")
    assert not Path("out").exists()
