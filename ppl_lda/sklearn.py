"""scikit-learn's `LatentDirichletAllocation`, with the same arguments and attributes, on this package's engine."""

import math
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from scipy.sparse import csr_matrix

from ppl_lda.checks import number, one_of, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.engines import Problem
from ppl_lda.extras import require
from ppl_lda.graph import Structure
from ppl_lda.kernels.reference import expected_log
from ppl_lda.models import LDA
from ppl_lda.runtime.problem import Params
from ppl_lda.updates.mean_field import MeanField
from ppl_lda.updates.natural import NaturalELBO, NaturalGradient
from ppl_lda.updates.tables import maximise_tables

if TYPE_CHECKING or require("sklearn", "sklearn"):
    from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data


@dataclass(frozen=True)
class _PartOfStream(MeanField):
    """`partial_fit` sees part of a stream, which has `scale` times as many documents."""

    scale: float = 1.0

    def converge_tables(self, structure: Structure, afresh: bool = True) -> dict[str, torch.Tensor]:
        counts = super().converge_tables(structure, afresh)
        return {name: own.mul_(self.scale) for name, own in counts.items()}


class LatentDirichletAllocation(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Mean-field LDA from a random start, as scikit-learn fits it. `n_jobs` is threads, and None means all."""

    components_: np.ndarray
    n_iter_: int
    n_batch_iter_: int

    def __init__(
        self,
        n_components: int = 10,
        *,
        doc_topic_prior: float | None = None,
        topic_word_prior: float | None = None,
        learning_method: str = "batch",
        learning_decay: float = 0.7,
        learning_offset: float = 10.0,
        max_iter: int = 10,
        batch_size: int = 128,
        evaluate_every: int = -1,
        total_samples: float = 1e6,
        perp_tol: float = 0.1,
        mean_change_tol: float = 1e-3,
        max_doc_update_iter: int = 100,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.n_components = n_components
        self.doc_topic_prior = doc_topic_prior
        self.topic_word_prior = topic_word_prior
        self.learning_method = learning_method
        self.learning_decay = learning_decay
        self.learning_offset = learning_offset
        self.max_iter = max_iter
        self.batch_size = batch_size
        self.evaluate_every = evaluate_every
        self.total_samples = total_samples
        self.perp_tol = perp_tol
        self.mean_change_tol = mean_change_tol
        self.max_doc_update_iter = max_doc_update_iter
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the topics from counts, documents x words. `y` is ignored."""
        is_online = one_of("learning_method", self.learning_method, ("batch", "online")) == "online"
        problem = self._pose(X, reset=True)
        params = self._params(problem)
        last = math.inf
        for _ in range(whole_number("max_iter", self.max_iter, 0)):
            self.n_iter_ += 1
            self._learn(problem, params, len(problem.corpus) if is_online else None)
            if self.verbose:
                print(f"iteration: {self.n_iter_} of max_iter: {self.max_iter}", file=sys.stderr)
            if self.evaluate_every > 0 and self.n_iter_ % self.evaluate_every == 0:
                before = last
                last = self._perplexity(problem)
                if abs(last - before) < self.perp_tol:
                    break
        self.bound_ = self._perplexity(problem)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Go on learning from one more part of a stream of `total_samples` documents."""
        total = number("total_samples", self.total_samples, above=True)
        problem = self._pose(X, reset=not hasattr(self, "components_"))
        self._learn(problem, self._params(problem), total)
        return self

    def transform(self, X: Any, *, normalize: bool = True) -> np.ndarray:
        """Each document's mix; or its gamma, if `normalize` is false."""
        problem = self._pose(X)
        gamma = self._converged(problem)["gamma"].numpy().astype(problem.corpus.counts.dtype)
        return gamma / gamma.sum(1, keepdims=True) if normalize else gamma

    def fit_transform(self, X: Any, y: Any = None, *, normalize: bool = True) -> np.ndarray:
        return self.fit(X).transform(X, normalize=normalize)

    def score(self, X: Any, y: Any = None) -> float:
        """The ELBO in nats. It includes the topics' own term, so it is no held-out likelihood."""
        return self._bound(self._pose(X))

    def perplexity(self, X: Any, sub_sampling: bool = False) -> float:
        """exp(-ELBO per token), as scikit-learn defines it. `ppl_lda.held_out` gives one that can be compared."""
        problem = self._pose(X)
        return self._perplexity(problem, self.total_samples / len(problem.corpus) if sub_sampling else 1)

    @property
    def exp_dirichlet_component_(self) -> np.ndarray:
        return expected_log(torch.tensor(self.components_, device="cpu")).exp().numpy()

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32", "float64"]
        return tags

    def _pose(self, X: Any, reset: bool = False) -> Problem:
        if not reset:
            check_is_fitted(self, "components_")
        X = validate_data(self, X, reset=reset, accept_sparse="csr", dtype=[np.float64, np.float32])
        check_non_negative(X, type(self).__name__)
        if reset:
            k = whole_number("n_components", self.n_components)
            self.random_state_ = check_random_state(self.random_state)
            self.doc_topic_prior_ = 1 / k if self.doc_topic_prior is None else self.doc_topic_prior
            self.topic_word_prior_ = 1 / k if self.topic_word_prior is None else self.topic_word_prior
            self.components_ = self.random_state_.gamma(100, 0.01, (k, X.shape[1])).astype(X.dtype)
            self.n_iter_ = 0
            self.n_batch_iter_ = 1
        # scikit-learn takes any weights, and so does the bound, so they are not checked to be whole.
        counts = csr_matrix(X, copy=True)
        counts.sum_duplicates()
        counts.eliminate_zeros()
        metadata = pd.DataFrame(index=range(X.shape[0]))
        corpus = Corpus(counts, ("",) * X.shape[1], metadata, named_words=False)
        model = LDA(len(self.components_), self.doc_topic_prior_, self.topic_word_prior_)
        threads = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        return Problem(model, corpus, threads=threads)

    def _mean_field(self, problem: Problem) -> MeanField:
        iterations = whole_number("max_doc_update_iter", self.max_doc_update_iter, 0)
        return MeanField(problem.kernels, iterations, number("mean_change_tol", self.mean_change_tol))

    def _params(self, problem: Problem) -> Params:
        with problem.isolated():
            return problem.start({"lambda": torch.tensor(self.components_, dtype=problem.dtype)})

    def _learn(self, problem: Problem, params: Params, total: float | None) -> None:
        """One pass: of coordinate ascent, or of minibatches in order from a corpus of `total` documents."""
        mean_field = self._mean_field(problem)
        offset = number("learning_offset", self.learning_offset)
        decay = number("learning_decay", self.learning_decay, 0, 1)
        with problem.isolated():
            if total is None:
                maximise_tables(problem, params, mean_field)
                self.n_batch_iter_ += 1
            else:
                n_documents = len(problem.corpus)
                size = whole_number("batch_size", self.batch_size)
                if total != n_documents:
                    mean_field = _PartOfStream(**vars(mean_field), scale=total / n_documents)
                elbo = NaturalELBO(mean_field)
                optimiser = NaturalGradient(elbo)
                for start in range(0, n_documents, size):
                    optimiser.rate = (offset + self.n_batch_iter_) ** -decay
                    batch = problem.batch(slice(start, start + size))
                    with problem.reading(params, batch) as structure:
                        elbo.set_gradients(structure)
                        optimiser()
                    self.n_batch_iter_ += 1
        self.components_ = params["lambda"].numpy().astype(self.components_.dtype, order="C")

    def _converged(self, problem: Problem) -> Params:
        params = self._params(problem)
        with problem.isolated():
            problem.visit(params, self._mean_field(problem).converge)
        return params

    def _bound(self, problem: Problem, scale: float = 1) -> float:
        params = self._converged(problem)
        mean_field = self._mean_field(problem)
        with problem.isolated():
            documents = sum(problem.map(params, mean_field.local_bound))
            return scale * documents + mean_field.global_bound(problem.outline)

    def _perplexity(self, problem: Problem, scale: float = 1) -> float:
        n_tokens = scale * problem.corpus.counts.data.sum(dtype=float)
        return float(np.exp(-self._bound(problem, scale) / (n_tokens or 1)))
