"""Reading a formula, and refusing any that could run code."""

import ast
import keyword
import re
from dataclasses import dataclass
from typing import Any

from ppl_lda.extras import require

# formulaic evaluates a formula as Python, and a model file holds one, so only these may appear in it.
_STATELESS = {"I", "log", "log2", "log10", "exp"}
_FUNCTIONS = _STATELESS | {"C", "bs", "cr", "cc", "poly", "center", "scale"}
_SYNTAX = (ast.Expression, ast.Name, ast.Constant, ast.Call, ast.keyword, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List)
_SYMBOLS = (ast.operator, ast.unaryop, ast.cmpop, ast.expr_context)

_STRING_OR_NAME = re.compile(r"""'[^']*'|"[^"]*"|`([^`]+)`""")
_ALIAS = re.compile(r"_column_((?:[0-9a-f]{2})+)_")


@dataclass(frozen=True)
class Parsed:
    """formulaic's formula, which knows the columns by their aliases, and the columns' own names.

    Attributes:
        names: all of them, sorted.
        bare: those that stand outside any function.
        factors: those that C() takes.
    """

    formula: Any
    names: list[str]
    bare: set[str]
    factors: set[str]


def parse(formula: str) -> Parsed:
    formulaic = require("formulaic", "covariates")
    try:
        parsed = formulaic.Formula(_with_aliases(formula)) if isinstance(formula, str) else None
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise SyntaxError("it must have a right side alone")
        parts = [part for term in parsed for part in term.factors if part.expr != "1"]
        evaluated = [part.expr for part in parts if part.eval_method.value != "lookup"]
        nodes = [node for code in evaluated for node in _checked_nodes(code)]
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = unalias(str(error)).splitlines()[0]
        raise ValueError(
            f"Cannot use the formula {formula!r}: {reason}. Write one like 'party + bs(day, df=4)'."
        ) from None
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    functions = [call.func for call in calls]
    bare = {unalias(part.expr) for part in parts if part.eval_method.value == "lookup"}
    arguments = _names([node for node in nodes if node not in functions])
    factors = _names([call.args[0] for call in calls if call.args and _function(call) == "C"])
    return Parsed(parsed, sorted(bare | arguments), bare, factors)


def alias(name: str) -> str:
    """A Python name for a column. formulaic's own are partly random, so new documents could miss the fitted knots."""
    if name.isidentifier() and not keyword.iskeyword(name):
        return name
    return f"_column_{name.encode().hex()}_"


def unalias(text: str) -> str:
    return _ALIAS.sub(lambda found: bytes.fromhex(found[1]).decode(errors="replace"), text)


def _with_aliases(formula: str) -> str:
    return _STRING_OR_NAME.sub(lambda found: f" {alias(found[1])} " if found[1] else found[0], formula)


def _checked_nodes(code: str) -> list[ast.AST]:
    nodes = list(ast.walk(ast.parse(code, mode="eval")))
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    is_plain = all(isinstance(node, _SYNTAX + _SYMBOLS) for node in nodes)
    if not (is_plain and all(_function(call) in _FUNCTIONS for call in calls)):
        raise SyntaxError(f"{code} may use only arithmetic and the functions {', '.join(sorted(_FUNCTIONS))}")
    # formulaic rewrites backticks, and pastes a stateful call into a string: either could turn a string into code.
    stateful = [call for call in calls if _function(call) not in _STATELESS]
    if "`" in code or any('"' in ast.unparse(call) for call in stateful):
        raise SyntaxError(f"the strings in {code} may hold no quotation mark or backtick")
    return nodes


def _function(call: ast.Call) -> str | None:
    return getattr(call.func, "id", None)


def _names(nodes: list[Any]) -> set[str]:
    return {unalias(node.id) for node in nodes if isinstance(node, ast.Name)}
