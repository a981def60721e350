"""The settings and methods that every model has."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, ClassVar, Unpack

from numpy.typing import ArrayLike

from gibbscal._utils.hashing import convert_to_json_value
from gibbscal._utils.typing import File
from gibbscal._utils.validation import validate_boolean, validate_integer
from gibbscal.calibration.calibration import Calibration
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.execution.context import ExecutionContext
from gibbscal.kernel_inputs.parameters import ParameterOverrides
from gibbscal.models.command_option import CommandOption
from gibbscal.models.context import ModelBuildResult, ModelContext
from gibbscal.models.fit_arguments import (
    FitOptions,
    RunOptions,
    Samples,
    build_design_request,
    split_fit_options,
)
from gibbscal.models.fit_group import run_contrasts
from gibbscal.models.fit_plan import plan_fits
from gibbscal.models.fitting import run_fit
from gibbscal.models.predictive import Replicates
from gibbscal.models.preprocessing_cache import PreprocessingCache, resolve_calibration
from gibbscal.preprocess import Preprocessing, validate_settings
from gibbscal.results.contrast_results import ContrastResults
from gibbscal.results.output_files import CHAIN_FILE_NAME
from gibbscal.results.result import Result
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.config import SamplingConfig


@dataclass(frozen=True, eq=False)
class Model(ABC):
    """The base class of the models.

    Parameters
    ----------
    calibration : Calibration or path-like, optional
        Self-self arrays to add to those of the study, or the path of a calibration file.
    preprocessing : Preprocessing, optional
        By default the calibration's settings, or else the default settings.
    assume_no_dye_bias : bool
        Accept a design that cannot separate a change from dye bias.
    trust_targets : bool
        Continue even if an array contradicts its row of the targets.
    priors, fixed, start : mapping
        By parameter name: a prior's two numbers, a fixed value, and an initial value.
    """

    name: ClassVar[str]
    controls_fdr: ClassVar[bool] = True
    fits_any_design: ClassVar[bool] = True  # or else only two samples on the same arrays
    default_sampling: ClassVar[Mapping[str, Any]] = {}  # fields of SamplingConfig
    method_notes: ClassVar[tuple[str, ...]] = ()  # sentences that related models share

    calibration: Calibration | File | None = None
    _: KW_ONLY
    preprocessing: Preprocessing | None = None
    assume_no_dye_bias: bool = False
    trust_targets: bool = False
    priors: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    fixed: Mapping[str, ArrayLike] = field(default_factory=dict)
    start: Mapping[str, ArrayLike] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "calibration", resolve_calibration(self.calibration))
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(setting.default, bool):
                object.__setattr__(self, setting.name, validate_boolean(setting.name, value))
            elif setting.default_factory is dict and not isinstance(value, Mapping):
                raise InputError(f"{setting.name} must be a dict, not {value!r:.80}.")

    @property
    @abstractmethod
    def normalisation(self) -> str:
        """The normalisation method, unless `preprocessing` names another."""

    @abstractmethod
    def build_sampler_input(self, context: ModelContext) -> ModelBuildResult:
        """Return the likelihood and priors of one contrast, in the form that the kernel reads."""

    @classmethod
    @abstractmethod
    def describe_method(cls, result: Result) -> list[str]:
        """Return the sentences of a methods section that describe the model in `result`."""

    @classmethod
    @abstractmethod
    def simulate_replicates(cls, result: Result, replicate_count: int) -> dict[str, Replicates]:
        """Return the value of `predictive_check` for a result of this model."""

    @classmethod
    @abstractmethod
    def get_command_options(cls) -> list[CommandOption]:
        """Return the command-line options that are particular to this model."""

    def compute_required_draws(self, result: Result) -> int | None:
        """Return the draws per chain to which a default run is extended, or None if it is done."""
        return None

    @property
    def overrides(self) -> ParameterOverrides:
        """The values of `priors`, `fixed` and `start`."""
        return ParameterOverrides(self.priors, self.fixed, self.start)

    @property
    def options(self) -> dict[str, Any]:
        """The settings that affect the draws, as JSON values."""
        names = [setting.name for setting in fields(self)]
        excluded = ("calibration", "preprocessing", "trust_targets")
        try:
            return {n: convert_to_json_value(getattr(self, n)) for n in names if n not in excluded}
        except (TypeError, ValueError) as error:
            raise InputError(f"A setting of the model is not a number: {error}.") from None

    def fit(
        self,
        study: Study,
        treatment: Samples,
        control: Samples,
        *,
        covariates: str | None = None,
        store: File | None = None,
        **options: Unpack[FitOptions],
    ) -> Result:
        """Sample and summarise the posterior of log2(treatment / control).

        Parameters
        ----------
        study : Study
            The arrays and their samples.
        treatment, control : str or sequence of str
            One sample name for each side, or several to pool.
        covariates : str, optional
            A formula over the targets' columns, such as "Patient + Age".
        store : str or path-like, optional
            The chain file. A run in it is resumed or extended. By default, draws stay in memory.
        **options
            seed, chains, warmup, draws, thin : int
                By default the stored run's values, or else a new seed and the model's defaults.
            keep : sequence of str
                Other per-gene parameters whose draws are stored.
            summaries_only : bool
                Store running summaries and only a few draws.
            target_ess : float
                Extend the run until every gene has this effective sample size.
            fdr, interval, min_fold_change : float
                The decision rule. The defaults are 0.05, 0.95 and 1.
            overwrite : bool
                Replace a stored run that has other data or settings.
            threads : int
                By default, the number of CPUs available to the process.
            executor : concurrent.futures.Executor
                Run the chains on its workers.
            chain : int
                Run only this chain, as one task of a job array.
            callback : callable
                Called with each `Batch` of sweeps.
            cancel : threading.Event
                Stop when it is set.
            max_time : float
                Stop after this many seconds.

        Raises
        ------
        Stopped
            If `cancel` is set or `max_time` elapses before the run finishes.
        """
        rule, run_options = split_fit_options(options, "store", store)
        request = build_design_request(treatment, control, covariates)
        cache = self._build_cache(study, run_options.threads)
        (plan,) = plan_fits(self, cache, request, run_options).values()
        return run_fit(plan, rule, run_options)

    def fit_contrasts(
        self,
        study: Study,
        contrasts: Mapping[str, str] | None = None,
        *,
        covariates: str | None = None,
        all_pairs: bool = False,
        any_change: bool = False,
        treatment: Samples | None = None,
        control: Samples | None = None,
        output_directory: File | None = None,
        **options: Unpack[FitOptions],
    ) -> ContrastResults:
        """Fit several contrasts, with the preprocessing and the noise computed once.

        Parameters
        ----------
        study : Study
            The arrays and their samples.
        contrasts : mapping of str to str, optional
            A linear expression in sample names for each name, such as {"effect": "post - pre"}.
            The name of a numeric covariate stands for its slope.
        covariates : str, optional
            A formula over the targets' columns, such as "Patient + Age".
        all_pairs : bool
            Add a contrast for each pair of samples.
        any_change : bool
            Add "any-change", which tests for any difference among the samples.
        treatment, control : str or sequence of str, optional
            Add the contrast that `fit` would estimate.
        output_directory : str or path-like, optional
            Where the chain files are stored, as by `gibbscal fit --out`. Runs in it are resumed.
        **options
            As in `fit`. All contrasts share the seed and `max_time`.
        """
        rule, run_options = split_fit_options(options, "output_directory", output_directory)
        request = build_design_request(
            treatment, control, covariates, contrasts, all_pairs, any_change
        )
        cache = self._build_cache(study, run_options.threads)
        plans = plan_fits(self, cache, request, run_options, CHAIN_FILE_NAME)
        return run_contrasts(plans, rule, run_options)

    def chain(
        self,
        study: Study,
        treatment: Samples,
        control: Samples,
        *,
        covariates: str | None = None,
        seed: int | None = None,
        warmup: int = SamplingConfig.warmup,
        index: int = 0,
    ) -> Chain:
        """Return one chain of a fit, before its first sweep.

        Parameters
        ----------
        study, treatment, control, covariates, seed
            As in `fit`.
        warmup : int
            The number of sweeps during which the chain tunes itself.
        index : int
            Which of the fit's chains to return.
        """
        request = build_design_request(treatment, control, covariates)
        (plan,) = plan_fits(self, self._build_cache(study, None), request, RunOptions()).values()
        config = (
            SamplingConfig(warmup=warmup) if seed is None else SamplingConfig(seed, warmup=warmup)
        )
        sampler_input = plan.build_sampler_input(ExecutionContext(), None)
        return Chain.from_input(
            sampler_input, config, validate_integer("index", index, 0, 2**32 - 1)
        )

    def _build_cache(self, study: Study, threads: int | None) -> PreprocessingCache:
        cache = PreprocessingCache(study, self.calibration, self.preprocessing, threads)
        if self.calibration is None:
            validate_settings(cache.study, cache.settings, self.normalisation)
        return cache
