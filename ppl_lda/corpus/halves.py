"""Randomness that belongs to a document, so that it is the same alone, in a batch or repeated."""

from hashlib import blake2b
from itertools import pairwise

import numpy as np
from scipy.sparse import csr_matrix


def document_seeds(counts: csr_matrix, seed: int) -> np.ndarray:
    """A 63-bit seed for each document, from its words and their counts."""
    pairs, salt = np.column_stack([counts.indices, counts.data]).astype("<i8"), str(seed).encode()
    digests = (blake2b(salt + pairs[a:b].tobytes(), digest_size=8).digest() for a, b in pairwise(counts.indptr))
    return (np.frombuffer(b"".join(digests), "<u8") >> 1).astype(np.int64)


def halve(counts: csr_matrix, seed: int = 0) -> tuple[csr_matrix, csr_matrix]:
    """Deal each token to an observed or a held-out half, by a fair coin."""
    observed = counts.copy()
    for own_seed, (a, b) in zip(document_seeds(counts, seed), pairwise(counts.indptr), strict=True):
        observed.data[a:b] = np.random.default_rng(own_seed).binomial(counts.data[a:b], 0.5)
    observed.eliminate_zeros()
    return observed, counts - observed
