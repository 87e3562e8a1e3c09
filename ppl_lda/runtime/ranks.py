"""The processes that share a fit, on torch.distributed. All must make the same calls, in the same order."""

import atexit
import hashlib
import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

_BYTES_AT_ONCE = 2**26
# Gloo and NCCL raise one type for every failure, so only their words tell that a peer has gone.
_PEER_IS_GONE = re.compile(
    "connection (closed|reset|refused)|broken pipe|socket closed|timed out|unreachable|remote process exited",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Ranks:
    """This process's place among `size`. With one, every call returns what it is given."""

    rank: int = 0
    size: int = 1
    device: torch.device = torch.device("cpu")

    @classmethod
    def join(cls, device: torch.device) -> Self:
        """Torch's default process group. If there is none yet, it is set up from what torchrun provides."""
        if not dist.is_initialized():
            if "WORLD_SIZE" not in os.environ:
                raise ValueError("distributed=True needs a process group. Start the program with torchrun.")
            store, rank, size = next(dist.rendezvous("env://"))
            # After a restart, torchrun's store still has the addresses of the ranks that died.
            store = dist.PrefixStore(f"attempt {new_attempt(store, rank, size)}", store)
            dist.init_process_group(
                dist.get_default_backend_for_device(device), store=store, rank=rank, world_size=size
            )
            atexit.register(lambda: dist.is_initialized() and dist.destroy_process_group())
        return cls(dist.get_rank(), dist.get_world_size(), device)

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def add_up(self, tensor: Tensor) -> Tensor:
        """Replace a tensor by its sum over the ranks, on all of which it must have the same layout."""
        return self._exchange(dist.all_reduce, tensor)

    def copy_from(self, rank: int, tensor: Tensor) -> Tensor:
        """Replace a tensor by that rank's."""
        return self._exchange(lambda piece: dist.broadcast(piece, rank), tensor)

    def total(self, number: float) -> float:
        return float(self.add_up(torch.tensor(number, dtype=torch.float64))) if self.size > 1 else number

    def any(self, flag: object) -> bool:
        return self.total(bool(flag)) > 0

    def each(self, number: int) -> list[int]:
        """Every rank's number, in order."""
        if self.size == 1:
            return [number]
        is_own = torch.arange(self.size) == self.rank
        return self.add_up(number * is_own).tolist()

    def agree(self, facts: object) -> bool:
        return len(set(self.each(int.from_bytes(hashlib.sha256(str(facts).encode()).digest()[:7])))) == 1

    def joined(self, part: Tensor, axis: int = 0, empty: Callable[..., Tensor] = torch.empty) -> Tensor:
        """Every rank's part, end to end along an axis, in a tensor made by `empty`."""
        if self.size == 1:
            return part
        sizes = self.each(part.shape[axis])
        rows = part.movedim(axis, 0)
        whole = empty((sum(sizes), *rows.shape[1:]), dtype=part.dtype)
        whole.split(sizes)[self.rank].copy_(rows)
        for rank, own in enumerate(whole.split(sizes)):
            self.copy_from(rank, own)
        return whole.movedim(0, axis)

    def own_part(self, whole: Tensor, size: int, axis: int = 0) -> Tensor:
        """The inverse of `joined`, for a rank whose part has this size."""
        return whole.split(self.each(size), axis)[self.rank]

    def _exchange(self, collective: Callable[[Tensor], Any], tensor: Tensor) -> Tensor:
        if self.size == 1:
            return tensor
        in_memory_order = tensor.permute(np.argsort(tensor.stride(), kind="stable")[::-1].tolist())
        for piece in in_memory_order.view(-1).split(_BYTES_AT_ONCE // tensor.element_size()):
            sent = piece.to(self.device)
            try:
                collective(sent)
            except RuntimeError as error:
                if not _PEER_IS_GONE.search(str(error)):
                    raise
                raise ConnectionError(
                    f"Rank {self.rank} lost another rank, which has stopped or cannot be reached ({error}). "
                    "Start the job again: with a checkpoint, it resumes."
                ) from error
            piece.copy_(sent)
        return tensor


ALONE = Ranks()


def new_attempt(store: dist.Store, rank: int, size: int) -> int:
    """A number that all living ranks share, and that no earlier start of the job has used.

    torchrun's own count of restarts will not do: a machine counts only those that its own ranks caused.
    """
    if rank == 0:
        attempt = store.add("attempts", 1)
        # None is answered until all have asked, so a missing rank stops every other here.
        tickets = [int(store.get(f"rank {other} asks {attempt}")) for other in range(1, size)]
        for ticket in tickets:
            store.set(f"answer {ticket}", str(attempt))
        return attempt
    timeout = store.timeout  # type: ignore[attr-defined]
    # The latest attempt may be a dead rank 0's, but only a living one can answer a new ticket.
    ticket = store.add("tickets", 1)
    deadline = time.monotonic() + timeout.total_seconds()
    while not store.check([f"answer {ticket}"]):
        if time.monotonic() > deadline:
            raise ConnectionError(f"Rank {rank} waited {timeout} for the others, and not all have started.")
        store.set(f"rank {rank} asks {store.add('attempts', 0)}", str(ticket))
        time.sleep(0.05)
    return int(store.get(f"answer {ticket}"))
