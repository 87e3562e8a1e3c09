"""Maximising an exact objective over the parameters that have no update of their own, by L-BFGS."""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor
from torch.distributions import transform_to

from ppl_lda.graph import Structure
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.runtime.ranks import Ranks

# The objective changes with the counts, so a few steps after each update are enough.
_ITERATIONS = 4
# How far an unconstrained entry may move in one search, which keeps a trial from overflowing.
_REACH = 1.0


def search(
    problem: Problem,
    params: Params,
    objective: Callable[[Structure], Tensor],
    batches: Callable[[], Iterable[Batch]],
    ranks: Ranks,
) -> None:
    """Raise the sum of `objective` over the batches of all the ranks."""
    names = problem.outline.free_params
    if not names:
        return
    from scipy.optimize import minimize  # slow to import, and most fits do without

    leaves = [problem.outline.params[name] for name in names]
    transforms = [transform_to(problem.outline.constraint(name)) for name in names]
    starts = [transform.inv(params[name]).double() for name, transform in zip(names, transforms, strict=True)]

    def place(shift: Tensor) -> list[Tensor]:
        shifts = shift.split([start.numel() for start in starts])
        pieces = zip(transforms, starts, shifts, leaves, strict=True)
        values = [transform(start + own.view_as(start)).to(leaf.dtype) for transform, start, own, leaf in pieces]
        params.update({name: value.detach() for name, value in zip(names, values, strict=True)})
        return values

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        shift = torch.tensor(point, device=problem.device, requires_grad=True)
        values = place(shift)
        total = 0.0
        n_documents = 0
        slopes = [torch.zeros_like(leaf) for leaf in leaves]
        for batch in batches():
            n_documents += len(batch.ids)
            with problem.reading(params, batch) as structure:
                own = objective(structure)
                total += float(own.detach())
                served = [structure.params[name] for name in names]
                found = torch.autograd.grad(own, served, materialize_grads=True) if own.requires_grad else ()
            for slope, part in zip(slopes, found, strict=False):
                slope += part
        [gradient] = torch.autograd.grad(values, shift, slopes)
        scale = -ranks.total(n_documents)
        return ranks.total(total) / scale, ranks.add_up(gradient).cpu().numpy() / scale

    size = sum(start.numel() for start in starts)
    options = {"maxiter": _ITERATIONS, "maxfun": 2 * _ITERATIONS}
    best = minimize(loss, np.zeros(size), jac=True, bounds=[(-_REACH, _REACH)] * size, options=options)
    place(torch.tensor(best.x, device=problem.device))
