"""The rule that calls a gene changed."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.typing import Floats
from gibbscal._utils.validation import validate_real
from gibbscal.exceptions import InputError
from gibbscal.stats.diagnostics import Columns


@dataclass(frozen=True)
class DecisionRule:
    """A model with a point mass calls by `fdr`, and the paper's models by `interval`."""

    fdr: float = 0.05
    interval: float = 0.95
    min_fold_change: float = 1.0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            object.__setattr__(self, name, validate_real(name, value))
        for name, example in (("fdr", 0.05), ("interval", 0.95)):
            if not 0 < (value := getattr(self, name)) < 1:
                raise InputError(f"{name} must be between 0 and 1, such as {example}, not {value}.")
        if not 1 <= self.min_fold_change < math.inf:
            raise InputError(
                f"min_fold_change must be 1 or more (2 means doubled or halved), not "
                f"{self.min_fold_change}."
            )

    @property
    def threshold(self) -> float:
        """The largest absolute log2 ratio that counts as no change."""
        return math.log2(self.min_fold_change)

    def call_genes(self, summary: Columns, p_null: Floats | None) -> dict[str, NDArray[Any]]:
        """Return the column `called`, and the columns that determine it."""
        if p_null is None:
            return {
                "called": (summary["lower"] > self.threshold) | (summary["upper"] < -self.threshold)
            }
        columns = {"p_null": p_null}
        if self.threshold:
            columns["p_small"] = p_null = np.maximum(p_null, summary["p_small"])
        q_value = compute_q_values(p_null)
        return {"called": q_value <= self.fdr, **columns, "q_value": q_value}

    def format_description(self, by_fdr: bool) -> str:
        """Return the q-value rule or the interval rule as text."""
        fold = f"{self.min_fold_change:g}-fold"
        if by_fdr:
            threshold_text = (
                f", counting changes of up to {fold} as false" if self.threshold else ""
            )
            rate = f"a false discovery rate of {self.fdr * 100:g}%"
            return f"q-value at most {self.fdr:g}: {rate}{threshold_text}"
        condition = f"lies wholly beyond {fold}" if self.threshold else "excludes 0"
        return (
            f"central {self.interval * 100:g}% interval {condition}, with no control for multiple "
            "testing or of the false discovery rate"
        )


def compute_q_values(p_null: Floats) -> Floats:
    """Return, for each gene, the mean `p_null` of the genes whose `p_null` is no larger."""
    ordered = np.sort(p_null)
    counts = np.searchsorted(ordered, p_null, side="right")
    return np.cumsum(ordered)[counts - 1] / counts
