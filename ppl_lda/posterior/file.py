"""The model file: safetensors arrays, with JSON metadata, a format version and a checksum. Nothing in it is run."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from ppl_lda.corpus import Pipeline
from ppl_lda.posterior.posterior import Posterior

FORMAT = "ppl_lda model"
VERSION = 1

_ARRAYS = ("topic_word", "doc_topic", "word_counts", "doc_lengths")
_GROUPS = ("params", "priors", "draws")


def write_posterior(posterior: Posterior, path: str | os.PathLike) -> None:
    arrays = {name: getattr(posterior, name) for name in _ARRAYS}
    arrays |= {f"{group}/{name}": array for group in _GROUPS for name, array in getattr(posterior, group).items()}
    arrays |= {f"history/{column}": values.to_numpy() for column, values in posterior.history.items()}
    # safetensors writes an array's memory as it lies, whatever its strides.
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    facts = {
        "vocabulary": posterior.vocabulary,
        "named_words": posterior.named_words,
        "pipeline": posterior.pipeline and posterior.pipeline.to_json(),
        "ids": posterior.ids.tolist(),
        "id_names": list(posterior.ids.names),
        "history": list(posterior.history),
        "elbo": posterior.elbo,
        "run": posterior.run,
    }
    text = json.dumps(facts, default=str)
    metadata = {"format": FORMAT, "version": str(VERSION), "facts": text, "sha256": _checksum(text, arrays)}
    write_atomically(Path(path), safetensors.numpy.save(arrays, metadata))


def read_posterior(path: str | os.PathLike) -> Posterior:
    arrays, text = _read_checked(Path(path))
    try:
        facts = json.loads(text)
        groups = {
            group: {name.partition("/")[2]: array for name, array in arrays.items() if name.startswith(f"{group}/")}
            for group in _GROUPS
        }
        ids = pd.Index([tuple(id) if isinstance(id, list) else id for id in facts["ids"]])
        tables: dict[str, Any] = {name: arrays[name] for name in _ARRAYS} | groups
        return Posterior(
            **tables,
            vocabulary=tuple(facts["vocabulary"]),
            named_words=facts["named_words"],
            pipeline=facts["pipeline"] and Pipeline.from_json(facts["pipeline"]),
            ids=ids.set_names(facts["id_names"]),
            history=pd.DataFrame({column: arrays[f"history/{column}"] for column in facts["history"]}),
            elbo=facts["elbo"],
            run=facts["run"],
        )
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a complete model file: {error!r}.") from error


def check_writable(path: Path) -> None:
    """Fail now, and not after a long fit, if `path` cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(f"Cannot write {path}: it is a folder. Give a file name.")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {path.parent}.")
    if not os.access(path.parent, os.W_OK):
        raise PermissionError(f"Cannot write {path}: the folder {path.parent} is read-only.")


def write_atomically(path: Path, content: bytes) -> None:
    """Whatever happens, `path` holds either its earlier content or all of the new."""
    check_writable(path)
    path = path.resolve()
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        partial.unlink(missing_ok=True)


def _read_checked(path: Path) -> tuple[dict[str, np.ndarray], str]:
    if not path.is_file():
        raise FileNotFoundError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") != FORMAT:
                raise ValueError(f"{path} is a safetensors file, but not a ppl_lda model.")
            if (version := metadata.get("version")) != str(VERSION):
                raise ValueError(f"{path} has format version {version}, and this is {VERSION}. Upgrade ppl_lda.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a ppl_lda model, or it is cut short or damaged ({error}).") from None
    text = metadata.get("facts", "")
    if metadata.get("sha256") != _checksum(text, arrays):
        raise ValueError(f"{path} is damaged: it has changed since it was saved, and its checksum does not match.")
    return arrays, text


def _checksum(text: str, arrays: dict[str, np.ndarray]) -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {array.shape}".encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
