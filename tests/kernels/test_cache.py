"""The disk cache of compiled kernels, tried on small kernels in a copy of the package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ppl_lda

NAMES = ["intact", "cut_index", "flipped_bit", "unwritable"]
HELPER = """
from ..constant import FACTOR
from .jit import inline

@inline
def scaled(x):
    return FACTOR * x + 1
"""
KERNELS = "from .helper import scaled\nfrom .jit import kernel\n" + "".join(
    f"@kernel\ndef {name}(x):\n    return scaled(x)\n" for name in NAMES
)
PROGRAM = f"""
import json
from ppl_lda.kernels.compiled import probe

kernels = {{name: getattr(probe, name) for name in {NAMES}}}
values = [kernel(10) for kernel in kernels.values()]
print(json.dumps([values, [name for name, kernel in kernels.items() if kernel.stats.cache_hits]]))
"""


@pytest.fixture
def kernels(tmp_path):
    package = Path(ppl_lda.__file__).parent
    shutil.copytree(package, tmp_path / "ppl_lda", ignore=shutil.ignore_patterns("__pycache__"))
    folder = tmp_path / "ppl_lda" / "kernels"
    (folder / "constant.py").write_text("FACTOR = 2\n")
    (folder / "compiled" / "helper.py").write_text(HELPER)
    (folder / "compiled" / "probe.py").write_text(KERNELS)
    return folder


def test_a_stale_damaged_or_unwritable_cache_costs_only_a_recompile(kernels, tmp_path):
    def run():
        """Each kernel's value, and the kernels that came from the cache."""
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", PROGRAM]
        return json.loads(subprocess.check_output(command, cwd=tmp_path, env=environment))

    def cached(pattern):
        [path] = (tmp_path / "cache").rglob(pattern)
        return path

    assert run() == [[21] * 4, []]

    cached("*cut_index*.nbi").write_bytes(b"\x80")
    code = bytearray(cached("*flipped_bit*.nbc").read_bytes())
    code[len(code) // 2] ^= 1
    cached("*flipped_bit*.nbc").write_bytes(code)
    blocked = cached("*unwritable*.nbc")
    blocked.unlink()
    blocked.mkdir()  # a mode would not stop root
    assert run() == [[21] * 4, ["intact"]]

    (kernels / "compiled" / "helper.py").write_text(HELPER.replace("+ 1", "+ 5"))
    assert run() == [[25] * 4, []]

    (kernels / "constant.py").write_text("FACTOR = 3\n")
    assert run() == [[35] * 4, []]
