"""A model's generated source, for a person to read."""

from typing import NamedTuple

from ppl_lda.compiler.lowering import Lowered
from ppl_lda.compiler.plan import NotCompiled
from ppl_lda.compiler.writing.cvb0 import cvb0_source
from ppl_lda.compiler.writing.e_step import e_step_source
from ppl_lda.compiler.writing.gibbs import gibbs_source
from ppl_lda.graph import Structure

_WRITERS = {"E-step and bound": e_step_source, "Gibbs": gibbs_source, "CVB0": cvb0_source}


class Listing(NamedTuple):
    """Attributes:
    names: the source's name for each discrete site and each table.
    obstacles: why a kernel is missing, by its title.
    """

    source: str
    names: dict[str, str]
    obstacles: dict[str, str]


def listing(structure: Structure) -> Listing:
    modules = []
    names: dict[str, str] = {}
    obstacles = {}
    for title, write in _WRITERS.items():
        try:
            lowered = Lowered(structure, with_totals=write is not e_step_source)
            modules.append(f"# {title}\n\n{write(lowered.plan).text()}")
            names = lowered.axes.names | {site: store.name for site, store in lowered.cells.items()}
        except NotCompiled as why:
            obstacles[title] = str(why)
    return Listing("\n\n".join(modules), names, obstacles)
