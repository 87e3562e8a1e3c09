"""Sizes past which a request is refused before anything is allocated. Each is far above real use."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

MAX_TOPICS = 100_000
# Of all the discrete sites together. A trace holds a number for each.
MAX_JOINT_VALUES = 1_000_000
MAX_WORDS = 50_000_000
MAX_TOKENS = 10**13
# A sampler keeps its counts in 32 bits.
MAX_SAMPLED_TOKENS = 2**31 - 1
# Text takes several times its size while it is being counted.
FILE_SHARE_OF_MEMORY = 0.25

# For each version of Linux's control groups: its name in /proc/self/cgroup, its folder, and a group's limit.
_CGROUPS = [("", "/sys/fs/cgroup", "memory.max"), ("memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes")]


def memory() -> float:
    """The machine's bytes, or its container's or job's if those are fewer."""
    sizes = [math.inf]
    with suppress(AttributeError, ValueError):
        sizes.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _limit_files():
        with suppress(OSError, ValueError):  # a group with no limit has no file, or "max" in it
            sizes.append(int(path.read_text()))
    return min(sizes)


def _limit_files() -> Iterator[Path]:
    """Those of this process's control group and of every group above it, since each one's limit applies."""
    groups: dict[str, str] = {}
    with suppress(OSError, ValueError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            groups |= dict.fromkeys(controllers.split(","), group)
    for controller, folder, name in _CGROUPS:
        own = PurePosixPath(groups.get(controller, "").lstrip("/"))
        yield from (Path(folder, group, name) for group in (own, *own.parents))


def check_count(what: str, count: float, limit: int, remedy: str = "") -> None:
    if count > limit:
        raise ValueError(f"There are {count:,.0f} {what}, and the limit is {limit:,}. {remedy}".strip())


def check_memory(what: str, n_bytes: float, remedy: str) -> None:
    if n_bytes > memory():
        raise ValueError(
            f"{what} needs at least {n_bytes / 1e9:,.1f} GB, and there are {memory() / 1e9:,.1f}. {remedy}"
        )


def largest_file() -> float:
    return FILE_SHARE_OF_MEMORY * memory()


def check_file_size(path: object, n_bytes: float) -> None:
    if n_bytes > largest_file():
        raise ValueError(
            f"{path} holds at least {n_bytes / 1e9:,.1f} GB once decompressed, and the limit here is "
            f"{largest_file() / 1e9:,.1f} GB, a quarter of the memory. Stream it with ppl-lda convert."
        )
