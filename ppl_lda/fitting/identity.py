"""What makes one fit the same as another, so that a checkpoint or another rank may go on with it."""

import hashlib
import json
import math
from typing import Any

import torch
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.arguments import KeepsArguments, arguments_of
from ppl_lda.corpus import Corpus
from ppl_lda.engines import METHODS, Engine, Problem
from ppl_lda.models import BUILT_IN
from ppl_lda.runtime.on_disk import blocks
from ppl_lda.runtime.problem import Params

_TRACED_DOCUMENTS = 64
# Another processor rounds a trace differently, in float32 at worst.
_ROUNDING = 1e-5


def identity(problem: Problem, engine: Engine) -> dict[str, Any]:
    model = problem.model
    own_arguments = _own_arguments(engine, METHODS)
    facts = {
        "corpus": _fingerprint(problem.corpus),
        "model": [type(model).__name__, model.settings(), model.known],
        "arguments": _own_arguments(model, BUILT_IN),
        "engine": [type(engine).__name__, engine.settings()],
        # Whatever its name, the limit on the passes may be raised.
        "engine_arguments": {name: value for name, value in own_arguments.items() if value != engine.passes},
        **{name: str(getattr(problem, name)) for name in ("seed", "backend", "dtype", "starts")},
    }
    return json.loads(json.dumps(facts, default=str))


def difference(saved: dict[str, Any], own: dict[str, Any], free_settings: set[str]) -> str | None:
    """What the saved fit had otherwise, if anything. A checkpoint of version 1 has no arguments or starts."""
    if saved.get("starts", own["starts"]) != own["starts"]:
        return f"number of starts (starts={saved['starts']})"
    for name in ("corpus", "seed", "backend", "dtype"):
        if saved[name] != own[name]:
            return name if name == "corpus" else f"{name} ({saved[name]})"
    for name, arguments in (("model", "arguments"), ("engine", "engine_arguments")):
        if saved[name][0] != own[name][0]:
            return f"{name} ({saved[name][0]})"
        before = saved.get(arguments, {}) | saved[name][1]
        now = own[arguments] | own[name][1]
        for key in sorted(before.keys() & now.keys()):
            if before[key] != now[key] and not (name == "engine" and key in free_settings):
                return f"{name} ({key}={before[key]!r:.40})"
    return "model" if saved["model"] != own["model"] else None


def signature(problem: Problem) -> dict[str, Any]:
    """For each site, numbers that change with its distribution: a model's code may change under the same name."""
    with problem.isolated("signature"):
        params = problem.start()
        _move_off_start(problem, params)
        with problem.reading(params, problem.batch(slice(_TRACED_DOCUMENTS))) as structure, torch.no_grad():
            logs = {name: _pattern(table.prior) for name, table in structure.tables.items()}
            parts = {name: table.prior for name, table in structure.tables.items()}
            parts |= {own.name: own.settled().score(logs) for own in structure.factors if not own.in_guide}
            sites = {name: _projection(part) for name, part in parts.items()}
    return {"device": problem.device.type, "sites": sites}


def changed_site(saved: dict[str, Any], own: dict[str, Any]) -> str | None:
    if saved["device"] != own["device"]:  # each kind has its own random numbers
        return None
    for name in {**saved["sites"], **own["sites"]}:
        if name not in saved["sites"] or name not in own["sites"]:
            return name
        pairs = zip(saved["sites"][name], own["sites"][name], strict=True)
        if not all(math.isclose(before, now, abs_tol=_ROUNDING * own["sites"][name][0]) for before, now in pairs):
            return name
    return None


def _own_arguments(made: KeepsArguments, built_in: dict[str, Any]) -> dict[str, Any]:
    """A built-in class has all of its arguments in its settings, in one spelling."""
    return {} if type(made) in built_in.values() else arguments_of(made)


def _move_off_start(problem: Problem, params: Params) -> None:
    """At a start of zero, a parameter would hide whatever multiplies it."""
    for name in set(problem.outline.free_params) - problem.local_params:
        transform = transform_to(problem.outline.constraint(name))
        position = transform.inv(params[name])
        params[name] = transform(position + 0.01 * _pattern(position).to(position.dtype))


def _pattern(like: Tensor) -> Tensor:
    """Numbers from -1 to 1 that look random, and are the same on every machine."""
    places = torch.arange(like.numel(), dtype=torch.float64, device=like.device)
    return places.square_().remainder_(1_000_003).cos_().view(like.shape)


def _projection(part: Tensor) -> list[float]:
    """Its length, and its component along a pattern."""
    part = part.double().nan_to_num(0, 1, -1)
    return [float(part.norm()), float((part * _pattern(part)).sum())]


def _fingerprint(corpus: Corpus) -> str:
    """Of the JSON of [words, rows of metadata], of any fields, and of the counts and segments, a block at a time."""
    digest = hashlib.sha256(f"[{json.dumps(corpus.vocabulary)}, [".encode())
    for rows in blocks(slice(0, len(corpus))):
        cells = json.dumps(corpus.metadata.iloc[rows].to_numpy(object).tolist(), default=str)[1:-1]
        digest.update((cells + ("]]" if rows.stop == len(corpus) else ", ")).encode())
    parts = [corpus.counts.indptr, corpus.counts.indices, corpus.counts.data]
    if corpus.fields:
        digest.update(json.dumps(corpus.fields).encode())
    if (segments := corpus.segments) is not None:
        parts += [segments.starts, segments.counts.indptr, segments.counts.indices, segments.counts.data]
    for part in parts:
        for entries in blocks(slice(0, len(part))):
            digest.update(part[entries].astype("<i8").data)
    return digest.hexdigest()
