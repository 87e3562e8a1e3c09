"""The README and the docs' pages, and running their Python examples."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
EXAMPLES = re.compile(r"```python\n(.*?)```", re.DOTALL)


def under(root):
    return [root / "README.md", *sorted(root.glob("docs/*.md"))]


def examples(page):
    return EXAMPLES.findall(page.read_text("utf-8"))


def run(examples, page_name, texts):
    """Run a page's examples in order, in the current folder, and return the names that they define."""
    Path("news.csv").write_text("\n".join(["text,body", *(f"{text},{text}" for text in texts)]), "utf-8")
    Path("docword.txt").write_text("1\n2\n2\n1 1 3\n1 2 1\n")
    Path("vocab.txt").write_text("cats\nmice\n")
    names = {}
    for example in examples:
        exec(compile(example, page_name, "exec"), names)
    return names.keys() - {"__builtins__"}
