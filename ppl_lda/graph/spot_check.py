"""Enumeration gives every token all its values at once. That is right only if no site looks at another token's."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ppl_lda.graph.structure import Structure
from ppl_lda.kernels.layout import unbroadcast

Assignment = dict[str, Tensor]


def agrees_on_single_assignments(enumerated: Structure, read: Callable[[Assignment], Structure]) -> bool:
    """A random assignment takes every value somewhere, so constant ones are needed too, to show up `z.max()`."""
    generator, device = torch.Generator().manual_seed(0), enumerated.batch.ids.device
    sizes = {name: (n, enumerated.shape(enumerated.level(name))[-1:]) for name, n in enumerated.latents.items()}
    assignments = [
        {name: torch.randint(n, shape, generator=generator).to(device) for name, (n, shape) in sizes.items()},
        {name: torch.full(shape, 0, device=device) for name, (n, shape) in sizes.items()},
        {name: torch.full(shape, n - 1, device=device) for name, (n, shape) in sizes.items()},
    ]
    return all(_agrees(enumerated, assignment, read) for assignment in assignments)


def _agrees(enumerated: Structure, assignment: Assignment, read: Callable[[Assignment], Structure]) -> bool:
    batch, places = enumerated.batch, {}
    for level in ("token", "document", enumerated.outer):
        own = {name: value for name, value in assignment.items() if enumerated.level(name) == level}
        if level == "token":
            own |= {name: assignment[name][enumerated.blocks.of_pair] for name in enumerated.outer_latents}
        units = torch.arange(enumerated.shape(level)[-1], device=batch.ids.device)
        places[level] = (*(own.get(name, 0) for name in reversed(assignment)), units)
    try:
        for (level, expected), (_, found) in zip(_parts(enumerated), _parts(read(assignment)), strict=True):
            if level != "corpus":
                expected = expected.expand(enumerated.shape(level))[places[level]]
                found = found.expand(expected.shape)
            if found.shape != expected.shape or not torch.allclose(found, expected):
                return False
    except torch.OutOfMemoryError:
        raise
    except (RuntimeError, IndexError, ValueError):
        return False
    return True


def _parts(structure: Structure) -> Iterator[tuple[str, Tensor]]:
    """Everything that the ELBO is computed from, with the level at which it repeats."""
    for factor in structure.factors:
        read = (factor.log_prob,) if factor.row is None else (factor.row, factor.value)
        yield from ((factor.level, part) for part in (*read, factor.weight) if part is not None)
        if factor.probs is not None:
            yield "corpus", factor.probs
    yield from ((structure.level(name), part) for name, part in structure.log_guide.items())
    yield from (("corpus", unbroadcast(table.prior)) for table in structure.tables.values())
