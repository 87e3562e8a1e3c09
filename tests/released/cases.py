"""What is asked of a release, by `write.py`, and of today's code, by the tests. It uses only the released API."""

import inspect
import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyro
import torch
import typer
from pyro.distributions import Dirichlet

import ppl_lda as p
from ppl_lda.cli import app

FOLDER = Path(__file__).with_name("0.1.0")

# Other text rules would cut these differently, into words that the training texts also hold.
NEW_TEXTS = [
    "see https://example.org/annual-report or mail desk@example.org about cats",
    "CO2 and H1N1 in 2019: the bank's B2B e-mail on COVID-19",
    "the govern-\nment of New York keeps dogs",
    "İstanbul cats, and istanbul banks",
    "我們的銀行調整貸款利率並擴大業務範圍",
    "<b>Cats</b> &amp; ＤＯＧＳ chase mice",
]
TEXTS = [
    "cats chase mice in İstanbul, for example",
    "dogs chase cats and mice in istanbul",
    "cats dogs mice https org CO2",
    "the government bank lends money to New York",
    "banks govern money, ment bank, annual report on covid-19",
    "bank money 我們 銀行調整貸款利率並擴大業務範圍 擴大",
]
COLUMNS = {
    "label": ["pets", "pets", "pets; money", "money", "money", "money"],
    "author": ["a", "a; b", "b", "c", "b; c", "c"],
    "rating": [5.0, 4.0, 4.5, 2.0, 1.0, 1.5],
}
WORDS = ["cats", "dogs", "co2", "example", "istanbul", "bank", "government", "govern", "擴大"]
COUNTS = [
    [5, 3, 1, 2, 0, 0, 0, 0, 1],
    [2, 6, 2, 0, 1, 1, 0, 0, 0],
    [4, 1, 0, 3, 2, 0, 1, 0, 0],
    [0, 0, 1, 0, 0, 6, 3, 2, 1],
    [1, 0, 0, 0, 2, 3, 4, 1, 2],
    [0, 1, 0, 1, 0, 2, 2, 5, 3],
]


class Background(p.TopicModel):
    """A user's model: each token comes from its topic, or from a row that all documents share."""

    def __init__(self, n_topics):
        self.k = n_topics

    def model(self, batch):
        with pyro.plate("rows", self.k + 1):
            beta = pyro.sample("beta", Dirichlet(torch.full([batch.n_words], 0.5)))
        with batch.documents():
            theta = pyro.sample("theta", Dirichlet(torch.full([self.k], 0.5)))
        with batch.tokens():
            s = pyro.sample("s", p.Choice(torch.tensor([0.8, 0.2])))
            z = pyro.sample("z", p.Choice(theta, batch.document))
            pyro.sample("w", p.Choice(beta, torch.where(s == 1, self.k, z)), obs=batch.word)

    def guide(self, batch):
        with pyro.plate("rows", self.k + 1):
            pyro.sample("beta", p.free_dirichlet("lambda", self.k + 1, batch.n_words))
        with batch.documents():
            pyro.sample("theta", p.free_dirichlet("gamma", batch.corpus_size, self.k))
        with batch.tokens():
            pyro.sample("s", p.Optimal(2))
            pyro.sample("z", p.Optimal(self.k))

    def topic_word(self, means):
        return means["beta"][:-1]


def counts():
    return p.Corpus.from_counts(np.array(COUNTS), WORDS, pd.DataFrame(COLUMNS))


STAMPS = {
    "sent": [f"Wed, 10 Oct 2018 13:19:2{n} -0700" for n in range(6)],
    "posted": [f"Wed Oct 10 20:19:2{n} +0000 2018" for n in range(6)],
    "logged": [f"31/12/2024 10:00:00.{n}5" for n in range(6)],
}


def subfolders(folder, **options):
    for at, text in enumerate(TEXTS):
        path = folder / "mail" / f"box{at % 2}" / f"{at}.txt"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")
    return p.Corpus.read(folder / "mail", **options)


def stamped(folder, **options):
    pd.DataFrame({"text": TEXTS, **STAMPS}).to_csv(folder / "mail.csv", index=False)
    return p.Corpus.read(folder / "mail.csv", **options)


def stamped_apart(folder, **options):
    pd.DataFrame(STAMPS).to_csv(folder / "stamps.csv", index=False)
    return p.Corpus.from_texts(TEXTS, **options).with_metadata(folder / "stamps.csv")


def stamped_on_disk(folder, **options):
    return stamped(folder, into=folder / "mail.corpus", **options)


# Corpora whose metadata later rules read otherwise. Each has a checkpoint of the "em" fit.
SOURCES = {source.__name__: source for source in (subfolders, stamped, stamped_apart, stamped_on_disk)}
LEARNED = {"learn_alpha": True, "learn_eta": True}
# A model, an engine, and the passes that had run when the checkpoint was written.
STOPPED_FITS = {
    "svi": (p.LDA(2, **LEARNED), p.SVI(6, batch_size=4, tol=0, init="random"), 3),
    "em": (p.LDA(2, **LEARNED), p.VariationalEM(6, tol=0, init="random"), 2),
    "point-em": (p.LDA(2, 0.5), p.VariationalEM(6, tol=0, smoothed=False), 2),
    "gibbs": (p.LDA(2, **LEARNED), p.Gibbs(40, burn_in=10, thin=3, chains=2), 17),
    "gibbs-in-burn-in": (p.LDA(2, 0.5, 0.5), p.Gibbs(40), 7),
    "parallel-gibbs": (p.LDA(2, 0.5, 0.5), p.Gibbs(20, burn_in=4, thin=2, scan="parallel"), 9),
    "partial-gibbs": (p.LDA(2, 0.5, 0.5), p.Gibbs(20, burn_in=4, thin=2, scan="partial"), 9),
    "cvb0": (p.LDA(2, **LEARNED), p.CVB0(30, tol=0), 3),
    "own-svi": (Background(2), p.SVI(4, batch_size=4, tol=0), 2),
    "own-gibbs": (Background(2), p.Gibbs(20, burn_in=4, thin=2), 9),
    "derived-gibbs": (p.AuthorTopic(2), p.Gibbs(20, burn_in=4, thin=2), 9),
    "derived-cvb0": (p.AuthorTopic(2), p.CVB0(8, tol=0), 3),
    "dmr": (p.DMR(2, "rating"), p.SVI(4, tol=0), 2),
    "sampled": (p.CTM(2), p.SVI(3, tol=0), 2),
    "amortised": (p.ProdLDA(2, hidden=3), p.SVI(3, tol=0), 2),
}
READOUTS = ["author_topic", "correlations", "effects", "coefficients"]


def released(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def contents(result):
    """What a model file holds."""
    names = ["topic_word", "doc_topic", "params", "priors", "draws", "word_counts", "doc_lengths"]
    names += ["vocabulary", "ids", "history", "elbo", "topic_names", "route"]
    return plain({name: getattr(result, name) for name in names})


def answers(result):
    """What a loaded model computes."""
    metadata = pd.DataFrame(COLUMNS)
    with warnings.catch_warnings(action="ignore"):  # of documents with no known word
        found = {
            "new_words": words_of(result, NEW_TEXTS),
            "transform": result.transform(NEW_TEXTS, metadata=metadata),
            "perplexity": result.perplexity(p.Corpus.from_counts(np.array(COUNTS), WORDS, metadata)),
            "topics_table": result.topics_table(3),
            "mixes_table": result.mixes_table(),
        }
        found |= {name: getattr(result, name)() for name in READOUTS if hasattr(result, name)}
        if hasattr(result, "predict"):
            found["predict"] = result.predict(NEW_TEXTS)
    return plain(found)


def outcome(result):
    """What a resumed fit ends with."""
    found = {name: getattr(result, name) for name in ("topic_word", "doc_topic", "priors", "elbo")}
    return plain(found | {"history": result.history.drop(columns="seconds")})


def corpus_contents(corpus):
    return plain(
        {
            "counts": corpus.counts.toarray(),
            "vocabulary": corpus.vocabulary,
            "metadata": corpus.metadata.astype(object).map(str),
            "kinds": [dtype.kind for dtype in corpus.metadata.dtypes],
            "new_words": words_of(p.fit(p.LDA(2), corpus, p.SVI(1)), NEW_TEXTS),
            "filtered_words": words_of(p.load(FOLDER / "lda-svi.lda"), corpus),
        }
    )


def words_of(result, documents):
    """Each document's known tokens, and the number of unknown ones."""
    corpus, n_unknown = result.align(documents)
    known = [" ".join(np.repeat(corpus.vocabulary, row)) for row in corpus.counts.toarray()]
    return {"known": known, "unknown": n_unknown}


def plain(value):
    """Dicts of lists, as JSON holds them."""
    if isinstance(value, pd.DataFrame):
        return plain({"index": value.index.map(str), **value})
    if isinstance(value, dict):
        return {str(name): plain(part) for name, part in value.items()}
    return np.asarray(value).tolist()


def arguments(function):
    """The arguments that may come by position, by name, and those that must come."""
    listed = inspect.signature(function).parameters.values()
    named = [one for one in listed if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    return {
        "positions": [one.name for one in named if one.kind != one.KEYWORD_ONLY],
        "names": [one.name if one in named else one.kind.name for one in listed],
        "required": [one.name for one in named if one.default is one.empty],
    }


def flags():
    """Each command's arguments and flags."""
    commands = typer.main.get_command(app).commands
    return {name: [flag for option in command.params for flag in option.opts] for name, command in commands.items()}
