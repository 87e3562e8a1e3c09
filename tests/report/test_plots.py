import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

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


@pytest.mark.parametrize("seconds", [(0.13, 7), (0.02, 300), (1.5, 6)])
def test_the_times_of_a_comparison_do_not_overlap(seconds):
    run = {"engine": "SVI", "start": "random", "seed": 0, "perplexity": [9, 8], "final": [False, True]}
    axes = Figure((5, 4)).add_subplot()
    plots.comparison(pd.DataFrame({**run, "seconds": seconds}), axes).draw_without_rendering()
    low, high = axes.get_xlim()
    labels = [label for label in axes.get_xticklabels(which="both") if low <= label.get_position()[0] <= high]
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert len(boxes) >= 2
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
