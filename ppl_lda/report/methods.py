"""A methods summary, in the words of a paper."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from statistics import median
from typing import Any

from ppl_lda import papers
from ppl_lda.corpus.text.languages import LANGUAGES
from ppl_lda.wording import counted

Facts = dict[str, Any]

_LONGEST_SETTING = 200
_PRIOR_OF = {"alpha": "the topic mixes (alpha)", "eta": "the topics' words (eta)"}
_OBJECTIVES = {"elbo": "evidence lower bound", "log_joint": "log joint probability"}
_STARTS = {"random": "It started at random.", "collapsed": "It started from a short collapsed run of LDA."}
_ACTIONS = {
    "stop words": "We dropped stop words",
    "extra stop words": "We dropped further stop words",
    "stems": "We reduced words to their Snowball stems",
    "phrases": "We joined frequent collocations into single words",
    "vocabulary": "We kept to a fixed vocabulary",
    "selection": "We used a subset of the documents",
}
# Filters that, with these settings, can remove nothing.
_IDLE = {("stop words", "0 listed"), ("min_df", "0"), ("min_df", "1"), ("max_df", "1.0")}
_SOFTWARE = {
    "python": "Python",
    "pyro-ppl": "Pyro",
    "torch": "PyTorch",
    "numba": "Numba",
    "numpy": "NumPy",
    "scipy": "SciPy",
}


def convergence(run: Facts) -> bool | None:
    """Whether the fit converged. None if the engine had no test, like a sampler, or an older file does not say."""
    tol = run.get("provenance", {}).get("tol", run["engine"]["settings"].get("tol"))
    return run.get("converged") if tol or run.get("converged") else None


class Methods:
    """What `result.methods()` returns. `str()` gives the text, and `to_dict()` the same facts as plain data."""

    def __init__(self, facts: Facts) -> None:
        self._facts = facts

    def to_dict(self) -> Facts:
        return deepcopy(self._facts)

    def __str__(self) -> str:
        paragraphs = [" ".join(part(self._facts)) for part in (_corpus, _model, _fitting, _topics, _software)]
        return "\n\n".join([*filter(None, paragraphs), "References", *sorted(self._facts["references"])])

    __repr__ = __str__


def _corpus(facts: Facts) -> Iterator[str]:
    corpus = facts["corpus"]
    if not corpus["documents"]:
        yield f"The vocabulary had {counted(corpus['words'], 'word')}."
        return
    steps = {step["step"] for step in facts["filters"] or ()}
    if not (corpus["fields"] or facts["imported"]):  # an import does not keep how its documents were read
        yield from _text(corpus["text"], "The documents", steps)
    for name, text in corpus["fields"].items():
        yield from _text(text, f'The documents\' "{name}" fields', steps)
    yield from _filters(facts["filters"])
    empty = f" ({corpus['empty_documents']:,} of them empty)" if corpus["empty_documents"] else ""
    yield (
        f"The final corpus had {counted(corpus['documents'], 'document')}{empty}, "
        f"{counted(corpus['tokens'], 'token')} and a vocabulary of {counted(corpus['words'], 'word')}."
    )


def _text(text: Facts | None, subject: str, steps: set[str]) -> Iterator[str]:
    """The recorded `steps` get sentences of their own."""
    if text is None:
        yield f"{subject} were given as word counts."
        return
    how = {
        "builtin": f"were cut into lower-case words by ppl_lda's text rules (version {text['text_rules']})",
        "custom": "were cut into words by a custom tokeniser",
        "pretokenized": "were given as lists of tokens",
    }
    language = f", in {LANGUAGES[text['language']]}," if text["language"] else ""
    yield f"{subject}{language} {how[text['splitter']]}."
    if text["segments"]:
        yield f"They were divided into {'segments' if text['segments'] == 'given' else text['segments']}."
    used = {"stop words": text["stopwords"], "stems": text["stem"], "phrases": text["phrases"]}
    for step in used:
        if used[step] and step not in steps:
            yield f"{_ACTIONS[step]}."


def _filters(steps: list[Facts] | None) -> Iterator[str]:
    if steps is None:
        yield "The model file does not record the filters on words."
        return
    steps = [step for step in steps if (step["step"], step["setting"]) not in _IDLE]
    if len(steps) == 1:  # nothing was removed
        return
    for step in steps:
        if step["step"] == "read":
            where = f' in "{step["field"]}"' if step.get("field") else ""
            words = counted(step["words_left"], "distinct word")
            yield f"There were {counted(step['tokens_left'], 'token')} of {words}{where}."
        else:
            yield f"{_action(step['step'], step['setting'])}{_losses(step)}."


def _action(step: str, setting: str) -> str:
    if step in ("min_df", "max_df"):
        bound = counted(int(setting), "document") if setting.isdecimal() else f"{100 * float(setting):g}% of documents"
        return f"We dropped words that were in {'fewer' if step == 'min_df' else 'more'} than {bound}"
    action = _ACTIONS.get(step, f"We applied the step {step!r}")
    return f"{action} ({setting})" if setting and step != "stems" else action


def _losses(step: Facts) -> str:
    """Phrases add words, and stems remove no tokens."""
    removed = [counted(step[f"{unit}s_removed"], unit) for unit in ("word", "token") if step[f"{unit}s_removed"] > 0]
    if step["step"] in ("phrases", "selection") or not removed:
        return ""
    emptied = f", and emptied {counted(step['documents_emptied'], 'document')}" if step["documents_emptied"] else ""
    return f", which removed {_listed(removed)}{emptied}"


def _model(facts: Facts) -> Iterator[str]:
    model = facts["model"]
    verb = "The topics were imported, and read as" if facts["imported"] else "We used"
    yield f"{verb} {_called(model, 'model')} with {counted(model['n_topics'], 'topic')}."
    # The priors have sentences of their own.
    told = {"n_topics", "alpha", "eta", "learn_alpha", "learn_eta"} if facts["priors"] else {"n_topics"}
    if settings := _settings({name: value for name, value in model["settings"].items() if name not in told}):
        yield f"Its settings were {settings}."
    for site, prior in facts["priors"].items():
        subject = f"The Dirichlet prior on {_PRIOR_OF.get(prior['symbol'], site)}"
        least, mean, most = (f"{prior[name]:.3g}" for name in ("least", "mean", "most"))
        is_symmetric = prior["least"] == prior["most"]
        size = f"was symmetric, at {mean}" if is_symmetric else f"ranged from {least} to {most} (mean {mean})"
        origin = {True: " was learned from the data, and", False: " was fixed, and", None: ""}[prior["learned"]]
        yield f"{subject}{origin} {size}."


def _fitting(facts: Facts) -> Iterator[str]:
    engine = facts["engine"]
    if facts["imported"]:
        yield f"They came from outside ppl_lda ({engine['name']}), so their fitting is not described here."
        return
    if facts["updated"]:
        earlier = [f"{counted(fit['documents'], 'document')} (by {fit['engine']})" for fit in facts["earlier_fits"]]
        history = ", and then to ".join(earlier) or "other documents"
        yield f"The model had first been fitted to {history}, and its posterior became the prior for this corpus."
    settings = _settings(engine["settings"])
    yield f"It was fitted by {_called(engine, 'engine')}, with random seed {facts['seed']}."
    if settings:
        yield f"The engine's settings were {settings}."
    if engine["starts"]:
        yield f"Its start pooled {engine['starts']} independent short runs."
    elif engine["start"] in _STARTS:
        yield _STARTS[engine["start"]]
    yield from _convergence(facts["convergence"])


def _convergence(ending: Facts) -> Iterator[str]:
    passes = counted(ending["passes"], "pass", "passes")
    if ending["draws"]:
        draws = f"averages over {ending['draws']:,} draws" if ending["draws"] > 1 else "those of a single draw"
        chain = f"the best of {ending['chains']} chains" if ending["chains"] > 1 else "one chain"
        yield f"It ran for {counted(ending['passes'], 'sweep')}, with no test of convergence."
        yield f"The estimates are {draws}, from {chain}."
    elif ending["converged"]:
        yield f"It converged after {passes} over the corpus."
    elif ending["converged"] is None:
        yield f"It ran for {passes} over the corpus, and no test of convergence is recorded."
    else:
        yield f"It was stopped after {passes} over the corpus, before it had converged."
    if ending["nats_per_token"] is not None:
        objective = _OBJECTIVES.get(ending["objective"], ending["objective"])
        yield f"The final {objective} was {ending['nats_per_token']:.3f} nats per token."


def _topics(facts: Facts) -> Iterator[str]:
    topics = facts["topics"]
    merges = [f"{_listed(one['members'])} became topic {one['topic']}" for one in topics if len(one["members"]) > 1]
    if merges:
        yield f"After fitting, topics were merged, which left {len(topics)}: the fitted topics {'; '.join(merges)}."
        yield "A merged topic has the sum of its members' shares, and the average of their words, weighted by tokens."
    if names := [f'"{one["name"]}" (topic {one["topic"]})' for one in topics if one["name"]]:
        yield f"The topics' names were {_listed(names)}." if len(names) > 1 else f"One topic was named: {names[0]}."
    if topics[0]["reliability"] is not None:
        shares = [one["reliability"] for one in topics]
        yield (
            f"The median topic recurred in {median(shares):.0%} of the short runs, "
            f"and the least reliable in {min(shares):.0%}."
        )


def _software(facts: Facts) -> Iterator[str]:
    versions = facts["versions"]
    basis = f"which is built on Pyro ({papers.PYRO.citation})"
    if versions is None:
        yield f"We used ppl_lda, {basis}. The model file does not record the versions."
        return
    others = [f"{_SOFTWARE.get(name, name)} {version}" for name, version in versions.items() if name != "ppl_lda"]
    yield f"We used ppl_lda {versions['ppl_lda']}, {basis}, with {_listed(others)}."


def _called(part: Facts, kind: str) -> str:
    """The model's or the engine's name, with its citations."""
    custom = f"a custom extension of {part['extends']}" if part["extends"] else f"a custom {kind}"
    name = part["full_name"] or f"{custom} called {part['name']}"
    citations = "; ".join(one["citation"] for one in part["references"] if one["citation"])
    return f"{name} ({citations})" if citations else name


def _settings(settings: Facts) -> str:
    """Those that were left to their defaults of None say nothing."""
    texts = {name: repr(value) for name, value in settings.items() if value is not None}
    return ", ".join(
        f"{name}={text[:_LONGEST_SETTING]}{'…' * (len(text) > _LONGEST_SETTING)}" for name, text in texts.items()
    )


def _listed(items: Iterable[Any]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last
