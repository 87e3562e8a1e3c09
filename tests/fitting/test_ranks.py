"""Fits shared by real processes on loopback."""

import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.special import softmax

import ppl_lda as p
from ppl_lda.runtime.ranks import Ranks, new_attempt
from ppl_lda.runtime.shard import Shard
from ppl_lda.updates.pooling.consensus import recurrence
from tests import oracles
from tests.fitting import ranked_fits
from tests.fitting.ranked_fits import CORPUS, EQUAL, RESUMED, TEST

ROOT = Path(__file__).parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
PATIENCE = 600

pytestmark = pytest.mark.xdist_group("ranks")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def torchrun(folder, *arguments):
    command = [*TORCHRUN, f"--master-port={free_port()}", *arguments]
    done = subprocess.run(command, cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done


def assert_close(found, expected, rtol):
    for name in ("topic_word", "doc_topic"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), rtol, rtol / 100)
    assert found.priors.keys() == expected.priors.keys()
    for site, prior in expected.priors.items():
        np.testing.assert_allclose(found.priors[site], prior, rtol, rtol / 100)
    np.testing.assert_allclose(found.history.iloc[:, -1], expected.history.iloc[:, -1], rtol / 100)
    assert found.run == expected.run


def assert_same(found, expected):
    for name in ("topic_word", "doc_topic", "params", "priors", "draws", "elbo", "run"):
        np.testing.assert_equal(getattr(found, name), getattr(expected, name))
    assert found.history.drop(columns="seconds").equals(expected.history.drop(columns="seconds"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One job makes all the fits, since starting it takes longer than most of them."""
    torchrun(folder := tmp_path_factory.mktemp("ranks"), "-m", ranked_fits.__name__)
    return folder


@pytest.fixture
def shared(folder):
    def result(name):
        first, second = (p.load(folder / f"{name}.{rank}") for rank in range(2))
        assert_same(first, second)
        return first

    return result


@pytest.mark.parametrize("case", EQUAL)
def test_em_and_svi_equal_one_process_within_rounding(shared, case):
    model, engine, how = EQUAL[case]
    assert_close(shared(case), p.fit(model, CORPUS, engine, **how), 1e-7 if how else 5e-3)


def test_the_ranks_sampler_starts_from_the_pool(shared):
    """One sweep from a random start would find no topic."""
    assert recurrence(ranked_fits.TOPICS, [shared("pooled-gibbs").topic_word]).all()


@pytest.mark.parametrize("case", ["default-svi", "ctm", "prodlda", "gibbs"])
def test_perplexity_is_within_two_percent(shared, case):
    model, engine = RESUMED[case]
    assert shared(case).perplexity(TEST) == pytest.approx(p.fit(model, CORPUS, engine).perplexity(TEST), rel=0.02)


@pytest.mark.parametrize("case", RESUMED)
def test_a_resumed_fit_equals_an_unbroken_one(shared, case):
    assert_same(shared(f"resumed-{case}"), shared(case))


@pytest.mark.parametrize("case", ["default-svi", "ctm", "gibbs"])
def test_one_process_resumes_from_their_checkpoint(folder, shared, case):
    (model, engine), passes = RESUMED[case], []
    result = p.fit(
        model, CORPUS, engine, checkpoint=folder / f"{case}.halfway", callback=lambda run: passes.append(run.passes)
    )
    assert passes[0] == engine.passes // 2 + 1
    assert result.perplexity(TEST) == pytest.approx(shared(case).perplexity(TEST), rel=0.02)


def test_the_sampler_matches_the_exact_posterior(shared):
    counts, alpha, eta = ranked_fits.ENUMERATED
    z, posterior = shared("enumerated").assignments[:, 0], softmax(oracles.enumerate_joint(counts, alpha, eta))
    assert oracles.frequency_p_value(oracles.state_numbers(z, 2), posterior) > oracles.FALSE_ALARM


def test_the_sampler_s_log_joint_and_priors_cover_all_documents(shared):
    result, counts = shared("gibbs"), CORPUS.counts.toarray()
    z = result.assignments[result.run["chain"], -1]
    log_joint = oracles.log_joint(counts, z, result.alpha, result.eta)
    assert result.draws["log_joint"][result.run["chain"], -1] == pytest.approx(log_joint, rel=1e-9)
    n_dk = oracles.tally(counts, z, result.n_topics)[0]
    np.testing.assert_allclose(ranked_fits.best_prior(n_dk), result.alpha, rtol=5e-3)


def test_a_sampler_s_priors_are_learned_as_in_one_process(folder):
    found = json.loads((folder / "learned.1").read_text())
    np.testing.assert_allclose(found, ranked_fits.learned_from_counts(distributed=False), 1e-8)


def test_the_ranks_end_with_the_same_buffers(shared):
    assert shared("buffers").params["norm$$$running_mean"].all()


def test_torchrun_restarts_a_job_whose_rank_was_killed(shared, tmp_path):
    passes = torchrun(tmp_path, "--max-restarts=1", "-m", ranked_fits.__name__, "die-once").stdout.split()
    assert passes == ["1", "2", "2", "3", "4"]
    assert_same(p.load(tmp_path / "m.0"), shared("resumable-em"))


@pytest.mark.long
def test_two_machines_restart_together_though_only_one_counts_a_failure(shared, tmp_path):
    options = f"--nnodes=2 --max-restarts=1 --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:{free_port()}"
    job = f"-m torch.distributed.run {options} --local-addr=127.0.0.1 -m {ranked_fits.__name__} die-once"
    how = {"cwd": tmp_path, "env": ENVIRONMENT, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    machines = [subprocess.Popen([sys.executable, *job.split()], **how) for _ in range(2)]
    try:
        outputs = [machine.communicate(timeout=PATIENCE) for machine in machines]
    finally:
        for machine in machines:
            machine.terminate()
            machine.wait()
    printed, errors = map("".join, zip(*outputs, strict=True))
    assert [machine.returncode for machine in machines] == [0, 0] and errors.count("failed (exitcode") == 1, errors
    assert printed.split() == ["1", "2", "2", "3", "4"]
    assert_same(p.load(tmp_path / "m.0"), shared("resumable-em"))


@pytest.mark.parametrize("earlier", [(), (0,), (1,), (0, 1), (1, 2), (0, 1, 2)])
def test_ranks_agree_on_a_new_attempt_whichever_reached_the_last_one(earlier):
    store = torch.distributed.HashStore()

    def start(ranks, seconds):
        store.set_timeout(timedelta(seconds=seconds))
        with ThreadPoolExecutor(3) as pool:
            return [pool.submit(new_attempt, store, rank, 3) for rank in ranks]

    whole = len(earlier) == 3
    assert all((rank.exception() is None) == whole for rank in start(earlier, PATIENCE if whole else 0.1))
    assert [rank.result() for rank in start([2, 1, 0], PATIENCE)] == [1 + (0 in earlier)] * 3


def test_what_cannot_be_shared_is_refused_by_name(folder):
    messages = json.loads((folder / "refusals.0").read_text())
    causes = [
        "CVB0 runs in one",
        "needs scan='partial'",
        "LDA's shape",
        "differ in the seed",
        "differ in the corpus",
        "not all see",
    ]
    assert len(messages) == len(causes) and all(map(str.__contains__, messages, causes))


@pytest.fixture
def job(tmp_path):
    """The arguments of a fit that takes some seconds."""
    CORPUS.write(tmp_path / "c.ldac")
    p.Corpus.read(tmp_path / "c.ldac", into=tmp_path / "corpus")
    return shlex.split("-m ppl_lda fit corpus -k 4 --method gibbs --passes 400 --checkpoint-seconds 0 --json")


def test_a_killed_rank_fails_the_job_and_a_restart_resumes(tmp_path, job):
    """The ranks are started by hand, as on two machines, so that no torchrun stops the survivor."""
    group = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port(), "LOCAL_RANK": "0"}
    checkpointed, how = (
        [*job, "--checkpoint", "c", "--out", "resumed.lda"],
        {"cwd": tmp_path, "stderr": subprocess.PIPE, "text": True},
    )
    ranks = [
        subprocess.Popen([sys.executable, *checkpointed], env=ENVIRONMENT | group | {"RANK": rank}, **how)
        for rank in "01"
    ]
    try:
        deadline = time.monotonic() + PATIENCE
        while ranked_fits.passes_in(tmp_path / "c") < 210 and ranks[0].poll() is None and time.monotonic() < deadline:
            time.sleep(0.01)
        ranks[1].send_signal(signal.SIGKILL)
        error = ranks[0].communicate(timeout=60)[1]
    finally:
        for rank in ranks:
            rank.kill()
            rank.wait()
    assert ranks[0].returncode == 1 and "lost another rank" in error and "Traceback" not in error
    assert 210 <= (passes := ranked_fits.passes_in(tmp_path / "c")) < 400 and not (tmp_path / "resumed.lda").exists()
    seconds = ranked_fits.saved(tmp_path / "c")["seconds"]

    printed = json.loads(torchrun(tmp_path, *checkpointed).stdout)
    torchrun(tmp_path, *job, "--out", "unbroken.lda")
    assert_same(resumed := p.load(tmp_path / "resumed.lda"), p.load(tmp_path / "unbroken.lda"))
    assert printed["topics"] == resumed.top_words() and resumed.history["seconds"][passes - 1] == seconds


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_shards_cover_the_documents_and_none_is_empty(size):
    corpus = p.Corpus.from_counts([[0] * 9, [1] * 9, [0] * 9, [1] + [0] * 8, [0] * 9])
    parts = [range(5)[Shard(corpus, Ranks(rank, size), "cpu").rows] for rank in range(size)]
    assert all(parts) and [row for part in parts for row in part] == list(range(5))


def test_more_ranks_than_documents_or_no_group_is_refused(tiny, monkeypatch):
    with pytest.raises(ValueError, match="5 ranks for 4 documents"):
        Shard(tiny, Ranks(0, 5), "cpu")
    monkeypatch.delenv("WORLD_SIZE", raising=False)
    with pytest.raises(ValueError, match="torchrun"):
        p.fit(p.LDA(2), tiny, distributed=True)


@pytest.mark.parametrize(
    ("cause", "is_lost"),
    [
        (RuntimeError("Connection closed by peer [127.0.0.1]:4321"), True),
        (RuntimeError("Timed out waiting 1800000ms for recv operation to complete"), True),
        (RuntimeError("Invalid scalar type"), False),
        (torch.OutOfMemoryError("CUDA out of memory"), False),
    ],
    ids=str,
)
def test_a_failed_collective_gives_its_cause(monkeypatch, cause, is_lost):
    def fail(tensor):
        raise cause

    monkeypatch.setattr(torch.distributed, "all_reduce", fail)
    with pytest.raises(ConnectionError if is_lost else type(cause)) as raised:
        Ranks(0, 2).total(1.0)
    assert str(cause) in str(raised.value) and ("lost another rank" in str(raised.value)) == is_lost
