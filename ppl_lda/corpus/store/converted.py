"""The folder of a converted corpus: flat arrays, the documents' other cells, and a manifest with a checksum."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from ppl_lda.corpus.counting import WordCounts
from ppl_lda.corpus.formats.files import MANIFEST
from ppl_lda.corpus.formats.tables import without_blank_columns
from ppl_lda.corpus.metadata.cells import with_types
from ppl_lda.corpus.metadata.columns import plain_name, require_column
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.store.mapped import PAIRS_AT_ONCE, append, files_of, map_array, map_matrix
from ppl_lda.corpus.text.choosing import Fields

# The metadata's columns to load. None is all of them.
Columns = Sequence[str] | None
# What the manifest says of a corpus, as plain data.
Facts = dict[str, Any]

FORMAT = "ppl_lda corpus"
VERSION = 3  # its pipeline may have a language, stems and phrases, which a reader of version 2 would ignore
KEPT = "kept"
UNFILTERED = "unfiltered"
_IDS = "ids"
_CELLS = "metadata.jsonl"
FILES = sorted([_IDS, _CELLS, *(str(path) for stem in (KEPT, UNFILTERED) for path in files_of(Path(stem)))])


def append_metadata(folder: Path, block: pd.DataFrame) -> None:
    """A line of JSON for each block. Whole-number ids go to a file that can be mapped."""
    has_numbers = block.index.dtype.kind == "i" and not block.index.hasnans
    if has_numbers:
        append(folder / _IDS, block.index.to_numpy("<i8"))
    categorical = block.select_dtypes("category")
    line = {
        "size": len(block),
        "ids": None if has_numbers else block.index.tolist(),
        "id_names": block.index.names,
        "columns": list(block.columns),
        "rows": block.to_numpy(object).tolist() if block.shape[1] else None,
        "levels": {name: column.cat.categories.tolist() for name, column in categorical.items()},
    }
    with (folder / _CELLS).open("a", encoding="ascii") as file:
        print(json.dumps(line, default=_plain), file=file)


def facts_of(fields: Fields) -> Facts:
    pipeline = fields.get("pipeline")
    unfiltered = fields.get("unfiltered")
    return {
        "documents": fields["counts"].shape[0],
        "vocabulary": fields["vocabulary"],
        "named_words": fields.get("named_words", True),
        "pipeline": pipeline and pipeline.to_json(),
        "unfiltered_words": unfiltered and unfiltered.words,
        "filters": fields.get("filters", ()),
    }


def write_manifest(folder: Path, facts: Facts) -> None:
    manifest = {"format": FORMAT, "version": VERSION, "sha256": _checksum(folder, facts), "facts": facts}
    (folder / MANIFEST).write_text(json.dumps(manifest), "ascii")


def open_converted(folder: Path, columns: Columns) -> Fields:
    """The files are read through once, since a wrong index would crash a kernel."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        kind, version, checksum, facts = (manifest[name] for name in ("format", "version", "sha256", "facts"))
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{folder} is damaged: {MANIFEST} cannot be read ({error!r}). Convert it again.") from None
    if kind != FORMAT or version not in range(1, VERSION + 1):
        raise ValueError(
            f"{folder} has the format {kind!r}, version {version}, and this reads up to {VERSION}. Upgrade ppl_lda."
        )
    if checksum != _checksum(folder, facts):
        raise ValueError(f"{folder} is damaged: a file is missing, cut short or changed. Copy or convert it again.")
    if isinstance(columns, str):
        columns = [columns]
    n_documents = facts["documents"]
    words = tuple(facts["vocabulary"])
    pipeline = facts["pipeline"] and Pipeline.from_json(facts["pipeline"])
    stamps = not (pipeline and pipeline.has_first_rules)
    return {
        "counts": _matrix(folder / KEPT, n_documents, len(words)),
        "vocabulary": words,
        "metadata": _metadata(folder, _ids(folder, n_documents), columns, stamps),
        "pipeline": pipeline,
        "named_words": facts["named_words"],
        "unfiltered": _unfiltered(folder, n_documents, facts["unfiltered_words"]),
        "filters": tuple(facts.get("filters", ())),
    }


def _unfiltered(folder: Path, n_documents: int, words: Sequence[str] | None) -> WordCounts | None:
    if not words:
        return None
    return WordCounts(_matrix(folder / UNFILTERED, n_documents, len(words)), tuple(words))


def has_columns(folder: Path, names: Sequence[str]) -> bool:
    if not names:
        return True
    try:
        own = {plain_name(name) for block in _blocks(folder) for name in block["columns"]}
    except (OSError, ValueError, KeyError):  # opening the folder will report the damage
        return False
    return own.issuperset(map(plain_name, names))


def _matrix(stem: Path, n_documents: int, n_words: int) -> csr_matrix:
    matrix = map_matrix(stem, (n_documents, n_words))
    starts = matrix.indptr
    words = matrix.indices
    counts = matrix.data
    runs = (starts[first : first + PAIRS_AT_ONCE + 1] for first in range(0, len(starts), PAIRS_AT_ONCE))
    if not (
        len(starts) == n_documents + 1
        and starts[0] == 0 < starts[-1] == len(words) == len(counts)
        and all((run[1:] >= run[:-1]).all() for run in runs)
        and 0 <= words.min() <= words.max() < n_words
        and counts.min() > 0
    ):
        raise ValueError(f"{stem.parent} is damaged: its arrays are no count matrix. Convert it again.")
    return matrix


def _blocks(folder: Path) -> Iterator[dict[str, Any]]:
    with (folder / _CELLS).open() as file:
        yield from map(json.loads, file)


def _ids(folder: Path, n_documents: int) -> pd.Index:
    """Mapped if all are whole numbers. A block with a gap lists its own, though the others need not."""
    ids: np.ndarray | list = map_array(folder / _IDS)
    if len(ids) < n_documents:
        numbers = map(int, ids)
        listed = (id for block in _blocks(folder) for id in block["ids"] or islice(numbers, block["size"]))
        ids = [tuple(id) if isinstance(id, list) else id for id in listed]
    return pd.Index(ids, copy=False).set_names(next(_blocks(folder))["id_names"])


def _metadata(folder: Path, ids: pd.Index, columns: Columns, stamps: bool) -> pd.DataFrame:
    """The other columns are dropped a block at a time, so they take no memory."""
    wanted = set(map(plain_name, columns or ()))
    if columns is not None and not wanted:
        return pd.DataFrame(index=ids)
    tables: list[pd.DataFrame] = []
    levels: dict[str, list] = {}
    for block in _blocks(folder):
        whole = pd.DataFrame(block["rows"], range(block["size"]), block["columns"], object)
        is_wanted = [columns is None or plain_name(name) in wanted for name in whole]
        tables.append(whole.loc[:, is_wanted].copy())
        for name in block["levels"].keys() & tables[-1]:
            levels[name] = list(dict.fromkeys(levels.get(name, []) + block["levels"][name]))
    for name in columns or ():
        require_column(whole, name)  # the last block has every column
    if all(table.columns.empty for table in tables):
        return pd.DataFrame(index=ids)
    table = pd.concat(tables)
    for name, categories in levels.items():
        table[name] = pd.Categorical(table[name], categories)
    return with_types(without_blank_columns(table.set_axis(ids)).infer_objects(), stamps)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | np.generic):
        return cell.tolist()
    return None if pd.isna(cell) else str(cell)


def _checksum(folder: Path, facts: Any) -> str:
    digests = {}
    for name in (name for name in FILES if (folder / name).exists()):
        with (folder / name).open("rb") as file:
            digests[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return hashlib.sha256(json.dumps([facts, digests]).encode()).hexdigest()
