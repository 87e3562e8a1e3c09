import numpy as np
import pytest

import ppl_lda as p
from ppl_lda.updates import adam, mean_field, natural
from tests import oracles

TOPICS = 0.97 * np.kron(np.eye(3), np.ones(5)) / 5 + 0.03 / 15
WEIGHTS = np.array([3.0, 1.0, -2.0])
NOISE = 0.3
ENGINES = {"svi": p.SVI(), "em": p.VariationalEM(), "gibbs": p.Gibbs(300)}


def planted(regress_on, n_documents, length):
    model = p.SupervisedLDA(3, regress_on=regress_on, alpha=0.3)
    given = {"beta": TOPICS, "weights": WEIGHTS, "noise": np.array(NOISE)}
    return model, *model.simulate(n_documents, 15, length, given=given)


@pytest.mark.parametrize("regress_on", ["z", "theta"])
@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.quick_cases(1)
def test_planted_coefficients_are_recovered_with_no_adam(regress_on, engine, monkeypatch):
    for module in (adam, mean_field, natural):
        monkeypatch.setattr(module, "adam_step", None)
    model, corpus, _ = planted(regress_on, 400, 60)
    corpus.metadata.loc[:50, "rating"] = np.nan
    result = p.fit(model, corpus, ENGINES[engine])
    order, distances = oracles.match(TOPICS, result.topic_word)
    assert result.route == "fused" and distances.max() < 0.05
    # A coefficient's standard error is about 0.04.
    np.testing.assert_allclose(result.coefficients()[order], WEIGHTS, atol=0.04 * oracles.z_limit(18))


def test_the_paper_s_form_predicts_from_the_tokens_and_is_saved(tmp_path):
    model, corpus, _ = planted("z", 200, 4)
    result = p.fit(model, corpus, p.VariationalEM(10))
    result.save(tmp_path / "model.lda")
    loaded = p.load(tmp_path / "model.lda")
    assert loaded.model.regress_on == "z"

    # One token says what the mean z is, and little of the mix.
    counts = np.vstack([np.eye(15, dtype=int)[[0, 10]], np.zeros(15, int)])
    with pytest.warns(UserWarning, match="no word"):
        predicted = loaded.predict(counts)
    coefficients = loaded.coefficients()[oracles.match(TOPICS, loaded.topic_word)[0]]
    np.testing.assert_allclose(predicted, [coefficients[0], coefficients[2], coefficients.mean()], atol=0.1)


def test_the_default_form_s_settings_are_the_released_ones():
    assert "regress_on" not in p.SupervisedLDA(2).settings()
    with pytest.raises(ValueError, match="regress_on"):
        p.SupervisedLDA(2, regress_on="mean")
