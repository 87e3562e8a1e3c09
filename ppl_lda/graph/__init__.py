"""Tracing a Pyro model into a graph, and binding the graph to a batch."""

from ppl_lda.graph.errors import NotConjugate
from ppl_lda.graph.graph import Graph
from ppl_lda.graph.reader import Reader, read_structure
from ppl_lda.graph.sites import Table
from ppl_lda.graph.structure import Structure

__all__ = ["Graph", "NotConjugate", "Reader", "Structure", "Table", "read_structure"]
