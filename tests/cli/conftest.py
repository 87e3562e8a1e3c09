import sys
import warnings

import pandas as pd
import pytest

from ppl_lda.cli import main


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path, texts):
    """Run a command in a folder that holds texts.txt and texts.csv. Returns its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "texts.txt").write_text("\n".join(texts), encoding="utf-8")
    pd.DataFrame({"n": range(30), "body": texts}).to_csv("texts.csv", index=False)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["ppl-lda", *command.split()])
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            main()
        out, err = capsys.readouterr()
        return (1, out, err + stop.value.code) if isinstance(stop.value.code, str) else (stop.value.code, out, err)

    return run
