import re

import pytest

from tests import pages

PAGES = pages.under(pages.ROOT)


@pytest.mark.parametrize("page", [page for page in PAGES if pages.examples(page)], ids=lambda page: page.name)
def test_a_page_s_examples_run_in_order(page, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pages.run(pages.examples(page), page.name, texts)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", pages.EXAMPLES.sub("", page.read_text())):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
