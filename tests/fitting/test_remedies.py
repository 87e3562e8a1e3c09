"""Where a message about a model, an engine or a fit names a remedy, the remedy works."""

import errno
import os
import re
import tempfile
import warnings
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from pyro.distributions import Categorical, Dirichlet, Normal, constraints
from pyro.infer import TraceEnum_ELBO
from pyro.nn import PyroModule

import ppl_lda as p

K, V, D = 2, 4, 8
COUNTS = np.array([[6, 5, 0, 1], [7, 4, 1, 0], [0, 1, 6, 5], [1, 0, 4, 7]] * 2)
CORPUS = p.Corpus.from_counts(COUNTS, list("abcd"), {"x": np.linspace(-1, 1, D), "label": list("ppqqppqr")})
NEW_WORDS = p.Corpus.from_counts(COUNTS, list("abce"))
TOPICS = torch.tensor([[0.4, 0.4, 0.1, 0.1], [0.1, 0.1, 0.4, 0.4]])
ALLOWED = torch.tensor([[True, True, True, False], [False, True, True, True]])
LDA = p.LDA(K, 0.5, 0.5)


def topics(prior=None):
    with pyro.plate("topics", K):
        return pyro.sample("beta", prior or Dirichlet(torch.ones(V)))


def mixes(batch):
    with batch.documents():
        return pyro.sample("theta", Dirichlet(torch.ones(K)))


def tokens(batch, theta, beta):
    with batch.tokens():
        z = pyro.sample("z", p.Choice(theta, batch.document))
        pyro.sample("w", p.Choice(beta, z), obs=batch.word)


class Clustered(p.LDA):
    """It has a discrete site per document, and one per token."""

    def model(self, batch):
        beta = topics()
        with pyro.plate("clusters", 2):
            theta = pyro.sample("theta", Dirichlet(torch.ones(K)))
        with batch.documents():
            c = pyro.sample("c", p.Choice(torch.full((2,), 0.5)))
        with batch.tokens():
            z = pyro.sample("z", p.Choice(theta, batch.per_token(c)))
            pyro.sample("w", p.Choice(beta, z), obs=batch.word)


def free_topics(batch):
    with pyro.plate("topics", K):
        pyro.sample("beta", p.free_dirichlet("lambda", K, batch.n_words))


def free_mixes(batch):
    with batch.documents():
        pyro.sample("theta", p.free_dirichlet("gamma", batch.corpus_size, K))


def optimal(batch):
    with batch.tokens():
        pyro.sample("z", p.Optimal(K))


class Story(p.TopicModel):
    """LDA in three parts, any of which may be replaced, and with more sites after them if need be."""

    def __init__(self, topics=lambda batch: topics(), mixes=mixes, tokens=tokens, more=lambda batch, theta: None):
        self.parts = topics, mixes, tokens, more

    def model(self, batch):
        topics, mixes, tokens, more = self.parts
        beta, theta = topics(batch), mixes(batch)
        tokens(batch, theta, beta)
        more(batch, theta)


class Guided(Story):
    def __init__(self, *guides, **parts):
        super().__init__(**parts)
        self.guides = guides

    def guide(self, batch):
        for guide in self.guides:
            guide(batch)


def fit(model=LDA, engine=None, corpus=CORPUS, **how):
    return p.fit(model, corpus, engine or p.VariationalEM(2, init="random"), **how)


def svi(model, corpus=CORPUS):
    return fit(model, p.SVI(1, batch_size=4, init="random"), corpus)


def with_prior(prior):
    return Story(topics=lambda batch: topics(prior()))


def with_emission(emit):
    def emitting(batch, theta, beta):
        with batch.tokens():
            emit(batch, beta, pyro.sample("z", p.Choice(theta, batch.document)))

    return Story(tokens=emitting)


def emitted_from(distribution):
    return with_emission(lambda batch, beta, z: pyro.sample("w", distribution(batch, beta, z), obs=batch.word))


def scaled_words(batch, beta, z):
    with poutine.scale(scale=0.5):
        pyro.sample("w", p.Choice(beta, z), obs=batch.word)


def with_mixes(beside):
    """`beside` is given the documents' plate, which a model may make only once."""

    def mixes(batch):
        documents = batch.documents()
        with documents:
            theta = pyro.sample("theta", Dirichlet(torch.ones(K)))
        beside(batch, documents, theta)
        return theta

    return Story(mixes=mixes)


def label_from_theta(in_plate):
    def label(batch, documents, theta):
        with documents if in_plate else nullcontext():
            pyro.sample("y", p.Choice(theta, torch.arange(len(batch.ids))), obs=torch.zeros_like(batch.ids))

    return with_mixes(label)


class KnownMixes(Story):
    def doc_topic(self, means, batch):
        return means["z"]


def read_by_position(batch):
    return torch.full((batch.corpus_size, K), 1 / K)


class MixesOutside(KnownMixes):
    """Its table has a row for each document, but is not in their plate."""

    def model(self, batch):
        beta = topics()
        theta = pyro.sample("theta", Dirichlet(torch.ones(batch.corpus_size, K)).to_event(1))
        with batch.tokens():
            z = pyro.sample("z", p.Choice(theta, batch.ids[batch.document]))
            pyro.sample("w", p.Choice(beta, z), obs=batch.word)


def offsets(edit):
    def more(batch, theta):
        pyro.sample("y", Normal(edit(pyro.sample("offset", Normal(0.0, 1.0))), 1.0), obs=torch.tensor(1.0))

    return Story(more=more)


def normals(nested):
    def draw(batch, documents, theta):
        with documents, pyro.plate("pair", 2, dim=-2) if nested else nullcontext():
            pyro.sample("h", Normal(0.0, 1.0) if nested else Normal(torch.zeros(2), 1.0).to_event(1))

    return with_mixes(draw)


def noisy_words(batch, beta, z):
    pyro.sample("h", Normal(0.0, 1.0))
    pyro.sample("w", p.Choice(beta, z), obs=batch.word)


def masked_topics(allowed):
    def guide(batch):
        with pyro.plate("topics", K):
            concentration = pyro.param("lambda", torch.ones(K, V), constraints.positive)
            pyro.sample("beta", p.MaskedDirichlet(concentration, allowed))

    return Guided(guide, free_mixes, optimal, topics=lambda batch: topics(p.MaskedDirichlet(torch.ones(V), ALLOWED)))


def declared_mixes(batch):
    with batch.documents():
        gamma = pyro.param("gamma", torch.ones(batch.corpus_size, K), constraints.positive, event_dim=1)
        pyro.sample("theta", Dirichlet(gamma))


def learned_phi(batch):
    with batch.tokens():
        pyro.sample("z", Categorical(logits=pyro.param("phi", torch.zeros(V, K))[batch.word]))


def with_switch(guide_of_switch):
    def emit(batch, beta, z):
        pyro.sample("w", p.Choice(beta, z * pyro.sample("s", Categorical(torch.ones(2)))), obs=batch.word)

    def guide(batch):
        with batch.tokens():
            pyro.sample("z", p.Optimal(K))
            pyro.sample("s", guide_of_switch)

    return Guided(free_topics, free_mixes, guide, tokens=with_emission(emit).parts[2])


def learned_mixes(batch):
    return pyro.param("logits", torch.zeros(K)).softmax(-1).expand(len(batch.ids), K)


def flagged(obs):
    def emit(batch, beta, z):
        pyro.sample("w", p.Choice(beta, z), obs=obs(batch))

    return with_emission(emit)


def weighted(make):
    def penalty(batch, theta):
        pyro.factor("penalty", -make().square().sum())

    return Guided(free_topics, free_mixes, optimal, more=penalty)


def with_module(module):
    def regress(batch, theta):
        offset = pyro.sample("offset", Normal(torch.zeros(1), 1.0).to_event(1))
        pyro.sample("y", Normal(pyro.module("layer", module)(offset), 1.0).to_event(1), obs=torch.ones(1))

    return Story(more=regress)


def with_word_weights(batch, theta):
    pyro.factor("penalty", -pyro.param("weights", torch.ones(batch.n_words)).square().sum())


WORD_WEIGHTS = Story(topics=lambda batch: topics(Dirichlet(torch.ones(batch.n_words))), more=with_word_weights)


class Tokenwise(p.TopicModel):
    def __init__(self, topic_of):
        self.topic_of = topic_of

    def model(self, batch):
        beta = topics()
        with batch.documents():
            c = pyro.sample("c", Categorical(torch.ones(K)))
        with batch.tokens():
            pyro.sample("w", p.Choice(beta, self.topic_of(c, batch)), obs=batch.word)


class Unnamed(p.TopicModel):
    def model(self, batch):
        words = pyro.sample("words", Dirichlet(torch.ones(V)))
        with batch.tokens():
            pyro.sample("w", p.Choice(words), obs=batch.word)


class WithReadouts(Unnamed):
    def topic_word(self, means):
        return means["words"][None]

    def doc_topic(self, means, batch):
        return torch.ones(len(batch.ids), 1)


class Transposed(Story):
    def topic_word(self, means):
        return means["beta"].T


class Forgetful(p.Engine):
    """Its state holds a set, which a checkpoint cannot."""

    passes = 1

    def init(self, problem):
        state = p.State(problem.start())
        state.seen = {0}
        return state

    def step(self, problem, state):
        return state


class Remembering(Forgetful):
    def snapshot(self, state):
        return vars(state) | {"seen": sorted(state.seen)}

    def restore(self, problem, saved):
        state = p.State(saved["params"], passes=saved["passes"])
        state.seen = set(saved["seen"])
        return state


def with_particles(vectorize):
    elbo = TraceEnum_ELBO(num_particles=2, vectorize_particles=vectorize, max_plate_nesting=1)
    return elbo.loss(LDA.model, LDA.guide, CORPUS.batch())


def resumed(seed, checkpoint):
    fit(checkpoint="first")
    return fit(seed=seed, checkpoint=checkpoint)


def reloaded(**model):
    fit(Story()).save("own.lda")
    return p.load("own.lda", **model).transform(CORPUS[:2])


def dmr():
    return fit(p.DMR(K, "x"))


def imported(*vocabulary, **alpha):
    return p.import_topics(TOPICS.numpy(), *vocabulary, **alpha)


HEAVY = p.Corpus.from_counts([[10**12, 1], [1, 1]])
DRAWN = offsets(lambda offset: offset)
OWN_PHI = Guided(free_topics, free_mixes, learned_phi)

# The advice, a call that gets it, and the calls that follow it.
REMEDIES = [
    (
        "To forbid a value, use MaskedDirichlet",
        lambda: fit(with_prior(lambda: Dirichlet(ALLOWED.float(), validate_args=False))),
        lambda: fit(with_prior(lambda: p.MaskedDirichlet(torch.ones(V), ALLOWED))),
    ),
    (
        "a tensor of booleans",
        lambda: p.MaskedDirichlet(torch.ones(V), ALLOWED.float()),
        lambda: p.MaskedDirichlet(torch.ones(V), ALLOWED),
    ),
    ("or draw the table in batch.documents()", lambda: svi(KnownMixes(mixes=read_by_position)), lambda: svi(Story())),
    ("belongs in the documents' plate", lambda: fit(label_from_theta(False)), lambda: fit(label_from_theta(True))),
    (
        "Use batch.word only as obs=batch.word",
        lambda: emitted_from(lambda batch, beta, z: p.Choice(beta, (z + batch.word) % K)).simulate(4, V, 9),
        lambda: emitted_from(lambda batch, beta, z: p.Choice(beta, z)).simulate(4, V, 9),
    ),
    (
        "no site with obs=batch.word",
        lambda: flagged(lambda batch: batch.word + 0).simulate(4, V, 9),
        lambda: flagged(lambda batch: batch.word).simulate(4, V, 9),
    ),
    (
        "as z[batch.document]",
        lambda: fit(Tokenwise(lambda c, batch: c.roll(1, -1)[..., batch.document])),
        lambda: fit(Tokenwise(lambda c, batch: c[batch.document])),
    ),
    (
        "Compute a new tensor from it instead",
        lambda: svi(offsets(lambda offset: offset.add_(1))),
        lambda: svi(offsets(lambda offset: offset + 1)),
    ),
    ("Give both the same mask", lambda: fit(masked_topics(~ALLOWED)), lambda: fit(masked_topics(ALLOWED))),
    (
        "so it must be too",
        lambda: fit(with_switch(Categorical(torch.ones(2)))),
        lambda: fit(with_switch(p.Optimal(2))),
    ),
    ("Keep it in one, and use to_event", lambda: svi(normals(nested=True)), lambda: svi(normals(nested=False))),
    ("outside batch.tokens()", lambda: svi(with_emission(noisy_words)), lambda: svi(normals(nested=False))),
    (
        "Add one, or leave the guide out",
        lambda: fit(Guided(free_topics, free_mixes)),
        lambda: [fit(Guided(free_topics, free_mixes, optimal)), fit(Story())],
    ),
    (
        "Declare one with a row per document",
        lambda: fit(Guided(free_topics, mixes, optimal)),
        lambda: fit(Guided(free_topics, declared_mixes, optimal)),
    ),
    ("which CVB0 needs. Use SVI", lambda: fit(DRAWN, p.CVB0(2)), lambda: svi(DRAWN)),
    ("as the derived one is. Use SVI", lambda: fit(p.ProdLDA(K, 4)), lambda: svi(p.ProdLDA(K, 4))),
    ("which needs gradients. Use SVI", lambda: fit(OWN_PHI), lambda: svi(OWN_PHI)),
    (
        "which is no prior. Use VariationalEM",
        lambda: fit(KnownMixes(mixes=learned_mixes), p.CVB0(2)),
        lambda: fit(KnownMixes(mixes=learned_mixes)),
    ),
    (
        "no whole counts. Use VariationalEM",
        lambda: fit(with_emission(scaled_words), p.CVB0(2)),
        lambda: fit(with_emission(scaled_words)),
    ),
    ("Use Gibbs", lambda: fit(Clustered(K), p.CVB0(2)), lambda: fit(Clustered(K), p.Gibbs(4))),
    (
        "the model's sites are ['beta', 'theta', 'z', 'w']",
        lambda: LDA.simulate(2, V, 3, given={"phi": TOPICS}),
        lambda: LDA.simulate(2, V, 3, given={"beta": TOPICS}),
    ),
    (
        "needs shape (2, 4)",
        lambda: LDA.simulate(2, V, 3, given={"beta": TOPICS.T}),
        lambda: LDA.simulate(2, V, 3, given={"beta": TOPICS}),
    ),
    ("one for each of the 2 documents", lambda: LDA.simulate(2, V, [3]), lambda: LDA.simulate(2, V, [3, 4])),
    ("Use SVI.", lambda: fit(LDA, p.Gibbs(4), HEAVY), lambda: svi(LDA, HEAVY)),
    ("Draw fewer", lambda: LDA.simulate(2, V, 2**32), lambda: LDA.simulate(2, V, 3)),
    ("Pass distinct=True, or fewer rows", HEAVY.batch, lambda: [HEAVY.batch(distinct=True), HEAVY.batch([1])]),
    ("distinct rows, from 0 to 7", lambda: CORPUS.batch([7, 7]), lambda: CORPUS.batch([0, 7])),
    ("Pass a tuple of them", lambda: p.Choice(TOPICS[None], 1), lambda: p.Choice(TOPICS[None], (0, 1))),
    ("set vectorize_particles=False", lambda: with_particles(True), lambda: with_particles(False)),
    (
        "on a plain torch.nn.Module",
        lambda: svi(with_module(PyroModule[torch.nn.Linear](1, 1))),
        lambda: svi(with_module(torch.nn.Linear(1, 1))),
    ),
    (
        "has no initial value",
        lambda: svi(weighted(lambda: pyro.param("weight"))),
        lambda: svi(weighted(lambda: pyro.param("weight", torch.ones(1)))),
    ),
    ("Leave it out to use the CPU", lambda: fit(device="cuda:99"), fit),
    ("such as LDA(20)", lambda: fit(p.LDA), lambda: fit(p.LDA(20))),
    ("such as SVI()", lambda: fit(engine="svi"), lambda: fit(engine=p.SVI())),
    (
        "from_texts, from_tokens or from_counts",
        lambda: fit(corpus=COUNTS),
        lambda: [
            fit(corpus=p.Corpus.from_texts(["cats purr", "banks lend"])),
            fit(corpus=p.Corpus.from_tokens([["cats", "purr"], ["banks", "lend"]])),
            fit(corpus=p.Corpus.from_counts(COUNTS)),
        ],
    ),
    ("less than sweeps", lambda: p.Gibbs(4, burn_in=4), lambda: fit(engine=p.Gibbs(4, burn_in=3))),
    (
        "Define snapshot and restore",
        lambda: fit(engine=Forgetful(), checkpoint="state"),
        lambda: [fit(engine=Remembering(), checkpoint="state") for _ in range(2)],
    ),
    (
        "Use the same, or another checkpoint",
        lambda: resumed(1, "first"),
        lambda: [resumed(0, "first"), resumed(1, "second")],
    ),
    ("their vocabulary. Pass it", lambda: imported(alpha=0.5), lambda: imported(list("abcd"), alpha=0.5)),
    ("their alpha. Pass it", lambda: imported(list("abcd")), lambda: imported(list("abcd"), alpha=0.5)),
    (
        "Declare it in that plate, or fit all the documents together",
        lambda: fit(MixesOutside(), corpus=CORPUS[:4]).transform(CORPUS[5:]),
        lambda: [fit(Story(), corpus=CORPUS[:4]).transform(CORPUS[5:]), fit(MixesOutside())],
    ),
    ("Define its topic_word and doc_topic", lambda: fit(Unnamed()), lambda: fit(WithReadouts())),
    ("must give topics x words", lambda: fit(Transposed()), lambda: fit(Story())),
    ("load(path, model=Story(...))", reloaded, lambda: reloaded(model=Story())),
    ("an instance of the model", lambda: reloaded(model=Story), lambda: reloaded(model=Story())),
    (
        "Dirichlet posterior can be updated. Fit all the documents together",
        lambda: p.update(fit(engine=p.VariationalEM(2, smoothed=False), corpus=CORPUS[:4]), CORPUS[4:]),
        lambda: fit(engine=p.VariationalEM(2, smoothed=False)),
    ),
    (
        "Torch module cannot be updated. Fit all the documents together",
        lambda: p.update(svi(with_module(torch.nn.Linear(1, 1)), CORPUS[:4]), CORPUS[4:]),
        lambda: svi(with_module(torch.nn.Linear(1, 1))),
    ),
    (
        "Use new_words='ignore'",
        lambda: p.update(fit(WORD_WEIGHTS), NEW_WORDS, new_words="add"),
        lambda: p.update(fit(WORD_WEIGHTS), NEW_WORDS, new_words="ignore"),
    ),
    (
        "Use model.prepared(corpus)",
        lambda: p.LabeledLDA().model(CORPUS.batch()),
        lambda: poutine.trace(p.LabeledLDA().prepared(CORPUS).model).get_trace(CORPUS.batch()),
    ),
    ("Take the effects from the first result", lambda: p.update(dmr(), CORPUS[4:]).effects(), lambda: dmr().effects()),
    (
        "has no topic. Fit all the documents together",
        lambda: p.update(fit(p.LabeledLDA(), corpus=CORPUS[:4]), CORPUS[4:]),
        lambda: fit(p.LabeledLDA()),
    ),
    (
        "needs one number as the start",
        lambda: p.LDA(K, [0.1, 0.2], learn_alpha="symmetric"),
        lambda: fit(p.LDA(K, 0.1, learn_alpha="symmetric")),
    ),
    (
        "True, False, 'symmetric' or 'vector'",
        lambda: p.LDA(K, learn_eta="auto"),
        lambda: [fit(p.LDA(K, learn_eta=choice)) for choice in (True, False, "symmetric", "vector")],
    ),
    ("a list of words for each", lambda: p.SeededLDA(K, ["a", "c"]), lambda: fit(p.SeededLDA(K, [["a"], ["c"]]))),
]


@pytest.mark.parametrize(("advice", "mistake", "remedy"), REMEDIES, ids=[row[0] for row in REMEDIES])
def test_a_remedy_ends_the_complaint(advice, mistake, remedy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.filterwarnings("error", f".*{re.escape(advice)}")
    with pytest.raises((ValueError, TypeError, UserWarning), match=re.escape(advice)):
        mistake()
    outcome = remedy()
    for found in outcome if isinstance(outcome, list) else [outcome]:
        assert found is not None
        if isinstance(found, p.Result):
            np.testing.assert_allclose(found.topic_word.sum(1), 1, atol=1e-5)
            np.testing.assert_allclose(found.doc_topic.sum(1), 1, atol=1e-5)


def test_a_fit_too_large_for_the_memory_runs_with_fewer_topics_or_draws(monkeypatch):
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 50, "SC_PAGE_SIZE": 4096}.get)
    with pytest.raises(ValueError, match="Use fewer topics or words"):
        fit(p.LDA(10_000))
    with pytest.raises(ValueError, match="Use fewer topics, words or draws"):
        fit(engine=p.Gibbs(4000, 0, 1, keep_assignments=True))
    assert fit(p.LDA(10)).n_topics == 10
    assert fit(engine=p.Gibbs(10, 0, 1, keep_assignments=True)).n_topics == K


@pytest.mark.skipif(not hasattr(os, "posix_fallocate"), reason="the room is claimed with posix_fallocate")
def test_a_full_temporary_folder_can_be_exchanged_for_another(tmp_path, monkeypatch):
    (tmp_path / "texts.txt").write_text("cats purr\nbanks lend\n" * 4)
    converted = p.Corpus.read(tmp_path / "texts.txt", into=tmp_path / "corpus")

    def claim(*arguments):
        if Path(tempfile.gettempdir()).name == "full":
            raise OSError(errno.ENOSPC, "No space left on device")

    def fit_with(folder):
        (tmp_path / folder).mkdir()
        monkeypatch.setenv("TMPDIR", str(tmp_path / folder))
        monkeypatch.setattr(tempfile, "tempdir", None)  # as in a new process
        return fit(engine=p.SVI(1), corpus=converted)

    monkeypatch.setattr(os, "posix_fallocate", claim)
    with pytest.raises(OSError, match="Set TMPDIR"):
        fit_with("full")
    assert fit_with("larger").doc_topic.shape == (8, K)
