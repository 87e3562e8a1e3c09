"""The state of a fit between two passes, in a file from which it goes on exactly as it would have."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ppl_lda.engines import Engine, Problem
from ppl_lda.fitting.identity import changed_site, difference, identity, signature
from ppl_lda.posterior.archive import Archive
from ppl_lda.runtime.on_disk import is_mapped
from ppl_lda.storage import check_writable

ARCHIVE = Archive("checkpoint", version=2)


class Checkpoint:
    def __init__(self, path: str | PathLike, problem: Problem, engine: Engine) -> None:
        self.path = Path(path)
        self.problem = problem
        self.engine = engine
        if problem.ranks.is_first:
            check_writable(self.path)
        self.identity = identity(problem, engine)
        self.signature = signature(problem)

    def write(self, content: dict[str, Any]) -> None:
        if self.problem.ranks.is_first:
            arrays: dict[str, np.ndarray] = {}
            packed = _packed(content, arrays, "")
            facts = {"identity": self.identity, "signature": self.signature, "content": packed}
            ARCHIVE.write(self.path, arrays, facts)

    def read(self) -> dict[str, Any] | None:
        """None if there is no file yet."""
        arrays, facts = ARCHIVE.read(self.path) if self.path.exists() else ({}, None)
        if not self.problem.ranks.agree(facts):
            raise ValueError(f"The ranks do not all see the same {self.path}. Put it on a shared disk, or copy it.")
        if facts is None:
            return None
        if other := self._difference(facts):
            raise ValueError(f"{self.path} is from a fit with another {other}. Use the same, or another checkpoint.")
        return _unpacked(facts["content"], arrays, self.problem)

    def _difference(self, facts: dict[str, Any]) -> str | None:
        passes = len(facts["content"]["dict"]["rows"])
        other = difference(facts["identity"], self.identity, self.engine.free_settings(passes))
        pipeline = self.problem.corpus.pipeline
        if other == "corpus" and "signature" not in facts and pipeline and pipeline.text_rules > 1:
            return "corpus (it was read as by text_rules=1, or --text-rules 1)"
        if not other and "signature" in facts and (site := changed_site(facts["signature"], self.signature)):
            return f"model (the site {site!r} has changed)"
        return other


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
