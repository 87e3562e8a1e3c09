import pyro
import pyro.distributions as dist
import pytest
import torch

from ppl_lda import CVB0, LDA, SVI, Choice, NotConjugate, fit
from ppl_lda.ppl import read_structure
from tests.edits import Edited, roundabout, story


def route(model, corpus):
    return read_structure(model.model, model.guide, corpus.batch()).route


def with_z(then):
    def tokens(theta, beta, batch):
        z = pyro.sample("z", Choice(theta, batch.document))
        pyro.sample("w", Choice(beta, then(z, batch)), obs=batch.word)

    return {"tokens": tokens}


def with_tables(then):
    return {"tokens": lambda theta, beta, batch: story(*then(theta, beta), batch)}


def scaled_words(theta, beta, batch):
    z = pyro.sample("z", Choice(theta, batch.document))
    with pyro.poutine.scale(scale=0.5):
        pyro.sample("w", Choice(beta, z), obs=batch.word)


def another_document_s_mix(theta, beta, batch):
    z = pyro.sample("z", Choice(theta, 0 * batch.document))
    pyro.sample("w", Choice(beta, z), obs=batch.word)


def stock_categorical(theta, beta, batch):
    z = pyro.sample("z", Choice(theta, batch.document))
    pyro.sample("w", dist.Categorical(beta[z]), obs=batch.word)


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({}, "fused"),
        ({"priors": lambda alpha, eta, batch: (alpha * (1 + batch.ids[:, None]), eta * torch.rand(3, 5))}, "fused"),
        ({"priors": lambda alpha, eta, batch: (pyro.param("a", torch.zeros(3)).exp(), eta)}, "fused"),
        ({"after": lambda theta, beta, batch: pyro.factor("constant", torch.tensor(1.0))}, "fused"),
        ({"tokens": stock_categorical}, "fused"),
        ({"tokens": roundabout}, "exact"),
        ({"tokens": scaled_words}, "exact"),
        (with_z(lambda z, batch: (z + batch.document) % 3), "exact"),
        (with_z(lambda z, batch: batch.document % 3), "exact"),
        ({"after": lambda theta, beta, batch: pyro.sample("x", Choice(beta, 0), obs=torch.tensor(1))}, "exact"),
        (with_tables(lambda theta, beta: (theta, beta.softmax(-1))), "sampled"),
    ],
)
def test_the_route_follows_from_the_trace(tiny, edit, expected):
    assert route(Edited(3, **edit), tiny) == expected


@pytest.mark.parametrize(
    ("edit", "site"),
    [
        (with_tables(lambda theta, beta: (theta, (beta**2) / (beta**2).sum(-1, keepdim=True))), "beta"),
        (with_tables(lambda theta, beta: (theta * torch.tensor([1.0, 1.0, 0.0]), beta)), "z"),
        (with_tables(lambda theta, beta: (theta, 0.9 * beta + 0.1 / 5)), "beta"),
        (with_tables(lambda theta, beta: (theta, beta.mul_(1))), "beta"),
        (with_tables(lambda theta, beta: (theta.detach(), beta)), "theta"),
        (with_tables(lambda theta, beta: (theta, torch.cat([beta]))), "beta"),
        ({"after": lambda theta, beta, batch: pyro.factor("sparse", theta.max())}, "theta"),
        ({"after": lambda theta, beta, batch: pyro.sample("x", dist.Dirichlet(torch.ones(5)), obs=beta)}, "beta"),
        ({"after": lambda theta, beta, batch: pyro.sample("noise", dist.Normal(0.0, 1.0))}, "noise"),
        (with_tables(lambda theta, beta: (theta, torch.as_tensor(beta.numpy()))), "beta"),
        ({"tokens": another_document_s_mix}, "z"),
        (with_z(lambda z, batch: z.flip(-1)), "z"),
        (with_z(lambda z, batch: z.max()), "z"),
        (with_z(lambda z, batch: z[batch.word]), "z"),
        (with_z(lambda z, batch: z.add_(1).remainder_(3)), "z"),
    ],
)
def test_an_edit_out_of_conjugacy_is_refused_by_site_name(tiny, edit, site):
    with pytest.raises(ValueError, match=f"site '{site}'"):
        fit(Edited(3, **edit), tiny, CVB0())


@pytest.mark.parametrize(
    ("handler", "site"),
    [
        (lambda model: pyro.poutine.scale(model, 0.5), "beta"),
        (lambda model: pyro.poutine.condition(model, {"beta": torch.ones(3, 5) / 5}), "beta"),
    ],
)
def test_a_handler_that_breaks_the_pairing_with_the_guide_is_refused(tiny, handler, site):
    with pytest.raises(NotConjugate, match=f"site '{site}'"):
        read_structure(handler(LDA(3).model), LDA(3).guide, tiny.batch())


def test_a_model_that_branches_on_its_data_is_checked_on_every_batch(bars):
    def tokens(theta, beta, batch):
        story(theta, beta**1.0 if 499 in batch.ids else beta, batch)

    with pytest.raises(NotConjugate, match="site 'beta'"):
        fit(Edited(3, tokens=tokens), bars)
    assert fit(Edited(3, tokens=tokens), bars[:499], SVI(1)).route == "fused"


def test_a_row_outside_the_table_is_named(tiny):
    with pytest.raises(ValueError, match="'w' reads a row that 'beta' lacks"):
        fit(Edited(3, **with_z(lambda z, batch: z - 1)), tiny)


def test_a_prior_of_another_size_than_the_guide_s_is_named(tiny):
    class WithLDAsGuide(Edited):
        def guide(self, batch):
            super().guide(batch)

    with pytest.raises(ValueError, match=r"'beta' has size \(3, 4\) in the model but \(3, 5\)"):
        fit(WithLDAsGuide(3, priors=lambda alpha, eta, batch: (alpha, eta[:4])), tiny)
