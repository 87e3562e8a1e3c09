"""The Triton kernels checked against float64, and timed beside Torch on the same GPU and numba on the CPU.

With --small and no GPU they run in Triton's interpreter, which checks this code and gives no useful time.
"""

import os
import sys

import numpy as np
import torch

from experiments import peers
from experiments.common import ALPHA, ETA, corpora, parser, show
from ppl_lda import LDA, Corpus, Engine, Gibbs, VariationalEM, fit
from ppl_lda.kernels import load_backend, reference
from ppl_lda.kernels.hard_counts import HardCounts
from ppl_lda.kernels.soft_counts import SoftCounts
from ppl_lda.kernels.tokens import Tokens

CHECKED_DOCUMENTS = 200
# Relative errors in norm. For the scan, the share of draws that differ: one rounding changes a document's later draws.
LIMITS = {"E-step gamma": 1e-3, "E-step counts": 1e-3, "log likelihoods": 1e-6, "CVB0 phi": 1e-3, "scan": 0.02}


def check(corpus: Corpus, k: int, device: str) -> dict:
    triton, pairs = load_backend("triton"), corpus[:CHECKED_DOCUMENTS].batch(device=device, distinct=True).pairs
    torch.manual_seed(0)
    alpha, eta = (
        torch.tensor(value, device=device).double().expand(shape)
        for value, shape in ((ALPHA, (pairs.n_documents, k)), (ETA, (k, pairs.n_words)))
    )
    gamma = (alpha + torch.rand_like(alpha)).float()
    log_topics = reference.expected_log(eta + 50 * torch.rand_like(eta) ** 8).float()

    def outputs(kernels: object, dtype: torch.dtype) -> list[torch.Tensor]:
        soft = SoftCounts.random(pairs, alpha.to(dtype), eta.to(dtype), dtype, np.random.default_rng(0))
        kernels.cvb0_sweep(soft)
        tokens = Tokens.of(pairs)
        torch.manual_seed(1)
        hard = HardCounts(tokens, torch.randint(k, (1, len(tokens)), device=device), alpha, eta.T)
        beta, uniforms = reference.draw_topics(hard, torch.float32), torch.rand(hard.z.shape, device=device)
        kernels.document_scan(hard, beta.to(dtype), uniforms.to(dtype))
        tables = kernels.e_step(pairs, log_topics.to(dtype), alpha.to(dtype), gamma.to(dtype), 10, 0)
        logs = reference.expected_log(gamma).to(dtype), log_topics.to(dtype)
        return [*tables, kernels.log_likelihoods(pairs, *logs), soft.phi, hard.z]

    errors = [
        (found - exact).norm() / exact.norm() if exact.is_floating_point() else (found != exact).double().mean()
        for found, exact in zip(outputs(triton, torch.float32), outputs(reference, torch.float64), strict=True)
    ]
    return {"K": k, **dict(zip(LIMITS, map(float, errors), strict=True))}


def seconds_a_pass(corpus: Corpus, k: int, engine: Engine, backend: str, device: str) -> float:
    """The mean after the first pass, which compiles. Each pass ends by reading its objective from the device."""
    how = {"backend": backend, "device": None if backend == "numba" else device}
    return fit(LDA(k, ALPHA, ETA), corpus, engine, **how).history["seconds"].diff().mean()


def em_row(corpus: Corpus, k: int, passes: int, device: str) -> dict:
    engine = VariationalEM(passes, tol=0, init="random")
    times = {name: seconds_a_pass(corpus, k, engine, name, device) for name in ("triton", "torch", "numba")}
    seconds, _ = next(peers.scikit_learn(corpus, k, passes, "batch", os.cpu_count()))
    times["scikit-learn"] = seconds / (passes + 1)  # it ends with one more E-step, for its bound
    ratios = {"Times Torch (target 3)": "torch", "Times scikit-learn (target 100)": "scikit-learn"}
    return {"K": k, **times, **{title: times[name] / times["triton"] for title, name in ratios.items()}}


def gibbs_row(corpus: Corpus, k: int, sweeps: int, device: str) -> dict:
    """Draws are averaged as by default. Torch takes a step for each token of the longest document, so it gets fewer."""
    runs = {
        "triton": ("triton", Gibbs(sweeps, scan="partial")),
        "torch": ("torch", Gibbs(max(sweeps // 20, 2), scan="partial")),
        "numba": ("numba", Gibbs(sweeps, scan="partial")),
        "numba, collapsed": ("numba", Gibbs(sweeps, scan="parallel")),
    }
    times = {name: seconds_a_pass(corpus, k, engine, backend, device) for name, (backend, engine) in runs.items()}
    speeds = {name: corpus.n_tokens / seconds / 1e6 for name, seconds in times.items()}
    return {"K": k, **speeds, "Target": {128: "1,000", 1024: "686"}.get(k, "")}


def main() -> None:
    options = parser(__doc__).parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cpu":
        if not options.small:
            sys.exit("Torch finds no GPU. To check the kernels in Triton's interpreter, pass --small.")
        os.environ["TRITON_INTERPRET"] = "1"
    where = torch.cuda.get_device_name() if device == "cuda" else "Triton's interpreter"
    em_k, gibbs_ks, passes, sweeps = (5, [5], 2, 2) if options.small else (100, [128, 1024], 5, 100)
    for name, corpus in corpora(options):
        corpus = corpus[:4] if options.small else corpus
        errors = [check(corpus, k, device) for k in sorted({em_k, *gibbs_ks})]
        show(f"Errors against float64, on {name} and {where}", errors)
        if wrong := [kernel for row in errors for kernel, limit in LIMITS.items() if not row[kernel] <= limit]:
            sys.exit(f"These are past their limits: {wrong}.")
        show(f"Seconds for an EM pass, on {name} and {where}", [em_row(corpus, em_k, passes, device)])
        rows = [gibbs_row(corpus, k, sweeps, device) for k in gibbs_ks]
        show(f"Gibbs, in million tokens a second, on {name} and {where}", rows)


if __name__ == "__main__":
    main()
