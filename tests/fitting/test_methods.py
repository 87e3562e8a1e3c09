"""The methods summary says what was done, for any model, engine and file."""

import json
from pathlib import Path

import pytest
import torch

import ppl_lda as p
from ppl_lda import papers
from ppl_lda.engines import METHODS
from ppl_lda.fitting import provenance
from ppl_lda.models import BUILT_IN
from ppl_lda.report.page.training import ending
from tests.released import cases

OLD_FILES = [
    *sorted(cases.FOLDER.glob("*.lda")),
    *sorted(Path(__file__).parents[1].glob("posterior/version-[123].lda")),
]


class Cited(p.LDA):
    references = (
        p.Reference("Our lab, 2030", "Our lab (2030). A model."),
        "A note with no citation.",
        *p.LDA.references,
    )

    def __init__(self, n_topics, stickiness=2.5):
        super().__init__(n_topics, 0.25, 0.5)


class Idle(p.Engine):
    passes = 2

    def init(self, problem):
        return p.State(problem.start())

    def step(self, problem, state):
        return state


def saved(result, folder):
    result.save(folder / "model.lda")
    return p.load(folder / "model.lda")


@pytest.fixture(scope="module")
def result(texts):
    corpus = p.Corpus.from_texts([*texts, ""], stopwords=["cat"])
    return p.fit(p.LDA(4, 0.3, learn_eta=True), corpus, p.SVI(50), seed=7, starts=2)


def test_it_has_the_facts_of_the_fit_as_text_and_as_json(result, tmp_path):
    methods = saved(result.merged([[3, 1]]).named({2: "Fires"}), tmp_path).methods()
    facts = json.loads(json.dumps(methods.to_dict(), allow_nan=False))
    assert facts == methods.to_dict()
    assert facts["corpus"].items() >= {"documents": 31, "empty_documents": 1, "tokens": result.corpus.n_tokens}.items()
    assert (facts["seed"], facts["model"]["n_topics"], facts["engine"]["starts"]) == (7, 4, 2)
    assert (facts["priors"]["theta"]["learned"], facts["priors"]["beta"]["learned"]) == (False, True)
    assert facts["priors"]["beta"]["mean"] == pytest.approx(result.eta[0])
    assert facts["convergence"]["nats_per_token"] == result.elbo / result.corpus.n_tokens
    assert facts["references"] == [papers.LDA.entry, papers.SVI.entry, papers.PYRO.entry]
    for phrase in (
        "31 documents (1 of them empty)",
        "latent Dirichlet allocation (Blei et al., 2003) with 4 topics",
        "(alpha) was fixed, and was symmetric, at 0.3.",
        "random seed 7",
        f"converged after {len(result.history)} passes",
        "fitted topics 3 and 1 became topic 2",
        '"Fires" (topic 2)',
        f"PyTorch {torch.__version__}",
        papers.SVI.entry,
    ):
        assert phrase in str(methods)


def test_it_tells_what_each_filter_removed(tmp_path):
    texts = ["the cats chase mice", "a cat chased the dog", "the dog chases cats", "cats sleep"]
    options = {"stopwords": ["the"], "extra_stopwords": ["sleep"], "min_df": 2, "max_df": 0.8}
    corpus = p.Corpus.from_texts(texts, language="en", stem=True, **options)
    result = saved(p.fit(p.LDA(2), corpus, starts=1), tmp_path)
    assert result.methods().to_dict()["filters"] == result.run["filters"]
    for phrase in (
        "The documents, in English, were cut",
        "There were 14 tokens of 9 distinct words.",
        "stop words (1 listed), which removed 1 word and 3 tokens",
        "Snowball stems, which removed 3 words",
        "in fewer than 2 documents, which removed 1 word and 1 token.",
        "in more than 80% of documents, which removed 1 word and 4 tokens, and emptied 1 document.",
        "5 tokens and a vocabulary of 2 words",
    ):
        assert phrase in str(result.methods())
    assert "Snowball stems" in str(p.update(result, texts).methods())


def test_it_tells_of_no_step_that_was_not_taken():
    tokens = [["cat", "dog"], ["dog", "mouse"]]
    result = p.fit(p.LDA(2), p.Corpus.from_tokens(tokens, min_df=1, max_df=1.0), p.SVI(2), starts=1)
    imported = p.import_topics(result.topic_word, result.vocabulary, alpha=0.1, documents=tokens)
    assert "dropped" not in str(result.methods()) + str(p.update(result, tokens).methods())
    assert "word counts" not in str(imported.methods())


def test_the_versions_are_those_of_the_fit(result, tmp_path, monkeypatch):
    then = result.methods().to_dict()["versions"]
    monkeypatch.setattr(provenance, "version", lambda library: "99")
    monkeypatch.setattr(p, "__version__", "99")
    assert saved(result, tmp_path).methods().to_dict()["versions"] == then


def test_a_fit_that_was_cut_short_and_a_sampler_claim_no_convergence(tiny):
    assert "before it had converged" in str(p.fit(p.LDA(2), tiny, p.SVI(1), starts=1).methods())
    sampled = str(p.fit(p.LDA(2), tiny, p.Gibbs(20, thin=2, chains=2)).methods())
    assert "20 sweeps, with no test of convergence" in sampled and "5 draws, from the best of 2 chains" in sampled


def test_only_an_engine_with_a_test_can_fail_to_converge(tiny, tmp_path):
    class Testing(Idle):
        tol = 1e-3

    for engine, converged in (p.Gibbs(4), None), (Idle(), None), (p.SVI(2, tol=0), None), (Testing(), False):
        result = saved(p.fit(p.LDA(2), tiny, engine, starts=1), tmp_path)
        assert result.methods().to_dict()["convergence"]["converged"] is converged
        assert ("converged" in str(result.methods())) == (converged is False)
        assert ("Not converged" in ending(result)["verdict"]) == (converged is False)


def test_the_settings_are_those_that_the_user_wrote(tiny):
    class Open(p.LDA):
        def __init__(self, *sizes, **options):
            super().__init__(2)

    methods = p.fit(Open(decay=0.5), tiny, Idle()).methods()
    assert methods.to_dict()["model"]["settings"] == {"decay": 0.5}
    assert methods.to_dict()["engine"]["settings"] == {} and "engine's settings" not in str(methods)


def test_a_user_s_model_and_engine_speak_for_themselves_even_in_a_file(tiny, tmp_path):
    text = str(saved(p.fit(Cited(2), tiny, Idle()), tmp_path).methods())
    assert "extension of latent Dirichlet allocation called Cited (Our lab, 2030; Blei et al., 2003)" in text
    assert "stickiness=2.5" in text and "A note with no citation." in text
    assert "a custom engine called Idle" in text and "Hoffman" not in text


def test_an_update_and_an_import_say_where_the_topics_came_from(result, texts):
    later = p.update(result, texts[:5]).methods()
    assert "first been fitted to 31 documents" in str(later) and later.to_dict()["model"]["name"] == "LDA"
    imported = str(p.import_topics(result.topic_word, result.vocabulary, alpha=0.1).methods())
    assert "were imported" in imported and "seed" not in imported and "eta" not in imported


@pytest.mark.quick_cases(6)
@pytest.mark.parametrize("path", OLD_FILES, ids=lambda path: path.name)
def test_an_older_file_says_what_it_does_not_know(path):
    result = p.load(path)
    methods = result.methods()
    assert json.loads(json.dumps(methods.to_dict(), allow_nan=False))["versions"] is None
    assert "does not record the versions" in str(methods)
    assert all(
        one.entry in str(methods) for one in (*getattr(result.model, "references", ()), *result.engine.references)
    )


def test_every_built_in_model_and_engine_has_its_own_name_and_a_paper():
    for kind in (*BUILT_IN.values(), *METHODS.values()):
        assert vars(kind)["full_name"] and kind.references, kind
