"""Random models whose widest site spans two vectors, with every kind of read that a plan can have."""

import numpy as np
import pyro
import torch
from pyro import poutine
from pyro.distributions import Dirichlet, Normal

import ppl_lda as p

N_WORDS = 6


def with_fields(first, second, groups):
    """Each field has three words, and each document is a list of segments."""
    fields = [p.Corpus.from_tokens(own, segments="given", vocabulary=list("012")) for own in (first, second)]
    return p.Corpus.from_fields(dict(zip("ab", fields, strict=True))).with_metadata({"group": groups})


def corpus():
    """With an empty document and a heavy pair."""
    random = np.random.default_rng(0)
    first, second = (
        [[list(map(str, random.integers(3, size=5))) for _ in range(n)] for n in (0, *random.integers(3, size=7), 1)]
        for _ in range(2)
    )
    first[-1][0] += ["0"] * 45
    return with_fields(first, second, np.arange(9) % 2)


class Story(p.TopicModel):
    """The widest site "z" and up to two narrow ones, each on a random level, and then the word.

    A site reads a shared, a document's own or a constant table. Its row is a random function of the earlier sites and
    of the data, spelled in one of several ways. The word may come from one of two tables, by a mask.
    """

    def __init__(self, seed, width=19):
        self.seed = seed
        self.width = width

    def model(self, batch):
        random = np.random.default_rng(self.seed)
        outer = str(random.choice(["none", "none", "document", "segment"]))
        names = random.permutation(["z", "s", "x"][: random.integers(1, 4)]).tolist()
        n_outer = 0 if outer == "none" else random.integers(1, len(names) + 1)
        sizes = {"z": self.width, "s": 2, "x": 3}
        documents = batch.documents()
        tokens = batch.tokens()
        units = batch.segments() if outer == "segment" else documents
        group = batch.per_document(lambda table: table["group"].to_numpy())

        def choice(name, n_values, parents, document, kinds=("shared", "own", "constant")):
            chosen = [parent for parent in parents if random.random() < 0.7 or (n_values == N_WORDS and parent[1] > 3)]
            index, shape = spelled(chosen, random)
            kind = random.choice(kinds)
            prior = torch.tensor(random.uniform(0.3, 2, (*shape, n_values)) if random.random() < 0.5 else 0.4)
            prior = prior.expand(*shape, n_values)
            allowed = torch.tensor((random.random(prior.shape) < 0.6) | (np.arange(n_values) == 0))
            if kind == "constant":
                return p.Choice(prior / prior.sum(-1, keepdim=True), index)
            is_masked = random.random() < 0.3 and (n_values != N_WORDS or name == "other")
            distribution = (p.MaskedDirichlet(prior, allowed) if is_masked else Dirichlet(prior)).to_event(len(shape))
            if kind == "shared":
                return p.Choice(pyro.sample(f"{name}_table", distribution), index)
            with documents:
                return p.Choice(pyro.sample(f"{name}_table", distribution), (document, *index))

        drawn = []
        for name in names[:n_outer]:
            document = batch.segment_document if outer == "segment" else torch.arange(len(batch.ids))
            distribution = choice(name, sizes[name], [(group[document], 2), *drawn], document)
            with units:
                drawn.append((pyro.sample(name, distribution), sizes[name]))
        drawn = [(batch.per_token(value, outer), n) for value, n in drawn]
        data = [(group[batch.document], 2)] + [(batch.field, 2)] * (random.random() < 0.3)
        for name in names[n_outer:]:
            distribution = choice(name, sizes[name], data + drawn, batch.document)
            with tokens:
                drawn.append((pyro.sample(name, distribution), sizes[name]))
        words = [choice(name, N_WORDS, data + drawn, None, ["shared"]) for name in ("w", "other")]
        value, size = drawn[random.integers(len(drawn))]
        is_other = value >= size // 2 + size % 2
        with tokens:
            if random.random() < 0.5:
                pyro.sample("w", words[0], obs=batch.word)
            else:
                with poutine.mask(mask=~is_other):
                    pyro.sample("w", words[0], obs=batch.word)
                with poutine.mask(mask=is_other & (batch.word >= 0 if random.random() < 0.3 else True)):
                    pyro.sample("other", words[1], obs=batch.word)
            if random.random() < 0.5:
                centre = pyro.param("centre", torch.linspace(-1, 1, size))
                pyro.sample("stamp", Normal(centre[value], 1), obs=data[-1][0].float())

    def topic_word(self, means):
        return torch.full((self.width, N_WORDS), 1 / N_WORDS)

    def doc_topic(self, means, batch):
        return means["z"]


def spelled(parents, random):
    """An index of the parents' values, and the shape of the leading axes that it reads."""
    if not parents:
        return (0,), (1,)
    parents = [parents[at] for at in random.permutation(len(parents))]
    values, sizes = zip(*parents, strict=True)
    way = random.choice(["axes", "axes", "flat", "switch", "scrambled"])
    if way == "axes":
        return values, sizes
    if way == "switch" and len(parents) > 1:
        narrow, *_, wide = sorted(parents, key=lambda parent: parent[1])
        return (torch.where(narrow[0] == 0, wide[0], wide[1]),), (wide[1] + 1,)
    row = 0
    for value, size in parents:
        row = row * size + value
    n_rows = int(np.prod(sizes))
    return (torch.tensor(random.integers(n_rows, size=n_rows))[row] if way == "scrambled" else row,), (n_rows,)
