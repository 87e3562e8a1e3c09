"""A control group's memory limit, read from made-up files."""

from pathlib import Path

import numpy as np
import pytest

import ppl_lda as p

SMALL = "100000000\n"
LARGE = "9000000000\n"
NONE_IN_V1 = "9223372036854771712\n"
# The process's groups, and the files under /sys/fs/cgroup.
LIMITED = {
    "v2 container": ("0::/", {"memory.max": SMALL}),
    "v2 own group": ("0::/jobs/7", {"jobs/7/memory.max": SMALL, "jobs/memory.max": LARGE}),
    "v2 ancestor": ("0::/a/b:c/d", {"a/b:c/d/memory.max": LARGE, "a/b:c/memory.max": "max\n", "a/memory.max": SMALL}),
    "v1 container": ("4:memory:/docker/abc\n0::/", {"memory/memory.limit_in_bytes": SMALL}),
    "v1 own group": ("5:cpu:/other\n4:hugetlb,memory:/job", {"memory/job/memory.limit_in_bytes": SMALL}),
    "v1 ancestor": (
        "4:memory:/job/step",
        {"memory/job/step/memory.limit_in_bytes": NONE_IN_V1, "memory/job/memory.limit_in_bytes": SMALL},
    ),
}
UNLIMITED = {
    "v2": ("0::/a", {"a/memory.max": "max\n", "b/memory.max": SMALL, "a/child/memory.max": SMALL}),
    "v1": (
        "5:cpu:/b\n4:memory:/",
        {"memory/memory.limit_in_bytes": NONE_IN_V1, "memory/b/memory.limit_in_bytes": SMALL},
    ),
    "no groups": ("", {}),
}


@pytest.fixture
def fit_under(monkeypatch):
    def fit(groups, limits):
        """A fit that needs a little over 0.1 GB."""
        files = {"/proc/self/cgroup": groups} | {f"/sys/fs/cgroup/{name}": limit for name, limit in limits.items()}

        def read_text(path, *arguments, read_text=Path.read_text, **options):
            if path.as_posix() in files:
                return files[path.as_posix()]
            if path.is_relative_to("/sys/fs/cgroup"):
                raise FileNotFoundError(path)
            return read_text(path, *arguments, **options)

        monkeypatch.setattr(Path, "read_text", read_text)
        corpus = p.Corpus.from_counts(np.eye(2, 50_000, dtype=int))
        return p.fit(p.LDA(100, 0.1, 0.1), corpus, p.SVI(1, init="random"))

    return fit


@pytest.mark.parametrize("case", LIMITED)
def test_the_lowest_limit_above_the_process_refuses_a_fit(fit_under, case):
    with pytest.raises(ValueError, match=r"and there are 0\.1\."):
        fit_under(*LIMITED[case])


@pytest.mark.parametrize("case", UNLIMITED)
def test_another_group_s_limit_does_not(fit_under, case):
    assert fit_under(*UNLIMITED[case]).n_topics == 100
