import os
from collections import defaultdict

import numpy as np
import pyro
import pytest
import torch
from hypothesis import settings

from ppl_lda import Corpus
from tests import oracles

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

THEMES = {
    "pets": "cat dog kitten puppy leash collar vet paw",
    "money": "bank loan interest credit cash debt market price",
    "足球": "足球 比赛 球队 教练 球员 联赛 冠军 进球",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test with `quick_cases(n)`, n cases spread over the list are quick, and the rest are long."""
    cases = defaultdict(list)
    for item in items:
        if item.get_closest_marker("quick_cases"):
            cases[item.function].append(item)
    for own in cases.values():
        [n_quick] = own[0].get_closest_marker("quick_cases").args
        quick = np.linspace(0, len(own) - 1, n_quick).round()
        for at, item in enumerate(own):
            if at not in quick:
                item.add_marker("long")


@pytest.fixture(autouse=True)
def empty_param_store():
    pyro.clear_param_store()


@pytest.fixture(scope="session")
def tiny():
    return Corpus.from_counts(oracles.TINY, vocabulary=list("abcde"))


@pytest.fixture(scope="session")
def bars():
    return Corpus.from_counts(oracles.planted_corpus(oracles.bars(), [100] * 500, 1.0))


@pytest.fixture(scope="session")
def texts():
    """Thirty documents that take the three themes in turn."""
    random = np.random.default_rng(0)
    return [" ".join(random.choice(words.split(), 20)) for _ in range(10) for words in THEMES.values()]
