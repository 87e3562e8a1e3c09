"""Whole fits on generated kernels."""

import json
import os
import subprocess
import sys
import warnings

import numpy as np
import pyro
import pytest
import torch
from pyro import poutine
from pyro.distributions import Bernoulli, Normal

import ppl_lda as p
from ppl_lda.compiler import choosing
from tests import oracles
from tests.edits import Edited, roundabout, story

pytestmark = pytest.mark.xdist_group("generated")

TOPICS = np.kron(np.eye(3), np.ones(4)) / 4
CORPUS, TRUTH = p.LDA(3, 0.1).simulate(240, 12, 250, given={"beta": TOPICS})
MODEL = Edited(3, tokens=roundabout)
ENGINES = [lambda n: p.SVI(n, tol=0), lambda n: p.VariationalEM(n, tol=0), lambda n: p.CVB0(12 * n, 0)]
ENGINES += [lambda n: p.Gibbs(12 * n, burn_in=30, thin=2)]
EVERY_ENGINE = pytest.mark.parametrize("engine", ENGINES, ids=["svi", "em", "cvb0", "gibbs"])


@EVERY_ENGINE
def test_it_finds_the_topics_alike_on_any_threads_and_after_a_checkpoint(
    engine, always_compiled, small_tasks, tmp_path
):
    whole = p.fit(MODEL, CORPUS, engine(4), threads=1)
    assert oracles.match(TOPICS, whole.topic_word)[1].max() < 0.03
    assert whole.run.get("scan", "parallel") == "parallel"
    p.fit(MODEL, CORPUS, engine(3), threads=2, checkpoint=tmp_path / "c")
    np.testing.assert_equal(p.fit(MODEL, CORPUS, engine(4), threads=3, checkpoint=tmp_path / "c").params, whole.params)


@pytest.mark.long
@EVERY_ENGINE
def test_so_does_a_site_per_segment(engine, always_compiled, small_tasks, tmp_path):
    model = p.SentenceLDA(3)
    corpus = p.SentenceLDA(3, 0.3).simulate(240, 12, 250, given={"beta": TOPICS}, segment_length=2).corpus
    whole = p.fit(model, corpus, engine(4), threads=1)
    assert oracles.match(TOPICS, whole.topic_word)[1].max() < 0.03
    assert whole.run.get("scan", "parallel") == "parallel"
    p.fit(model, corpus, engine(3), threads=2, checkpoint=tmp_path / "c")
    np.testing.assert_equal(p.fit(model, corpus, engine(4), threads=3, checkpoint=tmp_path / "c").params, whole.params)


@pytest.mark.parametrize("model", [p.SentenceLDA(3), p.Polylingual(3)], ids=["segments", "masked table"])
def test_svi_takes_the_interpreter_s_steps_on_any_threads(model, always_compiled, small_tasks):
    corpus = model.simulate(40, 60, 30).corpus
    engine = p.SVI(2, 20, tol=0, init="random")
    alone, threaded = (p.fit(model, corpus, engine, threads=threads) for threads in (1, 3))
    np.testing.assert_equal(threaded.params, alone.params)
    interpreted = p.fit(model, corpus, engine, backend="torch")
    np.testing.assert_allclose(alone.topic_word, interpreted.topic_word, rtol=0.01)
    assert alone.elbo == pytest.approx(interpreted.elbo, rel=1e-4)


def test_svi_takes_the_steps_that_the_hand_written_kernels_take(always_compiled):
    engine = p.SVI(2, 60, tol=0, init="random")
    generated, written = (p.fit(model, CORPUS, engine) for model in (MODEL, p.LDA(3)))
    np.testing.assert_allclose(generated.lambda_, written.lambda_, rtol=0.01)
    assert generated.elbo == pytest.approx(written.elbo, rel=1e-4)


@pytest.mark.parametrize("engine", [p.Gibbs, p.CVB0])
def test_an_interpreted_fit_s_checkpoint_goes_on_being_interpreted(engine, tmp_path, monkeypatch):
    model, settings = Edited(3, 0.1, 0.1, tokens=roundabout), {"burn_in": 1, "thin": 1} if engine is p.Gibbs else {}
    expected = p.fit(model, CORPUS, engine(4, **settings))
    p.fit(model, CORPUS, engine(2, **settings), checkpoint=tmp_path / "c")
    monkeypatch.setattr(choosing, "SMALLEST_COMPILED", 0)
    np.testing.assert_equal(
        p.fit(model, CORPUS, engine(4, **settings), checkpoint=tmp_path / "c").params, expected.params
    )


def test_evidence_that_underflows_is_worked_out_in_log_space(monkeypatch):
    seen = p.Corpus.from_counts(np.c_[CORPUS.counts[:20].toarray(), np.zeros(20)])
    result = p.fit(Edited(3, 0.1, 1e-4, tokens=roundabout), seen, p.VariationalEM(2))
    new = p.Corpus.from_counts(np.eye(13)[[0, 12]] + np.eye(13)[[5, 9]])
    expected = result.transform(new)
    monkeypatch.setattr(choosing, "SMALLEST_COMPILED", 0)
    np.testing.assert_array_equal(result.transform(new), expected)


def stamped(theta, beta, batch):
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.sample("w", p.Choice(beta, z), obs=batch.word)
    stamp = batch.per_document(lambda table: table["stamp"].to_numpy())
    pyro.sample("stamp", Normal(pyro.param("centre", torch.zeros(3))[z], 3), obs=stamp[batch.document])


@pytest.mark.parametrize("smallest", [0, np.inf], ids=["compiled", "interpreted"])
@pytest.mark.parametrize(
    "engine", [p.Gibbs(100, chains=2, keep_assignments=True), p.CVB0(100, 0)], ids=["gibbs", "cvb0"]
)
def test_a_density_s_parameter_goes_to_the_mean_stamp_of_its_tokens(engine, smallest, monkeypatch):
    monkeypatch.setattr(choosing, "SMALLEST_COMPILED", smallest)
    stamps = TRUTH["theta"][:60] @ [-1.0, 0, 1]
    result = p.fit(Edited(3, 0.1, 0.1, tokens=stamped), CORPUS[:60].with_metadata({"stamp": stamps}), engine)
    tokens = result.gamma - 0.1
    np.testing.assert_allclose(result.params["centre"], stamps @ tokens / tokens.sum(0), atol=0.01)
    assert np.ptp(result.params["centre"]) > 1


def scaled(theta, beta, batch):
    with poutine.scale(scale=0.5):
        story(theta, beta, batch)


def twice(theta, beta, batch):
    z = pyro.sample("z", p.Choice(theta, batch.document))
    pyro.sample("w", p.Choice(beta, z), obs=batch.word)
    pyro.sample("again", p.Choice(beta, z), obs=batch.word)


def coins(n):
    def tokens(theta, beta, batch):
        story(theta, beta, batch)
        for coin in range(n):
            pyro.sample(f"coin {coin}", Bernoulli(0.5))

    return tokens


@pytest.mark.parametrize(
    ("tokens", "engine", "why"),
    [(scaled, p.SVI(1), "with a scale"), (twice, p.Gibbs(2), "one table twice"), (coins(6), p.CVB0(1), "more than 6")],
)
def test_explain_and_the_fit_say_why_a_model_is_interpreted(tokens, engine, why, always_compiled):
    model = Edited(3, tokens=tokens)
    assert why in p.explain(model, CORPUS[:5]).kernels[type(engine).__name__]
    with pytest.warns(UserWarning, match=f"interpreted, which is slower, because .*{why}"):
        p.fit(model, CORPUS[:5], engine)


def test_too_many_joint_values_are_refused_at_once():
    with pytest.raises(p.NotConjugate, match="1,572,864 joint values, and the limit is 1,000,000"):
        p.fit(Edited(3, tokens=coins(40)), CORPUS)


def test_the_source_is_python_with_none_of_the_user_s_names_or_sizes():
    def tokens(theta, beta, batch):
        z = pyro.sample("secret\n", p.Choice(theta, batch.document))
        pyro.sample("hidden'", p.Choice(beta, z + 0), obs=batch.word)

    found = p.explain(Edited(3, tokens=tokens), CORPUS)
    compile(found.source, "kernels", "exec")
    assert found.source == p.explain(Edited(40, tokens=roundabout), CORPUS[:100]).source
    assert found.names["secret\n"] == "z0" and "def sweep(" in found.source and "too small" in found.kernels["SVI"]
    assert p.explain(Edited(200, tokens=roundabout), CORPUS).kernels["Gibbs"] == "compiled from the model"
    with warnings.catch_warnings(action="error"):
        assert "hand-written" in p.explain(p.LDA(3), CORPUS).kernels["CVB0"]


PROGRAM = """
import json
from ppl_lda.compiler import loading

text = "from ppl_lda.kernels.compiled.parts import kernel\\n@kernel\\ndef double(x):\\n    return 2 * x\\n"
double = loading._module(text).double
print(json.dumps([double(4), bool(double.stats.cache_hits)]))
"""


def test_a_damaged_or_unwritable_cache_costs_only_a_recompile(tmp_path):
    def run(folder):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
        return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], env=environment))

    assert [run(tmp_path), run(tmp_path)] == [[8, False], [8, True]]
    for path in tmp_path.rglob("*.*"):
        path.write_bytes(b"raise SystemExit(1)")
    assert run(tmp_path) == run(next(tmp_path.rglob("*.py")) / "under a file") == [8, False]
