"""Every engine and variant keeps its state on the device: a GPU if there is one, and always a simulated one."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch

import ppl_lda as p
from ppl_lda.kernels import reference
from ppl_lda.updates.rules import mean_field_for
from tests.simulated_device import simulated_device

METADATA = {"author": ["a", "b; c", "c"] * 2, "label": ["x", "y"] * 3, "rating": np.linspace(0, 1, 6)}
CORPUS = p.LDA(3, 0.3, 0.3).simulate(6, 8, 4, metadata=METADATA).corpus
LEARNED = {"learn_alpha": True, "learn_eta": True}
ENGINES = {
    "svi": p.SVI(1, batch_size=3, init="random"),
    "em": p.VariationalEM(1, init="random"),
    "gibbs": p.Gibbs(2, keep_assignments=True),
    "cvb0": p.CVB0(2),
}
MODELS = {
    "lda": (p.LDA(3, **LEARNED), ENGINES),
    "seeded": (p.SeededLDA(3, [["1"]]), ENGINES),
    "labeled": (p.LabeledLDA(), ENGINES),
    "dmr": (p.DMR(3, "rating"), ENGINES),
    "author-topic": (p.AuthorTopic(3, **LEARNED), ENGINES),
    "unigrams": (p.MixtureOfUnigrams(3), ENGINES),
    "keyatm": (p.KeyATM(3, [["1"]]), ENGINES),
    "pachinko": (p.Pachinko(3, 2), ENGINES),
    "topics-over-time": (p.TopicsOverTime(3, "rating"), ENGINES),
    "ctm": (p.CTM(3), ["svi"]),
    "stm": (p.STM(3, "rating", "label"), ["em"]),
    "dynamic": (p.DynamicTopics(3, "rating", 2), ["svi"]),
    "supervised": (p.SupervisedLDA(3), ["svi", "gibbs"]),
    "supervised-z": (p.SupervisedLDA(3, regress_on="z"), ENGINES),
    "prodlda": (p.ProdLDA(3, hidden=4), ["svi"]),
}
CASES = {f"{name}-{own}": (model, ENGINES[own]) for name, (model, engines) in MODELS.items() for own in engines} | {
    "hmc": (p.CTM(3), p.Gibbs(2, 0, 1)),
    "seating": (p.HDP(3, learn_alpha=True), p.Gibbs(2, 0, 1, chains=2)),
    "no-tables": (p.STM(3, content="label"), p.Gibbs(2, 0, 1)),
    "collapsed-start": (p.LDA(3), p.SVI(1)),
    "stand-in": (p.DynamicTopics(3, "rating", 2), p.SVI(1)),
    "start-from-draws": (p.MixtureOfUnigrams(3), p.SVI(1)),
    "point-em": (p.LDA(3), p.VariationalEM(1, init="random", smoothed=False)),
    "parallel-gibbs": (p.LDA(3), p.Gibbs(2, chains=2, scan="parallel")),
    "partial-gibbs": (p.LDA(3, **LEARNED), p.Gibbs(2, chains=2, scan="partial")),
}
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["simulated", pytest.param("cuda", marks=NEEDS_GPU)])
def on_device(request, monkeypatch):
    """A context that gives the device. The simulation is slow, so every inner loop is cut short."""
    for name in ("start._SWEEPS", "points.stand_in._SWEEPS", "start._DERIVED_SWEEPS", "fold_in._DRAWS"):
        monkeypatch.setattr(f"ppl_lda.updates.{name}", 2)
    for name in ("_LOCAL_STEPS", "_FEWEST_STEPS"):
        monkeypatch.setattr(f"ppl_lda.engines.svi.{name}", 2)
    monkeypatch.setattr(p.Engine, "mean_field", lambda _, problem: mean_field_for(problem, iterations=2, steps=2))
    return simulated_device if request.param == "simulated" else lambda: nullcontext(torch.device("cuda", 0))


@pytest.mark.parametrize("case", CASES)
@pytest.mark.quick_cases(12)
def test_a_fit_runs_on_the_device(on_device, case, tmp_path):
    (model, engine), places = CASES[case], set()

    def note(run):
        places.update(value.device for value in run.state.params.values())

    with on_device() as device:
        result = p.fit(model, CORPUS, engine, device=device, callback=note, checkpoint=tmp_path / "c")
        resumed = p.fit(model, CORPUS, engine, device=device, checkpoint=tmp_path / "c")
        mixes = result.transform(CORPUS[:2], device=device)
    assert places == {device}
    for table in (result.topic_word, result.doc_topic, resumed.doc_topic, mixes):
        np.testing.assert_allclose(table.sum(1), 1)


@pytest.mark.parametrize(
    "case", ["collapsed-start", "lda-em", "partial-gibbs", "ctm-svi", pytest.param("hmc", marks=pytest.mark.long)]
)
def test_a_converted_corpus_streams_to_the_device(on_device, case, tmp_path):
    CORPUS.write(tmp_path / "counts.ldac")
    corpus, (model, engine) = p.Corpus.read(tmp_path / "counts.ldac", into=tmp_path / "corpus"), CASES[case]
    with on_device() as device:
        results = [p.fit(model, corpus, engine, device=device, checkpoint=tmp_path / "c") for _ in range(2)]
        mixes = results[0].transform(corpus, device=device)
    for table in (results[1].doc_topic, mixes):
        np.testing.assert_allclose(table.sum(1), np.ones(6))


@pytest.mark.parametrize("case", ["collapsed-start", "keyatm-cvb0", "lda-gibbs", "stand-in", "start-from-draws"])
@pytest.mark.quick_cases(2)
def test_short_runs_are_pooled_on_the_device(on_device, case, monkeypatch):
    for name in ("pooling.runs._FALLING_SWEEPS", "pooling.runs._MOST_LAST_SWEEPS", "collapsed._TAKE_UP_SWEEPS"):
        monkeypatch.setattr(f"ppl_lda.updates.{name}", 1)
    model, engine = CASES[case]
    with on_device() as device:
        result = p.fit(model, CORPUS, engine, device=device, starts=2)
    assert result.reliability.shape == (3,)
    np.testing.assert_allclose(result.topic_word.sum(1), 1)


def test_the_simulation_refuses_what_a_gpu_would():
    with simulated_device() as device:
        there = torch.ones(2, device=device)
        for wrong in (lambda: there + torch.ones(2), lambda: torch.ones(2)[there.long()], there.numpy):
            with pytest.raises((AssertionError, RuntimeError)):
                wrong()
        assert (there + torch.tensor(1.0))[torch.tensor([0])].tolist() == [2]


@NEEDS_GPU
def test_a_fit_leaves_the_gpu_s_generator_as_it_was():
    before = torch.cuda.get_rng_state()
    p.fit(p.LDA(3), CORPUS, p.Gibbs(2, scan="partial"), device="cuda")
    assert torch.equal(torch.cuda.get_rng_state(), before)


def test_a_gpu_that_is_not_there_is_named():
    absent = f"cuda:{torch.cuda.device_count()}"
    with pytest.raises(ValueError, match=f"device='{absent}' cannot be used: .*(no CUDA|GPUs)"):
        p.fit(p.LDA(3), CORPUS, device=absent)


def test_running_out_of_a_device_s_memory_is_a_plain_error(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 9.00 GiB. GPU 0 has 1.00 GiB free. More")

    for where, name, model in ((reference, "e_step", p.LDA(3)), (torch, "eye", p.CTM(3))):
        monkeypatch.setattr(where, name, full)
        with pytest.raises(ValueError, match="ran out of memory.*9.00 GiB.*fewer topics"):
            p.fit(model, CORPUS, ENGINES["svi"], backend="torch")
