import pytest
import torch

from ppl_lda.kernels import choose_backend, compiled, load_backend, reference

CPU, GPU = torch.device("cpu"), torch.device("cuda")


@pytest.mark.parametrize(
    ("device", "dtype", "backend"),
    [(CPU, torch.float32, compiled), (CPU, torch.float64, reference), (GPU, torch.float32, reference)],
)
def test_auto_is_numba_wherever_it_serves(device, dtype, backend):
    assert load_backend(choose_backend("auto", device, dtype)) is backend


@pytest.mark.parametrize(("backend", "cause"), [("numba", "float32 on the CPU"), ("jax", "not available")])
def test_a_backend_that_cannot_serve_is_refused(backend, cause):
    with pytest.raises(ValueError, match=cause):
        choose_backend(backend, CPU, torch.float64)


def test_the_backends_export_the_same_functions():
    assert compiled.__all__ == reference.__all__
