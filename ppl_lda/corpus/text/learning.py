"""Learning a corpus's stems and phrases, and counting its words with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import regex
from scipy.sparse import csr_matrix

from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text.collocations import LEAST_USES, Collocations, learn_collocations
from ppl_lda.corpus.text.filters import FrequencyFilter
from ppl_lda.corpus.text.lexicon import JOINER, MOST_WORDS, Lexicon
from ppl_lda.corpus.text.sequences import DOCUMENT_END, N_MARKS, SEGMENT_END, Sequences
from ppl_lda.corpus.text.summary import Merge

_LETTER = regex.compile(r"\p{L}")


class Learned:
    """The stems and phrases of a corpus. A form is a token's spelling, numbered as in `sequences`.

    Attributes:
        pipeline: with its lexicon.
        words: the columns of the counts: stop words, stems and phrases.
        merges: what stems and phrases did, for the summary.
    """

    def __init__(self, sequences: Sequences, pipeline: Pipeline, frequency: FrequencyFilter) -> None:
        self._sequences = sequences
        self._forms = sequences.words
        self._uses = sequences.uses()
        self._is_content = (self._uses > 0) & ~np.array(list(map(pipeline.is_stopword, self._forms)))
        self._stem_of = _stems(self._forms, self._is_content, pipeline)
        self._joinable, self._collocations = self._learn_phrases(pipeline, frequency)

        spellings = self._phrase_spellings()
        alone = self._uses_outside(spellings)
        groups = _forms_by_stem(self._forms, self._stem_of, alone, self._uses)
        commonest, phrase_uses = _commonest(spellings, self._forms)
        stems = [tuple(forms) for stem, forms in groups.items() if pipeline.stem and self._is_content[stem]]
        phrases = [commonest[phrase] for phrase in self._collocations.order.tolist() if phrase in commonest]
        self.pipeline = replace(pipeline, lexicon=Lexicon(tuple(stems), tuple(phrases)))
        self.words, self._column_of = self._columns(groups, alone, commonest)

        self.merges = []
        if pipeline.stem:
            n_merged = sum(map(len, stems)) - len(stems)
            examples = [f"{forms[1]} → {forms[0]}" for forms in stems if len(forms) > 1]
            self.merges.append(Merge("stems", pipeline.language or "en", n_merged, 0, examples))
        if pipeline.phrases:
            n_joined = int(self._uses.sum() - alone.sum()) - phrase_uses.total()
            examples = [JOINER.join(commonest[phrase]) for phrase, _ in phrase_uses.most_common()]
            n_replaced = len(groups) - len(self.words)
            self.merges.append(Merge("phrases", f"{len(phrases):,} learned", n_replaced, n_joined, examples))

    def blocks(self) -> Iterator[tuple[csr_matrix, np.ndarray]]:
        """Runs of segments, as their counts and whether each is the last of its document."""
        for block in self._sequences:
            phrases, starts, ends = self._collocations.find(self._joinable[block])
            columns = self._column_of[block]
            columns[starts + 1] = columns[ends - 1] = -1
            columns[starts] = self._column_of[len(self._forms) + phrases]
            yield _count_segments(block, columns, len(self.words))

    def _learn_phrases(self, pipeline: Pipeline, frequency: FrequencyFilter) -> tuple[np.ndarray, Collocations]:
        """Each form's stem, or 0 if no phrase may hold it; and the phrases of those stems."""
        totals = np.bincount(self._stem_of, self._uses, len(self._forms))
        may_join = self._is_content & (totals[self._stem_of] >= LEAST_USES) & pipeline.phrases
        # A token list may hold punctuation and numbers.
        may_join[may_join] = [bool(_LETTER.search(form)) for form in compress(self._forms, may_join)]
        joinable = np.where(may_join, self._stem_of, 0)
        if not may_join.any():
            return joinable, Collocations.none(len(self._forms))

        def runs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            return ((joinable[block], np.flatnonzero(block == DOCUMENT_END)) for block in self._sequences)

        n_content = int(self._uses[self._is_content].sum())
        least_df = frequency.least(self._sequences.n_documents, n_content, pipeline.text_rules)
        return joinable, learn_collocations(runs, totals, int(self._uses.sum()), least_df)

    def _phrase_spellings(self) -> Counter[tuple]:
        """The uses of each (phrase, form, form, form or 0)."""
        spellings: Counter[tuple] = Counter()
        for block in self._sequences if len(self._collocations.order) else ():
            phrases, starts, ends = self._collocations.find(self._joinable[block])
            third = np.where(ends - starts > 2, block[ends - 1], 0)
            columns = phrases, block[starts], block[starts + 1], third
            spellings.update(zip(*(column.tolist() for column in columns), strict=True))
        return spellings

    def _uses_outside(self, spellings: Counter[tuple]) -> np.ndarray:
        """Each form's uses outside phrases."""
        alone = self._uses.copy()
        for (_, *parts), n in spellings.items():
            for part in filter(None, parts):
                alone[part] -= n
        return alone

    def _columns(
        self, groups: dict[int, list[str]], alone: np.ndarray, phrases: dict[int, tuple[str, ...]]
    ) -> tuple[tuple[str, ...], np.ndarray]:
        """The words, and the column of each form and then of each phrase. A stem that is never alone has -1."""
        n_forms = len(self._forms)
        is_alone = np.bincount(self._stem_of, alone, n_forms) > 0
        names = {stem: forms[0] for stem, forms in groups.items() if is_alone[stem]}
        names |= {n_forms + phrase: JOINER.join(parts) for phrase, parts in phrases.items()}
        words = tuple(dict.fromkeys(names.values()))  # a list may have "new_york" as a token too
        column = {word: at for at, word in enumerate(words)}
        column_of = np.full(n_forms + len(self._collocations), -1)
        column_of[list(names)] = [column[word] for word in names.values()]
        column_of[:n_forms] = column_of[self._stem_of]
        return words, column_of


def for_vocabulary(pipeline: Pipeline, vocabulary: Sequence[str]) -> Pipeline:
    """Nothing is learned: the vocabulary's words spell the stems, and those with JOINER are the phrases."""
    cuts = (tuple(word.split(JOINER)) for word in vocabulary if pipeline.phrases)
    phrases = sorted((parts for parts in cuts if 2 <= len(parts) <= MOST_WORDS and all(parts)), key=len, reverse=True)
    forms = tuple((word,) for word in vocabulary if pipeline.stem)
    pipeline = replace(pipeline, lexicon=Lexicon(forms, tuple(phrases)))
    parts = list(dict.fromkeys(part for parts in phrases for part in parts))
    return pipeline.with_stems_of(parts) if pipeline.stem else pipeline


def _stems(forms: Sequence[str], is_content: np.ndarray, pipeline: Pipeline) -> np.ndarray:
    """Each form's stem, which has the number of its first form. A stop word is its own."""
    stem_of = np.arange(len(forms))
    if pipeline.stem:
        first: dict[str, int] = {}
        keys = pipeline.stems_of(compress(forms, is_content))
        stem_of[is_content] = list(map(first.setdefault, keys, np.flatnonzero(is_content).tolist()))
    return stem_of


def _commonest(spellings: Counter[tuple], forms: Sequence[str]) -> tuple[dict[int, tuple[str, ...]], Counter[int]]:
    """Each phrase's commonest spelling, and its uses in all of them."""
    spelt = [(-n, tuple(forms[part] for part in parts if part), phrase) for (phrase, *parts), n in spellings.items()]
    commonest: dict[int, tuple[str, ...]] = {}
    uses: Counter[int] = Counter()
    for minus_n, parts, phrase in sorted(spelt):
        commonest.setdefault(phrase, parts)
        uses[phrase] -= minus_n
    return commonest, uses


def _forms_by_stem(
    forms: Sequence[str], stem_of: np.ndarray, alone: np.ndarray, uses: np.ndarray
) -> dict[int, list[str]]:
    """The commonest come first: by their uses outside phrases, then by all their uses, then in alphabetical order."""
    alphabetical = np.array(sorted(range(N_MARKS, len(forms)), key=forms.__getitem__), np.intp)
    order = alphabetical[np.lexsort((-uses[alphabetical], -alone[alphabetical]))]
    groups: dict[int, list[str]] = {}
    for form, stem in zip(order.tolist(), stem_of[order].tolist(), strict=True):
        groups.setdefault(stem, []).append(forms[form])
    return groups


def _count_segments(block: np.ndarray, columns: np.ndarray, n_words: int) -> tuple[csr_matrix, np.ndarray]:
    """`columns` has -1 wherever there is no word to count."""
    ends = np.flatnonzero((block == SEGMENT_END) | (block == DOCUMENT_END))
    places = np.flatnonzero(columns >= 0)
    entries = np.ones(len(places), np.int64), columns[places], np.r_[0, places.searchsorted(ends)]
    counts = csr_matrix(entries, (len(ends), n_words))
    counts.sum_duplicates()
    return counts, block[ends] == DOCUMENT_END
