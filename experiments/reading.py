"""Reading text: time and memory at ten times the documents, with stems and phrases too, and beside scikit-learn."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer

from experiments.common import parser, run_python, show, timed
from ppl_lda import Corpus

READ = """
import json, resource, sys, time
from ppl_lda import Corpus
Corpus.from_texts(["words 中文"])
before, began = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
Corpus.read(sys.argv[1], text_column="text", **json.loads(sys.argv[2]))
print(time.perf_counter() - began, before / (2**20 if sys.platform == "darwin" else 2**10))
"""


OPTIONS = {"default": {}, "stems and phrases": {"stem": True, "phrases": True}}


def cost(path: Path, options: dict) -> tuple[float, float]:
    """Seconds and added MB, in a process of its own."""
    output, _, peak = run_python("-c", READ, path, json.dumps(options))
    seconds, before = map(float, output.split())
    return seconds, peak - before


def median_costs(table: pd.DataFrame, n_rounds: int) -> dict[str, np.ndarray]:
    """The options take turns, so that a slow spell of the machine falls on both."""
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "texts.csv"), index=False)
        rounds = [[cost(path, options) for options in OPTIONS.values()] for _ in range(n_rounds)]
    return dict(zip(OPTIONS, np.median(rounds, axis=0), strict=True))


def costs(name: str, table: pd.DataFrame, n_rounds: int) -> list[dict]:
    once = median_costs(table, n_rounds)
    tenfold = median_costs(pd.concat([table] * 10), 1)
    return [
        {
            "Corpus": name,
            "Words": words,
            "Once": "{:.2f} / {:,.0f}".format(*once[words]),
            "Ten times": "{:.1f} / {:,.0f}".format(*tenfold[words]),
            "Times the default's seconds, once": once[words][0] / once["default"][0],
        }
        for words in OPTIONS
    ]


def main() -> None:
    options = parser(__doc__).parse_args()
    small = {"small": pd.DataFrame({"text": ["cats chase mice", "banks lend money"] * 5})}
    tables = small if options.small else {path.parent.name: pd.read_csv(path) for path in options.corpora}
    rows = [row for name, table in tables.items() for row in costs(name, table, 1 if options.small else 7)]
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
