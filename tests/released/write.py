"""Write the files that the tests here open. It was run once, on a checkout of the release:

PYTHONPATH=<release>:. python tests/released/write.py
"""

import inspect
import json
import pkgutil
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import pandas as pd

import ppl_lda as p
from tests import pages
from tests.released import cases
from tests.released.cases import COLUMNS, FOLDER, TEXTS

RELEASE = Path(p.__file__).parents[1]


class PowerCut(Exception):
    pass


def fits():
    metadata = pd.DataFrame(COLUMNS, pd.Index(["007", "1e5", "c", "d", "e", "f"], name="doc"))
    corpus = p.Corpus.from_texts(TEXTS, metadata=metadata)
    kept_whole = p.Corpus.from_texts(TEXTS, keep_whole=["covid-19", "co2", "業務範圍"], stopwords=["in", "the"])
    tokens = p.Corpus.from_tokens([text.lower().split() for text in TEXTS])
    svi = p.SVI(3)
    first = p.fit(p.LDA(2), corpus, svi)
    return {
        "lda-svi": first,
        "lda-em": p.fit(p.LDA(2, **cases.LEARNED), corpus, p.VariationalEM(3)),
        "lda-point": p.fit(p.LDA(2), corpus, p.VariationalEM(3, smoothed=False)),
        "lda-gibbs": p.fit(p.LDA(2), corpus, p.Gibbs(8, burn_in=4, thin=2, chains=2, keep_assignments=True)),
        "lda-cvb0": p.fit(p.LDA(2), corpus, p.CVB0(5)),
        "lda-updated": p.update(first, ["ferrets chase mice", "banks lend money"], new_words="add"),
        "lda-keep-whole": p.fit(p.LDA(2), kept_whole, svi),
        "lda-tokens": p.fit(p.LDA(2), tokens, svi),
        "lda-counts": p.fit(p.LDA(2), cases.counts(), svi),
        "seeded": p.fit(p.SeededLDA(2, {"pets": ["cats"], "money": ["bank"]}), corpus, svi),
        "labeled": p.fit(p.LabeledLDA(), corpus, svi),
        "author-topic": p.fit(p.AuthorTopic(2), corpus, p.Gibbs(8, burn_in=4, thin=2)),
        "unigrams": p.fit(p.MixtureOfUnigrams(2), corpus, svi),
        "dmr": p.fit(p.DMR(2, "rating"), corpus, svi),
        "ctm": p.fit(p.CTM(2), corpus, svi),
        "supervised": p.fit(p.SupervisedLDA(2), corpus, svi),
        "prodlda": p.fit(p.ProdLDA(2, hidden=3), corpus, svi),
        "own": p.fit(cases.Background(2), corpus, svi),
    }


def write_models():
    for name, result in fits().items():
        path = FOLDER / f"{name}.lda"
        result.save(path)
        loaded = p.load(path, cases.Background(2) if name == "own" else None)
        write_json(f"{name}.lda", {"contents": cases.contents(loaded), "answers": cases.answers(loaded)})


def write_checkpoint(name, corpus, model, engine, n_passes):
    def cut(run):
        if run.passes > n_passes:
            raise PowerCut

    with suppress(PowerCut):
        path = FOLDER / f"{name}.checkpoint"
        p.fit(model, corpus, engine, callback=cut, checkpoint=path, checkpoint_seconds=0)
    write_json(path.name, cases.outcome(p.fit(model, corpus, engine)))


def write_source_checkpoints():
    for name, source in cases.SOURCES.items():
        with tempfile.TemporaryDirectory() as folder:
            write_checkpoint(name, source(Path(folder)), *cases.STOPPED_FITS["em"])


def write_corpus():
    more = {"day": pd.date_range("2024-12-29", periods=6), "code": ["007", "008", "010", "", "1e5", "12"]}
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "news.csv")
        pd.DataFrame({"text": TEXTS, **COLUMNS, **more}).to_csv(source, index=False)
        p.Corpus.read(source, max_df=2, into=FOLDER / "news.corpus")
    write_json("news.corpus", cases.corpus_contents(p.Corpus.read(FOLDER / "news.corpus")))


def write_names():
    """The exports, and those of their members that the docs name."""
    docs = "\n".join(page.read_text("utf-8") for page in pages.under(RELEASE))
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", docs, re.DOTALL))))
    names = [f"ppl_lda:{name}" for name in p.__all__]
    names += [f"ppl_lda.ppl:{name}" for name in pkgutil.resolve_name("ppl_lda.ppl").__all__]
    names += [f"ppl_lda.corpus:{name}" for name in ("DEFAULT_STOPWORDS", "align", "read_aligned")]
    names += [f"ppl_lda:plots.{name}" for name in ("topics", "training", "comparison")]
    names += ["ppl_lda.sklearn:LatentDirichletAllocation"]
    # The docs name none of these two's members, though they use some of the same words.
    for name in [name for name in names if not name.endswith((":Structure", ":Table"))]:
        if inspect.isclass(kind := pkgutil.resolve_name(name)):
            own = [base for base in kind.__mro__ if base.__module__.startswith("ppl_lda")]
            members = {member for base in own for member in vars(base)} - {"__init__"}
            names += [f"{name}.{member}" for member in sorted(members & documented)]
    found = {name: pkgutil.resolve_name(name) for name in names}
    write_json("names", {name: cases.arguments(x) if callable(x) else None for name, x in found.items()})


def write_json(name, content):
    """A line for each entry."""
    lines = [f"{json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}" for key, value in content.items()]
    (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")


if __name__ == "__main__":
    FOLDER.mkdir()
    write_models()
    for name, stopped in cases.STOPPED_FITS.items():
        write_checkpoint(name, cases.counts(), *stopped)
    write_source_checkpoints()
    write_corpus()
    write_names()
    write_json("flags", cases.flags())
    write_json("examples", {page.name: pages.examples(page) for page in pages.under(RELEASE)})
