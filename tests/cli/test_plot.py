from pathlib import Path

import pandas as pd
import pytest

from ppl_lda import LDA, SVI, Corpus, fit, load, plots

READ = "m.lda t.csv --text-column body"
SIGNATURES = {"pdf": b"%PDF", "svg": b"<?xml", "png": b"\x89PNG"}


@pytest.fixture
def corpus(cli, texts):
    english = [text for text in texts if text.isascii()]
    pd.DataFrame({"body": english, "year": range(20), "side": [*"abc" * 6, "a", "b"]}).to_csv("t.csv", index=False)
    corpus = Corpus.read("t.csv", text_column="body")
    fit(LDA(3), corpus, SVI(3, init="random"), backend="torch").named({1: "Pets"}).save("m.lda")
    return corpus


@pytest.mark.quick_cases(3)
@pytest.mark.parametrize(
    ("command", "draw"),
    [
        ("shares m.lda -n 2 --largest 2 --by frex", lambda r, c: plots.shares(r, 2, largest=2, by="frex")),
        ("topics m.lda --topic Pets --width 3", lambda r, c: plots.topics(r, chosen=1, width=3)),
        (
            f"effects {READ} --formula side+year --term year --level 0.5",
            lambda r, c: plots.effects(r, "side+year", "year", level=0.5, corpus=c),
        ),
        (
            f"prevalence {READ} --column year --by side --group b --topic Pets --topic 0 --overlay",
            lambda r, c: plots.prevalence(r, "year", [1, 0], by="side", groups="b", overlay=True, corpus=c),
        ),
        ("topic-contrast m.lda --topic Pets --topic 2 -n 3", lambda r, c: plots.topic_contrast(r, 1, 2, 3)),
        ("correlations m.lda --width 5", lambda r, c: plots.correlations(r, width=5)),
        ("training m.lda", lambda r, c: plots.training(r)),
        (
            f"group-contrast {READ} --topic Pets --column side --group c",
            lambda r, c: plots.group_contrast(r, 1, "side", "c", corpus=c),
        ),
    ],
)
def test_a_command_draws_what_its_function_does(cli, corpus, command, draw):
    status, _, errors = cli(f"plot {command} --out a.png --dpi 40")
    assert status == 0, errors
    plots.save(draw(load("m.lda"), corpus), "b.png", 40)
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_the_extension_gives_the_format(cli, corpus):
    for extension, signature in SIGNATURES.items():
        assert cli(f"plot shares m.lda --out a.{extension}")[0] == 0
        assert Path(f"a.{extension}").read_bytes().startswith(signature)


@pytest.mark.long
def test_the_choice_of_k_is_drawn_at_once_or_from_its_json(cli):
    status, printed, errors = cli("select-k texts.txt --grid 2,3 --seeds 2 --starts 1 --plot a.png --json")
    assert status == 0, errors
    Path("k.json").write_text(printed, "utf-8")
    assert cli("plot choice-of-k k.json --out b.png")[0] == 0
    assert Path("a.png").read_bytes() == Path("b.png").read_bytes()


def test_a_mistake_is_named_before_the_documents_are_read(cli, corpus):
    for command, message in {
        "plot effects m.lda absent.csv --formula side --out a.docx": "The extension of a.docx",
        "plot prevalence m.lda absent.csv --column year --topic 7 --out a.pdf": "no topic 7",
        "plot group-contrast m.lda absent.csv --topic Cars --out a.pdf": "no topic named 'Cars'",
        "plot topic-contrast m.lda --topic 0 --out a.pdf": "Give --topic twice",
        "plot shares m.lda --out m.lda": "would overwrite an input",
        "plot choice-of-k t.csv --out a.pdf": "t.csv must hold what `ppl-lda select-k --json` printed",
        "select-k absent.csv --plot a.docx": "The extension of a.docx",
    }.items():
        status, _, errors = cli(command)
        assert status == 1 and message in errors, command
    assert not list(Path().glob("a.*"))
