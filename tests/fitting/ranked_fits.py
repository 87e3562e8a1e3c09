"""The fits that `test_ranks` runs under torchrun. Each rank saves its results as <name>.<rank>."""

import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pyro
import torch

import ppl_lda as p
from ppl_lda.engines import Problem
from ppl_lda.fitting.checkpoint import ARCHIVE
from ppl_lda.updates.fixed_point import fixed_point, learn_from_counts
from ppl_lda.updates.occupancy import Occupancy
from tests import oracles

# The ranks' documents differ in length and in their topics, so a count that is left out shows.
TOPICS, LENGTHS = np.kron(np.eye(4), np.ones(6)) * 0.15 + 0.1 / 24, [60] * 40 + [0] + [25] * 79
COUNTS = np.vstack(
    [
        oracles.planted_corpus(TOPICS, own, alpha)
        for own, alpha in ((LENGTHS[:60], [0.6, 0.3, 0.1, 0.1]), (LENGTHS[60:], 0.3))
    ]
)
METADATA = {"author": ["a", "b; c", "c"] * 40, "label": ["x"] * 70 + ["y; z"] * 50, "x": np.linspace(0, 1, 120)}
CORPUS = p.Corpus.from_counts(COUNTS, metadata=METADATA)
TEST = p.Corpus.from_counts(oracles.planted_corpus(TOPICS, [40] * 120, 0.3, seed=1), metadata=METADATA)


class Normalised(p.ProdLDA):
    """Its module has buffers, which each rank fills from its own documents."""

    def __init__(self):
        super().__init__(4, hidden=8)
        self.norm = torch.nn.BatchNorm1d(24)

    def guide(self, batch):
        pyro.module("norm", self.norm)
        loc = self.norm(batch.dense_counts())[:, :4]
        with batch.documents():
            pyro.sample("x", pyro.distributions.Normal(loc, 1.0).to_event(1))


LEARNED, DOUBLE = {"learn_alpha": True, "learn_eta": True}, {"dtype": torch.float64}
EQUAL = {
    "em": (p.LDA(4, **LEARNED), p.VariationalEM(6, tol=0), {}),
    "random-em": (p.LDA(4, **LEARNED), p.VariationalEM(6, tol=0, init="random"), DOUBLE),
    "point-em": (p.LDA(4, **LEARNED), p.VariationalEM(4, tol=0, init="random", smoothed=False), DOUBLE),
    "dmr-em": (p.DMR(4, "x", **LEARNED), p.VariationalEM(3, tol=0, init="random"), DOUBLE),
    "labeled-em": (p.LabeledLDA(), p.VariationalEM(3, tol=0, init="random"), DOUBLE),
    "author-topic-em": (p.AuthorTopic(4, **LEARNED), p.VariationalEM(3, tol=0, init="random"), DOUBLE),
    "dynamic-em": (p.DynamicTopics(4, "x", 3), p.VariationalEM(2, tol=0), {}),
    "stm-em": (p.STM(4, "x"), p.VariationalEM(2, tol=0), {}),
    "pooled-em": (p.LDA(4, **LEARNED), p.VariationalEM(2, tol=0), DOUBLE | {"starts": 2}),
    "svi": (p.LDA(4, **LEARNED), p.SVI(3, 32, 0, "random"), DOUBLE),
    "svi-with-an-idle-rank": (p.MixtureOfUnigrams(4), p.SVI(1, 2, 0, "random"), DOUBLE),
}
RESUMED = {
    "default-svi": (p.LDA(4, **LEARNED), p.SVI(6, 32, tol=0)),
    "resumable-em": (p.LDA(4, **LEARNED), p.VariationalEM(4, tol=0)),
    "ctm": (p.CTM(4), p.SVI(4, 60, tol=0)),
    "prodlda": (p.ProdLDA(4, hidden=8), p.SVI(30, tol=0)),
    "gibbs": (p.LDA(4, **LEARNED), p.Gibbs(200, 80, chains=2, keep_assignments=True)),
    "dmr-gibbs": (p.DMR(4, "x"), p.Gibbs(200)),
}
ENUMERATED = np.array([[2, 1, 0], [0, 1, 1]]), np.array([0.4, 1.5]), np.array([0.3, 0.6, 1.0])


def best_prior(counts):
    return fixed_point(torch.ones(counts.shape[1]).double(), torch.tensor(counts))


def learned_from_counts(distributed):
    """DMR's parameters after one update from fixed counts, by the fixed point and by search."""
    problem = Problem(p.DMR(4, "x", learn_eta=True), CORPUS, distributed=distributed)
    counts = oracles.tally(COUNTS, oracles.tokens_of(COUNTS)[1] // 6, 4)
    own = {"theta": torch.tensor(counts[0][problem.shard.rows]), "beta": torch.tensor(counts[1])}
    with problem.isolated():
        params = problem.start()
        learn_from_counts(problem, params, problem.batch(problem.shard.rows), own, Occupancy(dict), problem.ranks)
    return [x for name in ("alpha", "eta", "coefficients") for x in params[name].flatten().tolist()]


def saved(checkpoint):
    return ARCHIVE.read(checkpoint)[1]["content"]["dict"]


def passes_in(checkpoint):
    return len(saved(checkpoint)["rows"]) if checkpoint.exists() else 0


def main(rank):
    def fit(name, model, engine, corpus=CORPUS, **how):
        p.fit(model, corpus, engine, distributed=True, **how).save(f"{name}.{rank}")

    for name, (model, engine, how) in EQUAL.items():
        fit(name, model, engine, **how)
    for name, (model, engine) in RESUMED.items():

        def stop_halfway(run):
            if rank == 1 and run.passes == run.engine.passes // 2:
                run.stop()

        fit(name, model, engine)
        fit("stopped", model, engine, checkpoint=f"{name}.checkpoint", callback=stop_halfway)
        if rank == 0:
            shutil.copy(f"{name}.checkpoint", f"{name}.halfway")
        fit(f"resumed-{name}", model, engine, checkpoint=f"{name}.checkpoint")
    fit("pooled-gibbs", p.LDA(4, 0.3, 0.1), p.Gibbs(1), starts=2)
    fit("buffers", Normalised(), p.SVI(2))
    sampler = p.Gibbs(60, 59, chains=10_000, keep_assignments=True)
    fit("enumerated", p.LDA(2, *ENUMERATED[1:]), sampler, p.Corpus.from_counts(ENUMERATED[0]))

    Path(f"learned.{rank}").write_text(json.dumps(learned_from_counts(distributed=True)))

    refusals = []
    for model, engine, how in [
        (p.LDA(2), p.CVB0(), {}),
        (p.LDA(2), p.Gibbs(scan="parallel"), {}),
        (p.AuthorTopic(2), p.Gibbs(), {}),
        (p.LDA(2), None, {"seed": rank}),
        (p.LDA(2), None, {"corpus": CORPUS[rank:]}),
        (*RESUMED["ctm"], {"checkpoint": "absent" if rank else "ctm.halfway"}),
    ]:
        try:
            fit("refused", model, engine, **how)
        except ValueError as error:
            refusals.append(str(error))
    Path(f"refusals.{rank}").write_text(json.dumps(refusals))


def die_once(rank):
    """Rank 1 dies in the second pass. Rank 0 is too busy to notice, so its torchrun must stop it."""
    is_first_attempt = not Path("c").exists()

    def kill(run):
        if rank == 0:
            print(run.passes, flush=True)
        if is_first_attempt and run.passes == 2:
            torch.distributed.barrier()
            if rank == 1:
                os.kill(os.getpid(), signal.SIGKILL)
            signal.pause()

    model, engine = RESUMED["resumable-em"]
    p.fit(model, CORPUS, engine, callback=kill, checkpoint="c", checkpoint_seconds=0, distributed=True).save(
        f"m.{rank}"
    )


if __name__ == "__main__":
    (die_once if sys.argv[1:] == ["die-once"] else main)(int(os.environ["RANK"]))
