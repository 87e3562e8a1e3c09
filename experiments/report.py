"""The report at K=150: its size, and the time from a click or a key to the next frame in Chromium."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Page, sync_playwright

from experiments.common import corpora, parser, show, timed
from ppl_lda import LDA, SVI, Result, fit

# A timer that is set in an animation frame runs once that frame has been drawn.
STOPWATCH = """(kind) => {
    window.answered = new Promise((resolve) => addEventListener(kind, (event) => {
        requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - event.timeStamp)));
    }, { once: true, capture: true }));
}"""


def milliseconds(page: Page, kind: str, act, *arguments) -> float:
    page.evaluate(STOPWATCH, kind)
    act(*arguments)
    return page.evaluate("window.answered")


def measure(page: Page, result: Result, path: Path) -> dict[str, float | str]:
    _, writing = timed(result.report, path)
    _, opening = timed(page.goto, path.as_uri())
    random = np.random.default_rng(0)
    topics = random.permutation(result.n_topics)[:30]
    clicks = [milliseconds(page, "click", page.click, f'#topics [data-topic="{k}"]') for k in topics]
    keys = []
    for word in random.choice(result.vocabulary, 5):
        page.fill("#search", "")
        keys += [milliseconds(page, "input", page.keyboard.type, letter) for letter in word]
    return {
        "MB": path.stat().st_size / 1e6,
        "Writing, s": writing,
        "Opening, s": opening,
        "Click, ms": f"{np.median(clicks):.0f} / {max(clicks):.0f}",
        "Key in the search, ms": f"{np.median(keys):.0f} / {max(keys):.0f}",
    }


def main() -> None:
    options = parser(__doc__).parse_args()
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or sys.exit("This needs Chromium.")
    model = LDA(5 if options.small else 150)
    rows = []
    with TemporaryDirectory() as folder, sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        for name, corpus in corpora(options):
            result = fit(model, corpus, SVI(4), starts=1)
            page = browser.new_page(viewport={"width": 1400, "height": 850})
            rows.append({"Corpus": name, **measure(page, result, Path(folder, "report.html"))})
    show(f"The report at K={model.n_topics}; times in ms are the median / the longest", rows)


if __name__ == "__main__":
    main()
