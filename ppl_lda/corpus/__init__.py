"""Documents as word counts: reading, tokenising, filtering and splitting."""

from ppl_lda.corpus.alignment import align, read_aligned
from ppl_lda.corpus.corpus import Corpus
from ppl_lda.corpus.formats.files import FORMATS
from ppl_lda.corpus.pipeline import Pipeline
from ppl_lda.corpus.text.stopwords import DEFAULT_STOPWORDS

__all__ = ["DEFAULT_STOPWORDS", "FORMATS", "Corpus", "Pipeline", "align", "read_aligned"]
