"""A caller's priors, fixed values and starting values, checked against a model's parameters."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.records import register_record
from gibbscal._utils.typing import Floats, Ints
from gibbscal._utils.validation import validate_names, validate_numbers
from gibbscal.exceptions import InputError

VAGUE_MEAN = (0.0, 1e4)  # normal: mean, variance
VAGUE_VARIANCE = (0.001, 0.001)  # gamma on the inverse: shape, rate


class HyperparameterSpec(NamedTuple):
    """A parameter that all genes share."""

    path: str  # of its struct, which has a value, a prior and an is_fixed flag
    kind: Literal["mean", "variance", "bounded", "proportions"]
    prior: tuple[float, float]
    length: int = 0  # of a vector


@register_record("parameter_overrides", "priors fixed start")
@dataclass(frozen=True)
class ParameterOverrides:
    """The user's priors, fixed values and starting values, each by parameter name."""

    priors: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed: Mapping[str, ArrayLike] = field(default_factory=dict)
    start: Mapping[str, ArrayLike] = field(default_factory=dict)

    def build_inputs(self, shared: Mapping[str, HyperparameterSpec]) -> dict[str, ArrayLike]:
        """Return the prior and the is_fixed flag of each parameter in `shared`, by path."""
        validate_names("priors", self.priors, shared)
        validate_names("fixed", self.fixed, shared)
        inputs: dict[str, ArrayLike] = {}
        for name, parameter in shared.items():
            prior = validate_numbers(
                f"The prior of {name}", self.priors.get(name, parameter.prior), 2
            )
            positive = prior[1] if parameter.kind == "mean" else prior
            validate_numbers(f"The prior of {name}", positive, 2, positive=True)
            if parameter.kind == "bounded" and prior[0] >= prior[1]:
                raise InputError(f"The prior of {name} needs a lower and a higher bound.")
            inputs[f"shared.{parameter.path}.prior"] = prior
            inputs[f"shared.{parameter.path}.is_fixed"] = name in self.fixed
        return inputs

    def get_shared_start(
        self, shared: Mapping[str, HyperparameterSpec], dispersed: Mapping[str, ArrayLike]
    ) -> dict[str, Floats]:
        """Return each parameter's initial value: fixed, else the user's, else `dispersed`."""
        values = {}
        for name, parameter in shared.items():
            value = self.fixed.get(name, self.start.get(name, dispersed.get(name)))
            value = validate_numbers(name, value, parameter.length or 1, parameter.kind != "mean")
            if parameter.kind == "proportions":
                value = value / value.sum()
            if parameter.kind == "bounded" and name not in self.fixed:
                value = np.clip(value, *self.priors.get(name, parameter.prior))
            values[name] = value if parameter.length else value[0]
        return values

    def get_gene_start(self, name: str, dispersed: Floats, spots: Ints, spot_count: int) -> Floats:
        """Return the initial values of a per-gene parameter.

        Parameters
        ----------
        name : str
            The parameter. `start[name]`, if present, is a scalar or has a value for every spot.
        dispersed : ndarray
            The default values, in the sampler's order.
        spots : ndarray of int
            Each gene's row in the study.
        spot_count : int
            The number of rows in the study.
        """
        if name not in self.start:
            return dispersed
        values = validate_numbers(name, self.start[name], spot_count, name.endswith("variance"))
        return np.concatenate([values[spots], dispersed[len(spots) :]])


def get_shared_paths(shared: Mapping[str, HyperparameterSpec]) -> dict[str, tuple[str, int]]:
    """Return the path and vector length of each parameter in `shared`, by name."""
    return {name: (f"{spec.path}.value", spec.length) for name, spec in shared.items()}


def index_by_path(
    shared: Mapping[str, HyperparameterSpec], values: Mapping[str, Floats]
) -> dict[str, ArrayLike]:
    """Return `values` keyed by their paths in the chain state, instead of by name."""
    return {f"shared.{shared[name].path}.value": value for name, value in values.items()}
