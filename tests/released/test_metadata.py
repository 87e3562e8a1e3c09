"""A checkpoint of release 0.1.0 knows its corpus by the metadata too, so text rules 1 read that as the release did."""

import shutil

import pytest

import ppl_lda as p
from tests.released import cases
from tests.released.cases import FOLDER, released
from tests.released.test_files import RECOMPUTED, assert_same


@pytest.mark.parametrize("name", cases.SOURCES)
def test_a_released_checkpoint_resumes_on_its_files(name, tmp_path):
    corpus = cases.SOURCES[name](tmp_path, text_rules=1)
    checkpoint = shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)
    model, engine, n_passes = cases.STOPPED_FITS["em"]
    passes = []
    result = p.fit(model, corpus, engine, checkpoint=checkpoint, callback=lambda run: passes.append(run.passes))
    assert passes[0] == n_passes + 1
    assert_same(cases.outcome(result), released(f"{name}.checkpoint"), RECOMPUTED)


@pytest.mark.parametrize("name", cases.SOURCES)
def test_under_later_rules_the_refusal_names_the_remedy(name, tmp_path):
    corpus = cases.SOURCES[name](tmp_path)
    checkpoint = shutil.copy(FOLDER / f"{name}.checkpoint", tmp_path)
    model, engine, _ = cases.STOPPED_FITS["em"]
    with pytest.raises(ValueError, match="text_rules=1"):
        p.fit(model, corpus, engine, checkpoint=checkpoint)


def test_a_model_reads_dates_from_stamps_that_stayed_text(tmp_path):
    corpus = cases.stamped(tmp_path, text_rules=1)
    as_dates = corpus.with_metadata(cases.stamped(tmp_path).metadata)
    assert corpus.metadata["sent"].tolist() == cases.STAMPS["sent"]
    assert as_dates.metadata["sent"].dtype.kind == "M"
    model = p.TopicsOverTime(2, "sent")
    assert model.prepared(corpus).facts == model.prepared(as_dates).facts
