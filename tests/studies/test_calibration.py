import pytest
import torch

from ppl_lda import LDA, Gibbs, VariationalEM, calibrate
from ppl_lda.graph.simulation import draw_from_guide
from ppl_lda.ppl import Structure
from tests.oracles import FALSE_ALARM

MODEL, SAMPLER = LDA(2, [0.4, 0.8], 0.5), Gibbs(70, burn_in=13, thin=3)
SMALL = {"n_documents": 3, "n_words": 5, "length": 6, "false_alarm": FALSE_ALARM}


def test_the_exact_sampler_passes():
    found = calibrate(MODEL, SAMPLER, **SMALL)
    assert found.passed and found.ranks.shape == (100, 5) and "no sign" in repr(found)
    assert (abs(found.table["coverage"] - 0.9) < 4 * (0.9 * 0.1 / 100) ** 0.5).all()


def test_a_sampler_with_a_wrong_prior_fails_both_tests(monkeypatch):
    wrong = property(lambda structure: {name: 5 * table.prior.detach() for name, table in structure.tables.items()})
    monkeypatch.setattr(Structure, "priors", wrong)
    found = calibrate(MODEL, SAMPLER, replicates=40, **SMALL)
    assert not found.passed and (found.table[["rank_p_value", "joint_p_value"]].min() < FALSE_ALARM).all()


def test_mean_field_passes_where_it_is_exact():
    assert calibrate(LDA(1, 1.0, 0.5), VariationalEM(1, init="random"), replicates=60, **SMALL).passed


def test_a_sampler_that_keeps_too_few_draws_is_refused():
    with pytest.raises(ValueError, match="19 draws"):
        calibrate(MODEL, Gibbs(20))


def test_a_draw_from_the_derived_guide_runs_the_model_once():
    runs = []

    class Counted(LDA):
        def model(self, batch):
            runs.append(batch)
            super().model(batch)

    batch = MODEL.simulate(3, 5, 6).corpus.batch()
    params = {"lambda": 1e8 * torch.tensor([[1.0, 1, 1, 1, 6], [6, 1, 1, 1, 1]]), "gamma": torch.full([3, 2], 1e8)}
    drawn = draw_from_guide(Counted(2, 0.5, 0.5).guide, params, batch)
    assert drawn.keys() == {"beta", "theta"}
    torch.testing.assert_close(drawn["beta"].float(), params["lambda"] / 1e9, rtol=0.01, atol=0)
    assert len(runs) == 1


def test_a_column_that_the_model_reads_is_asked_for():
    class ByAge(LDA):
        def priors(self, batch):
            alpha, eta = super().priors(batch)
            return alpha * batch.per_document(lambda metadata: metadata["age"])[:, None], eta

    with pytest.raises(ValueError, match=r"metadata=\{'age': .* 6 documents"):
        calibrate(ByAge(2), SAMPLER)
