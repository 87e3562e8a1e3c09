import numpy as np

from ppl_lda import LDA, Corpus, Gibbs, fit, plots


def test_topics_are_drawn_with_their_numbers_and_words_stay_text(tmp_path):
    result = fit(LDA(3, 0.1, 0.1), Corpus.from_tokens([[r"$\broken{$"] * 9 + ["dog"], ["cat"] * 9]))
    figure = plots.topics(result, 2, chosen=[2, 0])
    plots.save(figure, tmp_path / "topics.png")
    for axes, k in zip(figure.axes, (2, 0), strict=True):
        assert axes.get_title().startswith(f"Topic {k} ")
        assert [bar.get_width() for bar in axes.patches] == sorted(result.topic_word[k])[-2:]


def test_training_has_a_line_for_each_chain(tiny):
    result = fit(LDA(2), tiny, Gibbs(6, chains=3))
    curves = [line.get_ydata() for line in plots.training(result).axes[0].lines]
    assert len(curves) == 3
    np.testing.assert_allclose(np.mean(curves, 0) * 16, result.history["log_joint"])
