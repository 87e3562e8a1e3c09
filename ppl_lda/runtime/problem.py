"""A model and a corpus, with everything about how they are to be run."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, TypeVar
from zlib import crc32

import numpy as np
import torch
from torch import Tensor

from ppl_lda.checks import one_of, whole_number
from ppl_lda.compiler.choosing import obstacle
from ppl_lda.corpus import Corpus
from ppl_lda.corpus.metadata.columns import naming_columns
from ppl_lda.graph import NotConjugate, Reader, Structure
from ppl_lda.graph.structure import ROUTES
from ppl_lda.kernels import choose_backend, load_backend, use_threads
from ppl_lda.kernels.layout import word_major
from ppl_lda.models.base import TopicModel
from ppl_lda.ppl import Batch, Parameters, isolated
from ppl_lda.ppl.batch import NoSegments
from ppl_lda.ppl.isolation import in_either_precision, reseed
from ppl_lda.ppl.parameters import check_attributes
from ppl_lda.runtime.chunks import chunk_rows
from ppl_lda.runtime.devices import reporting_full, usable
from ppl_lda.runtime.on_disk import initial_tables
from ppl_lda.runtime.ranks import ALONE, Ranks
from ppl_lda.runtime.shard import Shard

Params = dict[str, Tensor]
T = TypeVar("T")

_OUTLINE_DOCUMENTS = 4


class Bound(Protocol):
    def local_bound(self, structure: Structure) -> float: ...
    def global_bound(self, structure: Structure) -> float: ...


class Problem:
    """What an engine is given. Call its methods inside `isolated`, as the training loop does.

    Attributes:
        outline: the model's structure on a few documents, known once `start` has run.
        local_params: the parameters that have a row per document, likewise.
        ranks, shard: the processes that share the fit, and this one's documents.
        route: the most general route that any batch has needed.
        is_new: whether the documents are new ones. Each then gets the same noise, alone and in a batch.
        at_points: whether the sites that are not conjugate are held at points, which `hold_points` decides.
        started: the parameters to keep if Ctrl-C comes before the first pass has ended.
        starts: how many short runs the start is to pool; None leaves that to the corpus's size.
        short_runs: their topics, once it has pooled any.
        uses_segments: whether the model asks for the corpus's segments, known once `start` has run.
    """

    outline: Structure
    local_params: set[str]
    is_new = False
    at_points = False
    uses_segments = False
    default_dtype = torch.float32
    started: Params | None = None
    starts: int | None = None

    def __init__(
        self,
        model: TopicModel,
        corpus: Corpus,
        seed: int = 0,
        threads: int | None = None,
        backend: str = "auto",
        device: Any = None,
        dtype: torch.dtype = torch.float32,
        distributed: bool = False,
    ) -> None:
        if not isinstance(model, TopicModel):
            raise TypeError(f"model must be an LDA, such as LDA(20), or another TopicModel, not {model!r:.60}.")
        if not isinstance(corpus, Corpus):
            raise TypeError(
                f"corpus must be a Corpus, not {type(corpus).__name__}. "
                "Make one with Corpus.read, from_texts, from_tokens or from_counts."
            )
        check_attributes(model)
        self.model = model if model.known else model.prepared(corpus)
        self.corpus = corpus
        self.seed = whole_number("seed", seed, 0)
        self.threads = torch.get_num_threads() if threads is None else whole_number("threads", threads)
        self.device = usable(device, distributed)
        self.dtype = one_of("dtype", dtype, (torch.float32, torch.float64))
        self.backend = choose_backend(backend, self.device, self.dtype)
        self.kernels = load_backend(self.backend)
        self.ranks = Ranks.join(self.device) if distributed else ALONE
        self.shard = Shard(corpus, self.ranks, self.device)
        self.n_tokens = corpus.n_tokens
        self.route = "fused"
        self.short_runs: list[np.ndarray] = []
        self._memo: dict[Any, Tensor] = {}
        self._reader = Reader(self.model)

    def on(self, corpus: Corpus) -> "Problem":
        """The same model and settings, on other documents."""
        other = Problem(self.model, corpus, self.seed, self.threads, self.backend, self.device, self.dtype)
        other.is_new = self.is_new
        other.at_points = self.at_points
        other.uses_segments = self.uses_segments
        return other

    def random(self, *key: int | str) -> np.random.Generator:
        """The stream that belongs to this seed and key, such as `("order", state.passes)`."""
        return np.random.default_rng([self.seed, *(crc32(str(part).encode()) for part in key)])

    @contextmanager
    def isolated(self, *key: int | str) -> Iterator[None]:
        # Torch's idle threads spin, which would take cores from the compiled kernels.
        torch_threads = self.threads if self.backend == "torch" else 1
        seed = int(self.random("torch", *key).integers(2**63))
        with isolated(seed, torch_threads, self.device), use_threads(self.threads), reporting_full(self.device):
            torch.set_default_dtype(self.default_dtype)
            yield

    def start(self, given: Params | None = None) -> Params:
        """The guide's initial parameters, except for those `given`. A model that cannot be fitted is refused."""
        try:
            with naming_columns(self.corpus.metadata):
                params = in_either_precision(lambda: self._start(given or {}))
        except NoSegments:
            # Any other model is given the documents whole, and so fits as it does on a corpus with no segments.
            if self.uses_segments or self.corpus.segments is None:
                raise
            self.uses_segments = True
            return self.start(given)
        self.default_dtype = torch.get_default_dtype()
        return params

    def hold_points(self) -> None:
        """From now on, read any sites that are not conjugate at their guides' centres. Call it before `start`."""
        if not hasattr(self, "outline"):
            self.start()
        if (self.outline.sampled or self.outline.responses) and not self.at_points:
            if refusal := self.outline.why_no_points():
                raise refusal
            self.at_points = True
            del self.outline  # a mix that responses read becomes a table
            self.route = "fused"
            self.start()

    def _start(self, given: Params) -> Params:
        if self.corpus.on_disk:
            default_dtype = torch.get_default_dtype()
            with isolated(self.seed, device=self.device):  # so that lambda gets the same start as in memory
                torch.set_default_dtype(default_dtype)
                given = given | initial_tables(self.model, self.batch(slice(1)), given, self.dtype)
        params = dict(given)
        with self.reading(params, self.batch(slice(_OUTLINE_DOCUMENTS))) as outline:
            self.outline = outline
            self.local_params = outline.local_params
        outline.require_params()
        for table in outline.tables.values():
            name = str(table.param)
            value = params[name] if name in given else params[name].to(self.dtype)
            params[name] = value if table.local or value.dim() < 2 else word_major(value)
        return params

    @property
    def n_cells(self) -> int:
        """Of all the tables, for the whole corpus."""
        scale = self.outline.batch.scale
        tables = self.outline.tables.values()
        return sum(round(table.prior.numel() * (scale if table.local else 1)) for table in tables)

    def batch(self, rows: Any = None) -> Batch:
        batch = self.corpus.batch(rows, self.device, distinct=True, segments=self.uses_segments)
        return replace(batch, memo=self._memo)

    @contextmanager
    def reading(self, params: Params, batch: Batch, training: bool = False) -> Iterator[Structure]:
        """The graph, bound to a batch. What is written to its tables' concentrations reaches `params`."""
        if self.is_new:
            reseed(self.seed, self.device)
        with Parameters(params, batch, self.model, training) as served:
            yield self.read(served)

    def serving(self, params: Params) -> Parameters:
        """The handler inside which the outline may be read again. Outside one, Pyro's global store would serve."""
        return Parameters(params, self.outline.batch, self.model)

    def read(self, served: Parameters) -> Structure:
        """`reading`, for a caller that is already inside the handler."""
        return self.note(self.reader.read(served))

    @property
    def reader(self) -> Reader:
        reader = self._reader
        if reader.owner is not self.model or (reader.shared_noise, reader.at_points) != (self.is_new, self.at_points):
            self._reader = Reader(self.model, self.is_new, self.at_points)
        return self._reader

    def map(self, params: Params, function: Callable[[Structure], T], enumerated: bool = False) -> list[T]:
        """Apply a function to the structure of each of this rank's chunks. `enumerated` asks for small chunks."""
        return list(self._apply(params, function, self._chunks(enumerated=True) if enumerated else self.chunks))

    def visit(self, params: Params, function: Callable[[Structure], object], by_kernels: bool = False) -> None:
        """`map` that keeps no results, each of which may be as large as the topics."""
        deque(self._apply(params, function, self.kernel_chunks if by_kernels else self.chunks), maxlen=0)

    def _apply(self, params: Params, function: Callable[[Structure], T], batches: Iterable[Batch]) -> Iterator[T]:
        for batch in batches:
            with self.reading(params, batch) as structure:
                result = function(structure)
            yield result

    def by_document(self, params: Params, function: Callable[[Structure], Tensor]) -> Tensor:
        """The table of every chunk's rows, from all ranks."""
        table = None
        for batch in self.chunks:
            with self.reading(params, batch) as structure:
                rows = function(structure).detach()
            if table is None:
                table = self.shard.zeros([len(self.corpus), *rows.shape[1:]], rows.dtype)
            table[batch.ids.to(table.device)] = rows.to(table.device)
        assert table is not None
        return self.shard.gather(table)

    def gather(self, params: Params) -> None:
        """Bring the rows of the other ranks' documents up to date."""
        if self.ranks.size == 1:
            return
        for name in sorted(self.local_params):
            self.shard.gather(params[name])

    def elbo(self, params: Params, mean_field: Bound) -> float:
        """The bound on the whole corpus, in nats."""

        def share(structure: Structure) -> float:
            own = mean_field.local_bound(structure)
            is_first = structure.batch.ids[0] == 0
            return own + mean_field.global_bound(structure) if is_first else own

        return self.ranks.total(math.fsum(self._apply(params, share, self.kernel_chunks)))

    def note(self, structure: Structure) -> Structure:
        outline = getattr(self, "outline", structure)
        if differing := structure.sampled.keys() ^ outline.sampled.keys():
            name = min(differing)
            raise NotConjugate(name, "it is conjugate for some documents but not for others. Use it alike for all.")
        self.route = max(self.route, structure.route, key=ROUTES.index)
        return structure

    @property
    def chunks(self) -> Iterable[Batch]:
        """This rank's documents, in pieces small enough for their route. Those on disk are read anew each time."""
        if self.corpus.on_disk:
            return self._chunks(enumerated=self.outline.fused is None)
        return self._kept_chunks

    @cached_property
    def _kept_chunks(self) -> list[Batch]:
        return list(self._chunks(enumerated=self.outline.fused is None))

    @property
    def kernel_chunks(self) -> Iterable[Batch]:
        """`chunks` for work that the E-step and the bound alone do. Generated kernels take larger ones."""
        if self.backend != "numba" or self.outline.fused or obstacle(self.outline):
            return self.chunks
        return self._chunks(enumerated=True, compiled=True) if self.corpus.on_disk else self._kept_kernel_chunks

    @cached_property
    def _kept_kernel_chunks(self) -> list[Batch]:
        return list(self._chunks(enumerated=True, compiled=True))

    def _chunks(self, enumerated: bool, compiled: bool = False) -> Iterator[Batch]:
        rows = chunk_rows(self.corpus, self.shard.rows, self.outline, self.device, enumerated, compiled)
        return map(self.batch, rows)
