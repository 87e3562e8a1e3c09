"""Whatever a model says, the public calls do as it says or refuse it by the site's name."""

import warnings
from functools import cache

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Dirichlet, Normal, constraints
from pyro.infer.autoguide import AutoNormal
from pyro.nn import PyroModule, PyroParam
from scipy.special import gammaln

import ppl_lda as p
from tests import oracles
from tests.brute_force import enumerate_model
from tests.edits import Edited
from tests.structures import THREE_TOKENS, RandomStructure

K = 3
TOPICS = np.kron(np.eye(K), np.ones(4)) * 0.22 + 0.01
OWN = np.arange(60) % K
MIXES = torch.tensor(np.eye(K)[OWN] * 0.85 + 0.05)
PLANTED = p.LDA(K).simulate(60, 12, 30, given={"beta": TOPICS, "theta": MIXES}, metadata={"own": OWN}).corpus
ENGINES = {
    "svi": p.SVI(20),
    "svi-random": p.SVI(20, init="random"),
    "em": p.VariationalEM(20),
    "em-random": p.VariationalEM(20, init="random"),
    "gibbs": p.Gibbs(16),
    "cvb0": p.CVB0(40),
}


def known(batch):
    return MIXES[batch.per_document(lambda metadata: metadata["own"])]


class GivenMixes(p.TopicModel):
    """LDA's tokens, with mixes that `mixes(batch)` gives."""

    def __init__(self, mixes=known):
        self.mixes = mixes

    def model(self, batch):
        with pyro.plate("topics", K):
            beta = pyro.sample("beta", Dirichlet(torch.full([batch.n_words], 0.5)))
        mixes = self.mixes(batch)
        with batch.tokens():
            z = pyro.sample("z", p.Choice(mixes, batch.document))
            pyro.sample("w", p.Choice(beta, z), obs=batch.word)

    def guide(self, batch):
        with pyro.plate("topics", K):
            pyro.sample("beta", p.free_dirichlet("lambda", K, batch.n_words))
        with batch.tokens():
            pyro.sample("z", p.Optimal(K))

    def doc_topic(self, means, batch):
        return means["z"]


class NoisyMixes(GivenMixes):
    def __init__(self):
        super().__init__(self.drawn)

    def drawn(self, batch):
        with batch.documents():
            return pyro.sample("x", Normal(known(batch).log(), 0.1).to_event(1)).softmax(-1)

    def guide(self, batch):
        with batch.documents():
            loc = pyro.param("loc", lambda: torch.zeros(batch.corpus_size, K), event_dim=1)
            pyro.sample("x", Normal(loc, 0.1).to_event(1))
        super().guide(batch)


def sharpened(batch):
    return (known(batch).log() * pyro.param("power", torch.tensor(1.0), constraints.positive)).softmax(-1)


def assert_planted_in_order(result):
    assert np.abs(result.topic_word - TOPICS).sum(1).max() < 0.25


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("engine", ENGINES)
def test_constant_mixes_decide_which_topic_is_which(engine, backend):
    corpus = PLANTED[:15] if (engine, backend) == ("gibbs", "torch") else PLANTED
    result = p.fit(GivenMixes(), corpus, ENGINES[engine], backend=backend, seed=1)
    assert (result.topic_word.argmax(1) // 4).tolist() == [0, 1, 2]
    if result.elbo is not None:
        assert result.elbo == pytest.approx(p.fit(GivenMixes(), corpus, ENGINES["em-random"]).elbo, rel=2e-3)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("model", [GivenMixes(sharpened), NoisyMixes()], ids=["computed", "drawn"])
def test_the_start_follows_mixes_that_are_partly_known(model, seed):
    assert_planted_in_order(p.fit(model, PLANTED, p.SVI(1), seed=seed))


def test_a_table_of_the_whole_corpus_is_not_read_by_position_in_a_minibatch():
    assert_planted_in_order(p.fit(GivenMixes(lambda batch: MIXES), PLANTED))
    with pytest.raises(p.NotConjugate, match=r"site 'z'.*table\[batch.ids\]"):
        p.fit(GivenMixes(lambda batch: MIXES), PLANTED, p.SVI(batch_size=20))
    result = p.fit(GivenMixes(lambda batch: MIXES[batch.ids]), PLANTED, p.SVI(5, batch_size=20))
    assert_planted_in_order(result)
    with pytest.warns(UserWarning, match="'z' depends on a document's place"):
        result.transform(PLANTED[1:4])


@cache
def exact(seed):
    return enumerate_model(RandomStructure(seed), THREE_TOKENS)


def bound_at(found, result):
    """The best ELBO that the result's tables allow, from the counts of every assignment."""
    scores, divergence = found.constants.copy(), 0
    for name, prior in found.priors.items():
        posterior = np.where(prior > 0, result.params[f"{name}_concentration"].astype(float), 0)
        log_x = np.where(prior > 0, oracles.expected_log(np.where(prior > 0, posterior, 1e-300)), 0)
        scores += np.where(((found.counts[name] > 0) & (prior == 0)).any((1, 2)), -np.inf, 0)
        scores += (found.counts[name] * log_x).sum((1, 2))
        log_b = [gammaln(a[a > 0]).sum() - gammaln(a.sum(1)).sum() for a in (posterior, prior)]
        divergence += ((posterior - prior) * log_x).sum() - log_b[0] + log_b[1]
    return np.logaddexp.reduce(scores) - divergence


QUICK = [
    p.SVI(2),
    p.SVI(2, init="random"),
    p.VariationalEM(2),
    p.VariationalEM(2, init="random"),
    p.Gibbs(4),
    p.CVB0(4),
]


@pytest.mark.parametrize("backend", ["numba", "torch"])
@pytest.mark.parametrize("seed", range(16))
@pytest.mark.quick_cases(5)
def test_a_random_structure_is_fitted_applied_and_saved_as_written(seed, backend, tmp_path):
    model, found = RandomStructure(seed), exact(seed)
    for engine in QUICK:
        if isinstance(engine, p.CVB0) and "c" in model.latents:
            with pytest.raises(p.NotConjugate, match="site 'c'.*Use Gibbs"):
                p.fit(model, THREE_TOKENS, engine, backend=backend)
            continue
        result = p.fit(model, THREE_TOKENS, engine, backend=backend, seed=seed)
        bound = bound_at(found, result)
        assert bound <= found.evidence + 1e-5
        if not isinstance(engine, p.Gibbs):  # whose tables are means of draws, and have no bound of their own
            assert result.elbo == pytest.approx(bound, abs=1e-4)
            for table, prior in found.priors.items():
                counts = np.where(prior > 0, result.params[f"{table}_concentration"] - prior, 0)
                possible = found.counts[table][found.posterior > 0]
                assert (possible.min(0) - 1e-4 <= counts).all() and (counts <= possible.max(0) + 1e-4).all()
        result.save(tmp_path / "m.lda")
        mixes = p.load(tmp_path / "m.lda", model).transform(THREE_TOKENS, backend=backend)
        np.testing.assert_allclose(mixes.sum(1), 1)
        if isinstance(engine, p.SVI):
            np.testing.assert_allclose(mixes, result.doc_topic, atol=1e-3)


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.quick_cases(2)
def test_a_random_structure_simulates_its_own_evidence_or_is_refused(seed):
    model, n = RandomStructure(seed), 300
    options = {"metadata": THREE_TOKENS.metadata, "vocabulary": THREE_TOKENS.vocabulary}
    if "echo" in model.sites:
        with pytest.raises(ValueError, match="site 'echo' depends on the words"):
            for own in range(20):
                model.simulate(2, length=[2, 1], seed=own, **options)
        return
    corpora = (model.simulate(2, length=[2, 1], seed=own, **options).corpus for own in range(n))
    hits = sum((corpus.counts != THREE_TOKENS.counts).nnz == 0 for corpus in corpora)
    assert oracles.binomial_p_value(hits, n, np.exp(exact(seed).evidence)) > oracles.FALSE_ALARM / 16


def by_word(theta, beta, batch):
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.sample("w", p.Choice(beta, (z + batch.word) % K), obs=batch.word)


def bonus(theta, beta, batch):
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.factor("bonus", 3.0 * (z == batch.word % K))
    pyro.sample("w", p.Choice(beta, z), obs=batch.word)


@pytest.mark.parametrize(("tokens", "site"), [(by_word, "w"), (bonus, "bonus")])
def test_a_model_that_looks_at_the_word_is_fitted_but_predicts_nothing(tokens, site):
    result = p.fit(Edited(K, tokens=tokens), PLANTED, p.SVI(1))
    for call in (result.model.simulate, lambda: result.perplexity(PLANTED)):
        with pytest.raises(ValueError, match=f"site '{site}' depends on the words"):
            call()


def test_a_prior_made_from_the_words_has_no_marginal_likelihood():
    model = Edited(K, priors=lambda alpha, eta, batch: (alpha + batch.dense_counts()[:, ::4], eta))
    with pytest.raises(ValueError, match="site 'theta' depends on the words"):
        p.fit(model, PLANTED, p.SVI(1)).score(PLANTED, "left-to-right")
    with pytest.raises(ValueError, match="site 'theta' depends on the words"):
        model.simulate(5, 12)


def test_weights_by_word_leave_a_distribution_over_the_words():
    def weighted(theta, beta, batch):
        with pyro.poutine.scale(scale=1.0 + batch.word % 2):
            pyro.sample("w", p.Choice(beta, pyro.sample("z", p.Choice(theta, batch.document))), obs=batch.word)

    result = p.fit(Edited(K, [0.2, 0.5, 1.0], tokens=weighted), PLANTED, p.SVI(2))
    alone = p.Corpus.from_counts(np.eye(12))
    chances = np.full(12, np.nan)
    for seed in range(20):  # a document's one token is held out on some seeds
        score = result.score(alone, seed=seed)
        chances = np.where(score.log_likelihoods < 0, np.exp(score.log_likelihoods), chances)
    np.testing.assert_allclose(chances, result.alpha / result.alpha.sum() @ result.topic_word, rtol=1e-5)


def test_simulate_says_that_it_ignores_a_factor_on_a_drawn_value():
    with pytest.warns(UserWarning, match="ignore the factor 'sparse'"):
        Edited(K, after=lambda theta, beta, batch: pyro.factor("sparse", beta.square().sum())).simulate()
    with warnings.catch_warnings(action="error"):
        p.ProdLDA(K).simulate()


class Sections(p.TopicModel):
    """Two mixes for each document, in a table that lies outside the documents' plate."""

    def __init__(self, n_documents=None):
        self.n_documents = n_documents

    def model(self, batch):
        with pyro.plate("topics", K):
            beta = pyro.sample("beta", Dirichlet(torch.ones(batch.n_words)))
        with pyro.plate("rows", 2 * (self.n_documents or batch.corpus_size)):
            theta = pyro.sample("theta", Dirichlet(torch.ones(K)))
        with batch.tokens():
            s = pyro.sample("s", p.Choice(torch.tensor([0.5, 0.5])))
            z = pyro.sample("z", p.Choice(theta, 2 * batch.ids[batch.document] + s))
            pyro.sample("w", p.Choice(beta, z), obs=batch.word)

    def guide(self, batch):
        n_rows = 2 * (self.n_documents or batch.corpus_size)
        with pyro.plate("topics", K):
            pyro.sample("beta", p.free_dirichlet("lambda", K, batch.n_words))
        with pyro.plate("rows", n_rows):
            pyro.sample("theta", p.free_dirichlet("gamma", n_rows, K))
        with batch.tokens():
            pyro.sample("s", p.Optimal(2))
            pyro.sample("z", p.Optimal(K))

    def doc_topic(self, means, batch):
        return means["z"]


def own_rows(batch):
    return pyro.param("logits", lambda: torch.zeros(batch.corpus_size, K))[batch.ids].softmax(-1)


@pytest.mark.parametrize(
    ("model", "site"), [(Sections(), "theta"), (Sections(60), "theta"), (GivenMixes(own_rows), "logits")]
)
def test_new_documents_never_get_the_training_documents_rows(model, site, tmp_path):
    result = p.fit(model, PLANTED, p.VariationalEM(2))
    result.save(tmp_path / "m.lda")
    for own in (result, p.load(tmp_path / "m.lda", model)):
        np.testing.assert_allclose(own.transform(PLANTED), result.doc_topic, atol=1e-5)
        for call in (own.transform, own.score, lambda documents, own=own: p.update(own, documents)):
            for documents in (PLANTED[::-1], PLANTED[5:6]):
                with pytest.raises(p.NotConjugate, match=f"site '{site}'.*each training document"):
                    call(documents)


def test_a_parameter_in_the_documents_plate_serves_new_documents():
    def in_plate(batch):
        with batch.documents():
            return pyro.param("logits", lambda: torch.zeros(batch.corpus_size, K), event_dim=1).softmax(-1)

    result = p.fit(GivenMixes(in_plate), PLANTED, p.SVI(1))
    assert np.abs(result.transform(PLANTED[::-1])[::-1] - result.doc_topic).mean() < 0.03


def holding(**attributes):
    model = p.LDA(K)
    vars(model).update(attributes)
    return model


class Automatic(p.LDA):
    def guide(self, batch):
        AutoNormal(pyro.poutine.block(self.model, hide=["z"]))(batch)


@pytest.mark.parametrize(
    "make",
    [
        lambda: holding(scale=PyroParam(torch.ones(K))),
        lambda: holding(encoder=torch.nn.Sequential(PyroModule[torch.nn.Linear](12, K))),
        lambda: holding(auto=AutoNormal(p.LDA(K).model)),
        lambda: Automatic(K),
    ],
)
def test_what_lives_in_pyro_s_store_is_refused_with_what_to_use(make):
    with pytest.raises(ValueError, match=r"global store.*pyro\.param.*pyro\.module"):
        p.fit(make(), PLANTED)
