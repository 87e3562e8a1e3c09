"""A result as a notebook shows it."""

from html import escape

import numpy as np


def topic_table(title: str, top_words: list[list[str]], sizes: np.ndarray) -> str:
    rows = "".join(
        f'<tr><th>{k}</th><td>{size:.1%}</td><td style="text-align: left">{escape(" ".join(words))}</td></tr>'
        for k, (size, words) in enumerate(zip(sizes, top_words, strict=True))
    )
    header = '<tr><th>Topic</th><th>Share</th><th style="text-align: left">Words</th></tr>'
    # The classes keep a notebook from reading a word between dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>{header}{rows}</table>'
