"""Where a message about scores, studies, files or extras names a remedy, the remedy works."""

import re
import sys
import warnings
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import ppl_lda as p

COUNTS = np.array([[6, 5, 0, 1], [7, 4, 1, 0], [0, 1, 6, 5], [1, 0, 4, 7]] * 3)
CORPUS = p.Corpus.from_counts(COUNTS, list("abcd"))
MODEL = p.LDA(2, 0.5, 0.5)
TOPICS = np.array([[4, 4, 1, 1], [1, 1, 4, 4]])


def fit(engine=None, **how):
    return p.fit(MODEL, CORPUS, engine, **how)


def compare(engines, seeds=1):
    return p.compare(MODEL, CORPUS, engines, seeds=seeds)


def select_k(grid=(1, 2, 4), **how):
    two_topics = p.Corpus.from_counts(np.tile(np.eye(2, dtype=int).repeat(4, 1) * 5, (20, 1)))
    return p.select_k(two_topics, grid, seeds=1, **how)


def calibrate(engine):
    return p.calibrate(MODEL, engine, replicates=25, rounds=1, n_documents=2, length=2)


def convert(out):
    Path("texts.txt").write_text("cats chase mice\nbanks lend money")
    return p.Corpus.read("texts.txt", into=out)


def save(path):
    fit().save(path)
    return p.load(path)


# The advice, a call that gets it, and the call that follows it.
REMEDIES = [
    ("Fit with Gibbs(chains=4)", lambda: p.diagnose(fit(p.Gibbs(20))), lambda: p.diagnose(fit(p.Gibbs(chains=4)))),
    (
        "Read its history, and compare seeds with stability()",
        lambda: p.diagnose(fit()),
        lambda: [fit().history, p.stability([fit(seed=0), fit(seed=1)])],
    ),
    (
        "More sweeps or fewer topics",
        lambda: p.diagnose(fit(p.Gibbs(5, burn_in=0, thin=1, chains=4))),
        lambda: p.diagnose(fit(p.Gibbs(500, burn_in=0, thin=1, chains=4))),
    ),
    ("two or more", lambda: p.stability([fit()]), lambda: p.stability([fit(), fit(seed=1)])),
    (
        "Use smoothed=True",
        lambda: fit(p.VariationalEM(smoothed=False)).intervals("beta"),
        lambda: fit(p.VariationalEM(smoothed=True)).intervals("beta"),
    ),
    ("are ['beta', 'theta']", lambda: fit().intervals("z"), lambda: [fit().intervals(x) for x in ("beta", "theta")]),
    (
        "It takes particles, temperatures",
        lambda: p.held_out(TOPICS, CORPUS, 0.5, "ais", steps=5),
        lambda: p.held_out(TOPICS, CORPUS, 0.5, "ais", particles=2, temperatures=5),
    ),
    (
        "It takes particles, resample, select",
        lambda: fit().score(CORPUS, "left-to-right", temperatures=5),
        lambda: fit().score(CORPUS, "left-to-right", particles=2, resample=False, select=False),
    ),
    (
        "probabilities or counts",
        lambda: p.held_out(np.log(TOPICS / 10), CORPUS, 0.5),
        lambda: [p.held_out(topics, CORPUS, 0.5) for topics in (TOPICS / 10, TOPICS)],
    ),
    (
        "as result.top_words() is",
        lambda: p.coherence(["a", "b"], CORPUS),
        lambda: p.coherence(fit().top_words(), CORPUS),
    ),
    ("needs 19 draws", lambda: calibrate(p.Gibbs(18, 0, 1)), lambda: calibrate(p.Gibbs(19, 0, 1))),
    ("Pass a dict", lambda: compare([p.SVI(1), p.SVI(1)]), lambda: compare({"one": p.SVI(1), "two": p.SVI(1)})),
    ("such as [SVI(), Gibbs()]", lambda: compare(["svi"]), lambda: compare([p.SVI(), p.Gibbs()])),
    ("a list of different ones", lambda: compare([p.SVI(1)], [3, 3]), lambda: compare([p.SVI(1)], [3, 4])),
    ("two or more numbers of topics", lambda: select_k([2]), lambda: select_k([1, 2, 4])),
    ("so a larger one", lambda: select_k([1, 2]), lambda: select_k([1, 2, 4])),
    (
        "as LDA or lambda k: LDA(k, 0.1) does",
        lambda: select_k(model=p.LDA(2)),
        lambda: [select_k(model=p.LDA), select_k(model=lambda k: p.LDA(k, 0.1))],
    ),
    ("Give a file name", lambda: save("."), lambda: save("m.lda")),
    ("Give a new name", lambda: convert("."), lambda: convert("new")),
]


@pytest.mark.parametrize(("advice", "mistake", "remedy"), REMEDIES, ids=[row[0] for row in REMEDIES])
def test_a_remedy_ends_the_complaint(advice, mistake, remedy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    warnings.filterwarnings("error", f".*{re.escape(advice)}")
    with pytest.raises((ValueError, TypeError, OSError, UserWarning), match=re.escape(advice)):
        mistake()
    assert remedy() is not None


def test_ids_too_long_for_a_file_can_be_numbers(tmp_path):
    result = fit()
    result.ids = result.ids.map(lambda number: f"{number}{'x' * 9_000_000}")
    with pytest.raises(ValueError, match="Use numbers as ids"):
        result.save(tmp_path / "m.lda")
    fit().save(tmp_path / "m.lda")
    assert p.load(tmp_path / "m.lda").ids.tolist() == list(range(12))


def test_a_file_too_large_for_the_memory_can_be_converted(tmp_path, monkeypatch):
    (tmp_path / "texts.txt").write_text("cats chase mice\nbanks lend money\n" * 10_000)
    monkeypatch.setattr("os.sysconf", {"SC_PHYS_PAGES": 100, "SC_PAGE_SIZE": 4096}.get)
    with pytest.raises(ValueError, match="Stream it with ppl-lda convert"):
        p.Corpus.read(tmp_path / "texts.txt")
    assert len(p.Corpus.read(tmp_path / "texts.txt", into=tmp_path / "corpus")) == 20_000


@pytest.mark.parametrize(
    ("module", "package", "call"),
    [
        ("jinja2", "jinja2", lambda: fit().report("page.html")),
        ("matplotlib.figure", "matplotlib", lambda: p.plots.training(fit())),
        ("openpyxl", "openpyxl", lambda: p.write_csv(fit().topics_table(), "t.xlsx")),
        ("arviz_base", "arviz-base", lambda: p.to_arviz(fit(p.Gibbs(20)))),
        ("formulaic", "formulaic", lambda: p.fit(p.DMR(2, "x"), CORPUS.with_metadata({"x": range(12)}))),
    ],
)
def test_a_missing_extra_s_command_names_the_package_and_not_this_project(module, package, call, tmp_path, monkeypatch):
    """The command is not run, since that needs an index. With its packages installed, the call works."""
    monkeypatch.chdir(tmp_path)
    with monkeypatch.context() as patch, pytest.raises(ImportError) as raised:
        patch.setitem(sys.modules, module, None)
        call()
    *advised, in_checkout = re.findall('"(.*?)"', str(raised.value))
    requirements = {wanted.name: wanted.specifier for wanted in map(Requirement, advised)}
    assert package in requirements and "ppl-lda" not in requirements
    assert all(metadata.version(name) in versions for name, versions in requirements.items())
    assert in_checkout.strip(".[]") in metadata.metadata("ppl-lda").get_all("Provides-Extra")
    call()
