"""The names, arguments, flags and examples of release 0.1.0 still work."""

import pkgutil

import pytest

from tests import pages
from tests.released import cases
from tests.released.cases import released


def changed_pages():
    """The other pages still start with their released examples, which tests/test_docs.py runs."""
    today = {page.name: pages.examples(page) for page in pages.under(pages.ROOT)}
    return [name for name, then in released("examples").items() if today.get(name, [])[: len(then)] != then]


@pytest.mark.parametrize("name", [name for name in released("names") if "." not in name.partition(":")[2]])
def test_a_released_name_and_its_members_take_the_released_calls(name):
    members = {member: then for member, then in released("names").items() if f"{member}.".startswith(f"{name}.")}
    for member, then in members.items():
        found = pkgutil.resolve_name(member)
        if then is not None:
            now = cases.arguments(found)
            assert now["positions"][: len(then["positions"])] == then["positions"], member
            assert set(now["names"]) >= set(then["names"]), member
            assert set(now["required"]) <= set(then["required"]), member


@pytest.mark.parametrize("command", released("flags"))
def test_a_released_command_has_its_flags(command):
    assert set(cases.flags()[command]) >= set(released("flags")[command])


@pytest.mark.parametrize("page_name", changed_pages())
def test_a_released_page_s_examples_run_in_order(page_name, texts, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pages.run(released("examples")[page_name], page_name, texts)
