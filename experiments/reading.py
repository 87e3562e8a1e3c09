"""Reading text: time and memory at ten times the documents, and English tokenising beside scikit-learn's."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from experiments.common import parser, run_python, show, timed
from ppl_lda import Corpus

READ = """
import resource, sys, time
from ppl_lda import Corpus
Corpus.from_texts(["words 中文"])
before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
Corpus.read(sys.argv[1], text_column="text")
print(time.perf_counter() - began, before / (2**20 if sys.platform == "darwin" else 2**10))
"""


def cost(table: pd.DataFrame) -> str:
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "texts.csv"), index=False)
        output, _, peak = run_python("-c", READ, path)
    seconds, before = map(float, output.split())
    return f"{seconds:.1f} / {peak - before:,.0f}"


def main() -> None:
    options = parser(__doc__).parse_args()
    small = {"small": pd.DataFrame({"text": ["cats chase mice", "banks lend money"] * 5})}
    tables = small if options.small else {path.parent.name: pd.read_csv(path) for path in options.corpora}
    rows = [
        {"Corpus": name, "Once": cost(own), "Ten times": cost(pd.concat([own] * 10))} for name, own in tables.items()
    ]
    show("Seconds / MB added to the process's peak", rows)

    name, texts = next((name, table["text"].tolist()) for name, table in tables.items())
    counters = {
        "Corpus.from_texts": Corpus.from_texts,
        "CountVectorizer": CountVectorizer(stop_words="english").fit_transform,
    }
    rounds = pd.DataFrame({own: timed(count, texts)[1] for own, count in counters.items()} for _ in range(5))
    show("Seconds to tokenise and count, median of five", [{"Corpus": name, **rounds.median()}])


if __name__ == "__main__":
    main()
