"""Randomness that belongs to a document, so that it is the same alone, in a batch or repeated."""

from hashlib import blake2b
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix

from ppl_lda.corpus.segments import Segments


def document_seeds(counts: csr_matrix, seed: int) -> np.ndarray:
    """A 63-bit seed for each document, from its words and their counts."""
    pairs = np.column_stack([counts.indices, counts.data]).astype("<i8")
    salt = str(seed).encode()
    documents = (pairs[start:end].tobytes() for start, end in pairwise(counts.indptr))
    digests = (blake2b(salt + document, digest_size=8).digest() for document in documents)
    return (np.frombuffer(b"".join(digests), "<u8") >> 1).astype(np.int64)


def halve(counts: csr_matrix, seed: int = 0) -> tuple[csr_matrix, csr_matrix]:
    """Deal each token to an observed or a held-out half, by a fair coin."""
    observed = counts.copy()
    seeds = document_seeds(counts, seed)
    for document_seed, (start, end) in zip(seeds, pairwise(counts.indptr), strict=True):
        random = np.random.default_rng(document_seed)
        observed.data[start:end] = random.binomial(counts.data[start:end], 0.5)
    observed.eliminate_zeros()
    return observed, counts - observed


def halve_segments(segments: Segments, observed: csr_matrix, seed: int = 0) -> tuple[Segments, Segments]:
    """Deal the tokens that `halve` observed among the segments, at random. Both halves keep every segment."""
    counts = segments.counts
    seen = counts.copy()
    ends = pairwise(counts.indptr[segments.starts])
    seeds = document_seeds(observed, seed)
    for document_seed, (start, end), own in zip(seeds, ends, pairwise(observed.indptr), strict=True):
        random = np.random.default_rng(document_seed)
        pair = random.permutation(np.repeat(np.arange(end - start), counts.data[start:end]))
        word = counts.indices[start + pair]
        order = np.argsort(word, kind="stable")
        # Of each word's tokens, in their random order, the first few are the observed ones.
        n_observed = observed.data[slice(*own)]
        firsts = word[order].searchsorted(observed.indices[slice(*own)])
        places = np.repeat(firsts - (np.cumsum(n_observed) - n_observed), n_observed) + np.arange(n_observed.sum())
        seen.data[start:end] = np.bincount(pair[order[places]], minlength=end - start)
    seen.eliminate_zeros()
    return Segments(seen, segments.starts), Segments(counts - seen, segments.starts)
