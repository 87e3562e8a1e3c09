"""The pages of the API reference. They follow each module's `__all__`, so a new name needs no edit here."""

import inspect
from collections import defaultdict
from operator import attrgetter

import ppl_lda
import ppl_lda.metrics
import ppl_lda.posterior
import ppl_lda.ppl
import ppl_lda.sklearn

# Each page's title, and the packages whose names it holds.
PAGES = {
    "corpus": ("Corpus", ["corpus"]),
    "fitting": ("Fitting and the result", ["fitting", "posterior"]),
    "models": ("Models", ["models", "papers"]),
    "engines": ("Engines", ["engines"]),
    "evaluation": ("Evaluation", ["metrics", "studies"]),
    "figures": ("Figures and tables", ["report"]),
    "ppl": ("Writing a model", ["ppl", "graph", "updates"]),
    "sklearn": ("scikit-learn", ["sklearn"]),
}
# These lead their pages, and the rest are in alphabetical order.
FIRST = ("fit", "load", "Result", "Posterior", "LDA", "TopicModel", "Engine", "Batch")


def exported():
    """Each object under the shortest name by which it is imported."""
    modules = {
        "ppl_lda": ppl_lda.__all__,
        "ppl_lda.plots": ppl_lda.plots.__all__,
        "ppl_lda.ppl": ppl_lda.ppl.__all__,
        "ppl_lda.sklearn": ["LatentDirichletAllocation"],
        # Users do not make these, but are given them.
        "ppl_lda.posterior": ["Posterior"],
        "ppl_lda.metrics": ["Score"],
    }
    names = {}
    for module, own in modules.items():
        for name in own:
            names.setdefault(attrgetter(f"{module}.{name}".removeprefix("ppl_lda."))(ppl_lda), f"{module}.{name}")
    return {name: member for member, name in names.items() if not inspect.ismodule(member)}


def pages(introduction):
    """The Markdown of each page. The first is the `introduction`, with a table of all the names."""
    page_of = {package: page for page, (_, packages) in PAGES.items() for package in packages}
    by_page = defaultdict(dict)
    for name, member in sorted(exported().items(), key=lambda item: _order(item[0])):
        if not member.__doc__:
            raise ValueError(f"{name} has no docstring, so the reference would leave it out.")
        by_page[page_of[member.__module__.split(".")[1]]][name] = member

    made = {"reference.md": introduction}
    for page, (title, _) in PAGES.items():
        entries = [_entry(name, member) for name, member in by_page[page].items()]
        rows = [_row(name, member) for name, member in by_page[page].items()]
        preface = [inspect.getdoc(ppl_lda.plots)] if page == "figures" else []
        made[f"reference/{page}.md"] = "\n\n".join([f"# {title}", *preface, *entries])
        made["reference.md"] += "\n".join([f"\n\n## {title}\n", "| Name | Is |", "|---|---|", *rows])
    return made


def _order(name):
    last = name.rpartition(".")[2]
    return FIRST.index(last) if last in FIRST else len(FIRST), name.count("."), name.lower()


def _entry(name, member):
    options = {"heading": name, "toc_label": name.removeprefix("ppl_lda.")}
    options["show_source"] = ".models." in member.__module__  # a model's code is its story
    return f"::: {_path(member)}\n    options: {options}"


def _row(name, member):
    summary = " ".join(inspect.getdoc(member).split("\n\n")[0].split()).replace("|", r"\|")
    return f"| [`{name.removeprefix('ppl_lda.')}`][{_path(member)}] | {summary} |"


def _path(member):
    """Where it is defined. The lazily loaded names cannot be followed there without running the code."""
    return f"{member.__module__}.{member.__qualname__}"
