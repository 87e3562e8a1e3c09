"""The Triton kernels against the float64 reference: on a GPU if there is one, and otherwise in the interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix

import ppl_lda as p
from ppl_lda.kernels import Pairs, choose_backend, reference
from tests.kernels.problems import KINDS, assert_close, make_problem

gpu = pytest.importorskip("ppl_lda.kernels.gpu", reason="Triton runs on Linux alone")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


# Documents fill several tiles from K=100 up.
@pytest.fixture(
    params=[(1, "plain"), (16, "plain"), (17, "plain"), *((100, kind) for kind in KINDS), (1100, "plain")], ids=str
)
def problem(request):
    return make_problem(*request.param, n_documents=5, n_words=12)


@pytest.mark.parametrize(
    ("iterations", "tolerance", "plug_in"), [(0, 0, False), (3, 0, False), (2, 0, True), (8, 0.02, False)]
)
def test_the_e_step_follows_the_reference(problem, iterations, tolerance, plug_in):
    settings = iterations, tolerance, 2.5, plug_in
    found = problem.to(DEVICE).e_step(gpu, torch.float32, *settings)
    for table, expected in zip(found, problem.e_step(reference, torch.float64, *settings), strict=True):
        assert_close(table.cpu(), expected, 1e-4, 1e-5)


@pytest.mark.parametrize("iterations", [0, 1, 20])
@pytest.mark.parametrize(("log_absent", "expected"), [(-50_000.0, [[5, 0], [0, 2]]), (-500.0, [[5, 2], [0, 0]])])
def test_a_word_and_a_document_that_share_no_topic_take_the_likelier_one(iterations, log_absent, expected):
    tables = [[0, log_absent], [log_absent, 0]], [[0.001, 0.001]], [[7.001, 0.001]]
    tables = [torch.tensor(table, device=DEVICE) for table in tables]
    before, pairs = [table.clone() for table in tables], Pairs.from_counts(csr_matrix([[5, 2]]), DEVICE)
    gamma, counts = gpu.e_step(pairs, *tables, iterations, 1e-4)
    assert_close(counts.cpu(), expected, 1e-6, 1e-6)
    assert_close(gamma.cpu(), [0.001 + np.sum(expected, 1)] if iterations else before[2].cpu(), 1e-6)
    assert all(map(torch.equal, tables, before))


def test_log_likelihoods_follow_the_reference(problem):
    there, lengths = problem.to(DEVICE), problem.counts.sum(1).clip(1)
    found = gpu.log_likelihoods(there.pairs, there.log_mixes.float(), there.log_topics.float()).cpu()
    expected = reference.log_likelihoods(problem.pairs, problem.log_mixes, problem.log_topics)
    assert_close(found.numpy() / lengths, expected.numpy() / lengths, 1e-7, 2e-6)


def test_cvb0_follows_the_reference(problem):
    state, oracle = problem.to(DEVICE).soft_counts(torch.float32), problem.soft_counts(torch.float64)
    rtol = max(1e-3, torch.finfo(torch.float32).eps / float(problem.eta.min()))
    for _ in range(2):
        assert_close(gpu.cvb0_sweep(state), reference.cvb0_sweep(oracle), 1e-3, 1e-3)
        assert_close(state.phi.cpu(), oracle.phi, rtol, 1e-4)
    for name in ("gamma", "lambda_", "totals"):
        assert_close(getattr(state, name).cpu(), getattr(oracle, name), rtol, 1e-3)


@pytest.mark.parametrize(("n_topics", "kind"), [(1, "plain"), (3, "free priors"), (16, "tiny priors"), (1100, "plain")])
def test_the_scan_makes_the_reference_s_draws_from_the_same_uniforms(n_topics, kind):
    problem, random = make_problem(n_topics, kind, n_documents=5, n_words=12), np.random.default_rng(0)
    state, oracle = problem.to(DEVICE).hard_counts(), problem.hard_counts()
    beta, uniforms = (torch.tensor(random.random(x.shape, np.float32)) for x in (state.n_wk, state.z))
    gpu.document_scan(state, beta.to(DEVICE), uniforms.to(DEVICE))
    reference.document_scan(oracle, beta.double(), uniforms.double())
    assert all(torch.equal(getattr(state, name).cpu(), getattr(oracle, name)) for name in ("z", "n_dk", "n_wk"))


@pytest.mark.parametrize("uniform", [0, np.nextafter(np.float32(1), 0)])
def test_uniforms_at_the_ends_give_no_forbidden_topic(uniform):
    problem = make_problem(5, n_documents=3, n_words=6)
    state = problem._replace(alpha=problem.alpha * torch.tensor([0, 1, 1, 1, 0])).to(DEVICE).hard_counts()
    state.count(state.tokens.document, state.tokens.word, state.z, -1)
    state.count(state.tokens.document, state.tokens.word, state.z.fill_(2), 1)
    gpu.document_scan(
        state, torch.ones_like(state.n_wk).float(), torch.full_like(state.z, uniform, dtype=torch.float32)
    )
    # A target that rounds up to the total leaves the token where it was.
    assert {3 if uniform else 1} <= set(state.z.unique().tolist()) <= ({2, 3} if uniform else {1})


@pytest.mark.parametrize(
    ("model", "engine"),
    [
        (p.LDA(3, learn_alpha=True), p.SVI(1, batch_size=2)),
        (p.LDA(3), p.VariationalEM(1, init="random", smoothed=False)),
        (p.LabeledLDA(), p.VariationalEM(1)),
        (p.LabeledLDA(), p.Gibbs(4, chains=2, scan="partial")),
        (p.SeededLDA(3, [["a"]]), p.CVB0(3)),
    ],
    ids=lambda part: type(part).__name__,
)
def test_a_fit_equals_the_torch_backend_s(tiny, monkeypatch, model, engine):
    monkeypatch.setattr("ppl_lda.updates.start._SWEEPS", 3)
    corpus = tiny.with_metadata({"label": ["x", "y", "x; z", ""]})
    found, expected = (p.fit(model, corpus, engine, backend=name, device=DEVICE) for name in ("triton", "torch"))
    assert found.run["backend"] == "triton"
    for name in ("topic_word", "doc_topic"):
        assert_close(getattr(found, name), getattr(expected, name), 1e-3, 1e-4)
    assert_close(found.history[engine.objective], expected.history[engine.objective], 1e-4)


def test_gibbs_takes_the_partial_scan_by_default(tiny):
    assert p.fit(p.LDA(2), tiny, p.Gibbs(1), backend="triton", device=DEVICE).run["scan"] == "partial"


def test_it_exports_what_the_reference_does():
    assert gpu.__all__ == reference.__all__


@pytest.mark.parametrize(
    ("dtype", "cause"), [(torch.float32, "needs a GPU.*device='cuda'"), (torch.float64, "float32")]
)
def test_it_is_refused_where_it_cannot_run(monkeypatch, dtype, cause):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    with pytest.raises(ValueError, match=cause):
        choose_backend("triton", torch.device("cpu"), dtype)


def test_every_kernel_compiles_for_an_h100(tmp_path):
    """The interpreter accepts code that the compiler does not."""
    command = [sys.executable, "-m", "tests.kernels.compile_for_gpu", "1", "100", "1024"]
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}
    output = subprocess.check_output(command, cwd=Path(__file__).parents[2], env=environment, text=True)
    assert set(output.split()[::2]) == {"_converge", "_add_logs", "_update", "_scan"}
