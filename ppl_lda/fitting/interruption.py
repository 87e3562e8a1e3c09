"""Ctrl-C: a short pass may finish, so that it can be checkpointed, and a long one is cut off."""

import signal
import threading
from _thread import interrupt_main
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ppl_lda.fitting.result import Result

_GRACE_SECONDS = 0.3


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a fit. `result` has what it had learned."""

    def __init__(self, result: Result) -> None:
        super().__init__("The fit was stopped. This exception's `result` has what it had learned.")
        self.result = result


@contextmanager
def deferring_interrupt() -> Iterator[list[bool]]:
    """Notes a Ctrl-C in the list. It is raised only if the block has not ended soon after, or on a second one."""
    pressed: list[bool] = []
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield pressed
        return
    timer = threading.Timer(_GRACE_SECONDS, interrupt_main)

    def note(*_: Any) -> None:
        pressed.append(True)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        timer.start()

    signal.signal(signal.SIGINT, note)
    try:
        yield pressed
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, signal.default_int_handler)
