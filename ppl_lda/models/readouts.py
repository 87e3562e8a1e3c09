"""A model's topics and mixes, where it does not say which they are."""

from typing import Any

from torch import Tensor

from ppl_lda.graph import Graph


def topics_site(graph: Graph) -> str:
    """The table that emits the words. A site named as LDA's is taken at its word, unless it plays the other part."""
    is_named = "beta" in _sites(graph) and graph.roles.mixes != "beta" and _has_words(graph, "beta")
    return "beta" if is_named else graph.roles.topics or "beta"


def mixes_site(graph: Graph) -> str:
    is_named = "theta" in _sites(graph) and topics_site(graph) != "theta"
    return "theta" if is_named else graph.roles.mixes or graph.roles.topic or "theta"


def default_topic_word(means: Any) -> Tensor:
    """A table with further leading axes is averaged over them."""
    topics = means[topics_site(means.graph)]
    axis = means.graph.roles.topic_axis
    return topics if topics.dim() < 3 or axis is None else topics.movedim(axis, 0).flatten(1, -2).mean(1)


def default_doc_topic(means: Any) -> Tensor:
    """A document's own mix if it has just one, and otherwise the shares of its tokens in each topic."""
    site = mixes_site(means.graph)
    table = means.graph.tables.get(site)
    is_own = table is None or (table.document_axis == 0 and len(table.shape) == 2)
    return means[site if is_own else means.graph.roles.topic or site]


def _sites(graph: Graph) -> set[str]:
    nodes = graph.nodes
    return {node.name for group in (nodes.tables, nodes.draws, nodes.latents, nodes.params) for node in group}


def _has_words(graph: Graph, site: str) -> bool:
    topics = graph.tables.get(graph.roles.topics or "")
    return topics is None or (site in graph.tables and graph.tables[site].shape[-1] == topics.shape[-1])
