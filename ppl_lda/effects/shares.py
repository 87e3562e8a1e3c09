"""An estimate of each document's topic shares that is noisy, but right on average whatever its covariates are.

A posterior mean will not do. Under one prior for all documents it shrinks their differences, and under a prior that
reads a covariate it repeats that covariate's effect, chance and all.

Here each token votes for the topics by its word alone. If M[k] is the mean vote of topic k's tokens, a document with
the mix theta has the expected mean vote theta M. So its mean vote times the inverse of M has the expectation theta.
"""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from scipy.sparse import csr_matrix

from ppl_lda.checks import whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.store.mapped import row_blocks
from ppl_lda.effects.content import content_votes, has_one_table_of_topics
from ppl_lda.effects.refit import refit
from ppl_lda.kernels import use_threads
from ppl_lda.posterior import Posterior
from ppl_lda.ppl import isolated
from ppl_lda.runtime.problem import Params, Problem

# Votes that correlate less than this with a contrast between topics say nothing of it.
_LEAST_CORRELATION = 0.01
# A smaller topic is one that the model has switched off, and is not worth a warning.
_LEAST_SIZE = 0.1
_MOST_BLEND = 0.5
_TINY = 1e-30


def unbiased_shares(
    result: Posterior, corpus: Corpus, pose: Callable[[Corpus], tuple[Problem, Params]], threads: int | None
) -> np.ndarray:
    """Documents x topics as fitted. A row sums to one, but may leave 0 to 1. An empty document's means nothing.

    Args:
        pose: gives the model on a corpus, and its parameters. It is needed only if topics may differ by document.
    """
    shown, result = result, result.unmerged
    counts = corpus.counts
    threads = torch.get_num_threads() if threads is None else whole_number("threads", threads)
    with isolated(result.run["seed"], 1), use_threads(threads):
        refitted = refit(result, counts, np.random.default_rng(result.run["seed"]))
    votes = refitted.votes
    mean_votes = np.concatenate([block @ votes for block in row_blocks(counts)])
    mean_votes /= result.doc_lengths[:, None].clip(1)
    if not has_one_table_of_topics(result):
        mean_votes -= content_votes(*pose(corpus), result.doc_topic, votes)

    confusion = _topic_counts(result, counts) @ votes
    inverse, lost = _invert(confusion)
    _warn_if_lost(shown, lost, confusion.sum(1).clip(_TINY))
    shares = mean_votes @ inverse
    if not _has_free_mixes(result):
        return shares
    blend = _blend(refitted.before @ votes, refitted.after @ votes)
    return (1 - blend) * shares + blend * shares[result.doc_lengths > 0].mean(0)


def _topic_counts(result: Posterior, counts: csr_matrix) -> np.ndarray:
    """Topics x words: the tokens that the fit gives to each topic."""
    topics = result.topic_word.clip(_TINY)
    total = np.zeros(topics.shape[::-1])
    first = 0
    for block in row_blocks(counts):
        mixes = np.asarray(result.doc_topic[first : first + block.shape[0]])
        document = np.arange(block.shape[0]).repeat(np.diff(block.indptr))
        probability = sum(mix[document] * topic[block.indices] for mix, topic in zip(mixes.T, topics, strict=True))
        total += csr_matrix((block.data / probability, block.indices, block.indptr), block.shape).T @ mixes
        first += block.shape[0]
    return topics * total.T


def _invert(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of M, from the total votes of each topic's tokens; and the contrasts that the votes miss.

    Scaled by the roots of its margins, the table has the canonical correlations as its singular values. A topic with
    hardly any tokens then gets hardly any share, however poorly the votes tell it from the others.
    """
    root_tokens = np.sqrt(confusion.sum(1).clip(_TINY))
    root_votes = np.sqrt(confusion.sum(0).clip(_TINY))
    left, correlations, right = np.linalg.svd(confusion / np.outer(root_tokens, root_votes))
    is_kept = correlations >= _LEAST_CORRELATION
    inverse = (right[is_kept].T / correlations[is_kept]) @ left[:, is_kept].T
    return inverse * root_tokens / root_votes[:, None], left[:, ~is_kept].T * root_tokens


def _warn_if_lost(result: Posterior, contrasts: np.ndarray, tokens: np.ndarray) -> None:
    """A contrast within a merged topic does no harm."""
    lost = (result.sum_by_group(contrasts) ** 2).sum(0) / result.sum_by_group(tokens)
    sizes = result.topic_sizes
    alike = np.flatnonzero((lost > 0.1) & (sizes >= _LEAST_SIZE / len(sizes)))
    if len(alike):
        warnings.warn(
            f"The words alone do not tell the topics {alike.tolist()} from the others, so their effects are not "
            "reliable. Fit fewer topics, or for more passes, or merge those that are alike.",
            stacklevel=5,
        )


def _has_free_mixes(result: Posterior) -> bool:
    """Whether each document has a mix of its own over all the topics, as it has in the refit."""
    return bool(result.run["local_params"]) and bool(result.doc_topic.all())


def _blend(fitted: np.ndarray, refitted: np.ndarray) -> float:
    """How much of the corpus's average each fitted topic holds, from the two fits' tables of total votes.

    Too small an alpha gives a document's stray tokens to its main topic. Every topic is then diluted, and differences
    in their shares are overstated. The refit learns alpha. Dilution puts a little of every refitted topic into every
    fitted one, whereas a topic that merely drifts exchanges words with a few, which a median ignores.
    """
    sizes = refitted.sum(1) / refitted.sum()
    is_used = sizes >= _LEAST_SIZE
    parts = fitted / fitted.sum(1, keepdims=True).clip(_TINY) @ _invert(refitted)[0]
    ratios = parts[np.ix_(is_used, is_used)] / sizes[is_used]
    others = ratios[~np.eye(len(ratios), dtype=bool)]
    return float(np.median(others).clip(0, _MOST_BLEND)) if len(others) else 0.0
