"""Lines of Python, and the functions that they make up."""

import ast
import builtins
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from ppl_lda.compiler.plan import Plan
from ppl_lda.kernels.compiled import parts

_WIDTH = 116


class Source:
    """A module of kernels. A kernel's parameters are the names that it uses and does not set.

    Attributes:
        scratch: the arrays for partial results, each with an entry for every joint value of some sites.
        parameters: those of all its kernels.
    """

    def __init__(self, plan: Plan, real: str) -> None:
        self.plan = plan
        self.real = real
        self.scratch: dict[str, tuple[str, ...]] = {}
        self.parameters: set[str] = set()
        self._functions: list[str] = []
        self._imports = {"kernel", "np"}
        self._lines: list[str] = []
        self._depth = 0

    def line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def block(self, header: str | None) -> Iterator[None]:
        """With no header, the lines stay where they are."""
        if header:
            self.line(f"{header}:")
        self._depth += bool(header)
        n_lines = len(self._lines)
        yield
        self._depth -= bool(header)
        if header and all(line.lstrip().startswith("#") for line in self._lines[n_lines:]):
            del self._lines[n_lines - 1 :]

    @contextmanager
    def loops(self, sites: Iterable[str]) -> Iterator[None]:
        with ExitStack() as stack:
            for site in sites:
                stack.enter_context(self.block(f"for {site} in range(n_{site})"))
            yield

    def vector_loop(self) -> str:
        return f"for {self.plan.vector} in range(0, width, LANES)"

    def new_scratch(self, stem: str, scope: tuple[str, ...]) -> str:
        name = f"{stem}{len(self.scratch)}"
        self.scratch[name] = scope
        return name

    @contextmanager
    def function(self, name: str, purpose: str) -> Iterator[None]:
        self._lines = []
        yield
        body = "\n".join(self._lines)
        names = [node for node in ast.walk(ast.parse(body)) if isinstance(node, ast.Name)]
        free = {node.id for node in names} - {node.id for node in names if isinstance(node.ctx, ast.Store)}
        self._imports |= free & set(parts.__all__)
        parameters = sorted(free - {"ZERO", "ONE", *parts.__all__, *vars(builtins)})
        self.parameters.update(parameters)
        signature = textwrap.indent(textwrap.fill(", ".join(parameters), _WIDTH), "    ")
        body = textwrap.indent(f'"""{purpose}"""\n{body}', "    ")
        self._functions.append(f"@kernel\ndef {name}(\n{signature}\n):\n{body}\n")

    def text(self) -> str:
        imports = textwrap.indent(textwrap.fill(", ".join(sorted(self._imports)), _WIDTH), "    ")
        head = f"from {parts.__name__} import (\n{imports}\n)\n\nZERO = np.{self.real}(0)\nONE = np.{self.real}(1)\n"
        return "\n\n".join([head, *self._functions])
