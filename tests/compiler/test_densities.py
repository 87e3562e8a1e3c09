"""A Beta density that is computed by document, against Torch's on every pair."""

import numpy as np
import pyro
import pytest
import torch
from pyro.distributions import Beta

import ppl_lda as p
from ppl_lda.graph.hoisting import ByDocument
from tests.compiler.test_kernels import bound
from tests.edits import Edited

CORPUS = p.LDA(3).simulate(8, 10, 6).corpus


def stamped(theta, beta, batch):
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.sample("w", p.Choice(beta, z), obs=batch.word)
    stamp = batch.per_document(lambda table: table["stamp"].to_numpy())
    pyro.sample("stamp", Beta(pyro.param("a", torch.ones(3))[z], 1.0), obs=stamp[batch.document])


@pytest.mark.parametrize("last", [0.9, 1.0], ids=["inside", "at the edge"])
def test_it_has_torch_s_values_and_gradients(last):
    stamps = np.linspace(0.1, last, len(CORPUS))
    structure = bound(Edited(3, tokens=stamped), CORPUS.with_metadata({"stamp": stamps}))
    factor = structure.factors[-1]
    assert isinstance(factor.density, ByDocument)
    a = structure.params["a"]
    value = torch.tensor(stamps)[structure.batch.document]
    assert factor.value.equal(value)

    expected = Beta(a[:, None], 1.0).log_prob(value)
    torch.testing.assert_close(factor.log_prob, expected)
    weights = torch.rand_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(own, a, weights) for own in (factor.log_prob, expected)))


def test_a_stamp_outside_its_support_is_reported_from_any_batch():
    corpus = p.LDA(3).simulate(60, 10, 6).corpus.with_metadata({"stamp": np.r_[np.full(59, 0.5), 1.5]})
    with pytest.raises(ValueError, match="within the support"):
        p.fit(Edited(3, tokens=stamped), corpus, p.SVI(1, 4, init="random"))
