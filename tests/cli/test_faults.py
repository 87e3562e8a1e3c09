"""Real processes, signals and limits."""

import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from ppl_lda import LDA, SVI, Corpus, Gibbs, fit, load

# Far above the second that it takes, so that a busy machine does not fail the test.
PROMPTLY = 10
ENDLESS = """
import sys, time
from ppl_lda import *
from ppl_lda.updates import collapsed, start
from ppl_lda.engines import svi

def announce(function):
    def announced(*arguments):
        answer = function(*arguments)
        announced.calls += 1
        if announced.calls == 30:
            print("ready", flush=True)
            while True:
                time.sleep(0.01)
        return answer
    announced.calls = 0
    return announced

if sys.argv[1] == "start":
    collapsed.Collapsed.sweep = announce(collapsed.Collapsed.sweep)
else:
    svi.maximise_priors = announce(svi.maximise_priors)
try:
    fit(LDA(4, 0.3, 0.1), Corpus.read("a.ldac"), SVI(10**6, tol=0), checkpoint="c", checkpoint_seconds=0)
except Interrupted as stop:
    stop.result.save("m.lda")
"""


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    LDA(4, 0.3, 0.1).simulate(60, 40, 30).corpus.write("a.ldac")
    return Corpus.read("a.ldac")


def python(*arguments, **options):
    def listen():
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "preexec_fn": listen}
    return subprocess.Popen([sys.executable, *arguments], **pipes | options)


def wait_for_rewrites(process, name, count):
    seen = set()
    while len(seen) < count:
        assert process.poll() is None, process.communicate()
        if os.path.exists(name):
            seen.add(os.stat(name).st_mtime_ns)
        time.sleep(0.002)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_resumes_to_the_same_result(corpus, number):
    command = [
        "-m",
        "ppl_lda",
        "fit",
        "a.ldac",
        "-k",
        "4",
        "--method",
        "gibbs",
        "--passes",
        "1500",
        "--out",
        "m.lda",
        "--checkpoint",
        "c",
    ]
    process = python(*command, "--checkpoint-seconds", "0")
    wait_for_rewrites(process, "c", 5)
    process.send_signal(number)
    _, errors = process.communicate(timeout=PROMPTLY)
    if number == signal.SIGINT:
        assert process.returncode == 130 and "Traceback" not in errors and 0 < len(load("m.lda").history) < 1500
    assert python(*command).wait() == 0
    np.testing.assert_array_equal(load("m.lda").topic_word, fit(LDA(4), corpus, Gibbs(1500)).topic_word)


@pytest.mark.parametrize("phase", ["start", "pass"])
def test_ctrl_c_cuts_off_a_long_step_and_keeps_what_was_learned(corpus, phase):
    process = python("-c", ENDLESS, phase)
    assert process.stdout.readline() == "ready\n", process.communicate()
    process.send_signal(signal.SIGINT)
    assert process.wait(PROMPTLY) == 0, process.communicate()
    finished = fit(LDA(4, 0.3, 0.1), corpus, SVI(31, tol=0), checkpoint="c")
    assert load("m.lda").perplexity(corpus) == pytest.approx(finished.perplexity(corpus), rel=0.05)
    assert len(load("m.lda").history) == (29 if phase == "pass" else 0)


def test_a_kill_during_a_save_leaves_the_earlier_file_whole(corpus):
    fit(LDA(2), corpus).save("m.lda")
    code = """
import os, ppl_lda
(result := ppl_lda.load("m.lda")).elbo = 1
os.fsync = lambda _: os.kill(os.getpid(), 9)
result.save("m.lda")
"""
    assert python("-c", code).wait() == -signal.SIGKILL and load("m.lda").elbo < 0


def test_a_full_disk_leaves_the_earlier_file_whole(corpus):
    fit(LDA(2), corpus).save("m.lda")
    size = os.path.getsize("m.lda") + 1000
    process = python(
        *["-B", "-m", "ppl_lda", "fit", "a.ldac", "-k", "30", "--out", "m.lda"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
    )
    _, errors = process.communicate()
    assert process.returncode == 1 and "too large: 'm.lda'" in errors and "Traceback" not in errors
    assert load("m.lda").n_topics == 2 and sorted(os.listdir()) == ["a.ldac", "m.lda"]


def test_an_output_that_is_no_plain_file_is_refused_before_any_work(cli):
    os.mkfifo("pipe")
    status, _, errors = cli("fit texts.txt -k 2 --out pipe")
    assert status == 1 and "not a plain file" in errors and "documents" not in errors


def test_kernels_compile_where_no_cache_can_be_written():
    from ppl_lda.kernels.compiled.jit import kernel

    exec("def twice(x): return 2 * x", names := {})  # numba finds no folder for a function that has no file
    assert kernel(names["twice"])(4) == 8
