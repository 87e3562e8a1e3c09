import numpy as np
import pandas as pd
import pytest

import ppl_lda as p

PETS, MONEY = ["cats", "dogs", "mice"] * 5, ["banks", "loans", "cash"] * 5
CORPUS = p.Corpus.from_tokens([PETS, MONEY] * 5, metadata={"author": ["b", "d"] * 5})


@pytest.mark.parametrize("engine", [p.SVI(), p.VariationalEM(), p.Gibbs(60), p.CVB0()], ids=repr)
def test_new_authors_get_mixes_and_the_old_keep_theirs(engine, tmp_path):
    first = p.fit(p.AuthorTopic(2), CORPUS, engine)
    later = p.update(first, p.Corpus.from_tokens([MONEY, PETS], metadata={"author": ["a", "c"]}))
    later.save(tmp_path / "m.lda")
    for result in (later, p.load(tmp_path / "m.lda")):
        mixes = result.author_topic()
        assert mixes.index.tolist() == ["a", "b", "c", "d"]
        pd.testing.assert_frame_equal(mixes.loc[["b", "d"]], first.author_topic(), atol=1e-6)
        np.testing.assert_allclose(mixes.loc[["a", "c"]], mixes.loc[["d", "b"]], atol=0.02)
        with pytest.warns(UserWarning, match="prior mean"):
            np.testing.assert_allclose(result.transform([[]], metadata={"author": ["c"]})[0], mixes.loc["c"], rtol=1e-5)
    assert first.author_topic().index.tolist() == ["b", "d"]


@pytest.mark.parametrize(
    "model",
    [
        p.LDA(2, learn_eta="vector"),
        p.LDA(2, eta=np.linspace(0.1, 0.2, 6)),
        p.LDA(2, eta=np.linspace(0.1, 0.2, 6), learn_eta=True),
        p.LDA(6, alpha=0.1, eta=0.1),
        p.AuthorTopic(6),
        p.SeededLDA(2, [["cats"]]),
    ],
    ids=["learned", "given", "given-and-learned", "as-many-topics-as-words", "authors", "seeded"],
)
def test_words_can_be_added_whatever_the_prior(model, tmp_path):
    first = p.fit(model, CORPUS)
    later = p.update(first, [PETS + ["ferrets"] * 5], new_words="add")
    later.save(tmp_path / "m.lda")
    for result in (later, p.load(tmp_path / "m.lda")):
        assert result.vocabulary == (*first.vocabulary, "ferrets")
        np.testing.assert_allclose(result.eta[..., :6], first.eta)
        assert result.lambda_[:, 6].sum() == pytest.approx(5 + model.n_topics * result.eta[..., 6].min(), rel=1e-4)
        assert result.transform([["ferrets"]]).argmax() == result.lambda_[:, 6].argmax()
        assert len(p.update(result, [["stoats", "cats"]], new_words="add").vocabulary) == 8


def test_after_load_the_advice_about_the_training_documents_works(tmp_path):
    result = p.fit(p.LDA(2), CORPUS)
    result.save(tmp_path / "m.lda")
    loaded = p.load(tmp_path / "m.lda")
    for call in (p.Result.coherence, p.Result.elbo_terms, lambda own, **how: own.phi(0, **how)):
        with pytest.raises(ValueError, match="corpus="):
            call(loaded)
        np.testing.assert_allclose(call(loaded, corpus=CORPUS), call(result))


def test_the_effects_say_that_they_are_not_on_shares():
    assert "not on share" in repr(p.fit(p.DMR(2, "author"), CORPUS).effects())
