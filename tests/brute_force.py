"""Exact answers for any Dirichlet-categorical model, from running it on every assignment of a tiny corpus."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyro
import torch
from pyro.distributions import Dirichlet
from pyro.poutine.util import site_is_subsample
from scipy.special import gammaln, logsumexp, softmax

from ppl_lda import Choice
from ppl_lda.kernels import Pairs
from ppl_lda.ppl.masked import base_of
from tests import oracles


@dataclass
class Enumeration:
    """`values`, `counts` and `constants` have a first axis for the assignment. A prior is zero off its support."""

    sizes: dict
    values: dict
    priors: dict
    counts: dict
    constants: np.ndarray

    @property
    def log_joint(self):
        tables = (log_beta(prior + self.counts[name]) - log_beta(prior) for name, prior in self.priors.items())
        is_allowed = ~np.any([(n * (self.priors[name] == 0)).any((1, 2)) for name, n in self.counts.items()], 0)
        return np.where(is_allowed, self.constants + sum(tables), -np.inf)

    @property
    def posterior(self):
        return softmax(self.log_joint)

    @property
    def evidence(self):
        return logsumexp(self.log_joint)

    def numbers(self, values):
        """The place of each of some assignments."""
        digits = [column for name in self.sizes for column in values[name].T]
        return np.ravel_multi_index(digits, [n for name, n in self.sizes.items() for _ in self.values[name].T])


def log_beta(table):
    return gammaln(np.where(table > 0, table, 1)).sum((-2, -1)) - gammaln(table.sum(-1)).sum(-1)


def enumerate_model(model, corpus):
    document, word = map(torch.tensor, oracles.tokens_of(corpus.counts.toarray()))
    starts = torch.searchsorted(document, torch.arange(len(corpus) + 1))
    batch = replace(corpus.batch(), pairs=Pairs(starts, document, word, torch.ones_like(word), len(corpus.vocabulary)))
    if corpus.fields or corpus.segments is not None:
        batch = corpus.batch()
    model = model.prepared(corpus).model

    def sites(given):
        nodes = pyro.poutine.trace(pyro.poutine.condition(model, given)).get_trace(batch).nodes.values()
        return {site["name"]: site for site in nodes if site["type"] == "sample" and not site_is_subsample(site)}

    first = sites({})
    tables = {name: site["value"] for name, site in first.items() if isinstance(base_of(site["fn"]), Dirichlet)}
    latents = {name: site for name, site in first.items() if name not in tables and not site["is_observed"]}
    sizes = {name: len(site["fn"].enumerate_support()) for name, site in latents.items()}
    every = list(product(*(product(range(sizes[name]), repeat=len(site["value"])) for name, site in latents.items())))
    priors = {name: base_of(first[name]["fn"]).concentration.detach().double().numpy() for name in tables}
    priors = {name: prior.reshape(-1, prior.shape[-1]) for name, prior in priors.items()}
    counts = {name: np.zeros((len(every), *prior.shape)) for name, prior in priors.items()}
    constants = np.zeros(len(every))
    for at, assignment in enumerate(every):
        for name, site in sites(tables | dict(zip(sizes, map(torch.tensor, assignment), strict=True))).items():
            distribution, is_on = site["fn"], torch.as_tensor(True if site["mask"] is None else site["mask"])
            read = [key for key in tables if isinstance(distribution, Choice) and distribution.table is tables[key]]
            if read:
                row, value, is_on = torch.broadcast_tensors(distribution.row, site["value"], is_on)
                np.add.at(counts[read[0]][at], (row.numpy(), value.numpy()), is_on.numpy())
            elif name not in tables:
                constants[at] += torch.where(is_on, distribution.log_prob(site["value"]), 0).sum().item()
    values = {name: np.array(column) for name, column in zip(sizes, zip(*every, strict=True), strict=True)}
    return Enumeration(sizes, values, priors, counts, constants)
