import pytest

from gibbscal.design.expression import parse_expression
from gibbscal.exceptions import InputError

NAMES = ["A", "B", "C", "6A", "e7.5", "wild type", "KO-1", "1", "2", "wt", "WT", "lambda"]


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("(A - B) - (C - B)", {"A": 1, "C": -1}),
        ("(A+B)/2-C", {"A": 0.5, "B": 0.5, "C": -1}),
        ("-A + 3/12*B + c * .75", {"A": -1, "B": 0.25, "C": 0.75}),
        ("6A - e7.5", {"6A": 1, "e7.5": -1}),
        ("`KO-1` - `wild type`", {"KO-1": 1, "wild type": -1}),
        ("(1 + 2) / 2 - lambda", {"1": 0.5, "2": 0.5, "lambda": -1}),
        ("A \N{MINUS SIGN} B\N{EN DASH}C", {"A": 1, "B": -1, "C": -1}),
    ],
)
def test_parse_expression_linear_combination_gives_weights(expression, expected):
    assert parse_expression(expression, NAMES) == expected


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("A / B", "not linear.*A - B"),
        ("A * B", "not linear"),
        ("A - 3", "not linear"),
        ("A ** 2", "not a complete"),
        ("(A - B", "not a complete"),
        ("A(B)", "not a complete"),
        ("", "not a complete"),
        ("A / 0", "divides by zero"),
        ("A - A", "no sample or covariate a weight"),
        ("KO-1 - A", "'KO', which is neither.*backticks"),
        ("Wt - A", "could be wt or WT"),
        ("9" * 400 + " * A", "contrast"),
        ("A+" * 1000 + "A", "at most 1,000"),
        ("(" * 400 + "A" + ")" * 400, "not a complete"),
    ],
    ids=lambda value: value[:20],
)
def test_parse_expression_invalid_input_raises(expression, message):
    with pytest.raises(InputError, match=message):
        parse_expression(expression, NAMES)
