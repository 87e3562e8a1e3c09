"""The commands that use a saved model."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppl_lda.cli import options
from ppl_lda.cli.output import note, print_json, print_table, print_topics

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result

_TOPICS_SHOWN = 3


def topics(model: options.Model, words: options.Words = 10, as_json: options.Json = False) -> None:
    """Print a saved model's topics."""
    from ppl_lda import load

    print_topics(load(model), words, as_json)


def infer(
    model: options.Model,
    file: options.File,
    threads: options.Threads = None,
    as_json: options.Json = False,
    vocabulary: options.Vocabulary = None,
    text_column: options.TextColumn = None,
    encoding: options.Encoding = options.UTF8,
    format: options.Format = None,
) -> None:
    """Print the topic mix of each document in a file."""
    from ppl_lda import load

    result = load(model)
    corpus, n_unknown = read_for(result, file, vocabulary, text_column=text_column, encoding=encoding, format=format)
    if n_unknown:
        note(f"Left out {n_unknown:,} of {n_unknown + corpus.n_tokens:,} tokens, which the model does not know.")
    mixes = result.transform(corpus, threads=threads)
    if as_json:
        print_json({"ids": corpus.ids.tolist(), "doc_topic": mixes.tolist()})
        return
    words, rows = result.top_words(5), []
    for id, mix, length in zip(corpus.ids, mixes, corpus.counts.getnnz(1), strict=True):
        largest = (-mix).argsort(kind="stable")[:_TOPICS_SHOWN]
        shares = "  ".join(f"{k}: {mix[k]:.0%}" for k in largest if k == largest[0] or mix[k] >= 0.05)
        rows.append((id, shares, " ".join(words[largest[0]]) if length else "(no known words)"))
    print_table(("Document", "Main topics", "Words of the first"), rows)


def read_for(result: "Result", file: Path, word_file: Path | None, **how: Any) -> tuple["Corpus", int]:
    from ppl_lda.corpus import read_aligned

    return read_aligned(file, result.vocabulary, result.pipeline, result.named_words, word_file=word_file, **how)
