"""A reusable calibration: self-self arrays and the posteriors fitted to them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.output_guard import check_outputs
from gibbscal._utils.records import register_record
from gibbscal.calibration.plug_in_estimates import (
    CalibrationEstimates,
    NoisePosterior,
    compute_plug_ins,
    compute_self_self_statistics,
)
from gibbscal.data.study import Study, concatenate_studies
from gibbscal.exceptions import InputError
from gibbscal.execution.context import ExecutionContext
from gibbscal.execution.request import RunRequest
from gibbscal.execution.resume import execute_run
from gibbscal.kernel_inputs.channel import build_channel_input
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.preprocess import Preprocessing, prepare
from gibbscal.sampling.config import SamplingConfig
from gibbscal.stats.posterior import Posterior
from gibbscal.storage.calibration_file import (
    compute_posterior_key,
    load_calibration_file,
    save_calibration_file,
)
from gibbscal.storage.run_directory import RunDirectory

# The seed is fixed, so that equal arrays always give equal plug-ins.
_DEFAULT_CONFIG = SamplingConfig(seed=2006, warmup=200, draws=1000)
_MIN_UPDATES_FOR_CHECKPOINT = 50_000_000


@register_record("calibration", "study preprocessing overrides plan posterior_cache")
@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """Self-self arrays, their preprocessing settings, and cached fits of the calibration model."""

    study: Study
    preprocessing: Preprocessing = field(default_factory=Preprocessing)
    overrides: ParameterOverrides = field(default_factory=ParameterOverrides)
    plan: SamplingConfig = _DEFAULT_CONFIG
    posterior_cache: dict[str, NoisePosterior] = field(default_factory=dict)  # by input digest

    def __repr__(self) -> str:
        study = self.study
        return f"<Calibration: {len(study.arrays)} self-self arrays of {len(study.ids):,} spots>"

    def baseline(
        self, loess: bool = False, context: ExecutionContext | None = None
    ) -> CalibrationEstimates:
        """Estimate the plug-ins from these arrays alone.

        Parameters
        ----------
        loess : bool
            Whether to normalise as the loess models do, instead of as the ANOVA models do.
        context : ExecutionContext, optional
            Threads, deadline and callback for sampling, if no fit is cached.
        """
        context = context or ExecutionContext()
        experiment = self._compute_statistics(loess, context.threads)
        return compute_plug_ins(experiment, self.fit_variance_model(experiment, not loess, context))

    def posterior(self, keep: Sequence[str] = ("variance",), loess: bool = False) -> Posterior:
        """Sample the calibration model and return its posterior.

        Parameters
        ----------
        keep : sequence of str
            The per-gene parameters whose draws are stored.
        loess : bool
            Whether to normalise as the loess models do, instead of as the ANOVA models do.
        """
        experiment = self._compute_statistics(loess, None)
        return self._sample_posterior(experiment, not loess, ExecutionContext(), None, tuple(keep))

    def fit_variance_model(
        self,
        experiment: ChannelStatistics,
        dye_effect: bool,
        context: ExecutionContext,
        run_directory: RunDirectory | None = None,
    ) -> NoisePosterior:
        """Return the calibration model's fit, from the cache if it is there.

        Parameters
        ----------
        experiment : ChannelStatistics
            The normalised self-self arrays.
        dye_effect : bool
            If False, delta is fixed at 0.
        context : ExecutionContext
            Threads, deadline and callback for sampling.
        run_directory : RunDirectory, optional
            Where a long run writes its checkpoints.
        """
        statistics = [experiment.array_count, experiment.dye_effect_estimate, experiment.min_rss]
        statistics += [experiment.intensity, experiment.genes.inclusion_mask]
        key = compute_posterior_key(statistics, dye_effect, self.overrides, self.plan)
        if key not in self.posterior_cache:
            posterior = self._sample_posterior(experiment, dye_effect, context, run_directory, ())
            draws = posterior.get_shared_draws()
            state = posterior.store.load_chain(0).state
            means = {
                name: float(np.mean(draws.get(name, state[name])))
                for name in posterior.store.state_layout.shared_paths
            }
            indices = experiment.genes.output_indices
            variance = {name: row[indices] for name, row in posterior.moments("variance").items()}
            self.posterior_cache[key] = NoisePosterior(variance, draws, means)
        return self.posterior_cache[key]

    def _sample_posterior(
        self,
        experiment: ChannelStatistics,
        dye_effect: bool,
        context: ExecutionContext,
        run_directory: RunDirectory | None,
        keep: tuple[str, ...],
    ) -> Posterior:
        context = replace(context, stage="calibration", executor=None)
        if (
            len(experiment.genes) * self.plan.chains * self.plan.sweeps
            < _MIN_UPDATES_FOR_CHECKPOINT
        ):
            run_directory, context = None, replace(context, deadline=np.inf)
        request = RunRequest(
            build_sampler_input=lambda: build_channel_input(
                {"calibration": experiment}, None, self.overrides, dye_effect
            ),
            overwrite=True,  # a checkpoint of another calibration is stale
            requested_settings=vars(replace(self.plan, keep=keep)),
            run_directory=run_directory,
        )
        store = execute_run(request, context)
        assert store is not None
        return Posterior(store, context.threads)

    def _compute_statistics(self, loess: bool, threads: int | None) -> ChannelStatistics:
        method = "loess" if loess else "median"
        return compute_self_self_statistics(
            prepare(self.study, self.preprocessing, method, threads)
        )

    def appended(self, study: Study) -> Calibration:
        """Return a copy with the self-self arrays of `study` added."""
        joined = _add_arrays(self.study, _select_self_self(study))
        return replace(self, study=joined, posterior_cache={})

    def copy_with_draws(self, draws: int) -> Calibration:
        """Return a copy that samples `draws` draws per chain."""
        return replace(self, plan=replace(self.plan, draws=draws), posterior_cache={})

    def contains_arrays(self, other: Calibration) -> bool:
        """Return True if every array of `other` is in this calibration."""
        try:
            return len(other.join_to_study(self.study).arrays) == len(self.study.arrays)
        except InputError:
            return False

    def join_to_study(self, study: Study) -> Study:
        """Return `study` with those arrays of this calibration that it lacks."""
        return _add_arrays(study, self.study)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the calibration to `path`, for `open_calibration` of this and later releases."""
        check_outputs([Path(path)], "calibration")
        save_calibration_file(Path(path), self)


def calibrate(
    study: Study,
    preprocessing: Preprocessing | None = None,
    *,
    draws: int = _DEFAULT_CONFIG.draws,
    priors: Mapping[str, tuple[float, float]] | None = None,
    fixed: Mapping[str, ArrayLike] | None = None,
    start: Mapping[str, ArrayLike] | None = None,
) -> Calibration:
    """Create a calibration from a study's self-self arrays. It is sampled on first use.

    Parameters
    ----------
    study : Study
        Its arrays with the same sample in both channels are used.
    preprocessing : Preprocessing, optional
        The settings for these arrays, and for every study that is analysed with them.
    draws : int
        The number of draws per chain.
    priors, fixed, start : mapping, optional
        Priors, fixed values and starting values, by parameter name.
    """
    overrides = ParameterOverrides(priors or {}, fixed or {}, start or {})
    plan = replace(_DEFAULT_CONFIG, draws=draws)
    return Calibration(_select_self_self(study), preprocessing or Preprocessing(), overrides, plan)


def open_calibration(path: str | os.PathLike[str]) -> Calibration:
    """Read the calibration that `Calibration.save` wrote to `path`."""
    return load_calibration_file(Path(path))


def _select_self_self(study: Study) -> Study:
    if not study.self_self.any():
        raise InputError(
            "There are no calibration arrays: no row of the targets has the same sample in both "
            "channels."
        )
    return study.select(study.self_self)


def _add_arrays(study: Study, other: Study) -> Study:
    """Concatenate two studies, dropping duplicate arrays and making the names unique."""
    names = list(study.arrays)
    for name in other.arrays:
        while name in names:
            name += " (2)"
        names.append(name)
    joined = concatenate_studies(study, replace(other, arrays=tuple(names[len(study.arrays) :])))
    kept = list(range(len(study.arrays)))
    for new in range(len(kept), len(names)):
        values = joined.foreground[new]
        duplicates = [old for old in kept if _have_equal_values(joined.foreground[old], values)]
        if not duplicates:
            kept.append(new)
        elif not joined.self_self[duplicates[0]]:
            raise InputError(
                f"Array {names[duplicates[0]]!r} compares two samples, but the calibration holds "
                "the same values as a self-self array."
            )
    return joined.select(kept)


def _have_equal_values(first: ArrayLike, second: ArrayLike) -> bool:
    return bool(np.allclose(first, second, rtol=1e-6, atol=0, equal_nan=True))
