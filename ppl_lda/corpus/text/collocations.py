"""Finding phrases: runs of two or three words that come together far more often than by chance.

A pair's score is its normalised pointwise mutual information, log(p(ab) / p(a) p(b)) / -log p(ab). It is 0 for words
that meet by chance, and 1 for words that are never apart. Words are numbers here, and 0 is any that no phrase may hold.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from ppl_lda.corpus.text.lexicon import without_overlaps

LEAST_NPMI = 0.5
LEAST_USES = 5
# Of the uses of each of its two pairs, a triple must have more than this share.
_MOST = 0.75


@dataclass(frozen=True)
class Collocations:
    """The phrases are numbered: first the pairs, and then the triples.

    Attributes:
        pairs: each one's first * n_words + second, sorted.
        triples: each one's first pair * len(pairs) + second pair, sorted.
        order: the phrases in use. Of two that overlap, the earlier is joined.
    """

    n_words: int
    pairs: np.ndarray
    triples: np.ndarray
    order: np.ndarray

    @classmethod
    def none(cls, n_words: int) -> Self:
        return cls(n_words, *np.empty((3, 0), np.int64))

    def __len__(self) -> int:
        return len(self.pairs) + len(self.triples)

    def find(self, words: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The phrases to join in a run of words: each one's number, start and end."""
        starts, pairs = _find_pairs(words, self.n_words, self.pairs)
        triple_starts, codes = _chains(starts, pairs, len(self.pairs))
        is_known, triples = _look_up(codes, self.triples)
        ends = np.r_[starts + 2, triple_starts[is_known] + 3]
        starts = np.r_[starts, triple_starts[is_known]]
        rank_of = np.full(len(self), -1)
        rank_of[self.order] = np.arange(len(self.order))
        spans = np.c_[rank_of[np.r_[pairs, len(self.pairs) + triples]], starts, ends]
        ranks, starts, ends = _settled(spans[spans[:, 0] >= 0]).T
        return self.order[ranks], starts, ends


def learn_collocations(
    blocks: Callable[[], Iterator[tuple[np.ndarray, np.ndarray]]], totals: np.ndarray, n_tokens: int, least_df: float
) -> Collocations:
    """Args:
    blocks: goes through the corpus, and gives runs of words with the places at which their documents end.
    totals: each word's uses.
    least_df: a phrase in fewer documents stays apart, or the frequency filter would take its words with it.
    """
    n_words = len(totals)
    pairs, uses = _tally(_neighbours(words, n_words)[1] for words, _ in blocks())
    first, second = np.divmod(pairs, n_words)
    joint = uses / n_tokens
    npmi = np.log(joint * n_tokens / totals[first] * n_tokens / totals[second]) / -np.log(joint)
    is_strong = (uses >= LEAST_USES) & (npmi >= LEAST_NPMI)
    pairs = pairs[is_strong]
    uses = uses[is_strong]
    npmi = npmi[is_strong]
    if not len(pairs):
        return Collocations.none(n_words)

    triples, triple_uses = _tally(_chains(*_find_pairs(words, n_words, pairs), len(pairs))[1] for words, _ in blocks())
    first, second = np.divmod(triples, len(pairs))
    is_whole = (triple_uses >= LEAST_USES) & (triple_uses > _MOST * np.maximum(uses[first], uses[second]))
    is_whole &= pairs[first] // n_words != pairs[second] % n_words  # "new york new" is a pair that repeats
    scores = np.r_[npmi, np.maximum(npmi[first], npmi[second])[is_whole]]
    is_pair = np.arange(len(scores)) < len(pairs)
    order = np.lexsort((is_pair, -scores))
    candidates = Collocations(n_words, pairs, triples[is_whole], order)

    # A pair may owe its score to a longer or a stronger phrase, which takes its uses.
    n_joined = np.zeros(len(candidates), np.int64)
    n_documents = np.zeros(len(candidates), np.int64)
    for words, document_ends in blocks():
        phrases, starts, _ = candidates.find(words)
        n_joined += np.bincount(phrases, minlength=len(candidates))
        by_document, _ = np.unique(document_ends.searchsorted(starts) * len(candidates) + phrases, return_counts=True)
        n_documents += np.bincount(by_document % len(candidates), minlength=len(candidates))
    is_used = (n_joined >= LEAST_USES) & (n_documents >= least_df)
    return Collocations(n_words, pairs, candidates.triples, order[is_used[order]])


def _neighbours(words: np.ndarray, n_words: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each pair of two different words starts, and its code."""
    starts = np.flatnonzero((words[:-1] > 0) & (words[1:] > 0) & (words[:-1] != words[1:]))
    return starts, words[starts] * n_words + words[starts + 1]


def _find_pairs(words: np.ndarray, n_words: int, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of these pairs starts, and its number. Most words are in none, and need no search."""
    may_start, may_end = np.zeros((2, n_words), bool)
    may_start[pairs // n_words] = True
    may_end[pairs % n_words] = True
    starts = np.flatnonzero(may_start[words[:-1]] & may_end[words[1:]])
    is_known, numbers = _look_up(words[starts] * n_words + words[starts + 1], pairs)
    return starts[is_known], numbers


def _chains(starts: np.ndarray, pairs: np.ndarray, n_pairs: int) -> tuple[np.ndarray, np.ndarray]:
    """Where two pairs that share their middle word start, and the code of that triple."""
    first = np.flatnonzero(np.diff(starts) == 1)
    return starts[first], pairs[first] * n_pairs + pairs[first + 1]


def _look_up(codes: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of the codes are known, and the places of those."""
    places = known.searchsorted(codes)
    is_known = np.append(known, -1)[places] == codes
    return is_known, places[is_known]


def _settled(spans: np.ndarray) -> np.ndarray:
    """`without_overlaps`, which only the few spans that share a token need."""
    if not len(spans):
        return spans
    _, starts, ends = spans.T
    claims = np.bincount(np.r_[starts, starts + 1, (starts + 2)[ends - starts > 2]])
    is_shared = (claims[starts] > 1) | (claims[starts + 1] > 1) | (claims[ends - 1] > 1)
    won = without_overlaps(zip(*spans[is_shared].T.tolist(), strict=True))
    return np.r_[spans[~is_shared], np.array(won, np.int64).reshape(-1, 3)]


def _tally(blocks: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct codes, sorted, and how often each occurs. Merging only when the table has doubled is linear."""
    tables: list[tuple[np.ndarray, np.ndarray]] = []
    for codes in blocks:
        tables.append(np.unique(codes, return_counts=True))
        if sum(len(own) for own, _ in tables) > 2 * len(tables[0][0]):
            tables = [_merged(tables)]
    return _merged(tables)


def _merged(tables: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    codes, counts = map(np.concatenate, zip(*tables, strict=True))
    order = codes.argsort(kind="stable")
    codes = codes[order]
    firsts = np.flatnonzero(np.diff(codes, prepend=-1))
    return codes[firsts], np.add.reduceat(counts[order], firsts)
