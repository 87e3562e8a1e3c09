"""A result as a notebook shows it."""

from collections.abc import Sequence
from html import escape

import numpy as np


def topic_table(
    title: str,
    top_words: list[list[str]],
    sizes: np.ndarray,
    reliability: np.ndarray | None = None,
    labels: Sequence[str] = (),
) -> str:
    header = '<th>Topic</th><th>Share</th><th style="text-align: left">Words</th>'
    cells = [
        f'<th>{escape(str(label))}</th><td>{size:.1%}</td><td style="text-align: left">{escape(" ".join(words))}</td>'
        for label, size, words in zip(labels or range(len(sizes)), sizes, top_words, strict=True)
    ]
    if reliability is not None:
        header += "<th>Reliability</th>"
        cells = [f"{own}<td>{share:.0%}</td>" for own, share in zip(cells, reliability, strict=True)]
    rows = "".join(f"<tr>{row}</tr>" for row in (header, *cells))
    # The classes keep a notebook from reading a word between dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(title)}</caption>{rows}</table>'
