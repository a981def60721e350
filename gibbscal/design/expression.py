"""Parse a contrast expression, such as ``(KO_s - KO_u) - (WT_s - WT_u)``, into weights."""

import ast
import math
import re
from collections.abc import Collection

from gibbscal._utils.validation import format_names
from gibbscal.design.contrast import match_name
from gibbscal.exceptions import InputError

Weights = dict[str, float]

MAX_TOKEN_COUNT = 1000
_DASHES = "\N{MINUS SIGN}\N{EN DASH}"
_TOKEN = re.compile(rf"`[^`]*`|[^\s`()*/+{_DASHES}-]+|\S")
_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")


def split_expression(expression: str) -> list[str]:
    """Return the names, numbers and operators of `expression`, with typeset minus signs as "-"."""
    return ["-" if token in _DASHES else token for token in _TOKEN.findall(expression)]


def parse_expression(expression: str, names: Collection[str]) -> Weights:
    """Return the non-zero weight of each name in a linear expression.

    Parameters
    ----------
    expression : str
        Names, numbers, parentheses and ``+ - * /``. Other characters in a name need backticks.
    names : collection of str
        The samples and covariates that the expression may use.
    """
    tokens = split_expression(expression)
    if len(tokens) > MAX_TOKEN_COUNT:
        raise InputError(f"A contrast may have at most {MAX_TOKEN_COUNT:,} names and operators.")
    try:
        symbols: dict[str, str] = {}
        source = []
        for index, token in enumerate(tokens):
            neighbours = tokens[max(index - 1, 0) : index + 2]
            # A sample may be named "2": beside * or /, the token is the number.
            is_factor = "*" in neighbours or neighbours[0] == "/"
            if token in tuple("()*/+-"):
                source.append(token)
            elif _NUMBER.fullmatch(token) and (is_factor or token not in names):
                source.append(repr(float(token)))
            else:
                source.append(f"name{index}")
                symbols[source[-1]] = _resolve_name(token.strip("`"), names)
        weights = _evaluate_node(ast.parse(" ".join(source), mode="eval").body, symbols)
    except SyntaxError, RecursionError:
        problem = "is not a complete expression. Check its parentheses and operators."
    except ZeroDivisionError:
        problem = "divides by zero."
    except ValueError as error:
        problem = str(error)
    else:
        if isinstance(weights, dict) and all(map(math.isfinite, weights.values())):
            weights = {name: weight for name, weight in weights.items() if abs(weight) > 1e-12}
            if weights:
                return weights
        problem = "gives no sample or covariate a weight."
    raise InputError(f"The contrast {expression!r} {problem}")


def _resolve_name(name: str, names: Collection[str]) -> str:
    matches = match_name(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise ValueError(f"names {name!r}, which could be {' or '.join(matches)}.")
    raise ValueError(
        f"names {name!r}, which is neither a sample nor a numeric covariate. The names are: "
        f"{format_names(list(names))}. Put a name with spaces or operators in backticks."
    )


def _evaluate_node(node: ast.expr, symbols: dict[str, str]) -> Weights | float:
    match node:
        case ast.Constant(value=float(number)):
            return number
        case ast.Name(id=symbol) if symbol in symbols:
            return {symbols[symbol]: 1.0}
        case ast.UnaryOp(op=sign, operand=operand):
            factor = -1.0 if isinstance(sign, ast.USub) else 1.0
            return _scale_weights(_evaluate_node(operand, symbols), factor)
        case ast.BinOp():
            left, right = _evaluate_node(node.left, symbols), _evaluate_node(node.right, symbols)
            if isinstance(node.op, ast.Sub):
                right = _scale_weights(right, -1.0)
            match node.op, left, right:
                case ast.Add() | ast.Sub(), dict(first), dict(second):
                    return {key: first.get(key, 0) + second.get(key, 0) for key in first | second}
                case ast.Add() | ast.Sub(), float(augend), float(addend):
                    return augend + addend
                case (ast.Mult(), float(factor), other) | (ast.Mult(), other, float(factor)):
                    return _scale_weights(other, factor)
                case ast.Div(), _, float(divisor):
                    return _scale_weights(left, 1 / divisor)
            raise ValueError(
                "is not linear. Add or subtract names, and multiply or divide them only by "
                "numbers: the values are logarithms, so the ratio of A to B is A - B."
            )
    raise SyntaxError


def _scale_weights(value: Weights | float, factor: float) -> Weights | float:
    if isinstance(value, dict):
        return {name: weight * factor for name, weight in value.items()}
    return value * factor
