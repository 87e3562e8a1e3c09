"""Which move Gibbs gives each site that is not conjugate. The choice follows from the graph, read at points."""

from dataclasses import dataclass

from ppl_lda.graph import Structure
from ppl_lda.graph.sites import Sampled, Table
from ppl_lda.updates import rest
from ppl_lda.updates.mcmc.dirichlet_move import counted_terms

# A shared site with more numbers than this needs short steps, which would hold the small ones back.
_FEW_NUMBERS = 1000
# Of a Hamiltonian move. A document has few numbers, and more of them need more and shorter steps.
_MOST_LOCAL_STEPS = 2
_MOST_SHARED_STEPS = 10


@dataclass(frozen=True)
class Rule:
    """One move in each round.

    Attributes:
        names: the parameters that place its sites.
        reached: the sites whose terms they bear on.
        by_document: whether each document accepts or refuses on its own.
        counted: for a Dirichlet proposal, the sites that give it counts. With none, the move is Hamiltonian.
        sets_priors: whether the sites are shared, and bear on the tokens through conjugate tables alone.
    """

    names: tuple[str, ...]
    reached: frozenset[str]
    by_document: bool
    counted: tuple[str, ...] = ()
    sets_priors: bool = False

    @property
    def most_steps(self) -> int:
        return _MOST_LOCAL_STEPS if self.by_document else _MOST_SHARED_STEPS

    def __str__(self) -> str:
        move = "Dirichlet proposal from the counts" if self.counted else "HMC"
        return f"{move}, by document" if self.by_document else move


def is_small(site: Sampled) -> bool:
    return not site.local and site.value.numel() <= _FEW_NUMBERS


def choose_rules(structure: Structure) -> list[Rule]:
    rules = []
    blocks: dict[tuple[bool, bool], list[str]] = {}
    for name, site in structure.points.items():
        counted = tuple(term.name for term in counted_terms(structure, name))
        others = {term.name for term in rest.terms_of(structure, [name])} - {site.name, *counted}
        if counted:
            rules.append(_rule(structure, [name], counted))
        if others or not counted:  # a proposal that ignores some terms may seldom be accepted
            blocks.setdefault((site.local, is_small(site)), []).append(name)
    return rules + [_rule(structure, names) for names in blocks.values()]


def in_words(structure: Structure) -> dict[str, str]:
    """What Gibbs does with each latent site, and with each parameter of the model."""
    words = dict.fromkeys(structure.tables, "summed out")
    words |= dict.fromkeys(structure.latents, "drawn from its conditional")
    words |= dict.fromkeys(structure.sampled, "held at its guide's centre")
    if shares := structure.shares:
        words |= dict.fromkeys(structure.latents, "LDA's scan given drawn topics, as a Metropolis proposal")
        words |= {shares.site: "Dirichlet proposal from the counts"} if shares.site in structure.tables else {}
        words |= {factor.name: "accepts or refuses, by document" for factor in structure.responses}
    rules = choose_rules(structure)
    for name, site in structure.points.items():
        words[site.name] = "; then ".join(str(rule) for rule in rules if name in rule.names)
    words |= dict.fromkeys(structure.learned_priors, "maximised, by Minka's fixed point")
    return words | dict.fromkeys(structure.free_params, "maximised, by L-BFGS")


def not_sampled(structure: Structure) -> list[str]:
    """The parameters that are maximised, and the sites that are held. With none, the sampler is exact."""
    held = [name for name, site in structure.sampled.items() if not site.params]
    return [*structure.learned_priors, *structure.free_params, *held]


def _rule(structure: Structure, names: list[str], counted: tuple[str, ...] = ()) -> Rule:
    terms = rest.terms_of(structure, names)
    is_local = structure.points[names[0]].local
    is_apart = all(term.local if isinstance(term, Table) else term.level != "corpus" for term in terms)
    reaches_tables = any(isinstance(term, Table) for term in terms)
    sets_priors = reaches_tables and not is_local and set(names).isdisjoint(structure.assignment_params)
    return Rule(tuple(names), frozenset(term.name for term in terms), is_local and is_apart, counted, sets_priors)
