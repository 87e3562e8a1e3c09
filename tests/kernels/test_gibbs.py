import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from scipy.special import softmax
from scipy.stats import kstest

from ppl_lda.kernels import Pairs, compiled, reference, streams, use_threads
from ppl_lda.kernels.compiled import block_scan
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.tokens import Tokens
from tests import oracles
from tests.kernels.problems import assert_recounts

BACKENDS = pytest.mark.parametrize("backend", [reference, compiled], ids=["torch", "numba"])


@pytest.fixture(params=["dense", "sparse"])
def layout(request, monkeypatch):
    monkeypatch.setattr(block_scan, "_MOST_DENSE_TOPICS", 0 if request.param == "sparse" else 1000)


def hard_counts(counts, z, alpha, eta):
    """From priors that broadcast to documents x topics and topics x words."""
    tokens, n_topics = Tokens.of(Pairs.from_counts(csr_matrix(counts))), np.shape(alpha)[-1]
    alpha, eta = torch.tensor(alpha).expand(len(counts), -1), torch.tensor(eta).expand(n_topics, counts.shape[1])
    return HardCounts(tokens, torch.tensor(z), alpha, eta.T)


@given(st.integers(0, 2**32), st.integers(1, 20), st.floats(-6, 2))
def test_both_backends_make_the_same_draws_from_the_same_uniforms(seed, n_topics, log_scale):
    random = np.random.default_rng(seed)
    counts = random.poisson(0.7, (3, 4)) + np.eye(3, 4, dtype=int)
    priors = (10**log_scale * random.uniform(0.1, 1, shape) for shape in ((3, n_topics), (n_topics, 4)))
    arguments = counts, random.integers(n_topics, size=(2, counts.sum())), *priors
    ours, theirs = hard_counts(*arguments), hard_counts(*arguments)
    for uniforms in torch.tensor(random.random((2, *ours.z.shape))):
        reference.sequential_scan(ours, uniforms)
        compiled.sequential_scan(theirs, uniforms)
        assert torch.equal(ours.z, theirs.z)
        assert_recounts(ours, counts)
        assert_recounts(theirs, counts)


@BACKENDS
@pytest.mark.parametrize(("uniform", "topic"), [(0.0, 0), (np.nextafter(1, 0), 2)])
def test_uniforms_at_the_ends_give_the_first_and_the_last_topic(backend, uniform, topic):
    state = hard_counts(oracles.TINY, np.ones((1, 16), int), oracles.ALPHA, oracles.ETA)
    backend.sequential_scan(state, torch.full((1, 16), uniform, dtype=torch.float64))
    assert (state.z == topic).all()
    assert_recounts(state, oracles.TINY)


def test_the_compiled_parallel_scan_keeps_its_counts_on_any_threads(problem, layout):
    states = [problem.hard_counts() for _ in range(2)]
    for threads, state in enumerate(states, 1):
        sweep = compiled.parallel_scan(state, random := np.random.default_rng(1))
        with use_threads(threads):
            for _ in range(5):
                sweep(random)
    assert torch.equal(states[0].z, states[1].z)
    assert_recounts(state, problem.counts)


def test_the_parallel_scan_follows_an_eta_that_differs_by_topic_for_a_while(layout):
    state = hard_counts(oracles.TINY, np.zeros((2, 16), int), oracles.ALPHA, oracles.ETA)
    alpha, shared = state.alpha, state.eta
    sweep = compiled.parallel_scan(state, random := np.random.default_rng(1))
    for eta in (shared, shared * torch.tensor([1, 2, 3]), shared):
        state.set_priors(alpha, eta)
        for _ in range(3):
            sweep(random)
        assert_recounts(state, oracles.TINY)


def test_the_torch_parallel_scan_keeps_its_counts():
    state = hard_counts(oracles.TINY, np.zeros((3, 16), int), oracles.ALPHA, oracles.ETA)
    sweep = reference.parallel_scan(state, random := np.random.default_rng(1))
    sweep(random)
    assert state.z.any()
    assert_recounts(state, oracles.TINY)


@BACKENDS
@pytest.mark.parametrize(("n_topics", "counts"), [(3, [[2, 1, 1]]), (20, [[2]])])
def test_a_parallel_scan_of_one_document_keeps_the_exact_posterior(backend, layout, n_topics, counts):
    random, counts = np.random.default_rng(0), np.array(counts)
    alpha, eta = np.geomspace(0.05, 2, n_topics), np.linspace(0.2, 0.7, counts.shape[1] + 1)
    counts = np.pad(counts, ((0, 0), (0, 1)))
    posterior = softmax(oracles.enumerate_joint(counts, alpha, eta))
    z = np.stack(np.unravel_index(random.choice(len(posterior), 3000, p=posterior), [n_topics] * counts.sum()), 1)
    sweep = backend.parallel_scan(state := hard_counts(counts, z, alpha, eta), random)
    for _ in range(3):
        sweep(random)
    assert (state.z.numpy() != z).mean() > 0.3
    p_value = oracles.frequency_p_value(oracles.state_numbers(state.z.numpy(), n_topics), posterior)
    assert p_value > oracles.FALSE_ALARM


@pytest.mark.parametrize("eta", [np.array([0.3, 0.1, 0.6]), np.random.default_rng(0).uniform(0.1, 1, (50, 3))])
def test_a_long_document_drawn_from_the_model_stays_typical(layout, eta):
    """Its words have rows of several vectors, and one document leaves no count stale."""
    random, alpha, changes = np.random.default_rng(0), np.geomspace(0.2, 3, 50), []
    for _ in range(300):
        z = random.choice(50, 200, p=random.dirichlet(alpha))
        topics = np.array([random.dirichlet(row) for row in np.broadcast_to(eta, (50, 3))])
        words = (random.random((200, 1)) > topics[z].cumsum(1)).sum(1)
        state = hard_counts(np.bincount(words, minlength=3)[None], z[None, words.argsort()], alpha, eta)
        before, sweep = (float(state.log_joint), state.z.double().mean()), compiled.parallel_scan(state, random)
        for _ in range(5):
            sweep(random)
        changes.append(np.subtract((float(state.log_joint), state.z.double().mean()), before))
    assert np.abs(oracles.mean_z_scores(changes)).max() < oracles.z_limit(2)


def test_both_backends_fold_in_alike():
    random, tokens = np.random.default_rng(0), Tokens.of(Pairs.from_counts(csr_matrix(oracles.TINY)))
    alpha, beta = torch.tensor(oracles.ALPHA).expand(4, 3), torch.tensor(random.random((5, 3)))
    ours, theirs = ((torch.full_like(tokens.word, -1), tokens.word.new_zeros(4, 3)) for _ in range(2))
    for uniforms in torch.tensor(random.random((3, 16))):
        expected = reference.fold_in_scan(tokens, *ours, alpha, beta, uniforms)
        np.testing.assert_allclose(compiled.fold_in_scan(tokens, *theirs, alpha, beta, uniforms), expected)
        assert all(map(torch.equal, ours, theirs))
    np.testing.assert_array_equal(ours[1], oracles.tally(oracles.TINY, ours[0].numpy(), 3)[0])


def test_keyed_streams_are_uniform_and_unrelated():
    counter = np.arange(20_000, dtype=np.uint64)
    first, second = (streams.uniform(np.full_like(counter, key), counter) for key in (0, 1))
    assert kstest(first, "uniform").pvalue > oracles.FALSE_ALARM
    products = (first[:-1] - 0.5) * (np.stack([first[1:], second[:-1]]) - 0.5)
    assert np.abs(oracles.mean_z_scores(products.T)).max() < oracles.z_limit(2)
