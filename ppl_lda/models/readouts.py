"""A model's topics and mixes, where it does not say which they are."""

from typing import Any

from torch import Tensor

from ppl_lda.graph import Graph
from ppl_lda.ppl.masked import base_of, is_dirichlet


def topics_site(graph: Graph) -> str:
    """The site that emits the words. One named as LDA's is taken at its word, if it has the size for that part."""
    roles = graph.roles
    return "beta" if roles.mixes != "beta" and _could_be(graph, "beta", roles.topics) else roles.topics or "beta"


def mixes_site(graph: Graph) -> str:
    roles = graph.roles
    is_named = topics_site(graph) != "theta" and _could_be(graph, "theta", roles.mixes)
    return "theta" if is_named else roles.mixes or roles.topic or "theta"


def default_topic_word(means: Any) -> Tensor:
    """A table with further leading axes is averaged over them."""
    graph = means.graph
    site = topics_site(graph)
    topics = means[site if _is_dirichlet(means, site) else graph.roles.word or site]
    axis = graph.roles.topic_axis
    return topics if topics.dim() < 3 or axis is None else topics.movedim(axis, 0).flatten(1, -2).mean(1)


def default_doc_topic(means: Any) -> Tensor:
    """A document's own mix if it has just one, and otherwise the shares of its tokens in each topic."""
    graph = means.graph
    site = mixes_site(graph)
    table = graph.tables.get(site)
    if table is None:
        is_own = site == graph.roles.mixes or _is_dirichlet(means, site)
    else:
        is_own = table.document_axis == 0 and len(table.shape) == 2
    return means[site if is_own else graph.roles.topic or site]


def _is_dirichlet(means: Any, site: str) -> bool:
    drawn = means.structure.sampled.get(site)
    return site in means.graph.tables or (drawn is not None and is_dirichlet(base_of(drawn.prior)))


def _could_be(graph: Graph, site: str, other: str | None) -> bool:
    """Whether the site exists, and has as many values as the table that plays its part."""
    nodes = graph.nodes
    tables = graph.tables
    if other and other in tables:
        return site in tables and tables[site].shape[-1] == tables[other].shape[-1]
    groups = nodes.tables, nodes.draws, nodes.latents, nodes.params
    return any(node.name == site for group in groups for node in group)
