"""Cutting a corpus into chunks, so that work on all of it takes little memory."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch

from ppl_lda.corpus import Corpus
from ppl_lda.graph import Structure
from ppl_lda.graph.shapes import GroupedTopics

# A chunk has at most this many pairs on the fused route,
_FUSED_PAIRS = 2**20
# this many pairs x joint values where those are enumerated,
_ENUMERATED_VALUES = 2**22
# or this many times more for the generated kernels, which enumerate only if they must fall back,
_COMPILED_CHUNKS = 8
# and this many documents x joint values.
_DOCUMENT_VALUES = 2**20
# It takes thousands of documents to fill a GPU.
_GPU_CHUNKS = 16
# A model with drawn sites may hold a row of the vocabulary for each document.
_SAMPLED_DOCUMENTS = 1024


def chunk_rows(
    corpus: Corpus, rows: slice, outline: Structure, device: torch.device, enumerated: bool, compiled: bool = False
) -> list[slice]:
    """The `rows` in runs of whole documents. `enumerated` makes room for every joint value of every pair."""
    n_joint_values = math.prod(outline.latents.values())
    scale = 1 if device.type == "cpu" else _GPU_CHUNKS
    most_pairs = scale * (_ENUMERATED_VALUES // n_joint_values + 1 if enumerated else _FUSED_PAIRS)
    if outline.responses:  # their E-step keeps a phi for each pair
        most_pairs = min(most_pairs, scale * _COMPILED_CHUNKS * _ENUMERATED_VALUES // n_joint_values + 1)
    if compiled:
        most_pairs = min(_COMPILED_CHUNKS * most_pairs, _FUSED_PAIRS)
    most_documents = scale * _DOCUMENT_VALUES // n_joint_values + 1
    if outline.sampled and not (outline.at_points and GroupedTopics.of(outline)):
        most_documents = _SAMPLED_DOCUMENTS

    starts = corpus.counts.indptr
    first_pairs = np.arange(starts[rows.start], starts[rows.stop], most_pairs, dtype=starts.dtype)
    cuts_by_pairs = starts.searchsorted(first_pairs[1:]).tolist()
    cuts_by_documents = range(rows.start, rows.stop, most_documents)
    cuts = sorted({*cuts_by_documents, *cuts_by_pairs, rows.stop})
    return [slice(*ends) for ends in pairwise(cuts)]


def runs_of(batches: list[np.ndarray], corpus: Corpus, n_topics: int) -> Iterator[list[np.ndarray]]:
    """The batches in order, as many at a time as make a chunk on the fused route, and at least one."""
    starts = corpus.counts.indptr
    run: list[np.ndarray] = []
    n_pairs = n_documents = 0
    for rows in batches:
        own_pairs = int((starts[rows + 1] - starts[rows]).sum())
        is_full = n_pairs + own_pairs > _FUSED_PAIRS or (n_documents + len(rows)) * n_topics > _DOCUMENT_VALUES
        if run and is_full:
            yield run
            run = []
            n_pairs = n_documents = 0
        run.append(rows)
        n_pairs += own_pairs
        n_documents += len(rows)
    yield run
