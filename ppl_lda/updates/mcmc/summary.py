"""What Gibbs keeps of the sites that are not conjugate: their moments, and the means of the model's readouts."""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from ppl_lda.graph import Structure
from ppl_lda.graph.means import Means
from ppl_lda.ppl import Batch
from ppl_lda.runtime.problem import Params, Problem
from ppl_lda.updates.mcmc.coordinates import Moments, centre, matched_guide
from ppl_lda.updates.mcmc.rules import is_small


@dataclass
class Summary:
    """Of one chain's draws.

    Attributes:
        moments: by the parameter that places the site.
        readouts: "topic_word" and "doc_topic", if a table is computed from sites. It is not linear in them, so its
            value at their means would not be its mean.
    """

    moments: dict[str, Moments] = field(default_factory=dict)
    readouts: dict[str, Moments] = field(default_factory=dict)

    def add(self, problem: Problem, params: Params, batch: Batch) -> dict[str, Tensor]:
        """Take in the guide of one draw. Returns the values of the small shared sites."""
        with problem.reading(params, batch) as structure:
            small = {name: site.value.detach() for name, site in structure.sampled.items() if is_small(site)}
            readouts = {"topic_word": problem.model.topic_word(_at_draw(structure))} if structure.table_params else {}
        if readouts:
            doc_topic = problem.model.doc_topic
            readouts["doc_topic"] = problem.by_document(params, lambda own: doc_topic(_at_draw(own), own.batch))
        _add(self.readouts, readouts)
        _add(self.moments, {name: centre(site, params[name]) for name, site in structure.points.items()})
        return small

    def guide(self, outline: Structure) -> Params:
        guides = [matched_guide(outline.points[name], own) for name, own in self.moments.items()]
        return {name: value.to(outline.params[name].dtype, copy=True) for own in guides for name, value in own.items()}

    def snapshot(self) -> dict[str, Any]:
        return {group: {name: vars(own) for name, own in parts.items()} for group, parts in vars(self).items()}

    @classmethod
    def restored(cls, saved: dict[str, Any]) -> "Summary":
        return cls(**{group: {name: Moments(**own) for name, own in parts.items()} for group, parts in saved.items()})


def narrow_guide(structure: Structure, params: Params) -> Params:
    """The guide that stays at the points where these parameters hold the sites."""
    moments = {name: Moments.of(centre(site, params[name])) for name, site in structure.points.items()}
    return Summary(moments).guide(structure)


def _at_draw(structure: Structure) -> Means:
    means = Means(structure)
    means.update({name: site.value.detach().double() for name, site in structure.sampled.items()})
    return means


@torch.no_grad()
def _add(moments: dict[str, Moments], values: dict[str, Tensor]) -> None:
    for name, value in values.items():
        if name in moments:
            moments[name].add(value)
        else:
            moments[name] = Moments.of(value)
