"""One random model, in each of the ways that Pyro lets it be written. None has a guide."""

from contextlib import nullcontext

import numpy as np
import pyro
import torch
from pyro.distributions import Categorical, Dirichlet
from pyro.ops.indexing import Vindex

from ppl_lda import Choice, Corpus, TopicModel

READS = {
    "choice": lambda table, index: Choice(table, index or 0),
    "brackets": lambda table, index: Categorical(table[index] if index else table),
    "keyword": lambda table, index: Categorical(probs=table[(*index, slice(None))] if index else table),
    "logits": lambda table, index: Categorical(logits=(table[index] if index else table).log()),
    "vindex": lambda table, index: Categorical(Vindex(table)[(..., *index, slice(None))] if index else table),
}
TABLES = ("plates", "events")
CORPUS = Corpus.from_counts([[2, 0, 0], [0, 0, 1]], metadata={"group": [1, 0]})


def groups(metadata):
    return metadata["group"]


class Spelled(TopicModel):
    """A chain of one or two discrete sites per token, and the word.

    Each reads a shared, a constant or a per-document table, with an axis for some of the group and the earlier sites.
    """

    def __init__(self, seed, read="choice", tables="plates"):
        random = np.random.default_rng(seed)
        self.read, self.tables, self.runs = READS[read], tables, 0
        self.sites = {}
        for name in [["topic", "word"], ["switch", "topic", "word"]][random.integers(2)]:
            parents = [parent for parent in ["group", *self.sites] if random.random() < 0.6]
            parents = list(dict.fromkeys([*parents, "topic"])) if name == "word" else parents
            kind = "shared" if name == "word" else random.choice(["shared", "constant", "own", "own"])
            prior = torch.tensor(random.uniform(0.3, 2, (*[2] * len(parents), 3 if name == "word" else 2)))
            self.sites[name] = kind, parents, prior

    def table(self, name, documents):
        kind, parents, prior = self.sites[name]
        if kind == "constant":
            return prior / prior.sum(-1, keepdim=True)
        own = documents if kind == "own" else nullcontext()
        if self.tables == "events":
            with own:
                return pyro.sample(f"{name}s", Dirichlet(prior).to_event(len(parents)))
        # The documents' plate has the last batch axis, so the others lie to its left.
        shift = int(kind == "own")
        with pyro.plate_stack(name, [2] * len(parents), rightmost_dim=-1 - shift), own:
            return pyro.sample(f"{name}s", Dirichlet(prior.unsqueeze(-2) if shift else prior))

    def model(self, batch):
        self.runs += 1
        documents = batch.documents()
        tables = {name: self.table(name, documents) for name in self.sites}
        values = {"group": batch.per_document(groups)[batch.document]}
        with batch.tokens():
            for name, (kind, parents, _) in self.sites.items():
                index = [values[parent] for parent in parents]
                if kind == "own":
                    index.insert(0 if self.tables == "events" else len(index), batch.document)
                observed = batch.word if name == "word" else None
                values[name] = pyro.sample(name, self.read(tables[name], tuple(index)), obs=observed)
