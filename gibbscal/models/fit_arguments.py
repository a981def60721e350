"""Validate and convert the arguments of `fit`, `fit_contrasts` and `compare`."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any, TypedDict

import numpy as np

from gibbscal._utils.typing import File
from gibbscal._utils.validation import (
    validate_boolean,
    validate_integer,
    validate_path,
    validate_real,
)
from gibbscal.design import DesignRequest
from gibbscal.exceptions import InputError
from gibbscal.execution.context import Batch
from gibbscal.stats.decision_rule import DecisionRule
from gibbscal.stats.posterior import MAX_RANKED_DRAWS

type Samples = str | int | Iterable[str | int]

_REQUIRED_METHODS = {
    "keep": ("__iter__", "a sequence of parameter names"),
    "executor": ("submit", "a concurrent.futures.Executor"),
    "callback": ("__call__", "a function"),
    "cancel": ("is_set", "a threading.Event"),
}


class FitOptions(TypedDict, total=False):
    """The keyword arguments that `Model.fit` and `Model.fit_contrasts` share."""

    seed: int | None
    chains: int | None
    warmup: int | None
    draws: int | None
    thin: int | None
    keep: Sequence[str] | None
    summaries_only: bool | None
    target_ess: float | None
    fdr: float
    interval: float
    min_fold_change: float
    overwrite: bool
    threads: int | None
    executor: Executor | None
    chain: int | None
    callback: Callable[[Batch], object] | None
    cancel: threading.Event | None
    max_time: float | None


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The keyword arguments of `Model.fit`, other than those of the decision rule."""

    seed: int | None = None
    chains: int | None = None
    warmup: int | None = None
    draws: int | None = None
    thin: int | None = None
    keep: Sequence[str] | None = None
    summaries_only: bool | None = None
    target_ess: float | None = None
    store: File | None = None
    overwrite: bool = False
    threads: int | None = None
    executor: Executor | None = None
    chain: int | None = None
    callback: Callable[[Batch], object] | None = None
    cancel: threading.Event | None = None
    max_time: float | None = None

    @property
    def sampling_settings(self) -> dict[str, Any]:
        """The fields of SamplingConfig that were passed."""
        names = ("seed", "chains", "warmup", "draws", "thin", "keep", "summaries_only")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def __post_init__(self) -> None:
        if self.threads is not None:
            validate_integer("threads", self.threads, 1, 4096)
        if self.chain is not None:
            validate_integer("chain", self.chain, 0, 256)
            if self.store is None:
                raise InputError(
                    f"chain={self.chain} requires `store` to be a file path, not None."
                )
        if self.max_time is not None and not validate_real("max_time", self.max_time) >= 0:
            raise InputError(f"max_time must be zero or more seconds, not {self.max_time}.")
        for name in ("overwrite", "summaries_only"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, validate_boolean(name, value))
        for name, (method, description) in _REQUIRED_METHODS.items():
            if (value := getattr(self, name)) is not None and not hasattr(value, method):
                raise InputError(f"{name} must be {description}, not {value!r:.80}.")
        if self.target_ess is None:
            return
        if not 0 < validate_real("target_ess", self.target_ess) <= MAX_RANKED_DRAWS / 4:
            raise InputError(
                f"target_ess must be above 0 and at most {MAX_RANKED_DRAWS // 4:,}, not "
                f"{self.target_ess}."
            )
        if self.summaries_only or self.chain is not None:
            raise InputError(
                "target_ess needs every draw of every chain, so it cannot be combined with "
                "summaries_only or chain."
            )


def split_fit_options(
    options: Mapping[str, Any], store_name: str, store: File | None
) -> tuple[DecisionRule, RunOptions]:
    """Return the rule and the run options in `options`, with the argument `store_name`."""
    if unknown := options.keys() - FitOptions.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    options = {name: value for name, value in options.items() if value is not None}
    rule_names = {field.name for field in fields(DecisionRule)}
    return (
        DecisionRule(**{name: options[name] for name in options if name in rule_names}),
        RunOptions(
            store=None if store is None else validate_path(store_name, store),
            **{name: options[name] for name in options if name not in rule_names},
        ),
    )


def build_design_request(
    treatment: Samples | None,
    control: Samples | None,
    covariates: str | None = None,
    contrasts: Mapping[str, str] | None = None,
    all_pairs: bool = False,
    any_change: bool = False,
) -> DesignRequest:
    """Return the request for these arguments of `Model.fit_contrasts`, after checking types."""
    contrasts = {} if contrasts is None else contrasts
    if not isinstance(contrasts, Mapping) or not all(
        isinstance(text, str) for item in contrasts.items() for text in item
    ):
        raise InputError(
            'contrasts must map names to expressions, such as {"effect": "post - pre"}, not '
            f"{contrasts!r:.80}."
        )
    if not isinstance(covariates, str | None):
        raise InputError(
            f'covariates must be a formula, such as "Patient + Age", not {covariates!r:.80}.'
        )
    return DesignRequest(
        treatment=_convert_sample_names(treatment),
        control=_convert_sample_names(control),
        contrasts=contrasts,
        all_pairs=validate_boolean("all_pairs", all_pairs),
        any_change=validate_boolean("any_change", any_change),
        covariates=covariates,
    )


def _convert_sample_names(samples: Samples | None) -> str | list[str] | None:
    if samples is None:
        return None
    if isinstance(samples, str) or not np.iterable(samples):
        return str(samples)
    return [str(sample) for sample in samples]
