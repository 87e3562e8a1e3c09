"""Files that release 0.1.0 wrote open whole, and give what they gave then. Never write them again to pass."""

import shutil

import numpy as np
import pytest

import ppl_lda as p
from tests.released import cases
from tests.released.cases import FOLDER, released

MODELS = sorted(path.name for path in FOLDER.glob("*.lda"))
# Another CPU rounds float32 differently, which can move the step at which a document's updates stop.
RECOMPUTED = {"rtol": 1e-3, "atol": 1e-3}
EXACT = {"rtol": 0, "atol": 0}


def assert_same(now, then, tolerance, where=""):
    """Today's code may give more entries, but no fewer."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), where
        for name in then:
            assert_same(now[name], then[name], tolerance, f"{where}/{name}")
    elif np.asarray(then).dtype.kind == "f":
        np.testing.assert_allclose(now, then, **tolerance, err_msg=where, strict=True)
    else:
        assert now == then, where


def test_every_file_with_answers_is_here():
    assert MODELS and sorted(path.stem for path in FOLDER.glob("*.lda.json")) == MODELS


@pytest.mark.parametrize("name", MODELS)
def test_a_released_model_opens_whole_and_answers_as_it_did(name, tmp_path):
    own_model = cases.Background(2) if name == "own.lda" else None
    then = released(name)
    result = p.load(FOLDER / name, own_model)
    assert_same(cases.contents(result), then["contents"], EXACT)
    assert_same(cases.answers(result), then["answers"], RECOMPUTED)

    result.save(tmp_path / name)
    saved_again = p.load(tmp_path / name, own_model)
    assert_same(cases.contents(saved_again), then["contents"], EXACT)
    assert cases.words_of(saved_again, cases.NEW_TEXTS) == then["answers"]["new_words"]


@pytest.mark.parametrize("name", cases.STOPPED_FITS)
def test_a_released_checkpoint_resumes_to_the_released_result(name, tmp_path):
    model, engine, n_passes = cases.STOPPED_FITS[name]
    checkpoint = shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)
    passes = []
    result = p.fit(model, cases.counts(), engine, checkpoint=checkpoint, callback=lambda run: passes.append(run.passes))
    assert passes[0] == n_passes + 1
    assert_same(cases.outcome(result), released(f"{name}.checkpoint"), RECOMPUTED)


def test_a_released_corpus_opens_whole_and_keeps_its_text_rules():
    corpus = p.Corpus.read(FOLDER / "news.corpus")
    assert corpus.on_disk
    assert_same(cases.corpus_contents(corpus), released("news.corpus"), EXACT)
