"""LDA with a response of one's choosing, and exact answers for it."""

import numpy as np
import pyro
import torch
from pyro.distributions import Bernoulli, Dirichlet, Normal, Poisson

import ppl_lda as p

FAMILIES = {
    "normal": lambda predictor: Normal(predictor, 0.5),
    "bernoulli": lambda predictor: Bernoulli(logits=predictor),
    "poisson": lambda predictor: Poisson(predictor.exp()),
}


class Responds(p.LDA):
    """`respond(shares, y)` draws the response of the mean z, or of the mix. y is the column of that name."""

    def __init__(self, n_topics, respond, on="z", alpha=0.3, eta=0.1, shared=lambda: (), targets=("y",)):
        super().__init__(n_topics, alpha, eta)
        self.respond = respond
        self.on = on
        self.shared = shared
        self.targets = targets

    def mix(self, alpha, batch):
        return Dirichlet(alpha)

    def model(self, batch):
        alpha, eta = self.priors(batch)
        shared = self.shared()
        with pyro.plate("topics", self.n_topics):
            beta = pyro.sample("beta", Dirichlet(eta))
        with (documents := batch.documents()):
            theta = pyro.sample("theta", self.mix(alpha, batch))
        with batch.tokens():
            z = pyro.sample("z", p.Choice(theta, batch.document))
            pyro.sample("w", p.Choice(beta, z), obs=batch.word)
        if "y" in batch.corpus_metadata:
            with documents:
                shares = batch.mean_of(z, self.n_topics).double() if self.on == "z" else theta
                self.respond(shares, batch.per_document(column), *shared)


def column(metadata):
    return metadata["y"].to_numpy(float)


def regression(family, weights, on="z", how="fixed", **options):
    """The weights are "fixed", a "param" that starts at zero, or "sampled" from a normal whose scale they give."""
    weights = torch.tensor(weights, dtype=torch.float64)

    def shared():
        if how == "param":
            return [pyro.param("weights", torch.zeros_like(weights))]
        return [weights if how == "fixed" else pyro.sample("weights", Normal(0 * weights, weights).to_event(1))]

    def respond(shares, y, weights):
        pyro.sample("y", FAMILIES[family](shares @ weights), obs=y)

    return Responds(len(weights), respond, on, shared=shared, **options)


def log_density(family, predictor, y):
    return FAMILIES[family](torch.as_tensor(predictor)).log_prob(torch.tensor(np.asarray(y, float))).numpy()


def simulate(model, n_documents, n_words, length, seed=0, **given):
    blank = {"y": np.zeros(n_documents)}
    corpus, values = model.simulate(n_documents, n_words, length, seed=seed, given={"y": None} | given, metadata=blank)
    return corpus.with_metadata({"y": values["y"]}), values
