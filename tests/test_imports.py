"""Start-up is mostly imports. Each test runs a new process, and looks at the modules that it ended with."""

import json
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

from ppl_lda import HDP, LDA, SVI, Corpus, fit, load

TESTS = Path(__file__).parent
MODELS = [*sorted(TESTS.glob("posterior/version-*.lda")), *sorted(TESTS.glob("released/*/*.lda"))]
FOR_FITTING = {"torch", "pyro", "numba"}


def run(code, *arguments):
    """The lines that the code printed, and the modules that it imported."""
    program = f"import sys\n{dedent(code)}\nprint(*sys.modules)"
    command = [sys.executable, "-X", "utf8", "-c", program, *map(str, arguments)]
    output = subprocess.check_output(command, cwd=TESTS.parent, encoding="utf-8", timeout=200)
    *lines, modules = output.splitlines()
    return lines, set(modules.split())


def test_help_imports_no_numerical_library():
    code = """
        from ppl_lda.cli import app
        from typer.main import get_command

        group = get_command(app)
        for words in [[], *([name] for name in group.commands)]:
            group([*words, "--help"], standalone_mode=False)
    """
    lines, modules = run(code)
    assert sum("Usage:" in line for line in lines) > 10
    assert not modules & {*FOR_FITTING, "numpy", "pandas", "scipy"}


def test_the_topics_command_imports_no_torch(tiny, tmp_path):
    fit(HDP(3), tiny, SVI(1, init="random"), backend="torch").save(tmp_path / "hdp.lda")
    models = [*MODELS, tmp_path / "hdp.lda"]
    code = """
        from ppl_lda.cli import app

        folder, *models = sys.argv[1:]
        for model in models:
            app(["topics", model, "--json"], standalone_mode=False)
        for model in models:
            app(["topics", model, "--csv", f"{folder}/a.csv", "--mixes", f"{folder}/b.csv"], standalone_mode=False)
    """
    lines, modules = run(code, tmp_path, *models)
    assert not modules & FOR_FITTING
    printed = {model.name: json.loads(line) for model, line in zip(models, lines, strict=False)}
    assert [printed[model.name]["topics"] for model in models] == [load(model).top_words() for model in models]
    effects = load(TESTS / "released/0.1.0/dmr.lda").effects().reset_index()
    assert printed["dmr.lda"]["effects"] == json.loads(effects.to_json(orient="records"))


def test_a_saved_model_s_tables_import_no_torch(tmp_path):
    code = """
        from ppl_lda import align_topics, load, write_csv
        from ppl_lda.posterior import archive

        folder, *models = sys.argv[1:]
        for archive._MOST_COPIED_BYTES in (archive._MOST_COPIED_BYTES, 0):  # a large file is read in another way
            for model in models:
                result = load(model)
                result.top_documents(0), result.mixes_table(), result.reliability, result._repr_html_()
                hasattr(result, "_ipython_display_")
                print(len(result.topics_table(2)) // result.n_topics)
        result = load("tests/posterior/version-3.lda")
        result.top_words(by="frex"), result.intervals(), result.coherence(["cat dog"]), align_topics(result, result)
        result.merged([[0, 1]]).named({0: "a"}).share_correlations(), result.coherence(["cat dog"], "c_v")
        result.report(f"{folder}/page.html")
        result.save(f"{folder}/again.lda")
        write_csv(result.topics_table(), f"{folder}/topics.xlsx")
    """
    lines, modules = run(code, tmp_path, *MODELS)
    assert lines == ["2"] * 2 * len(MODELS)
    assert not modules & FOR_FITTING


def test_a_small_fit_imports_only_what_it_runs(texts, tmp_path):
    path = tmp_path / "texts.txt"
    path.write_text("\n".join(texts), encoding="utf-8")
    code = """
        from ppl_lda.cli import app

        app(["fit", sys.argv[1], "-k", "3", "--json"], standalone_mode=False)
    """
    expected = fit(LDA(3), Corpus.read(path))  # which leaves the kernels in the cache
    [line], modules = run(code, path)
    assert json.loads(line)["topics"] == expected.top_words()
    assert modules >= FOR_FITTING
    slow = {"scipy.linalg", "scipy.optimize", "scipy.stats", "numba.np.arraymath", "torch._dynamo", "sympy"}
    assert not modules & slow


def test_a_command_runs_with_the_garbage_collector_on():
    code = """
        import gc
        from ppl_lda.cli.starting import after_importing

        after_importing("wave", lambda: print(gc.isenabled(), gc.get_freeze_count() > 0))()
    """
    lines, modules = run(code)
    assert lines == ["True True"]
    assert "wave" in modules
