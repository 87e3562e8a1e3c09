import os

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
