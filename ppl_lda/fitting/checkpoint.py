"""The state of a fit between two passes, in a file from which it goes on exactly as it would have."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ppl_lda.corpus import Corpus
from ppl_lda.engines import Engine, Problem
from ppl_lda.engines.on_disk import blocks, is_mapped
from ppl_lda.posterior.archive import Archive
from ppl_lda.storage import check_writable

ARCHIVE = Archive("checkpoint", version=1)


class Checkpoint:
    def __init__(self, path: str | PathLike, problem: Problem, engine: Engine) -> None:
        self.path, self.problem = Path(path), problem
        if problem.ranks.is_first:
            check_writable(self.path)
        self.identity = identity(problem, engine)

    def write(self, content: dict[str, Any]) -> None:
        if self.problem.ranks.is_first:
            arrays: dict[str, np.ndarray] = {}
            ARCHIVE.write(self.path, arrays, {"identity": self.identity, "content": _packed(content, arrays, "")})

    def read(self) -> dict[str, Any] | None:
        """None if there is no file yet."""
        arrays, facts = ARCHIVE.read(self.path) if self.path.exists() else ({}, None)
        if not self.problem.ranks.agree(facts):
            raise ValueError(f"The ranks do not all see the same {self.path}. Put it on a shared disk, or copy it.")
        if facts is None:
            return None
        for name, own in self.identity.items():
            if facts["identity"][name] != own:
                raise ValueError(f"{self.path} is from a fit with another {name}. Use the same, or another checkpoint.")
        return _unpacked(facts["content"], arrays, self.problem)


def identity(problem: Problem, engine: Engine) -> dict[str, Any]:
    """What makes one fit the same as another. A limit on the passes may be raised, to let a finished fit go on."""
    model, settings = problem.model, {name: value for name, value in engine.settings().items() if name != "passes"}
    facts = {
        "corpus": _fingerprint(problem.corpus),
        "model": [type(model).__name__, model.settings(), model.known],
        "engine": [type(engine).__name__, settings],
        **{name: str(getattr(problem, name)) for name in ("seed", "backend", "dtype")},
    }
    return json.loads(json.dumps(facts, default=str))


def _fingerprint(corpus: Corpus) -> str:
    """Of the JSON of [words, rows of metadata], and then of the counts, a block at a time."""
    digest = hashlib.sha256(f"[{json.dumps(corpus.vocabulary)}, [".encode())
    for rows in blocks(slice(0, len(corpus))):
        cells = json.dumps(corpus.metadata.iloc[rows].to_numpy(object).tolist(), default=str)[1:-1]
        digest.update((cells + ("]]" if rows.stop == len(corpus) else ", ")).encode())
    for part in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data):
        for entries in blocks(slice(0, len(part))):
            digest.update(part[entries].astype("<i8").data)
    return digest.hexdigest()


def _packed(value: Any, arrays: dict[str, np.ndarray], path: str) -> Any:
    """Nested dicts and lists as JSON, with their arrays set aside."""
    if isinstance(value, dict):
        return {"dict": {key: _packed(part, arrays, f"{path}/{key}") for key, part in value.items()}}
    if isinstance(value, list | tuple):
        return [_packed(part, arrays, f"{path}/{at}") for at, part in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[path] = value
        return {"array": path}
    if isinstance(value, torch.Tensor):
        # The order of a sum follows a tensor's layout, so that is kept too.
        order = sorted(range(value.dim()), key=value.stride().__getitem__, reverse=True)
        arrays[path] = value.detach().permute(order).cpu().numpy()
        return {"tensor": path, "axes": np.argsort(order).tolist(), "on_disk": is_mapped(value)}
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(f"A checkpoint cannot hold {path}, a {type(value).__name__}. Define snapshot and restore.")
    return value


def _unpacked(packed: Any, arrays: dict[str, np.ndarray], problem: Problem) -> Any:
    match packed:
        case {"dict": parts}:
            return {key: _unpacked(part, arrays, problem) for key, part in parts.items()}
        case {"array": path}:
            return arrays[path]
        case {"tensor": path, "axes": axes}:
            saved = torch.from_numpy(arrays[path])
            if packed.get("on_disk"):
                return problem.shard.zeros(saved.shape, saved.dtype).copy_(saved).permute(axes)
            return saved.to(problem.device, copy=True).permute(axes)
        case list():
            return [_unpacked(part, arrays, problem) for part in packed]
    return packed
