"""Randomly generated Dirichlet-categorical models, and the tiny corpus that they are checked on."""

import numpy as np
import pyro
import torch
from pyro.distributions import Dirichlet

from ppl_lda import Choice, Corpus, MaskedDirichlet, Optimal, TopicModel, free_dirichlet

METADATA = {"group": [1, 0], "author": ["a; b", "b"], "label": ["x; y", "y"], "age": [0.5, -1.0]}
CORPUS = Corpus.from_counts([[2, 0, 0], [0, 1, 1]], ["red", "green", "blue"], METADATA)
THREE_TOKENS = Corpus.from_counts([[2, 0, 0], [0, 0, 1]], CORPUS.vocabulary, METADATA)


class RandomStructure(TopicModel):
    """Up to one discrete site per document and two per token, then the word, and perhaps a second, masked read.

    Each site reads a new or a shared Dirichlet table, with or without a mask, or a constant one. Its row is a random
    function of the document's group and the earlier sites, or else it is the document's own.
    """

    def __init__(self, seed):
        random = np.random.default_rng(seed)
        latents = [["z"], ["c"], ["c", "z"], ["s", "z"], ["c", "s", "z"]][random.integers(5)]
        self.tables, self.sites, self.latents = {}, {}, latents
        for depth, name in enumerate([*latents, "w", "echo"][: len(latents) + random.integers(1, 3)]):
            width = 2 if name in latents else 3
            shared = [key for key, table in self.tables.items() if table["prior"].shape[1] == width]
            kind = "global" if name == "w" else random.choice(["global", "local", "constant", "shared"])
            key = random.choice(shared) if kind == "shared" and shared else f"{name}_table"
            if key not in self.tables:
                allowed = (random.random((2, width)) < 0.7) | (np.arange(width) == 0)
                masked = name in latents and random.random() < 0.4
                prior = torch.tensor(random.uniform(0.3, 2, (2, width)))
                self.tables[key] = {"kind": kind, "prior": prior, "allowed": torch.tensor(allowed) if masked else None}
            lookups = torch.tensor(random.integers(2, size=(2, *[2] * (1 + min(depth, len(latents))))))
            self.sites[name] = key, lookups[0], lookups[1].bool()

    def model(self, batch):
        documents, drawn = batch.documents(), {}
        for key, table in self.tables.items():
            prior, allowed = table["prior"], table["allowed"]
            if table["kind"] == "constant":
                weights = prior if allowed is None else prior * allowed
                drawn[key] = weights / weights.sum(1, keepdim=True)
                continue
            with documents if table["kind"] == "local" else pyro.plate(f"{key}_rows", 2):
                drawn[key] = pyro.sample(key, Dirichlet(prior) if allowed is None else MaskedDirichlet(prior, allowed))

        def choice(name, parents, document):
            key, rows, _ = self.sites[name]
            return Choice(drawn[key], document if self.tables[key]["kind"] == "local" else rows[tuple(parents)])

        group = torch.tensor(batch.metadata["group"].to_numpy())
        parents = [group[batch.document]]
        if "c" in self.sites:
            with documents:
                parents.append(pyro.sample("c", choice("c", [group], torch.arange(2)))[batch.document])
        with batch.tokens():
            for name in self.latents[len(parents) - 1 :]:
                parents.append(pyro.sample(name, choice(name, parents, batch.document)))
            pyro.sample("w", choice("w", parents, batch.document), obs=batch.word)
            if "echo" in self.sites:
                with pyro.poutine.mask(mask=self.sites["echo"][2][tuple(parents)]):
                    pyro.sample("echo", choice("echo", parents, batch.document), obs=(batch.word + 1) % 3)

    def guide(self, batch):
        documents = batch.documents()
        for key, table in self.tables.items():
            if table["kind"] != "constant":
                with documents if table["kind"] == "local" else pyro.plate(f"{key}_rows", 2):
                    pyro.sample(key, free_dirichlet(f"{key}_concentration", *table["prior"].shape))
        plates = {"c": documents} | dict.fromkeys("sz", batch.tokens())
        for name in reversed(self.latents):  # the order of the axes need not be the model's
            with plates[name]:
                pyro.sample(name, Optimal(2))

    def topic_word(self, means):
        return means["w_table"]

    def doc_topic(self, means, batch):
        return means[self.latents[-1]]
