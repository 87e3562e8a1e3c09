import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from ppl_lda import LDA, SVI, Corpus, Engine, State, fit
from tests import oracles


def test_documents_of_any_length_give_the_bars_and_no_padding_word_gains_mass():
    lengths = np.random.default_rng(0).integers(1, 501, 400)
    counts = np.pad(oracles.planted_corpus(oracles.bars(), lengths, 1.0), ((0, 0), (1, 1)))
    result = fit(LDA(10, 1.0, 1.0), Corpus.from_counts(counts))
    assert oracles.match(oracles.bars(), result.topic_word[:, 1:-1])[1].max() < 0.2
    np.testing.assert_allclose(result.lambda_[:, [0, -1]], 1.0, rtol=1e-4)


def test_one_huge_document_among_short_ones_fits(bars):
    counts = bars.counts[:20].toarray()
    counts[0], counts[1, 0] = 40_000, 70_000
    result = fit(LDA(3, 0.1, 0.01), Corpus.from_counts(counts))
    np.testing.assert_allclose(result.gamma.sum(1), counts.sum(1) + 0.3, rtol=1e-5)


def test_many_topics_and_tiny_priors_in_float32_are_close_to_float64():
    corpus = LDA(5, 0.1, 0.001).simulate(20, 5000, 100).corpus
    model, engine = LDA(500, 0.001, 1 / 50_000), SVI(2, tol=0, init="random")
    single, double = (fit(model, corpus, engine, backend="torch", dtype=t) for t in (torch.float32, torch.float64))
    assert single.elbo == pytest.approx(double.elbo, rel=1e-5)
    # The compiled E-step skips unused topics, and here reaches another optimum, so its own bound is recomputed.
    compiled = fit(model, corpus, engine, backend="numba")
    assert compiled.elbo == pytest.approx(compiled.elbo_terms().sum(), rel=1e-6)
    assert compiled.elbo > double.elbo - 1e-3 * abs(double.elbo)


def test_a_new_process_with_another_hash_seed_gives_the_same_result(texts):
    code = (
        "from ppl_lda import *; import sys; "
        "print(fit(LDA(4), Corpus.from_texts(sys.argv[1:]), seed=3).topic_word.tobytes().hex())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7", "OMP_NUM_THREADS": "1"}
    output = subprocess.check_output([sys.executable, "-c", code, *texts], env=environment, text=True)
    assert output.strip() == fit(LDA(4), Corpus.from_texts(texts), seed=3).topic_word.tobytes().hex()


@pytest.mark.parametrize("backend", ["numba", "torch"])
def test_one_thread_means_no_other_thread_works(backend):
    corpus = LDA(8, 0.3, 0.05).simulate(200, 3000, 300).corpus
    process, own = time.process_time(), time.thread_time()
    fit(LDA(20), corpus, SVI(3), threads=1, backend=backend)
    assert time.process_time() - process < 1.2 * (time.thread_time() - own)


def test_an_engine_needs_only_init_and_step(tiny):
    class Counting(Engine):
        passes = 3

        def init(self, problem):
            return State(problem.start())

        def step(self, problem, state):
            state.params["lambda"][:] = torch.as_tensor(problem.corpus.counts.sum(0)) + 1
            return State(state.params, objective=-1.0 / (state.passes + 1))

    result = fit(LDA(2), tiny, Counting())
    assert result.history["elbo"].tolist() == [-1, -1 / 2, -1 / 3]
    np.testing.assert_allclose(result.topic_word[1], (oracles.TINY.sum(0) + 1) / 21)


def test_progress_goes_to_standard_error(tiny, capsys):
    fit(LDA(2), tiny, progress=True)
    shown = capsys.readouterr()
    assert "SVI" in shown.err and not shown.out


@pytest.mark.parametrize(
    "option",
    [{"seed": -1}, {"threads": 0}, {"backend": "jax"}, {"device": "abacus"}, {"dtype": int}, {"engine": "svi"}],
)
def test_a_bad_option_is_named(tiny, option):
    with pytest.raises((ValueError, TypeError), match=next(iter(option))):
        fit(LDA(2), tiny, **option)


def test_arguments_of_the_wrong_kind_are_named(tiny):
    with pytest.raises(TypeError, match="model must be"):
        fit(tiny, LDA(2))
    with pytest.raises(TypeError, match="from_texts"):
        fit(LDA(2), ["some text"])
    with pytest.raises(ValueError, match="no words"):
        fit(LDA(2), tiny[[1]])


class ByAge(LDA):
    def priors(self, batch):
        alpha, eta = super().priors(batch)
        return alpha * batch.per_document(lambda metadata: metadata["age"])[:, None], eta


class SurveysAge(LDA):
    def survey(self, corpus):
        return {"oldest": int(corpus.metadata["age"].max())}


@pytest.mark.parametrize("model", [ByAge(2), SurveysAge(2)])
def test_a_column_that_a_user_s_model_misses_is_named_beside_those_that_exist(tiny, model):
    with pytest.raises(ValueError, match="looked for 'age'.*Its columns are 'years'"):
        fit(model, tiny.with_metadata({"years": [1, 2, 3, 4]}))


def test_so_is_one_that_new_documents_lack(tiny):
    result = fit(ByAge(2), tiny.with_metadata({"age": [1, 2, 3, 4]}), SVI(1))
    with pytest.raises(ValueError, match="looked for 'age'.*It has none"):
        result.transform(tiny)
