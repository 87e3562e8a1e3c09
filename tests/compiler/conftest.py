import pytest

from ppl_lda.compiler import choosing


@pytest.fixture
def always_compiled(monkeypatch):
    monkeypatch.setattr(choosing, "SMALLEST_COMPILED", 0)


@pytest.fixture
def small_tasks(monkeypatch):
    """Divide the work on a tiny corpus as on a large one."""
    monkeypatch.setattr("ppl_lda.kernels.threads._SMALLEST_TASK", 100)
    monkeypatch.setattr("ppl_lda.compiler.running.e_step._PAIRS_IN_A_RANGE", 10)
    monkeypatch.setattr("ppl_lda.compiler.running.collapsed._MERGE_COST", 0)
