"""Fitting a converted corpus, with the documents' state on disk."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import ppl_lda as p
from ppl_lda.runtime import chunks, on_disk
from tests.free_stories import DrawnCTM

METADATA = {"author": ["a", "b; c", "c"] * 20, "label": ["x", "y"] * 30, "rating": np.linspace(0, 1, 60)}
LEARNED = {"learn_alpha": True, "learn_eta": True}
CASES = {
    "svi": (p.LDA(4, **LEARNED), p.SVI(4, batch_size=16, tol=0)),
    "random-svi": (p.LDA(4, **LEARNED), p.SVI(4, batch_size=16, tol=0, init="random")),
    "em": (p.LDA(4, **LEARNED), p.VariationalEM(4, tol=0)),
    "gibbs": (p.LDA(4, **LEARNED), p.Gibbs(30)),
    "cvb0": (p.LDA(4, **LEARNED), p.CVB0(30)),
    "dmr": (p.DMR(4, "rating"), p.SVI(4, batch_size=16, tol=0)),
    "labeled": (p.LabeledLDA(), p.SVI(4, batch_size=16, tol=0)),
    "author-topic": (p.AuthorTopic(3), p.SVI(4, batch_size=16, tol=0)),
    "drawn": (DrawnCTM(3), p.SVI(3, batch_size=30, tol=0)),
    "stm": (p.STM(3, "rating", "label"), p.VariationalEM(2, tol=0)),
    "dynamic": (p.DynamicTopics(3, "rating", 3), p.SVI(2, tol=0)),
    "ctm": (p.CTM(3), p.SVI(3, batch_size=30, tol=0)),
}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(on_disk, "_ROWS_AT_ONCE", 25)
    monkeypatch.setattr(chunks, "_FUSED_PAIRS", 200)


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """On disk, and in memory."""
    folder = tmp_path_factory.mktemp("corpus")
    p.LDA(4, 0.3, 0.1).simulate(60, 40, [20] * 59 + [0]).corpus.write(folder / "c.ldac")
    return [p.Corpus.read(folder / "c.ldac", into=into).with_metadata(METADATA) for into in (folder / "out", None)]


def assert_same(found, expected):
    for name in ("topic_word", "doc_topic", "params", "priors", "elbo", "word_counts", "doc_lengths", "run"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert found.ids.equals(expected.ids)


@pytest.mark.filterwarnings("ignore:1 of 60 documents")
@pytest.mark.parametrize("case", CASES)
@pytest.mark.quick_cases(7)
def test_the_result_equals_that_in_memory(corpora, case, tmp_path):
    (model, engine), places = CASES[case], set()

    def note(run):
        places.update(on_disk.is_mapped(run.state.params[name]) for name in run.problem.local_params)

    found, expected = p.fit(model, corpora[0], engine, callback=note), p.fit(model, corpora[1], engine)
    assert places == (set() if case == "author-topic" else {True})
    found.save(tmp_path / "m.lda")
    assert_same(p.load(tmp_path / "m.lda"), expected)
    np.testing.assert_array_equal(*map(found.transform, corpora))
    assert found.perplexity(corpora[0]) == found.perplexity(corpora[1])


@pytest.mark.parametrize("case", ["svi", "em", "drawn"])
def test_a_resumed_fit_is_on_disk_again(corpora, case, tmp_path):
    (model, engine), places = CASES[case], set()
    p.fit(model, corpora[0], engine, checkpoint=tmp_path / "c", callback=lambda run: run.stop())

    def note(run):
        tables = [run.state.params[name] for name in run.problem.local_params]
        places.update(map(on_disk.is_mapped, [*tables, *(run.state.rows.tables.values() if case == "drawn" else [])]))

    assert_same(
        p.fit(model, corpora[0], engine, checkpoint=tmp_path / "c", callback=note), p.fit(model, corpora[1], engine)
    )
    assert places == {True}


def test_a_full_temporary_folder_is_named(corpora, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    with pytest.raises(OSError, match="no room.*TMPDIR"):
        p.fit(p.LDA(2), corpora[0])


def test_a_copy_on_disk_is_its_own():
    copy = on_disk.copy_of(table := on_disk.mapped_zeros([2, 3], torch.float32))
    assert on_disk.is_mapped(copy.add_(1)[1:]) and not table.any()


# This limit counts a process's private memory, and not the files that it maps.
UNDER_A_LIMIT = """
import resource, sys, ppl_lda as p
def work(name):
    corpus = p.Corpus.read(f"{name}.ldac", into=name)
    model, engine = p.LDA(256, learn_alpha=True), p.SVI(1, 4096, init="random")
    result = p.fit(model, corpus, engine, threads=1, checkpoint=f"{name}.state")
    result.save("m.lda")
    print(*result.transform(corpus).shape, result.topic_sizes.sum().round(6))
work("few")
used = next(int(line.split()[1]) for line in open("/proc/self/status") if line.startswith("VmData"))
resource.setrlimit(resource.RLIMIT_DATA, (1024 * used + 100_000_000, resource.RLIM_INFINITY))
work("many")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it limits memory in Linux's way")
def test_documents_whose_state_exceeds_the_memory_are_fitted(tmp_path):
    """gamma takes 123 MB, and doc_topic twice that."""
    for name, size in (("few", 5_000), ("many", 120_000)):
        Path(tmp_path, f"{name}.ldac").write_text("1 0:2\n1 1:1\n" * (size // 2))
    output = subprocess.check_output([sys.executable, "-c", UNDER_A_LIMIT], cwd=tmp_path, text=True)
    assert output.splitlines()[-1] == "120000 256 1.0"
