"""pyLDAvis numbers the rows that it is given from `start_index`, and its viewer works only if that is 1."""

import numpy as np
import pytest

from ppl_lda import LDA, SVI, fit


@pytest.mark.parametrize("n_topics", [2, 5])
def test_topics_keep_their_numbers_and_topic_0_is_shown_last(bars, n_topics):
    result = fit(LDA(n_topics), bars[:40], SVI(2))
    inputs = result.to_pyldavis()
    assert inputs["start_index"] == 1 and not inputs["sort_topics"]
    for row, topic in enumerate([*range(1, n_topics), 0]):
        np.testing.assert_array_equal(inputs["topic_term_dists"][row], result.topic_word[topic])
        np.testing.assert_array_equal(inputs["doc_topic_dists"][:, row], result.doc_topic[:, topic])
    assert f"topic {n_topics} is the model's topic 0" in inputs["plot_opts"]["ylab"]
