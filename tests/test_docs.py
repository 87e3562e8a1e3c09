import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = re.compile(r"```python\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLES.search(page.read_text())], ids=lambda p: p.name)
def test_a_page_s_examples_run_in_order(page, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("news.csv").write_text("\n".join(["text,body", *(f"{text},{text}" for text in texts)]), "utf-8")
    Path("docword.txt").write_text("1\n2\n2\n1 1 3\n1 2 1\n")
    Path("vocab.txt").write_text("cats\nmice\n")
    names = {}
    for example in EXAMPLES.findall(page.read_text()):
        exec(compile(example, page.name, "exec"), names)
    assert "__builtins__" in names and len(names) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", EXAMPLES.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
