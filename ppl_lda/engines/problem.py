"""A model and a corpus, with everything about how they are to be run."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeVar
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from ppl_lda.checks import one_of, whole_number
from ppl_lda.corpus import Corpus
from ppl_lda.kernels import choose_backend, load_backend, use_threads
from ppl_lda.kernels.layout import word_major
from ppl_lda.models.base import TopicModel
from ppl_lda.ppl import Batch, MeanField, NotConjugate, Parameters, Structure, isolated, read_structure
from ppl_lda.ppl.structure import ROUTES

Params = dict[str, Tensor]
T = TypeVar("T")

# Work on the whole corpus goes in chunks of this many pairs, or of this many enumerated values.
_FUSED_PAIRS = 2**20
_ENUMERATED_VALUES = 2**22
# A model with drawn sites may hold a row of the vocabulary for each document.
_SAMPLED_DOCUMENTS = 1024
_OUTLINE_DOCUMENTS = 4


class Problem:
    """What an engine is given. Call its methods inside `isolated`, as the training loop does.

    Attributes:
        outline: the model's structure on a few documents, known once `start` has run.
        local_params: the parameters that have a row per document, likewise.
        route: the most general route that any batch has needed.
        is_new: whether the documents are new ones. Each then gets the same noise, alone and in a batch.
        started: the parameters to keep if Ctrl-C comes before the first pass has ended.
    """

    outline: Structure
    local_params: set[str]
    is_new = False
    started: Params | None = None

    def __init__(
        self,
        model: TopicModel,
        corpus: Corpus,
        seed: int = 0,
        threads: int | None = None,
        backend: str = "auto",
        device: Any = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        if not isinstance(model, TopicModel):
            raise TypeError(f"model must be an LDA, such as LDA(20), or another TopicModel, not {model!r:.60}.")
        if not isinstance(corpus, Corpus):
            raise TypeError(
                f"corpus must be a Corpus, not {type(corpus).__name__}. "
                "Make one with Corpus.read, from_texts, from_tokens or from_counts."
            )
        self.model = model if model.known else model.prepared(corpus)
        self.corpus, self.seed = corpus, whole_number("seed", seed, 0)
        self.threads = torch.get_num_threads() if threads is None else whole_number("threads", threads)
        self.device, self.dtype = _usable(device), one_of("dtype", dtype, (torch.float32, torch.float64))
        self.backend = choose_backend(backend, self.device, self.dtype)
        self.kernels = load_backend(self.backend)
        self.n_tokens, self.route = corpus.n_tokens, "fused"
        self._memo: dict[Any, Tensor] = {}

    def on(self, corpus: Corpus) -> "Problem":
        """The same model and settings, on other documents."""
        other = Problem(self.model, corpus, self.seed, self.threads, self.backend, self.device, self.dtype)
        other.is_new = self.is_new
        return other

    def random(self, *key: int | str) -> np.random.Generator:
        """The stream that belongs to this seed and key, such as `("order", state.passes)`."""
        return np.random.default_rng([self.seed, *(crc32(str(part).encode()) for part in key)])

    @contextmanager
    def isolated(self, *key: int | str) -> Iterator[None]:
        # Torch's idle threads spin, which would take cores from the compiled kernels.
        torch_threads = self.threads if self.backend == "torch" else 1
        with isolated(int(self.random("torch", *key).integers(2**63)), torch_threads), use_threads(self.threads):
            yield

    def start(self, given: Params | None = None) -> Params:
        """The guide's initial parameters, except for those `given`. A model that cannot be fitted is refused."""
        params = dict(given or {})
        with self.reading(params, self.batch(slice(_OUTLINE_DOCUMENTS))) as outline:
            self.outline, self.local_params = outline, outline.local_params
        outline.require_params()
        for table in outline.tables.values():
            name = str(table.param)
            value = params[name] if name in (given or {}) else params[name].to(self.dtype)
            params[name] = value if table.local or value.dim() < 2 else word_major(value)
        return params

    @property
    def n_cells(self) -> int:
        """Of all the tables, for the whole corpus."""
        shapes = ((table.local, *table.prior.shape) for table in self.outline.tables.values())
        return sum((len(self.corpus) if is_local else rows) * values for is_local, rows, values in shapes)

    def batch(self, rows: Any = None) -> Batch:
        return replace(self.corpus.batch(rows, self.device), memo=self._memo)

    @contextmanager
    def reading(self, params: Params, batch: Batch) -> Iterator[Structure]:
        """The structure on a batch. What is written to its tables' concentrations reaches `params`."""
        if self.is_new:
            torch.default_generator.manual_seed(self.seed)
        with Parameters(params, batch, self.model):
            yield self.note(read_structure(self.model.model, self.model.guide, batch, self.is_new))

    def map(self, params: Params, function: Callable[[Structure], T], enumerated: bool = False) -> list[T]:
        """Apply a function to the structure of each chunk of the corpus. `enumerated` asks for small chunks."""
        results = []
        for batch in self._chunks(enumerated=True) if enumerated else self.chunks:
            with self.reading(params, batch) as structure:
                results.append(function(structure))
        return results

    def elbo(self, params: Params, mean_field: MeanField) -> float:
        """The bound on the whole corpus, in nats."""

        def share(structure: Structure) -> float:
            is_first = structure.batch.ids[0] == 0
            return mean_field.local_bound(structure) + (mean_field.global_bound(structure) if is_first else 0)

        return math.fsum(self.map(params, share))

    def note(self, structure: Structure) -> Structure:
        for name in structure.sampled.keys() ^ getattr(self, "outline", structure).sampled.keys():
            raise NotConjugate(name, "it is conjugate for some documents but not for others. Use it alike for all.")
        self.route = max(self.route, structure.route, key=ROUTES.index)
        return structure

    @cached_property
    def chunks(self) -> list[Batch]:
        """The corpus, in pieces small enough for its route."""
        return list(self._chunks(enumerated=self.outline.fused is None))

    def _chunks(self, enumerated: bool) -> Iterator[Batch]:
        size = _ENUMERATED_VALUES // math.prod(self.outline.latents.values()) + 1 if enumerated else _FUSED_PAIRS
        starts = self.corpus.counts.indptr
        cuts = np.searchsorted(starts, np.arange(size, starts[-1], size)).tolist()
        cuts += range(0, len(self.corpus), _SAMPLED_DOCUMENTS) if self.outline.sampled else []
        return (self.batch(slice(*ends)) for ends in pairwise(sorted({0, *cuts, len(self.corpus)})))


def _usable(device: Any) -> torch.device:
    try:
        return torch.zeros(1, device=device or "cpu").cpu().to(device or "cpu").device
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"device={device!r} cannot be used: {str(error).splitlines()[0]}") from None
