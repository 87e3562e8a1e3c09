"""Compiles every Triton kernel for an H100 without running it, which needs no GPU. Prints what it compiled."""

import sys
from types import SimpleNamespace

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import JITFunction, driver

from ppl_lda.kernels import gpu
from tests.kernels.problems import make_problem

launch = JITFunction.run


def compile_only(kernel, *arguments, warmup, **options):
    print(kernel.__name__, len(launch(kernel, *arguments, warmup=True, **options).asm["cubin"]))


if __name__ == "__main__":
    h100 = GPUTarget("cuda", 90, 32)
    driver.set_active(
        SimpleNamespace(get_current_device=lambda: 0, get_current_stream=lambda _: 0, get_current_target=lambda: h100)
    )
    JITFunction.run = compile_only
    for n_topics in map(int, sys.argv[1:]):
        problem = make_problem(n_topics)
        problem.e_step(gpu, torch.float32, 1, 0, plug_in=n_topics == 1)
        gpu.log_likelihoods(problem.pairs, problem.log_mixes, problem.log_topics)
        gpu.cvb0_sweep(problem.soft_counts(torch.float32))
        state = problem.hard_counts(chains=1)
        gpu.document_scan(state, torch.rand(state.n_wk.shape), torch.rand(state.z.shape))
