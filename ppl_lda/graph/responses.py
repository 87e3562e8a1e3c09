"""A response: a document's density that reads its shares of the topics, which are its mean z or its mix.

The shares are an input of the graph's program. So the density is a function that a rule can call on any shares,
and differentiate, without running the rest of the model again.
"""

from contextlib import suppress
from typing import NamedTuple

import torch
from torch import Tensor

from ppl_lda.graph.errors import NotConjugate, Varies
from ppl_lda.graph.program import Program, Ref, Replay, Sizes, Values, expect, is_write, needed_for, refs_in

# The kinds of input: the mean of a token's discrete site, and the value of a document's Dirichlet.
MEAN = "mean"
MIX = "mix"


class Shares(NamedTuple):
    """The input that a response reads."""

    kind: str
    site: str

    def __str__(self) -> str:
        return f"the mean of {self.site!r}" if self.kind == MEAN else f"the mix {self.site!r}"


def even_shares(ids: Tensor, n_topics: int) -> Tensor:
    """What the input holds until a rule gives it a value."""
    return torch.full((len(ids), n_topics), 1 / n_topics, dtype=torch.float64, device=ids.device)


class Steps:
    """The part of a program that leads from the shares to one site's log density."""

    def __init__(self, program: Program, name: str, shares: Shares, density: Ref) -> None:
        self.name = name
        self.shares = shares
        self.density = density
        following = _following(program, shares)
        writes = [ref for ref, step in following.items() if is_write(step)]
        for step in map(program.__getitem__, writes):
            if refs_in(step.kwargs.get("out") or step.args)[0] not in following:
                raise NotConjugate(name, f"{shares} is written into another tensor. Compute a new tensor instead.")
        checks = [ref for ref, step in following.items() if step.function is expect]
        needed = needed_for(program, [density, *writes, *checks])
        own = {ref: step for ref, step in following.items() if ref in needed}
        self.given = {ref for step in own.values() for ref in refs_in(step[1:])} - own.keys()
        self.replay = Replay(own)
        self.unchecked = Replay({ref: step for ref, step in own.items() if step.function is not expect})


class Response:
    """The log density of each document of a batch, as a function of the shares: documents x topics, in float64."""

    def __init__(self, steps: Steps, values: Values, sizes: Sizes) -> None:
        self.steps = steps
        self.shares = steps.shares
        self.values = {ref: values[ref] for ref in steps.given}
        self.sizes = sizes

    def __call__(self, shares: Tensor) -> Tensor:
        try:
            return self._run(self.steps.replay, shares)
        except Varies:
            raise ValueError(
                f"The site {self.steps.name!r} has an argument outside its range, at some value of {self.shares}."
            ) from None

    @torch.no_grad()
    def check_own_rows(self, shares: Tensor) -> None:
        """A NaN in one document's shares must reach no other's density. It gets through weights that start at zero."""
        with suppress(RuntimeError, IndexError):  # an operation that takes no NaN
            expected = self._run(self.steps.unchecked, shares).isnan()
            for row in (0, len(shares) - 1):
                spoiled = shares.clone()
                spoiled[row] = torch.nan
                is_reached = self._run(self.steps.unchecked, spoiled).isnan() & ~expected
                is_reached[row] = False
                if is_reached.any():
                    raise NotConjugate(self.steps.name, f"it reads {self.shares} of other documents than its own.")

    def _run(self, replay: Replay, shares: Tensor) -> Tensor:
        # The model may edit the copy.
        density = replay(lambda *_: shares.clone(), self.sizes, self.values)[self.steps.density]
        return density.double().expand(len(shares))


def _following(program: Program, shares: Shares) -> Program:
    found: Program = {}
    for ref, step in program.items():
        if step.args == shares if step.function is None else not found.keys().isdisjoint(refs_in(step[1:])):
            found[ref] = step
    return found
