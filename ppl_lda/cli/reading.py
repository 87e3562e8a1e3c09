"""Reading a command's file: the options that say how, and which of its words to keep."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ppl_lda.cli.output import describe

if TYPE_CHECKING:
    from ppl_lda import Corpus, Result, TopicModel


def _option(help: str, *flags: str, **rules: Any) -> Any:
    return Option(*flags, help=help, rich_help_panel="Reading the file", **rules)


Metadata = Annotated[Path | None, _option("A CSV of more columns, with a row for each document.")]
IdColumn = Annotated[str | None, _option("The column that names each document.")]

_FORMATS = "lines, csv, plain-tsv, jsonl, parquet, excel, folder, ldac, uci or mm; by default, by name."
_NO_HEADER = "The table has no header. Its columns count from 0, and a formula calls them column_0, column_1..."
_PRETOKENIZED = "Each document is a list of tokens, such as ['new_york', 'co2'], to be kept as given."
_FIELDS = "Several columns of text, such as en,de, each with its own words. For a saved model, those to read."
_SEGMENTS = "Also count the words of each segment: sentences, lines, or given for lists of lists of tokens."
_STOPWORDS = "Words to drop, one a line, in place of the built-in list."
_LANGUAGE = "An ISO 639-1 code, such as de or ja, for its stop words, stems and word breaking; or one for each field."
_EXTRA_STOPWORDS = "More words to drop, one a line."
_STEM = "Count the inflections of a word as one, shown as the commonest."
_PHRASES = "Count words that keep coming together as one, such as interest_rates."
_TEXT_RULES = "The version of the rules that cut text into words; by default, the latest."


@dataclass(frozen=True)
class Reading:
    """How a file is read."""

    vocabulary: Annotated[Path | None, _option("The word file of a count format.")] = None
    text_column: Annotated[str | None, _option("The column that holds the text.")] = None
    encoding: Annotated[str, _option("The file's text encoding.")] = "utf-8"
    format: Annotated[str | None, _option(_FORMATS)] = None
    no_header: Annotated[bool, _option(_NO_HEADER, "--no-header")] = False
    pretokenized: Annotated[bool, _option(_PRETOKENIZED, "--pretokenized")] = False
    fields: Annotated[str | None, _option(_FIELDS)] = None

    @property
    def arguments(self) -> dict[str, Any]:
        """Those that `Corpus.read` and `read_aligned` share."""
        return {
            "text_column": self.text_column,
            "encoding": self.encoding,
            "format": self.format,
            "header": not self.no_header,
            "pretokenized": self.pretokenized,
            "fields": None if self.fields is None else [name.strip() for name in self.fields.split(",")],
        }

    def record(self, file: Path) -> dict[str, Any]:
        """For a model's `run`: the name of its training file, and the options that were given for it."""
        return {"file": file.name, "options": self._given()}

    def as_fitted(self, result: "Result", file: Path) -> "Reading":
        """A file with the name of the model's training file is read as that was, but for the options given now."""
        record = result.run.get("reading", {})
        if record.get("file") != file.name:
            return self
        known = {name: value for name, value in record["options"].items() if name in vars(self)}
        return replace(self, **known | self._given())

    def _given(self) -> dict[str, Any]:
        """A path is left out, since it means nothing in another folder."""
        usual = vars(Reading())
        return {name: value for name, value in vars(self).items() if value != usual[name] and name != "vocabulary"}

    def column_name(self, column: str | None) -> str | None:
        """With no header, any column may be given by its number, as the text column is."""
        from ppl_lda.corpus.formats.source import numbered_name

        if self.no_header and column and column.isdecimal():
            return numbered_name(int(column))
        return column

    def with_columns(self, corpus: "Corpus", metadata: Path | None, id_column: str | None = None) -> "Corpus":
        if metadata:
            corpus = corpus.with_metadata(metadata, self.encoding)
        id_column = self.column_name(id_column)
        return corpus.with_ids(id_column) if id_column else corpus


@dataclass(frozen=True)
class WordChoice:
    """Which words a new corpus has. A fitted model brings its own."""

    stopwords: Annotated[Path | None, _option(_STOPWORDS)] = None
    min_df: Annotated[int | None, _option("Drop words in fewer documents than this.", min=1)] = None
    max_df: Annotated[float | None, _option("Drop words in more than this share of documents.", min=0, max=1)] = None
    keep_whole: Annotated[Path | None, _option("Words never to cut, one a line.")] = None
    text_rules: Annotated[int | None, _option(_TEXT_RULES)] = None
    segments: Annotated[str | None, _option(_SEGMENTS)] = None
    language: Annotated[str | None, _option(_LANGUAGE)] = None
    extra_stopwords: Annotated[Path | None, _option(_EXTRA_STOPWORDS)] = None
    stem: Annotated[bool, _option(_STEM, "--stem")] = False
    phrases: Annotated[bool, _option(_PHRASES, "--phrases")] = False

    def arguments(self, fields: list[str] | None) -> dict[str, Any]:
        """For `Corpus.read`. Several languages go to the fields, in order."""
        from ppl_lda.corpus.pipeline import check_field_names

        arguments = vars(self) | {"keep_whole": self.keep_whole or (), "extra_stopwords": self.extra_stopwords or ()}
        codes = [code.strip() for code in (self.language or "").split(",")]
        if len(codes) == 1:
            return arguments
        if len(codes) != len(fields or ()):
            raise ValueError(
                f"--language {self.language} names {len(codes)} languages. Give one, or one for each of --fields."
            )
        check_field_names(fields or ())
        by_field = {name: {"language": code} for name, code in zip(fields or (), codes, strict=True)}
        return arguments | {"language": None, "fields": by_field}


def files_in(*groups: object) -> list[Path]:
    """The files that these groups of options name, which no output may overwrite."""
    return [value for group in groups for value in vars(group).values() if isinstance(value, Path)]


def read_corpus(
    file: Path,
    reading: Reading,
    word_choice: WordChoice,
    *,
    metadata: Path | None = None,
    id_column: str | None = None,
    columns: list[str] | None = None,
    into: Path | None = None,
) -> "Corpus":
    from ppl_lda import Corpus

    arguments = reading.arguments | word_choice.arguments(reading.arguments["fields"])
    corpus = Corpus.read(file, reading.vocabulary, into=into, columns=columns, **arguments)
    return describe(reading.with_columns(corpus, metadata, id_column))


def read_for(
    result: "Result",
    file: Path,
    reading: Reading,
    *,
    metadata: Path | None = None,
    id_column: str | None = None,
    columns: list[str] | None = None,
) -> tuple["Corpus", int]:
    """New documents in a model's vocabulary, and the number of tokens that it does not know."""
    from ppl_lda.corpus import read_aligned

    words = result.vocabulary, result.pipeline, result.named_words
    corpus, n_unknown = read_aligned(file, *words, word_file=reading.vocabulary, columns=columns, **reading.arguments)
    return reading.with_columns(corpus, metadata, id_column), n_unknown


def columns_to_load(
    file: Path, model: "TopicModel | None", id_column: str | None, metadata: Path | None
) -> list[str] | None:
    """A converted corpus's columns stay on disk unless they may be used. None is all of them."""
    from ppl_lda.corpus.formats.files import format_by_name
    from ppl_lda.corpus.store.converted import has_columns

    wanted = model.columns() if model else ()
    # If one is missing, the model says so, or does without it.
    if format_by_name(file) != "converted" or metadata or not has_columns(file, wanted):
        return None
    return [*wanted, id_column] if id_column else [*wanted]
