import pytest

from tests.kernels.problems import KINDS, TOPICS, make_problem


@pytest.fixture(params=TOPICS, ids="K={}".format)
def n_topics(request):
    return request.param


@pytest.fixture(params=KINDS)
def problem(request, n_topics):
    return make_problem(n_topics, request.param)
