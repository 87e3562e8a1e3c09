import copy
import dataclasses
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from ppl_lda import LDA, Corpus, fit, load, update
from ppl_lda.corpus import align
from ppl_lda.engines import METHODS
from ppl_lda.fitting import remaking
from ppl_lda.models import BUILT_IN
from ppl_lda.posterior import archive, file
from ppl_lda.posterior.archive import Archive


@pytest.fixture(scope="module")
def result(texts):
    ids = pd.DataFrame(index=pd.Index([f"文档 {i}" for i in range(30)], name="name"))
    return fit(LDA(3), Corpus.from_texts(texts, stopwords=["Dog"], metadata=ids))


@pytest.fixture(scope="module")
def saved(result, tmp_path_factory):
    result.save(path := tmp_path_factory.mktemp("saved") / "model.lda")
    return path


def test_everything_survives_a_round_trip(result, saved):
    loaded = load(saved)
    for name in ("topic_word", "doc_topic", "params", "priors", "draws", "vocabulary", "run", "doc_lengths"):
        np.testing.assert_equal(getattr(loaded, name), getattr(result, name))
    pd.testing.assert_index_equal(loaded.ids, result.ids)
    assert loaded.pipeline == result.pipeline and loaded.pipeline.tokens("DOG and Cat") == ["and", "cat"]


def test_a_strided_array_is_written_by_value(saved, tmp_path):
    result = load(saved)
    result.topic_word = np.asfortranarray(result.topic_word)
    result.save(tmp_path / "m.lda")
    np.testing.assert_array_equal(load(tmp_path / "m.lda").topic_word, result.topic_word)


def test_a_large_file_is_mapped_and_outlives_its_name(result, tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_MOST_COPIED_BYTES", 0)
    result.save(tmp_path / "m.lda")
    (loaded := load(tmp_path / "m.lda")).save(tmp_path / "m.lda")
    loaded.doc_topic[0] = 0
    np.testing.assert_array_equal(loaded.topic_word, result.topic_word)
    np.testing.assert_array_equal(load(tmp_path / "m.lda").doc_topic, result.doc_topic)


def test_every_kind_of_array_is_mapped_as_it_was_written(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "_MOST_COPIED_BYTES", 0)
    monkeypatch.setattr(archive, "_LEAST_MAPPED_BYTES", 8)
    arrays = {kind: np.arange(6).reshape(2, 3).astype(kind) for kind in ("?", "u1", "i2", "f2", "f4", "i8", "f8")}
    arrays |= {"none": np.empty((0, 2)), "one": np.array(2.0)}
    Archive("test", 1).write(tmp_path / "a", arrays, {})
    found, _ = Archive("test", 1).read(tmp_path / "a")
    for name, array in arrays.items():
        np.testing.assert_array_equal(found[name], array, strict=True)


def test_the_library_reads_every_kind_of_array_that_is_written(tmp_path):
    arrays = {kind: np.arange(3).astype(kind) for kind in ("?", "u1", "i2", "f2", "i4", "f4", "i8", "f8")}
    arrays |= {"none": np.empty((0, 2)), "one": np.array(2.0)}
    Archive("test", 1).write(tmp_path / "a", arrays, {})
    for name, found in safetensors.numpy.load_file(tmp_path / "a").items():
        np.testing.assert_array_equal(found, arrays.pop(name), strict=True)
    assert not arrays


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_file_of_each_version_opens(version):
    result = load(Path(__file__).with_name(f"version-{version}.lda"))
    assert result.ids.tolist() == list(range(len(result.doc_topic)))
    words = result.top_words(2)
    assert sorted(map(sorted, words)) == [["bank", "loan"], ["cat", "dog"]]
    assert "cat" in words[result.transform(["The cat!"]).argmax()]


@pytest.mark.parametrize(("version", "text_rules", "n_known"), [(1, 1, 1), (2, 1, 1), (3, 2, 2)])
def test_a_file_keeps_the_text_rules_that_it_was_fitted_with(version, text_rules, n_known):
    result = load(Path(__file__).with_name(f"version-{version}.lda"))
    assert result.pipeline.text_rules == text_rules
    corpus, _ = align(["ba-\nnk lo-\nan www.cat.org"], result.vocabulary, result.pipeline)
    assert corpus.n_tokens == n_known


@pytest.mark.parametrize("version", [2, 3])
def test_an_earlier_reader_refuses_a_new_file(saved, version):
    with pytest.raises(ValueError, match="version 4.*Upgrade"):
        Archive("model", version).read(saved)


def test_a_file_of_version_4_keeps_its_merges_and_names():
    result = load(Path(__file__).with_name("version-4.lda"))
    assert (result.groups, result.topic_names, result.unmerged.n_topics) == ([[0, 2], [1]], ["First", ""], 3)


@given(place=st.floats(0, 1, exclude_max=True), bit=st.integers(0, 7), cut=st.booleans())
def test_any_damage_is_noticed(saved, place, bit, cut):
    content = bytearray(saved.read_bytes())
    position = int(place * len(content))
    content[position] ^= 1 << bit
    damaged = saved.with_name("damaged.lda")
    damaged.write_bytes(content[:position] if cut else content)
    with pytest.raises(ValueError, match="damaged.lda"):
        load(damaged)


@pytest.mark.parametrize(
    "content", [b"", b"just text\n", b"\x80\x04cos\nsystem\n.", safetensors.numpy.save({"weights": np.ones(2)})]
)
def test_a_file_of_another_kind_is_named(tmp_path, content):
    (tmp_path / "other.bin").write_bytes(content)
    with pytest.raises(ValueError, match="other.bin.*not a ppl_lda model"):
        load(tmp_path / "other.bin")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere.lda"):
        load(tmp_path / "nowhere.lda")


def test_a_later_version_asks_for_an_upgrade(result, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(file, "ARCHIVE", Archive("model", 99))
        result.save(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="version 99.*Upgrade"):
        load(tmp_path / "m.lda")


def test_a_name_in_a_file_is_never_imported(saved, tmp_path):
    result = load(saved)
    result.run["model"]["key"] = "os.system"
    result.save(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="m.lda needs a model"):
        load(tmp_path / "m.lda")


def test_every_built_in_model_and_engine_is_made_at_its_first_use():
    assert (set(BUILT_IN), set(METHODS)) == (remaking.MODEL_KEYS, remaking.ENGINE_KEYS)


def test_an_unknown_engine_asks_for_an_upgrade(saved, tmp_path):
    result = load(saved)
    result.run["engine"]["key"] = "later"
    result.save(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="m.lda needs a model or engine.*later.*Upgrade"):
        load(tmp_path / "m.lda")


@pytest.mark.parametrize("part", ["model", "engine"])
def test_an_unknown_setting_asks_for_an_upgrade_once_it_is_needed(part, saved, tmp_path):
    result = load(saved)
    result.run[part]["settings"]["later"] = 1
    result.save(tmp_path / "m.lda")
    loaded = load(tmp_path / "m.lda")
    assert loaded.top_words() == result.top_words()
    with pytest.raises(ValueError, match="m.lda needs a model or engine.*later.*Upgrade"):
        loaded.transform(["cat"])


def test_a_loaded_result_can_be_copied_before_its_model_is_made(result, saved):
    for twin in (copy.copy(load(saved)), copy.deepcopy(load(saved)), dataclasses.replace(load(saved))):
        assert twin.model is twin.model
        np.testing.assert_array_equal(twin.transform(["cat dog"]), result.transform(["cat dog"]))


def test_a_failed_save_leaves_the_earlier_file_whole(result, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.lda").write_text("earlier")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match=re.escape(str(path))):
        result.save(path)
    assert path.read_text() == "earlier" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("version", [1, 2])
def test_the_earliest_files_give_intervals_and_can_be_updated(version):
    result = load(Path(__file__).parent / f"version-{version}.lda")
    low, high = result.intervals("beta")
    assert ((low <= high) & (high > 0)).all() and low.shape == result.topic_word.shape
    later = update(result, [" ".join(result.vocabulary)])
    assert later.lambda_.sum() > result.lambda_.sum()
