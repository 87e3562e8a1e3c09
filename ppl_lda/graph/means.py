"""Each site's mean under the guide, by name."""

import torch
from torch import Tensor

from ppl_lda.graph import exact
from ppl_lda.graph.structure import Structure


class Means(dict[str, Tensor]):
    """What a model's readouts are given, in float64. Each entry is computed when it is first asked for."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.graph = structure.graph

    @torch.no_grad()
    def __missing__(self, name: str) -> Tensor:
        structure = self.structure
        if name in structure.tables:
            value = structure.tables[name].posterior.detach()
            value = value.to(torch.float64, copy=True, memory_format=torch.contiguous_format)
            value = structure.tables[name].as_site(value.div_(value.sum(-1, keepdim=True)))
        elif name in structure.latents:
            logs = {key: table.as_rows(self[key]).log() for key, table in structure.tables.items()}
            value = exact.shares(structure, logs, name)
        elif name in structure.sampled:
            value = structure.sampled[name].mean
        elif name == self.graph.roles.word:
            [read] = (factor for factor in structure.at_values(self._of_draws()).factors if factor.name == name)
            assert read.probs is not None
            value = read.probs.detach().reshape(*read.axes, -1)
        else:
            value = structure.params[name].detach()
        return self.setdefault(name, value.double())

    def _of_draws(self) -> dict[str, Tensor]:
        return {name: self[name].to(site.value.dtype) for name, site in self.structure.sampled.items()}
