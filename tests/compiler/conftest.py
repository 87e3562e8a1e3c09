import pytest

from ppl_lda.compiler import choosing


@pytest.fixture
def always_compiled(monkeypatch):
    monkeypatch.setattr(choosing, "SMALLEST_COMPILED", 0)
