import pytest

from ppl_lda import Corpus


@pytest.fixture(params=[None, "out"], ids=["in memory", "converted"])
def read_file(request, tmp_path, monkeypatch):
    """Write a file, if its content is given, and read it in each of the two ways."""
    monkeypatch.chdir(tmp_path)

    def read(name, content=None, **options):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode())
        return Corpus.read(name, into=request.param, **options)

    return read
