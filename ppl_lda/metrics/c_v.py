"""c_v coherence (Röder, Both and Hinneburg, 2015), with windows counted as gensim counts them.

A word is in the sliding window over runs of consecutive windows. Two words' joint count is the overlap of their runs,
so the time does not grow with the window's width.
"""

import warnings
from array import array
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import NamedTuple

import numpy as np

WINDOW = 110
_EPSILON = 1e-12
_OTHER = -1
_NAMED_IN_WARNING = 5


class Runs(NamedTuple):
    """The windows that hold a word: from each start to before its stop. The runs are in order, and do not overlap."""

    starts: np.ndarray
    stops: np.ndarray

    def before(self, windows: np.ndarray) -> np.ndarray:
        """For each of these windows, how many earlier ones hold the word."""
        totals = np.r_[0, np.cumsum(self.stops - self.starts)]
        n_begun = np.searchsorted(self.starts, windows)
        unfinished = (np.r_[0, self.stops][n_begun] - windows).clip(0)
        return totals[n_begun] - unfinished


def c_v(top_words: Sequence[Sequence[str]], documents: Iterable[Sequence[str]]) -> np.ndarray:
    """Words that no document has are left out, as in gensim. A topic that has no others gets NaN."""
    words = list(dict.fromkeys(word for topic in top_words for word in topic))
    runs, n_windows = _find_runs(words, documents)
    if absent := [word for word in words if word not in runs]:
        warnings.warn(
            f"c_v leaves out {len(absent)} of the {len(words)} top words, which the documents lack, such as "
            f"{absent[:_NAMED_IN_WARNING]}. That flatters their topics; use more documents.",
            stacklevel=3,
        )
    present = (Counter(word for word in topic if word in runs) for topic in top_words)
    return np.array([_of_topic(listed, runs, n_windows) if listed else np.nan for listed in present])


def _of_topic(listed: Counter[str], runs: dict[str, Runs], n_windows: int) -> float:
    """The mean cosine between each word's vector of NPMIs with the topic's words, and the sum of those vectors."""
    joint = _overlaps([runs[word] for word in listed]) / n_windows
    alone = joint.diagonal()
    npmi = np.log((joint + _EPSILON) / np.outer(alone, alone)) / -np.log(joint + _EPSILON)
    times_listed = np.array(list(listed.values()))
    vectors = npmi * times_listed
    total = times_listed @ vectors
    cosines = vectors @ total / (np.linalg.norm(vectors, axis=1) * np.linalg.norm(total))
    return float(np.average(cosines, weights=times_listed))


def _overlaps(words: list[Runs]) -> np.ndarray:
    """Words x words: the windows that hold both."""
    starts, stops = map(np.concatenate, zip(*words, strict=True))
    owner = np.repeat(range(len(words)), [len(runs.starts) for runs in words])
    return np.array([np.bincount(owner, runs.before(stops) - runs.before(starts)) for runs in words])


def _find_runs(words: list[str], documents: Iterable[Sequence[str]]) -> tuple[dict[str, Runs], int]:
    """The runs of each word that occurs, and the number of windows. A short document is one window."""
    tokens, lengths = _numbered(words, documents)
    token_starts = np.r_[0, np.cumsum(lengths)]
    window_starts = np.r_[0, np.cumsum((lengths - WINDOW + 1).clip(1))]
    places = np.flatnonzero(tokens != _OTHER)
    places = places[np.argsort(tokens[places], kind="stable")]
    by_word = np.split(places, np.searchsorted(tokens[places], range(1, len(words))))
    runs = {word: _runs(own, token_starts, window_starts) for word, own in zip(words, by_word, strict=True) if len(own)}
    return runs, int(window_starts[-1])


def _runs(places: np.ndarray, token_starts: np.ndarray, window_starts: np.ndarray) -> Runs:
    """A token brings its word into the window. gensim takes it out when any copy leaves, though others may remain."""
    document = np.searchsorted(token_starts, places, "right") - 1
    # A window goes by the place of its first token.
    entry = np.maximum(places - WINDOW + 1, token_starts[document])
    first_copy = places[np.searchsorted(places, entry)]
    to_window = window_starts[document] - token_starts[document]
    stops = np.minimum(first_copy + 1 + to_window, window_starts[document + 1])
    starts = np.maximum(entry + to_window, np.r_[0, stops[:-1]])
    return Runs(starts[starts < stops], stops[starts < stops])


def _numbered(words: list[str], documents: Iterable[Sequence[str]]) -> tuple[np.ndarray, np.ndarray]:
    """All the tokens end to end, as places in `words`; and the documents' lengths."""
    number_of = {word: at for at, word in enumerate(words)}
    tokens = array("i")
    lengths = []
    for document in documents:
        tokens.extend(map(number_of.get, document, repeat(_OTHER)))
        lengths.append(len(document))
    return np.asarray(tokens), np.array(lengths)
