"""Writing counts as LDA-C, UCI or Matrix Market."""

import gzip
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from itertools import pairwise
from pathlib import Path

from scipy.sparse import csr_matrix

from ppl_lda.corpus.formats.files import is_gzipped
from ppl_lda.storage import replacing, write_atomically

# gensim reads no other kind of Matrix Market file than "real".
_HEADERS = {"ldac": "", "uci": "{}\n{}\n{}\n", "mm": "%%MatrixMarket matrix coordinate real general\n{} {} {}\n"}


def write_counts(counts: csr_matrix, path: Path, format: str) -> None:
    sizes = (*counts.shape, counts.nnz)
    with replacing(path) as raw, gzip.open(raw, "wb") if is_gzipped(path) else nullcontext(raw) as file:
        file.write(_HEADERS[format].format(*sizes).encode())
        for text in _documents(counts, format):
            file.write(text.encode())


def write_words(words: Sequence[str], path: Path) -> None:
    for word in words:
        if [word] != word.strip().splitlines():
            raise ValueError(f"The word {word!r} cannot go on a line of its own in {path}.")
    content = "".join(f"{word}\n" for word in words).encode()
    write_atomically(path, gzip.compress(content) if is_gzipped(path) else content)


def _documents(counts: csr_matrix, format: str) -> Iterator[str]:
    for number, (start, end) in enumerate(pairwise(counts.indptr.tolist()), 1):
        pairs = zip(counts.indices[start:end].tolist(), counts.data[start:end].tolist(), strict=True)
        if format == "ldac":
            yield f"{end - start}{''.join(f' {word}:{count}' for word, count in pairs)}\n"
        else:
            yield "".join(f"{number} {word + 1} {count}\n" for word, count in pairs)
