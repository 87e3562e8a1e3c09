"""The model file."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ppl_lda.corpus import Pipeline
from ppl_lda.posterior.archive import Archive
from ppl_lda.posterior.posterior import Posterior

# Version 3 names its text rules, which a reader of version 2 would ignore.
# Version 4 may have merged topics, and a language, stems and phrases.
ARCHIVE = Archive("model", version=4)

_ARRAYS = ("topic_word", "doc_topic", "word_counts", "doc_lengths")
_GROUPS = ("params", "priors", "draws")


def write_posterior(posterior: Posterior, path: str | os.PathLike) -> None:
    merging = posterior.merging
    merges = merging and {"groups": merging.groups, "names": posterior.topic_names, "is_named": posterior.is_named}
    posterior = posterior.unmerged
    arrays = {name: getattr(posterior, name) for name in _ARRAYS}
    arrays |= {f"{group}/{name}": array for group in _GROUPS for name, array in getattr(posterior, group).items()}
    arrays |= {f"history/{column}": values.to_numpy() for column, values in posterior.history.items()}
    if posterior.ids.dtype == np.int64:
        arrays["ids"] = posterior.ids.to_numpy()
    facts = {
        "vocabulary": posterior.vocabulary,
        "named_words": posterior.named_words,
        "pipeline": posterior.pipeline and posterior.pipeline.to_json(),
        "ids": None if "ids" in arrays else posterior.ids.tolist(),
        "id_names": list(posterior.ids.names),
        "history": list(posterior.history),
        "elbo": posterior.elbo,
        "run": posterior.run,
        "merges": merges,
    }
    ARCHIVE.write(Path(path), arrays, facts)


def read_posterior(path: str | os.PathLike) -> Posterior:
    arrays, facts = ARCHIVE.read(Path(path))
    try:
        groups = {
            group: {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}
            for group in _GROUPS
        }
        listed = (tuple(id) if isinstance(id, list) else id for id in facts["ids"] or ())
        ids = pd.Index(arrays["ids"] if facts["ids"] is None else list(listed), copy=False)
        tables: dict[str, Any] = {name: arrays[name] for name in _ARRAYS} | groups
        posterior = Posterior(
            **tables,
            vocabulary=tuple(facts["vocabulary"]),
            named_words=facts["named_words"],
            pipeline=facts["pipeline"] and Pipeline.from_json(facts["pipeline"]),
            ids=ids.set_names(facts["id_names"]),
            history=pd.DataFrame({column: arrays[f"history/{column}"] for column in facts["history"]}),
            elbo=facts["elbo"],
            run=_with_tables(facts["run"], groups["params"]),
        )
        return posterior.with_groups(**facts["merges"]) if facts.get("merges") else posterior
    except (IndexError, KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a complete model file: {error!r}.") from error


def _with_tables(run: dict[str, Any], params: dict[str, np.ndarray]) -> dict[str, Any]:
    """The earliest files do not say which parameter belongs to which site, since they had LDA's alone."""
    tables = {site: param for site, param in {"beta": "lambda", "theta": "gamma"}.items() if param in params}
    return run if "tables" in run else run | {"tables": tables}
