"""Whether a model applies to new documents: it must not know a document by its place in the training corpus."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

from torch import Tensor

from ppl_lda.engines import Problem
from ppl_lda.graph import NotConjugate, Structure
from ppl_lda.graph.blindness import are_equal
from ppl_lda.runtime.problem import Params

Parts = dict[tuple[str, str], tuple[Tensor, str | None]]

_MOST_COPIES = 2000
_TIED = (
    "it has values for each training document outside batch.documents(), which new documents would take over. "
    "Declare it in that plate, or fit all the documents together."
)


def check_applies(problem: Problem, shared: Params, n_trained: int) -> None:
    """Trace copies of one document. Only their places differ, so the model must say the same of all."""
    n_copies = max(min(len(problem.corpus), _MOST_COPIES), 2)
    parts = _at_places(problem, shared, n_trained, n_copies)
    for other in parts[1:]:
        for key, (part, learned) in parts[0].items():
            if key in other and not are_equal(part, other[key][0]):
                if learned:
                    raise NotConjugate(learned, _TIED)
                message = f"The site {key[0]!r} depends on a document's place, and new documents count from 0 again."
                warnings.warn(message, stacklevel=5)
                return


def _at_places(problem: Problem, shared: Params, n_trained: int, n_copies: int) -> list[Parts]:
    """What the model says of the first copy, the middle one and the last."""
    longest = int(problem.corpus.counts.getnnz(1)[:1000].argmax())
    twins = problem.on(replace(problem.corpus, unfiltered=None)[[longest] * n_copies])
    twins.is_new = True
    with twins.isolated(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            params = twins.start(shared)
            if not _may_know_places(twins.outline):
                return []
            for name in twins.local_params:
                params[name][1:] = params[name][0]
            rows = {0, n_copies // 2, n_copies - 1}
            return [_parts(twins, params, row, n_trained) for row in sorted(rows)]
        except (ValueError, RuntimeError, IndexError):
            _check_shapes(twins, shared)
            return []  # the fault is another, which the real documents will show


def _may_know_places(structure: Structure) -> bool:
    graph = structure.graph
    has_read_ids = any(step.args == ("batch", "ids") for step in graph.program.values() if step.function is None)
    return has_read_ids or bool(graph.branch) or "metadata" in vars(structure.batch)


def _check_shapes(twins: Problem, shared: Params) -> None:
    """A model that fails on two documents may have sized a shared parameter to its corpus."""
    try:
        fresh = twins.start()
    except (ValueError, RuntimeError, IndexError):
        return
    sites = {table.param: table.name for table in twins.outline.tables.values()}
    for name in sorted(shared.keys() & fresh.keys()):
        if shared[name].shape != fresh[name].shape:
            raise NotConjugate(sites.get(name, name), _TIED)


def _parts(twins: Problem, params: Params, row: int, n_trained: int) -> Parts:
    """What the model says of one document, each with the name of the fitted thing that it reads, if any."""
    with twins.reading(params, twins.batch([row])) as structure:
        return {key: (part.detach(), learned) for key, part, learned in _sources(structure, n_trained)}


def _sources(structure: Structure, n_trained: int) -> Iterator[tuple[tuple[str, str], Tensor, str | None]]:
    def learned(part: Tensor) -> str | None:
        """The shared parameter, if any, that has a row for each training document."""
        names = sorted(structure.reaching([part]) - structure.local_params)
        return next((name for name in names if any(n % n_trained == 0 for n in structure.params[name].shape)), None)

    for table in structure.local_tables:
        yield (table.name, "prior"), table.prior, learned(table.prior)
    for factor in structure.factors:
        if factor.level == "corpus":
            continue
        if factor.table is not None:
            assert factor.row is not None
            yield (factor.name, "row"), factor.row, factor.table.name
        else:
            score = factor.settled().score({})
            yield (factor.name, factor.term), score, learned(score)
