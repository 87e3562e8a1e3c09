"""What `Batch.per_document` has computed. A lambda is a new object on every trace, so it is known by its parts."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter, itemgetter, methodcaller
from types import FunctionType
from typing import Any, TypeVar

T = TypeVar("T")

# A function that closes over a new tensor is never met again, and must not fill the memory.
_MOST_KEPT = 32


def remembered(memo: dict[Any, Any], function: Callable, compute: Callable[[], T], constant: type) -> T:
    """The result for this function, computed at most once. Objects of the `constant` type all count as one."""
    result = memo.pop(_key(function, constant), None)
    if result is None:
        result = compute()
    # The key is taken anew, since a function may change what it closes over.
    memo[_key(function, constant)] = result
    if len(memo) > _MOST_KEPT:
        del memo[next(iter(memo))]
    return result


class _Identity:
    """Holds its object, so that no other can take its id."""

    def __init__(self, thing: object) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing


def _key(thing: Any, constant: type, depth: int = 6) -> Any:
    if isinstance(thing, str | bytes | int | float | range | None):
        return type(thing), thing
    if isinstance(thing, constant):
        return constant
    parts = _parts(thing) if depth else None
    if parts is None:
        return _Identity(thing)
    return type(thing), *(_key(part, constant, depth - 1) for part in parts)


def _parts(thing: Any) -> list | tuple | None:
    if isinstance(thing, list | tuple):
        return thing
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, FunctionType):
        closed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *closed]
    if isinstance(thing, partial):
        return [thing.func, thing.args, thing.keywords]
    if isinstance(thing, attrgetter | itemgetter | methodcaller):
        return [repr(thing)]
    if hasattr(thing, "__func__"):
        return [thing.__func__, thing.__self__]
    return None
