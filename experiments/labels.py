"""Do default topics match known labels? The NMI of each document's top topic, through the command line."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import normalized_mutual_info_score

from experiments.common import parser, run_python, show

SMALL = pd.DataFrame({"label": ["pets", "money"] * 5, "text": ["cats chase dogs", "banks lend money"] * 5})


def top_topics(path: Path, k: int, seed: int, model: Path) -> np.ndarray:
    run_python("-m", "ppl_lda", "fit", path, "--text-column", "text", "-k", k, "--seed", seed, "--out", model)
    output, *_ = run_python("-m", "ppl_lda", "infer", model, path, "--text-column", "text", "--json")
    return np.argmax(json.loads(output)["doc_topic"], 1)


def main() -> None:
    arguments = parser(f"{__doc__} Each corpus is a CSV file with the columns label and text.")
    arguments.add_argument("--seeds", type=int, default=12)
    options = arguments.parse_args()
    rows = []
    with TemporaryDirectory() as folder:
        SMALL.to_csv(small := Path(folder, "small.csv"), index=False)
        for path in [small] if options.small else options.corpora:
            labels = pd.read_csv(path)["label"]
            scores = []
            for seed in range(1 if options.small else options.seeds):
                topics = top_topics(path, labels.nunique(), seed, Path(folder, "model.lda"))
                scores.append(normalized_mutual_info_score(labels, topics))
            spread = {"Lowest": min(scores), "Median": float(np.median(scores)), "Highest": max(scores)}
            rows.append({"Corpus": path.name, "K": labels.nunique(), "Seeds": len(scores), **spread})
    show("NMI of the top topic with the labels", rows)


if __name__ == "__main__":
    main()
