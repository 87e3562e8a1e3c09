import numpy as np
import pytest
from scipy.sparse import vstack
from sklearn.decomposition import LatentDirichletAllocation as Theirs
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from ppl_lda import held_out
from ppl_lda.sklearn import LatentDirichletAllocation as Ours

# With these priors each document has one optimum, so the libraries' different starts for it do not matter.
SETTINGS = {
    "doc_topic_prior": 1.0,
    "topic_word_prior": 0.5,
    "mean_change_tol": 1e-6,
    "max_doc_update_iter": 1000,
    "random_state": 0,
}


@parametrize_with_checks([Ours(3, max_iter=3), Ours(3, max_iter=3, learning_method="online")])
def test_it_is_a_scikit_learn_estimator(estimator, check):
    check(estimator)


def test_it_has_scikit_learn_s_arguments_and_attributes(bars):
    assert Ours().get_params() == Theirs().get_params()
    ours, theirs = (kind(max_iter=1).fit(bars.counts[:20]) for kind in (Ours, Theirs))
    assert all(hasattr(ours, name) for name in vars(theirs) if name.endswith("_"))
    assert ours.get_feature_names_out().tolist() == theirs.get_feature_names_out().tolist()


@pytest.mark.parametrize("method", ["batch", "online"])
@pytest.mark.parametrize("weight", [1, 0.37])
def test_it_gives_scikit_learn_s_answers(bars, method, weight):
    counts = weight * bars.counts[:60]
    ours, theirs = (
        kind(4, learning_method=method, max_iter=3, batch_size=25, **SETTINGS).fit(counts) for kind in (Ours, Theirs)
    )
    for model in (ours, theirs):
        model.set_params(total_samples=200).partial_fit(counts[:30])
    for name in ("components_", "exp_dirichlet_component_", "bound_", "n_iter_", "n_batch_iter_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-3)
    for name in ("transform", "score", "perplexity"):
        np.testing.assert_allclose(getattr(ours, name)(counts), getattr(theirs, name)(counts), rtol=1e-3)
    assert ours.perplexity(counts, sub_sampling=True) == pytest.approx(
        theirs.perplexity(counts, sub_sampling=True), rel=1e-3
    )


def test_it_works_in_a_pipeline_and_a_grid_search(texts):
    grid = {"latentdirichletallocation__n_components": [1, 3]}
    search = GridSearchCV(make_pipeline(CountVectorizer(), Ours(random_state=0)), grid, cv=2).fit(texts * 3)
    assert search.transform(texts).shape == (30, 3)


@pytest.mark.parametrize("kind", [Ours, Theirs], ids=["ours", "theirs"])
def test_its_perplexity_depends_on_the_test_set_s_size_and_held_out_s_does_not(bars, kind):
    model = kind(10, max_iter=5, random_state=0).fit(bars.counts[:200])
    once = bars.counts[200:205]
    repeated = vstack([once] * 10, "csr")
    assert model.perplexity(once) > 2 * model.perplexity(repeated)
    scores = [held_out(model.components_, test, model.doc_topic_prior_).perplexity for test in (once, repeated)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-6)
