"""LDA with one part of its story replaced, as a researcher would edit it."""

import pyro
import torch
from pyro.distributions import Dirichlet

from ppl_lda import LDA, Choice


def story(theta, beta, batch):
    z = pyro.sample("z", Choice(theta, batch.document))
    pyro.sample("w", Choice(beta, z), obs=batch.word)


class Edited(LDA):
    """`priors` maps (alpha, eta, batch) to new ones; `tokens` runs in the token plate, and `after` outside it."""

    def __init__(self, *arguments, priors=None, tokens=story, after=None, **options):
        super().__init__(*arguments, **options)
        self.edit_priors, self.tokens, self.after = priors, tokens, after

    def model(self, batch):
        alpha, eta = self.priors(batch)
        if self.edit_priors:
            alpha, eta = self.edit_priors(alpha, eta, batch)
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with pyro.plate("documents", batch.corpus_size, subsample=batch.ids):
            theta = pyro.sample("theta", Dirichlet(alpha))
        with batch.tokens():
            self.tokens(theta, beta, batch)
        if self.after:
            self.after(theta, beta, batch)


def roundabout(theta, beta, batch):
    """The same model, with a z that is touched, which sends it down the exact route."""
    z = pyro.sample("z", Choice(theta, batch.document))
    pyro.sample("w", Choice(beta, z + 0), obs=batch.word)


class OwnPhi(LDA):
    """A guide whose phi is given, as documents x words x topics."""

    def __init__(self, *arguments, phi):
        super().__init__(*arguments)
        self.phi = torch.as_tensor(phi)

    def guide(self, batch):
        with pyro.poutine.block(hide=["z", "tokens"]):
            super().guide(batch)
        with batch.tokens():
            phi = self.phi[batch.ids[batch.document], batch.word]
            pyro.sample("z", pyro.distributions.Categorical(phi), infer={"enumerate": "parallel"})
