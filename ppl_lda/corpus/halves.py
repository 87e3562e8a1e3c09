"""Randomness that belongs to a document, so that it is the same alone, in a batch or repeated."""

from hashlib import blake2b
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix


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
