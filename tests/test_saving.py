"""A finished fit is never lost, a file keeps its mode, and a failed write leaves nothing."""

import errno
import os
import re
import shutil
import signal
import stat
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ppl_lda as p
from ppl_lda.cli import main

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's signals, modes and /proc")

WRITERS = {
    "m.lda": lambda result, path: result.save(path),
    "t.csv": lambda result, path: p.write_csv(result.topics_table(), path),
    "t.xlsx": lambda result, path: p.write_csv(result.topics_table(), path),
    "r.html": lambda result, path: result.report(path),
    "f.svg": lambda result, path: p.plots.save(p.plots.training(result), path),
    "c.ldac": lambda result, path: result.corpus.write(path),
    "c.checkpoint": lambda result, path: p.fit(p.LDA(2), result.corpus, p.SVI(1), checkpoint=path),
    "c.corpus": lambda result, path: p.Corpus.read("../texts.txt", into=path),
}


@pytest.fixture(scope="module")
def result(tiny):
    return p.fit(p.LDA(2), p.Corpus.from_counts(tiny.counts), p.SVI(2))


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch, texts):
    """Work in an empty folder below texts.txt, with a temporary folder beside it, and the usual signals and umask."""
    (tmp_path / "texts.txt").write_text("\n".join(texts), "utf-8")
    (tmp_path / "temporary").mkdir()
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    umask = os.umask(0o022)
    on_interrupt = signal.signal(signal.SIGINT, signal.default_int_handler)
    on_terminate = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    yield
    os.umask(umask)
    assert signal.signal(signal.SIGINT, on_interrupt) is signal.default_int_handler
    assert signal.signal(signal.SIGTERM, on_terminate) is signal.SIG_DFL


@pytest.fixture
def during_writes(monkeypatch):
    """Have an action happen when a file is written but not yet in its place."""
    return lambda action: monkeypatch.setattr(os, "fsync", lambda descriptor: action())


@pytest.fixture
def fit_command(monkeypatch):
    def run(out="m.lda"):
        """The exit status, or the message."""
        monkeypatch.setattr(sys, "argv", ["ppl-lda", "fit", "../texts.txt", "-k", "2", "--passes", "2", "--out", out])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code

    monkeypatch.setattr("warnings.showwarning", print)  # so that the command's own is undone
    return run


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def mode(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def test_ctrl_c_waits_for_a_save_however_often_it_is_pressed(result, during_writes):
    during_writes(lambda: [ctrl_c(), ctrl_c()])
    with pytest.raises(KeyboardInterrupt):
        result.save("m.lda")
    np.testing.assert_array_equal(p.load("m.lda").topic_word, result.topic_word)


def test_sigterm_reaches_its_handler_only_after_a_save(result, during_writes):
    seen = []
    signal.signal(signal.SIGTERM, lambda *_: seen.append(os.listdir()))
    during_writes(lambda: signal.raise_signal(signal.SIGTERM))
    result.save("m.lda")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    assert seen == [["m.lda"]]


def test_ctrl_c_waits_for_a_checkpoint(tiny, monkeypatch):
    def press_in_the_next_write(run):
        if run.passes == 3:
            patch.setattr(os, "fsync", lambda descriptor: ctrl_c())

    call = p.LDA(2), tiny, p.SVI(5, tol=0)
    with monkeypatch.context() as patch, pytest.raises(p.Interrupted):
        p.fit(*call, checkpoint="c", checkpoint_seconds=0, callback=press_in_the_next_write)
    passes = []
    p.fit(*call, checkpoint="c", callback=lambda run: passes.append(run.passes))
    assert passes == [4, 5]


def test_a_thread_can_save(result):
    with ThreadPoolExecutor() as pool:
        pool.submit(result.save, "m.lda").result()
    assert p.load("m.lda").n_topics == 2


@pytest.mark.parametrize("when", ["as the fit returns", "during the save"])
def test_ctrl_c_after_the_last_pass_lets_the_command_save(fit_command, during_writes, monkeypatch, capsys, when):
    def fit_and_press(*arguments, fit=p.fit, **options):
        result = fit(*arguments, **options)
        ctrl_c()
        return result

    if when == "as the fit returns":
        monkeypatch.setattr(p, "fit", fit_and_press)
    else:
        during_writes(ctrl_c)
    assert fit_command() == 130
    assert "Saved m.lda" in capsys.readouterr().err and len(p.load("m.lda").history) == 2


def test_a_fit_whose_folder_has_gone_is_saved_elsewhere(fit_command, monkeypatch):
    def fit_and_remove(*arguments, fit=p.fit, **options):
        shutil.rmtree("models")
        return fit(*arguments, **options)

    os.mkdir("models")
    monkeypatch.setattr(p, "fit", fit_and_remove)
    message = fit_command("models/m.lda")
    spare = re.search("saved to (.*) instead", message)[1]
    assert "no folder models" in message and mode(spare) == 0o600
    assert len(p.load(shutil.move(spare, "m.lda")).history) == 2


def test_a_fit_that_no_disk_takes_is_said_to_be_unsaved_even_after_ctrl_c(fit_command, during_writes):
    during_writes(lambda: [ctrl_c(), full_disk()])
    message = fit_command()
    assert "No space left" in message and "NOT saved" in message
    assert not os.listdir() and not list(Path("../temporary").glob("*.lda"))


@pytest.mark.parametrize("kept", [0o600, 0o660], ids=oct)
@pytest.mark.parametrize("name", WRITERS)
def test_what_is_replaced_keeps_its_mode_and_is_never_more_open(result, during_writes, name, kept):
    WRITERS[name](result, name)
    is_folder = Path(name).is_dir()
    assert mode(name) == (0o755 if is_folder else 0o644)
    modes = dict.fromkeys(Path(name).glob("*"), kept) | {Path(name): kept | 0o100 * is_folder}
    for path, own in modes.items():
        path.chmod(own)

    unfinished = []
    during_writes(lambda: unfinished.extend(mode(path) for path in Path().glob(".*")))
    WRITERS[name](result, name)
    assert {path: mode(path) for path in Path().rglob("*")} == modes
    assert unfinished and not any(own & ~modes[Path(name)] for own in unfinished)


def test_a_link_s_target_is_replaced_and_keeps_its_mode(result):
    Path("target.lda").touch(0o600)
    Path("m.lda").symlink_to("target.lda")
    result.save("m.lda")
    assert Path("m.lda").is_symlink() and mode("target.lda") == 0o600 and p.load("target.lda").n_topics == 2


def test_a_group_s_rights_never_pass_to_another_group(result, monkeypatch):
    def refuse(*arguments):
        raise PermissionError

    if os.geteuid():
        pytest.skip("only root can give a file to any group")
    Path("m.lda").touch(0o640)
    os.chown("m.lda", 1234, 5678)
    result.save("m.lda")
    assert (os.stat("m.lda").st_uid, os.stat("m.lda").st_gid, mode("m.lda")) == (1234, 5678, 0o640)
    monkeypatch.setattr(os, "chown", refuse)
    result.save("m.lda")
    assert mode("m.lda") == 0o600


@pytest.mark.parametrize("name", WRITERS)
def test_a_failed_write_leaves_what_was_there_and_nothing_else(result, during_writes, name):
    WRITERS[name](result, name)
    before = contents()
    during_writes(full_disk)
    with pytest.raises(OSError, match=name):
        WRITERS[name](result, name)
    assert contents() == before


@pytest.mark.parametrize("name", ["t.csv", "c.corpus"])
@pytest.mark.parametrize(("number", "raised"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)])
def test_a_stopped_write_leaves_nothing(result, during_writes, name, number, raised):
    during_writes(lambda: signal.raise_signal(number))
    with pytest.raises(raised):
        WRITERS[name](result, name)
    assert not contents()


def test_a_folder_that_cannot_be_moved_into_place_leaves_the_earlier_one(monkeypatch):
    p.Corpus.read("../texts.txt", into="c")
    before = contents()
    refusals = [PermissionError(errno.EACCES, "Access is denied")]

    def rename(source, target, rename=os.rename):
        if Path(target).name == "c" and refusals:
            raise refusals.pop()
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename)
    with pytest.raises(PermissionError):
        p.Corpus.read("../texts.txt", into="c", stopwords=["cat"])
    assert contents() == before


@pytest.fixture
def large(result):
    """A result of 70 MB, which `load` maps, saved as m.lda."""
    n_documents = 2_200_000
    mixes = np.random.default_rng(0).random((n_documents, 2))
    large = replace(result, doc_topic=mixes, doc_lengths=np.ones(n_documents, int), ids=pd.RangeIndex(n_documents))
    large.save("m.lda")
    return large


def test_a_mapped_model_is_saved_over_itself_where_a_mapped_file_cannot_be_replaced(result, large, monkeypatch):
    def replace_as_windows(source, target, replace=os.replace):
        if str(target) in Path("/proc/self/maps").read_text():
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_as_windows)
    loaded = p.load("m.lda")
    assert tempfile.gettempdir() in Path("/proc/self/maps").read_text()
    loaded.save("m.lda")
    assert np.array_equal(p.load("m.lda").doc_topic, large.doc_topic)
    result.save("m.lda")
    assert np.array_equal(loaded.doc_topic, large.doc_topic)


def test_a_large_model_opens_once_tmpdir_is_set_as_advised(large, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "nowhere")
    with pytest.raises(OSError, match="Set TMPDIR"):
        p.load("m.lda")
    monkeypatch.setattr(tempfile, "tempdir", None)
    monkeypatch.setenv("TMPDIR", os.getcwd())
    assert np.array_equal(p.load("m.lda").doc_topic, large.doc_topic)
