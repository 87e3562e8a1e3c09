from pathlib import Path

import numpy as np
import pyro
import pytest
import torch

import ppl_lda as p
from ppl_lda import limits
from tests.edits import Edited
from tests.free_stories import DrawnCTM

METADATA = {"author": ["a", "b; c", "c"] * 20, "x": np.linspace(0, 1, 60)}
CORPUS = p.LDA(4, 0.3, 0.1).simulate(60, 40, 20, metadata=METADATA).corpus
LEARNED = {"learn_alpha": True, "learn_eta": True}
CASES = {
    "svi": (p.LDA(4, **LEARNED), p.SVI(6, batch_size=16, tol=0)),
    "svi-converging": (p.LDA(4, **LEARNED), p.SVI(init="random", tol=1e-3)),
    "em": (p.LDA(4, **LEARNED), p.VariationalEM(6, tol=0)),
    "point-em": (p.LDA(4, **LEARNED), p.VariationalEM(6, tol=0, smoothed=False)),
    "gibbs": (p.LDA(4, **LEARNED), p.Gibbs(40, burn_in=10, thin=3, chains=2, scan="parallel", keep_assignments=True)),
    "partial-gibbs": (p.LDA(4, **LEARNED), p.Gibbs(40, burn_in=10, thin=3, chains=2, scan="partial")),
    "sparse-gibbs": (p.LDA(240, **LEARNED), p.Gibbs(30, scan="parallel")),
    "cvb0": (p.LDA(4, **LEARNED), p.CVB0(40, tol=0)),
    "dmr-svi": (p.DMR(4, "x", **LEARNED), p.SVI(4, tol=0)),
    "dmr-cvb0": (p.DMR(4, "x", **LEARNED), p.CVB0(60, tol=0)),
    "derived-gibbs": (p.AuthorTopic(3, **LEARNED), p.Gibbs(40)),
    "derived-cvb0": (p.AuthorTopic(3, **LEARNED), p.CVB0(40, tol=0)),
    "keyatm": (p.KeyATM(3, [["1*"]], **LEARNED), p.Gibbs(30)),
    "pachinko": (p.Pachinko(3, 2, **LEARNED), p.CVB0(45, tol=0)),
    "topics-over-time": (p.TopicsOverTime(3, "x"), p.VariationalEM(3, tol=0, init="random")),
    "sampled": (DrawnCTM(3, learn_eta=True), p.SVI(3, batch_size=30)),
    "laplace": (p.CTM(3, learn_eta=True), p.SVI(3, batch_size=30)),
    "amortised": (p.ProdLDA(3, hidden=8), p.SVI(3)),
}


class PowerCut(Exception):
    pass


@pytest.mark.parametrize(
    ("case", "backend"), [*((case, "numba") for case in CASES), ("gibbs", "torch"), ("cvb0", "torch")]
)
@pytest.mark.quick_cases(10)
def test_a_resumed_fit_equals_an_unbroken_one(tmp_path, case, backend):
    (model, engine), seen = CASES[case], []
    whole = p.fit(model, CORPUS, engine, backend=backend)
    n, how = len(whole.history), {"backend": backend, "checkpoint": tmp_path / "c", "checkpoint_seconds": 0}

    def cut_at(stop):
        def callback(run):
            seen.append(run.passes)
            if run.passes == stop:
                raise PowerCut

        return callback

    for stop in (2, n * 5 // 6 + 1):
        with pytest.raises(PowerCut):
            p.fit(model, CORPUS, engine, callback=cut_at(stop), **how)
    resumed = p.fit(model, CORPUS, engine, callback=cut_at(None), threads=1, **how)
    finished = p.fit(model, CORPUS, engine, callback=cut_at(None), **how)
    assert len(seen) == n + 2
    for result in (resumed, finished):
        for name in ("topic_word", "doc_topic", "params", "draws", "elbo", "run"):
            np.testing.assert_equal(getattr(result, name), getattr(whole, name))
        assert result.history.drop(columns="seconds").equals(whole.history.drop(columns="seconds"))


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"corpus": CORPUS[::-1]}, "corpus"),
        ({"corpus": CORPUS.with_metadata({"x": range(60)})}, "corpus"),
        ({"model": p.LDA(3, 0.5)}, "model"),
        ({"engine": p.Gibbs(2)}, "engine"),
        ({"seed": 1}, "seed"),
    ],
)
def test_resuming_another_fit_is_refused_and_nothing_is_lost(tmp_path, change, what):
    call = {"model": p.LDA(3), "corpus": CORPUS, "engine": p.SVI(1), "checkpoint": tmp_path / "c"}
    p.fit(**call)
    before = (tmp_path / "c").read_bytes()
    with pytest.raises(ValueError, match=f"another {what}"):
        p.fit(**call | change)
    assert (tmp_path / "c").read_bytes() == before


def test_a_file_that_is_no_checkpoint_is_left_alone(tmp_path):
    p.fit(p.LDA(2), CORPUS, p.SVI(1)).save(tmp_path / "m.lda")
    with pytest.raises(ValueError, match="m.lda.*not a ppl_lda checkpoint"):
        p.fit(p.LDA(2), CORPUS, checkpoint=tmp_path / "m.lda")


@pytest.mark.parametrize("method", ["svi", "vem", "gibbs", "cvb0"])
@pytest.mark.parametrize("version", [1, 2])
def test_a_checkpoint_of_each_version_resumes(tiny, tmp_path, method, version):
    engine = {
        "svi": p.SVI(4, tol=0),
        "vem": p.VariationalEM(4, tol=0),
        "gibbs": p.Gibbs(4, 0, 1),
        "cvb0": p.CVB0(4, 0),
    }[method]
    (tmp_path / "c").write_bytes(Path(__file__).with_name(f"version-{version}-{method}.checkpoint").read_bytes())
    seen = []
    result = p.fit(
        p.LDA(2, 0.5, 0.5), tiny, engine, checkpoint=tmp_path / "c", callback=lambda run: seen.append(run.passes)
    )
    assert seen == [3, 4] and result.history["pass"].tolist() == [1, 2, 3, 4]
    np.testing.assert_allclose(result.topic_word.sum(1), 1)


def test_an_unwritable_checkpoint_is_reported_before_training(tmp_path):
    with pytest.raises(FileNotFoundError, match="no folder"):
        p.fit(p.LDA(2), CORPUS, checkpoint=tmp_path / "absent" / "c", callback=pytest.fail)


@pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM(), p.CVB0()], ids=repr)
def test_a_factor_that_is_not_finite_stops_the_fit_by_name(tiny, engine):
    with pytest.raises(ValueError, match="in pass 1.*'broken'"):
        p.fit(Edited(2, after=lambda *_: pyro.factor("broken", torch.tensor(torch.inf))), tiny, engine)


def test_a_parameter_that_turns_nan_stops_the_fit_by_name(tiny):
    def poison(run):
        run.state.params["lambda"][0, 0] = torch.nan

    with pytest.raises(ValueError, match="in pass 2.*'lambda'"):
        p.fit(p.LDA(2, 0.1, 0.1), tiny, p.SVI(9, tol=0), callback=poison)


def test_a_fit_past_a_limit_is_refused_with_the_figure(monkeypatch):
    from scipy.sparse import csr_matrix

    with pytest.raises(ValueError, match="limit is 100,000"):
        p.LDA(10**6)
    with pytest.raises(ValueError, match="limit is 50,000,000"):
        p.Corpus.from_counts(csr_matrix((1, 10**9)))
    with pytest.raises(ValueError, match="3,000,000,000 tokens for Gibbs"):
        p.fit(p.LDA(2), p.Corpus.from_counts([[3 * 10**9]]), p.Gibbs())
    monkeypatch.setattr(limits, "memory", lambda: 1e9)
    with pytest.raises(ValueError, match="100,000 x 1,000, needs at least 2.4 GB, and there are 1.0"):
        p.fit(p.LDA(10**5), p.Corpus.from_counts(np.ones((1, 1000))))
    with pytest.raises(ValueError, match="by CVB0 needs at least 4.0 GB"):
        p.fit(p.LDA(1000), p.Corpus.from_counts(np.ones((1000, 1000))), p.CVB0())
