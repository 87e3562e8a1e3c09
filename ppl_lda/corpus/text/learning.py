"""Learning a corpus's stems and phrases, and counting its words with them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class Learned:
    """Attributes:
    pipeline: with its lexicon.
    words: the columns: stop words, stems and phrases.
    merges: what stems and phrases did, for the summary.
    blocks: gives runs of segments, as their counts and whether each is the last of its document.
    """

    pipeline: Pipeline
    words: tuple[str, ...]
    merges: tuple[Merge, ...]
    blocks: Callable[[], Iterator[tuple[csr_matrix, np.ndarray]]]


def learn(sequences: Sequences, pipeline: Pipeline, frequency: FrequencyFilter) -> Learned:
    """A form is a token's spelling, numbered as in `sequences`. A stem has the number of its first form."""
    forms = sequences.words
    uses = sum(np.bincount(block, minlength=len(forms)) for block in sequences) + np.zeros(len(forms), np.int64)
    uses[:N_MARKS] = 0
    is_content = (uses > 0) & ~np.array(list(map(pipeline.is_stopword, forms)))
    stem_of = _stems(forms, is_content, pipeline)
    totals = np.bincount(stem_of, uses, len(forms))

    # A token list may hold punctuation and numbers.
    may_join = is_content & (totals[stem_of] >= LEAST_USES)
    may_join[may_join] = [bool(_LETTER.search(form)) for form in compress(forms, may_join)]
    joinable = np.where(may_join, stem_of, 0)
    collocations = Collocations.none(len(forms))
    if pipeline.phrases and may_join.any():
        least_df = frequency.least(sequences.n_documents, int(uses[is_content].sum()), pipeline.text_rules)

        def runs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
            return ((joinable[block], np.flatnonzero(block == DOCUMENT_END)) for block in sequences)

        collocations = learn_collocations(runs, totals, int(uses.sum()), least_df)

    spellings = _phrase_spellings(sequences, joinable, collocations)
    alone = uses.copy()
    for (_, *parts), n in spellings.items():
        for part in filter(None, parts):
            alone[part] -= n
    groups = _forms_by_stem(forms, stem_of, alone, uses)
    commonest, phrase_uses = _commonest(spellings, forms)
    phrases = {phrase: commonest[phrase] for phrase in collocations.order.tolist() if phrase in commonest}

    # A stem that occurs only within phrases gets no column.
    is_alone = np.bincount(stem_of, alone, len(forms)) > 0
    names = {stem: own[0] for stem, own in groups.items() if is_alone[stem]}
    names |= {len(forms) + phrase: JOINER.join(parts) for phrase, parts in phrases.items()}
    words = tuple(dict.fromkeys(names.values()))
    column = {word: at for at, word in enumerate(words)}
    column_of = np.full(len(forms) + len(collocations), -1)
    column_of[list(names)] = [column[word] for word in names.values()]
    column_of[: len(forms)] = column_of[stem_of]

    def blocks() -> Iterator[tuple[csr_matrix, np.ndarray]]:
        for block in sequences:
            found, starts, ends = collocations.find(joinable[block])
            columns = column_of[block]
            columns[starts + 1] = columns[ends - 1] = -1
            columns[starts] = column_of[len(forms) + found]
            yield _count_segments(block, columns, len(words))

    merges = []
    stems = tuple(tuple(own) for stem, own in groups.items() if is_content[stem]) if pipeline.stem else ()
    if pipeline.stem:
        examples = [f"{own[1]} → {own[0]}" for own in stems if len(own) > 1]
        merges.append(Merge("stems", pipeline.language or "en", len(forms) - N_MARKS - len(groups), 0, examples))
    if pipeline.phrases:
        n_joined = int(uses.sum() - alone.sum()) - phrase_uses.total()
        examples = [JOINER.join(phrases[phrase]) for phrase, _ in phrase_uses.most_common()]
        merges.append(Merge("phrases", f"{len(phrases):,} learned", len(groups) - len(words), n_joined, examples))
    return Learned(replace(pipeline, lexicon=Lexicon(stems, tuple(phrases.values()))), words, tuple(merges), blocks)


def for_vocabulary(pipeline: Pipeline, vocabulary: Sequence[str]) -> Pipeline:
    """Nothing is learned: the vocabulary's words spell the stems, and those with JOINER are the phrases."""
    cuts = (tuple(word.split(JOINER)) for word in vocabulary if pipeline.phrases)
    phrases = sorted((parts for parts in cuts if 2 <= len(parts) <= MOST_WORDS and all(parts)), key=len, reverse=True)
    forms = tuple((word,) for word in vocabulary if pipeline.stem)
    pipeline = replace(pipeline, lexicon=Lexicon(forms, tuple(phrases)))
    parts = list(dict.fromkeys(part for parts in phrases for part in parts))
    return pipeline.with_stems_of(parts) if pipeline.stem else pipeline


def _stems(forms: Sequence[str], is_content: np.ndarray, pipeline: Pipeline) -> np.ndarray:
    """Each form's stem. A stop word is its own."""
    stem_of = np.arange(len(forms))
    if pipeline.stem:
        first: dict[str, int] = {}
        keys = pipeline.stems_of(compress(forms, is_content))
        stem_of[is_content] = list(map(first.setdefault, keys, np.flatnonzero(is_content).tolist()))
    return stem_of


def _phrase_spellings(sequences: Sequences, joinable: np.ndarray, collocations: Collocations) -> Counter[tuple]:
    """The uses of each (phrase, form, form, form or 0)."""
    spellings: Counter[tuple] = Counter()
    for block in sequences if len(collocations.order) else ():
        phrases, starts, ends = collocations.find(joinable[block])
        third = np.where(ends - starts > 2, block[ends - 1], 0)
        columns = phrases, block[starts], block[starts + 1], third
        spellings.update(zip(*(column.tolist() for column in columns), strict=True))
    return spellings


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
