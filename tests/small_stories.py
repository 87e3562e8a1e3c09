"""Models that are not conjugate, small enough for quadrature. Each has its story in Pyro, and again in NumPy."""

from itertools import product

import numpy as np
import pyro
import pyro.distributions as dist
import torch
from scipy import stats
from scipy.special import expit, gammaln, softmax

from ppl_lda import Choice, Optimal, TopicModel, free_dirichlet

COUNTS = np.array([[3, 1, 0], [0, 1, 2]])
ALPHA = np.array([0.4, 1.5])
ETA = np.array([0.3, 0.6, 1.0])
BACKGROUND = np.array([0.5, 0.0, -0.5])
PATTERN = np.array([[1.0, 0.0, -1.0], [-1.0, 1.0, 0.0]])
RESPONSES = np.array([0.9, -0.2])
ZERO = torch.tensor(0.0, dtype=torch.float64)


def pair(logit):
    return torch.stack([logit, 0 * logit], -1).softmax(-1)


def both(share):
    return np.stack([share, 1 - share], -1)


class Story(TopicModel):
    """LDA with two topics. `quadrature` maps quantiles of the priors to tables or their priors, and to the sites."""

    dimensions = 2

    def mixes(self, batch):
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(torch.tensor(ALPHA)))

    def topics(self):
        eta = self.eta()
        with pyro.plate("topics", 2):
            return pyro.sample("beta", dist.Dirichlet(eta))

    def eta(self):
        return torch.tensor(ETA)

    def model(self, batch):
        beta = self.topics()
        theta = self.mixes(batch)
        with batch.tokens():
            z = pyro.sample("z", Choice(theta, batch.document))
            pyro.sample("w", Choice(beta, z), obs=batch.word)


class Hyperprior(Story):
    """A Gamma prior on alpha, with no guide."""

    dimensions = 1

    def mixes(self, batch):
        alpha = pyro.sample("alpha", dist.Gamma(ZERO + 1.5, 1.0))
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(alpha.expand(2)))

    def quadrature(self, u):
        alpha = stats.gamma(1.5).ppf(u)
        return {"alpha": alpha[:, None] * np.ones(2), "sites": {"alpha": alpha}}


class OwnGuide(Story):
    dimensions = 1

    def eta(self):
        return pyro.sample("scale", dist.LogNormal(ZERO, 1.0)) * torch.tensor(ETA)

    def guide(self, batch):
        spread = pyro.param("spread", ZERO + 1, dist.constraints.positive)
        pyro.sample("scale", dist.LogNormal(pyro.param("middle", ZERO), spread))
        with pyro.plate("topics", 2):
            pyro.sample("beta", free_dirichlet("lambda", 2, 3))
        with batch.documents():
            pyro.sample("theta", free_dirichlet("gamma", batch.corpus_size, 2))
        with batch.tokens():
            pyro.sample("z", Optimal(2))

    def quadrature(self, u):
        scale = np.exp(stats.norm.ppf(u))
        return {"eta": scale[:, None] * ETA, "sites": {"scale": scale}}


class BaseMeasure(Story):
    def mixes(self, batch):
        base = pyro.sample("base", dist.Dirichlet(torch.tensor([0.3, 0.8], dtype=torch.float64)))
        total = pyro.sample("total", dist.Gamma(ZERO + 3, 1.0))
        with batch.documents():
            return pyro.sample("theta", dist.Dirichlet(total * base))

    def quadrature(self, u, v):
        base = both(stats.beta(0.3, 0.8).ppf(u))
        total = stats.gamma(3).ppf(v)
        return {"alpha": total[:, None] * base, "sites": {"base": base, "total": total}}


class LogisticNormal(Story):
    dimensions = 3

    def mixes(self, batch):
        mean = pyro.sample("mean", dist.Normal(ZERO + 0.5, 1.0))
        with batch.documents():
            return pair(pyro.sample("x", dist.Normal(mean, 2.0)))

    def doc_topic(self, means, batch):
        return pair(means["x"])

    def quadrature(self, u, *own):
        mean = 0.5 + stats.norm.ppf(u)
        return {"theta": both(expit(mean + 2 * stats.norm.ppf(own)).T), "sites": {"mean": mean}}


class Deviations(Story):
    def topics(self):
        deviations = pyro.sample("deviations", dist.Normal(ZERO + 0.3, 1.5).expand([2]).to_event(1))
        return (torch.tensor(BACKGROUND) + deviations[:, None] * torch.tensor(PATTERN)).softmax(-1)

    def quadrature(self, *u):
        deviations = 0.3 + 1.5 * stats.norm.ppf(u).T
        return {"beta": softmax(BACKGROUND + deviations[..., None] * PATTERN, -1), "sites": {"deviations": deviations}}


class NoTables(Deviations):
    """Nothing is conjugate."""

    dimensions = 4

    def mixes(self, batch):
        with batch.documents():
            return pair(pyro.sample("x", dist.Normal(ZERO, 1.0)))

    doc_topic = LogisticNormal.doc_topic

    def quadrature(self, *u):
        return super().quadrature(*u[:2]) | {"theta": both(expit(stats.norm.ppf(u[2:])).T)}


class Walk(Story):
    """The documents' mixes follow a random walk, in one of three spellings."""

    def __init__(self, spelling):
        self.spelling = spelling

    def mixes(self, batch):
        if self.spelling == "steps":
            walk = pyro.sample("steps", dist.Normal(ZERO, 1.5).expand([2]).to_event(1)).cumsum(0)
        elif self.spelling == "sites":
            first = pyro.sample("first", dist.Normal(ZERO, 1.5))
            walk = torch.stack([first, pyro.sample("second", dist.Normal(first, 1.5))])
        else:
            root = (ZERO + 1.5).expand(2, 2).tril()
            walk = pyro.sample("walk", dist.MultivariateNormal(ZERO.expand(2), scale_tril=root))
        return pair(walk[batch.ids % 2])

    def doc_topic(self, means, batch):
        if self.spelling == "sites":
            return pair(torch.stack([means["first"], means["second"]]))[batch.ids % 2]
        return pair(means["walk"] if self.spelling == "walk" else means["steps"].cumsum(0))[batch.ids % 2]

    def quadrature(self, *u):
        steps = 1.5 * stats.norm.ppf(u).T
        walk = steps.cumsum(1)
        sites = {"steps": steps, "second": walk[:, 1], "walk": walk}
        name = "second" if self.spelling == "sites" else self.spelling
        return {"theta": both(expit(walk)), "sites": {name: sites[name]}}


class Response(Story):
    """A response looks at the mix."""

    def mixes(self, batch):
        with batch.documents():
            theta = pyro.sample("theta", dist.Dirichlet(torch.tensor(ALPHA)))
            pyro.sample("y", dist.Normal(theta[:, 0], 0.4), obs=torch.tensor(RESPONSES)[batch.ids % 2])
        return theta

    def quadrature(self, *u):
        share = stats.beta(*ALPHA).ppf(u).T
        return {"theta": both(share), "log_factor": stats.norm(share, 0.4).logpdf(RESPONSES).sum(1), "sites": {}}


class DrawnMix(Response):
    """With computed topics, the tokens lack LDA's shape, and the mix gets the general rule for a Dirichlet."""

    dimensions = 4
    topics = Deviations.topics

    def quadrature(self, *u):
        return super().quadrature(*u[2:]) | Deviations().quadrature(*u[:2])


STORIES = {
    "hyperprior": Hyperprior(),
    "own-guide": OwnGuide(),
    "base-measure": BaseMeasure(),
    "deviations": Deviations(),
    "logistic-normal": LogisticNormal(),
    "no-tables": NoTables(),
    "steps": Walk("steps"),
    "walk-of-sites": Walk("sites"),
    "gaussian-walk": Walk("walk"),
    "response": Response(),
    "drawn-mix": DrawnMix(),
}


def exact_means(story):
    """The posterior means of each token's z, of the readouts and of the shared sites, by the midpoint rule."""
    n = {1: 2000, 2: 100, 3: 26, 4: 12}[story.dimensions]
    grid = np.meshgrid(*[(np.arange(n) + 0.5) / n] * story.dimensions)
    found = {"alpha": ALPHA, "eta": ETA, "log_factor": 0} | story.quadrature(*(axis.ravel() for axis in grid))
    document, word = np.repeat(np.argwhere(COUNTS), COUNTS[COUNTS > 0], 0).T
    total = 0
    sums = {}
    for z in product(range(2), repeat=len(word)):
        n_dk = np.zeros((2, 2))
        n_kw = np.zeros((2, 3))
        np.add.at(n_dk, (document, z), 1)
        np.add.at(n_kw, (z, word), 1)
        log_mixes, mixes = _table(found.get("theta"), found["alpha"], n_dk)
        log_topics, topics = _table(found.get("beta"), found["eta"], n_kw)
        weights = np.exp(log_mixes + log_topics + found["log_factor"])
        total += weights.sum()
        for name, values in {"z": np.array([z]), "doc_topic": mixes, "topic_word": topics, **found["sites"]}.items():
            values = np.broadcast_to(values, (len(weights), *values.shape[1:]))
            sums[name] = sums.get(name, 0) + np.tensordot(weights, values, 1)
    return {name: value / total for name, value in sums.items()}


def _table(table, prior, counts):
    """The log probability of the counts and the table's mean, at each point of the grid."""
    if table is not None:
        return (counts * np.log(table)).sum((1, 2)), table
    prior = np.atleast_2d(prior)[:, None]
    posterior = prior + counts
    rises = (gammaln(posterior) - gammaln(prior)).sum(2) - gammaln(posterior.sum(2)) + gammaln(prior.sum(2))
    return rises.sum(1), posterior / posterior.sum(2, keepdims=True)
