"""Short texts: what the default min_df of each version of the text rules does to headlines."""

import warnings

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from experiments.common import parser, show
from experiments.labels import SMALL
from ppl_lda import LDA, Corpus, fit

N_HEADLINES = 10_000
N_WORDS = 9
SETTINGS = {"rules 1": {"text_rules": 1}, "rules 2": {}, "rules 2, min_df=1": {"min_df": 1}}


def headlines_of(articles: pd.DataFrame) -> pd.DataFrame:
    """The first words of each article's title and opening sentences, with the article's label."""
    sentences = articles["text"].str.split(r"(?<=\.) |\n+", regex=True).str[:5]
    table = articles.assign(text=sentences).explode("text")
    table = table.sample(min(N_HEADLINES, len(table)), random_state=0)
    return table.assign(text=table["text"].str.split().str[:N_WORDS].str.join(" "))


def measure(table: pd.DataFrame, options: dict, n_seeds: int) -> dict:
    corpus = Corpus.from_texts(table["text"], **options)
    model = LDA(table["label"].nunique())
    topics = [fit(model, corpus, seed=seed).doc_topic.argmax(1) for seed in range(n_seeds)]
    return {
        "Documents": len(corpus),
        "Words": len(corpus.vocabulary),
        "Empty": int((corpus.counts.getnnz(axis=1) == 0).sum()),
        "Mean NMI": np.mean([normalized_mutual_info_score(table["label"], own) for own in topics]),
    }


def main() -> None:
    options = parser(f"{__doc__} Each corpus is an English CSV file with the columns label and text.").parse_args()
    warnings.filterwarnings("ignore", ".*empty|.*no words")  # the table counts them
    tables = {"small": SMALL} if options.small else {path.name: pd.read_csv(path) for path in options.corpora}
    rows = [
        {"Corpus": name, "Setting": setting, **measure(headlines_of(table), own, 1 if options.small else 8)}
        for name, table in tables.items()
        for setting, own in SETTINGS.items()
    ]
    show("Headlines against their articles' labels", rows)


if __name__ == "__main__":
    main()
