"""The state of a fit between two passes, in a file from which it goes on exactly as it would have."""

import hashlib
import json
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ppl_lda.engines import Engine, Problem
from ppl_lda.posterior.archive import Archive
from ppl_lda.storage import check_writable

ARCHIVE = Archive("checkpoint", version=1)


class Checkpoint:
    def __init__(self, path: str | PathLike, problem: Problem, engine: Engine) -> None:
        self.path, self.device, model = Path(path), problem.device, problem.model
        check_writable(self.path)
        # A limit on the passes may be raised, to let a finished fit go on.
        settings = {name: value for name, value in engine.settings().items() if name != "passes"}
        identity = {
            "corpus": _fingerprint(problem),
            "model": [type(model).__name__, model.settings(), model.known],
            "engine": [type(engine).__name__, settings],
            **{name: str(getattr(problem, name)) for name in ("seed", "backend", "dtype")},
        }
        self.identity = json.loads(json.dumps(identity, default=str))

    def write(self, content: dict[str, Any]) -> None:
        arrays: dict[str, np.ndarray] = {}
        ARCHIVE.write(self.path, arrays, {"identity": self.identity, "content": _packed(content, arrays, "")})

    def read(self) -> dict[str, Any] | None:
        """None if there is no file yet."""
        if not self.path.exists():
            return None
        arrays, facts = ARCHIVE.read(self.path)
        for name, own in self.identity.items():
            if facts["identity"][name] != own:
                raise ValueError(f"{self.path} is from a fit with another {name}. Use the same, or another checkpoint.")
        return _unpacked(facts["content"], arrays, self.device)


def _fingerprint(problem: Problem) -> str:
    corpus = problem.corpus
    digest = hashlib.sha256(
        json.dumps([corpus.vocabulary, corpus.metadata.to_numpy(object).tolist()], default=str).encode()
    )
    for part in (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data):
        digest.update(part.astype("<i8").data)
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
        return {"tensor": path, "axes": np.argsort(order).tolist()}
    if not isinstance(value, bool | int | float | str | None):
        raise TypeError(f"A checkpoint cannot hold {path}, a {type(value).__name__}. Define snapshot and restore.")
    return value


def _unpacked(packed: Any, arrays: dict[str, np.ndarray], device: torch.device) -> Any:
    match packed:
        case {"dict": parts}:
            return {key: _unpacked(part, arrays, device) for key, part in parts.items()}
        case {"array": path}:
            return arrays[path]
        case {"tensor": path, "axes": axes}:
            return torch.tensor(arrays[path], device=device).permute(axes)
        case list():
            return [_unpacked(part, arrays, device) for part in packed]
    return packed
