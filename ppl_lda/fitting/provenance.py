"""What a methods summary needs that only the fit can know. It is plain data, kept in `run["provenance"]`."""

import inspect
import platform
from importlib.metadata import version
from typing import Any

import ppl_lda
from ppl_lda.arguments import KeepsArguments, arguments_of
from ppl_lda.papers import Reference

_LIBRARIES = ("pyro-ppl", "torch", "numba", "numpy", "scipy")
# A model's argument may be a whole table.
_LONGEST_ARGUMENT = 1000


def versions() -> dict[str, str]:
    own = {"ppl_lda": ppl_lda.__version__, "python": platform.python_version()}
    return own | {library: version(library) for library in _LIBRARIES}


def credits_of(made: KeepsArguments) -> dict[str, Any]:
    """What a model's or an engine's class says of itself. A subclass inherits the references, but not the name."""
    own_name, *inherited = (vars(kind).get("full_name") for kind in type(made).__mro__)
    references = getattr(type(made), "references", ())
    if isinstance(references, Reference) or not isinstance(references, tuple | list):
        references = [references]
    listed = (Reference("", one) if isinstance(one, str) else one for one in references)
    return {
        "full_name": own_name if isinstance(own_name, str) else None,
        "extends": None if own_name else next((name for name in inherited if isinstance(name, str)), None),
        "references": [one._asdict() for one in listed if isinstance(one, Reference)],
        "arguments": {name: value for name, value in _arguments(made).items() if len(str(value)) < _LONGEST_ARGUMENT},
    }


def _arguments(made: KeepsArguments) -> dict[str, Any]:
    """As the user wrote them: what went into a `**kwargs` has its own name, and an empty `*args` is left out."""
    arguments = arguments_of(made)
    for name, parameter in inspect.signature(made.__init__).parameters.items():  # type: ignore[misc]
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments |= arguments.pop(name, {})
        elif parameter.kind is parameter.VAR_POSITIONAL and arguments.get(name) == []:
            del arguments[name]
    return arguments
