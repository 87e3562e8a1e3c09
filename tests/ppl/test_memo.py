from functools import partial
from operator import itemgetter

import pytest

from ppl_lda import LDA, SVI, Corpus, fit
from tests.edits import Edited

CORPUS = LDA(2).simulate(30, 8, 10, metadata={"a": range(30), "b": range(30, 60)}).corpus


def column(metadata, name, calls):
    calls.append(name)
    return metadata[name]


@pytest.mark.parametrize(
    "spelling",
    [
        lambda calls, batch: lambda metadata: column(metadata, "a", calls),
        lambda calls, batch: lambda metadata: column(metadata, "a", calls) + batch.n_words,
        lambda calls, batch: partial(column, name="a", calls=calls),
    ],
)
def test_a_function_made_anew_on_each_trace_is_called_once_a_fit(spelling):
    calls = []

    def priors(alpha, eta, batch):
        batch.metadata  # noqa: B018 - so that the model runs on every batch
        return alpha * (1 + batch.per_document(spelling(calls, batch))[:, None]), eta

    fit(Edited(2, priors=priors), CORPUS, SVI(3, batch_size=10))
    assert calls == ["a"]


def test_functions_that_differ_in_what_they_close_over_are_kept_apart():
    batch = CORPUS.batch([2])
    assert [batch.per_document(lambda metadata: metadata[name]).item() for name in "aba"] == [2, 32, 2]  # noqa: B023
    assert [batch.per_document(itemgetter(name)).item() for name in "aba"] == [2, 32, 2]
    assert len(batch.memo) == 4


def test_functions_that_are_never_met_again_do_not_pile_up():
    batch = Corpus.from_counts([[1]]).batch()
    for n in range(100):
        assert batch.per_document(lambda metadata, n=n: [n]).item() == n
    assert len(batch.memo) <= 32
