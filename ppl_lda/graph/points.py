"""A site that is not conjugate, held at a point: the centre of its guide.

The graph is then the model's joint density as a plain function of the guide's parameters, which a rule may climb
or sample. A normal guide's coordinates are its loc, and a Dirichlet's are the logs of its concentration.
"""

from typing import Any

import torch
from pyro.distributions.util import sum_rightmost
from torch import Tensor
from torch.distributions import ComposeTransform, Normal, Transform, TransformedDistribution

from ppl_lda.graph.draws import Draw
from ppl_lda.ppl.masked import MaskedDirichlet, base_of, is_dirichlet


def guide_tensors(guide: Any) -> tuple[Tensor, ...] | None:
    """A Dirichlet's concentration, or the loc and scale of a normal that may be transformed. None for another guide."""
    base, _ = _parts(guide)
    if is_dirichlet(base):
        return (base.unmasked if isinstance(base, MaskedDirichlet) else base.concentration,)
    return (base.loc, base.scale) if isinstance(base, Normal) else None


def centre(guide: Any) -> Draw:
    """The guide's mode in its coordinates. For a Dirichlet that is its mean."""
    base, transform = _parts(guide)
    if not is_dirichlet(base):
        return Draw(transform(base.loc))
    concentration = base.concentration.double()
    value = concentration / concentration.sum(-1, keepdim=True)
    is_forbidden = value == 0
    return Draw(value, value.masked_fill(is_forbidden, 1).log().masked_fill(is_forbidden, -torch.inf))


def log_jacobian(guide: Any, point: Draw) -> Tensor | None:
    """What turns the density of the value into that of its coordinates; None if they are the same."""
    base, transform = _parts(guide)
    if point.log_value is not None:
        entries = point.log_value.masked_fill(base.concentration == 0, 0)
    elif transform.parts:
        entries = transform.log_abs_det_jacobian(base.loc, point.value)
    else:
        return None
    return sum_rightmost(entries, entries.dim() - len(guide.batch_shape))


def values_at(guide: Any, position: Tensor) -> Draw:
    """The site's value at other coordinates."""
    base, transform = _parts(guide)
    if not is_dirichlet(base):
        return Draw(transform(position))
    log_value = position.double().masked_fill(base.concentration == 0, -torch.inf).log_softmax(-1)
    return Draw(log_value.exp(), log_value)


def _parts(guide: Any) -> tuple[Any, ComposeTransform]:
    transforms: list[Transform] = []
    guide = base_of(guide)
    while isinstance(guide, TransformedDistribution):
        transforms = guide.transforms + transforms
        guide = base_of(guide.base_dist)
    return guide, ComposeTransform(transforms)
