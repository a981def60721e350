"""Evaluate a covariate formula with formulaic, whose import takes longer than a small fit."""

import ast
import re
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gibbscal._utils.typing import Bools, Floats
from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.design.contrast import match_name
from gibbscal.design.variables import Variable
from gibbscal.exceptions import InputError

FUNCTIONS = ("C", "I", "bs", "cr", "cc", "poly", "log", "log2", "log10", "sqrt", "center", "scale")
MAX_DF = 30
_QUOTED_NAME = re.compile(r"`([^`]*)`")
_ALLOWED_NODES = (
    *(ast.Call, ast.keyword, ast.Name, ast.Load, ast.List, ast.Tuple, ast.Constant),
    *(ast.BinOp, ast.UnaryOp, ast.USub, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow),
)


@dataclass(frozen=True, eq=False)
class FormulaTerm:
    """One term of a formula, other than a plain factor.

    Attributes
    ----------
    name : str
        The term as written, such as "bs(Time, df=3)".
    column_names : tuple of str
        The names by which a contrast refers to the term's columns.
    values : ndarray
        Shaped (array, channel, column), centred, and 0 where no value is required.
    is_per_channel : bool
        Whether the values may differ between an array's channels.
    """

    name: str
    column_names: tuple[str, ...]
    values: Floats
    is_per_channel: bool


def evaluate_formula(
    study: Study, formula: str, variables: Mapping[str, Variable], required: Bools
) -> tuple[list[Variable], list[FormulaTerm]]:
    """Return the formula's plain factors, and the columns of its other terms.

    Parameters
    ----------
    study : Study
        Supplies the array names for error messages.
    formula : str
        The terms beyond the samples, such as "Patient + Age".
    variables : mapping of str to Variable
        The columns that the formula may use.
    required : ndarray of bool
        Per (array, channel), whether the formula is evaluated there.
    """
    names = dict.fromkeys(name.strip() for name in formula.removeprefix("~").split("+"))
    if all(name.isidentifier() for name in names):  # A sum of columns needs no evaluation.
        named = {name: _find_variable(name, variables) for name in names}
        slopes = {name: v for name, v in named.items() if v.is_numeric and v.name != "Sample"}
        return (
            [variable for name, variable in named.items() if name not in slopes],
            [build_slope_term(study, replace(v, name=n), required) for n, v in slopes.items()],
        )

    import formulaic  # type: ignore[import-untyped]
    import pandas as pd

    try:
        parsed = formulaic.Formula(formula)
        if not isinstance(parsed, formulaic.SimpleFormula):
            raise ValueError("give only the terms, joined by +, with no left side and no |")
        factors = []
        data: dict[str, Any] = {}
        used: dict[Any, list[Variable]] = {}
        for term in parsed:
            used[term] = []
            for factor in term.factors:
                for name, is_categorical in _list_factor_names(factor):
                    variable = _find_variable(name, variables)
                    used[term].append(variable)
                    if variable.is_numeric and not is_categorical and variable.name != "Sample":
                        data[name] = variable.get_numbers(study, required)
                    else:
                        labels = variable.convert_to_factor(study, required).cells[required]
                        data.setdefault(name, pd.Categorical(labels, pd.unique(labels)))
            if len(used[term]) == 1 and (
                is_categorical or (factor.expr == name and isinstance(data[name], pd.Categorical))
            ):
                factors.append(used.pop(term)[0])
        if not any(used.values()):
            return factors, []
        with warnings.catch_warnings(action="ignore"):
            matrix = parsed.get_model_matrix(
                pd.DataFrame(data), context={}, output="numpy", na_action="raise"
            )
    except InputError:
        raise
    except Exception as error:  # formulaic passes on whatever its transforms raise
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"The covariates {formula!r} cannot be used: {reason}.") from None

    terms = []
    for term in (term for term in used if used[term]):
        indices = matrix.model_spec.term_indices[term]
        columns = np.asarray(matrix, dtype=np.float64)[:, indices]
        if not np.isfinite(columns).all():
            raise InputError(f"The covariate {term} has an infinite value, such as log(0).")
        column_names = tuple(matrix.model_spec.column_names[index] for index in indices)
        is_per_channel = any(variable.is_per_channel for variable in used[term])
        values = _centre_columns(columns, required)
        terms.append(FormulaTerm(str(term), column_names, values, is_per_channel))
    return factors, terms


def build_slope_term(study: Study, variable: Variable, required: Bools) -> FormulaTerm:
    """Return `variable` as a centred numeric term, whose `required` cells must be numbers."""
    values = _centre_columns(variable.get_numbers(study, required)[:, None], required)
    return FormulaTerm(variable.name, (variable.name,), values, variable.is_per_channel)


def _centre_columns(columns: Floats, required: Bools) -> Floats:
    """Return (cell, column) values as (array, channel, column), centred over `required`."""
    values = np.zeros((*required.shape, columns.shape[1]))
    values[required] = columns - columns.sum(axis=0) / max(len(columns), 1)
    return values


def _find_variable(name: str, variables: Mapping[str, Variable]) -> Variable:
    matches = match_name(name, variables)
    if len(matches) != 1:
        raise InputError(
            f"The covariate {name!r} is not a column of the targets. The columns are: "
            f"{format_names(list(variables))}. Put a name with spaces in backticks."
        )
    return variables[matches[0]]


def _list_factor_names(factor: Any) -> list[tuple[str, bool]]:
    """List the columns in a factor, and whether C() wraps them. Refuse any other Python code."""
    if factor.eval_method.value != "python":
        return [(factor.expr, False)] if factor.eval_method.value == "lookup" else []
    quoted = {f"_{index}": name for index, name in enumerate(_QUOTED_NAME.findall(factor.expr))}
    symbols = iter(quoted)
    tree = ast.parse(_QUOTED_NAME.sub(lambda _: next(symbols), factor.expr), mode="eval").body
    nodes = list(ast.walk(tree))
    callees = [node.func for node in nodes if isinstance(node, ast.Call)]
    if (
        not all(isinstance(node, _ALLOWED_NODES) for node in nodes)
        or not all(isinstance(callee, ast.Name) and callee.id in FUNCTIONS for callee in callees)
        or any(isinstance(node, ast.Constant) and isinstance(node.value, str) for node in nodes)
    ):
        raise ValueError(
            f"{factor.expr} may hold only columns, numbers, arithmetic and the functions "
            f"{', '.join(FUNCTIONS)}"
        )
    sizes = [n.value for n in nodes if isinstance(n, ast.keyword) and n.arg in ("df", "degree")]
    sizes += [size for node in nodes if isinstance(node, ast.Call) for size in node.args[1:]]
    sizes += [n.right for n in nodes if isinstance(n, ast.BinOp) and isinstance(n.op, ast.Pow)]
    if not all(
        isinstance(size, ast.Constant) and size.value in range(MAX_DF + 1) for size in sizes
    ):
        raise ValueError(f"each df, degree and power in {factor.expr} must be from 0 to {MAX_DF}")
    names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in callees]
    is_categorical = bool(re.fullmatch(r"C\((\w+|`[^`]*`)\)", factor.expr))
    return [(quoted.get(name, name), is_categorical) for name in names]
