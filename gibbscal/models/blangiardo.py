"""The four models of Blangiardo et al. 2006, Bioinformatics 22(1):50-57, section 3.2."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from gibbscal._utils.statistics import compute_group_means
from gibbscal._utils.timing import measure_cpu_time
from gibbscal._utils.typing import Floats
from gibbscal._utils.validation import validate_names, validate_numbers
from gibbscal.calibration.plug_in_estimates import (
    CalibrationEstimates,
    compute_plug_ins,
    compute_self_self_statistics,
)
from gibbscal.design import select_direct_comparison
from gibbscal.kernel_inputs.channel import RatioPrior, build_channel_input
from gibbscal.kernel_inputs.channel_statistics import ChannelStatistics
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.kernel_inputs.tseng import build_tseng_input
from gibbscal.models.base import Model
from gibbscal.models.command_option import CommandOption
from gibbscal.models.context import ModelBuildResult, ModelContext, combine_statuses
from gibbscal.models.method_phrases import describe_normalisation, describe_overrides
from gibbscal.models.predictive import GeneState, Replicates, replicate_from_chains
from gibbscal.results.result import Result
from gibbscal.sampling.chain import Chain
from gibbscal.sampling.state_layout import SamplerInput

_SIGNED_PLUG_INS = ("mu_s", "mu_tau")


@dataclass(frozen=True, eq=False, kw_only=True)
class PaperModel(Model):
    """A model of the arrays that compare two samples directly, with plug-ins as its priors.

    Parameters
    ----------
    plug_ins : mapping
        Values that replace those estimated from the self-self arrays.
    centre : bool
        Whether an ANOVA model first subtracts each array's median log-ratio.
    """

    controls_fdr = False
    fits_any_design = False
    method_notes = (
        "The models of Blangiardo et al. (2006) use the arrays that compare the samples directly.",
        "That paper's model forms are reconstructed from its prose, and may differ in detail from "
        "the authors' own code.",
    )
    title: ClassVar[str]  # in the methods text
    uses: ClassVar[tuple[str, ...]]  # the names of its plug-ins
    anova: ClassVar[bool]  # True if it fits a dye effect, False if loess removes it

    plug_ins: Mapping[str, ArrayLike] = field(default_factory=dict)
    centre: bool = True

    @property
    def normalisation(self) -> str:
        """Loess, or median centring for an ANOVA model."""
        return ("median" if self.centre else "none") if self.anova else "loess"

    @property
    def sampled_plug_ins(self) -> tuple[str, ...]:
        """The plug-ins that this model samples instead of fixing."""
        return ()

    @abstractmethod
    def build_likelihood(
        self,
        context: ModelContext,
        statistics: ChannelStatistics,
        plug_ins: Mapping[str, float],
        w: Floats,
    ) -> SamplerInput:
        """Return the sampler input for these statistics, plug-ins and per-gene variances `w`."""

    @classmethod
    @abstractmethod
    def read_gene_state(cls, chain: Chain) -> GeneState:
        """Return the values that a predictive replicate of the chain's current draw needs."""

    def build_sampler_input(self, context: ModelContext) -> ModelBuildResult:
        """Select the direct comparison, estimate the plug-ins, and build the likelihood."""
        data = context.data
        validate_names("plug_ins", self.plug_ins, self.uses)
        direct = select_direct_comparison(
            data.study, data.m, data.a, context.contrast, self.assume_no_dye_bias
        )
        status = combine_statuses(data, direct.status)
        genes = GeneIndex.from_spots(data.ids, status == "ok", data.control)
        statistics, removed = (
            ChannelStatistics.from_log_ratios(genes, m, direct.a, direct.signs)
            for m in (direct.m, compute_group_means(data.raw_m, direct.rows) - direct.m)
        )

        baseline = None if set(self.uses) <= set(self.plug_ins) else self._fit_calibration(context)
        values = {**baseline.plug_ins, "w": baseline.shrunk_variance} if baseline else {}
        values |= self.plug_ins
        plug_ins = {
            name: float(validate_numbers(name, values[name], 1, name not in _SIGNED_PLUG_INS)[0])
            for name in self.uses
            if name != "w"
        }
        w = validate_numbers("w", values.get("w", 1), len(status), positive=True)[genes.spots]
        estimates = statistics.estimate_log2_ratios(
            statistics.median_dye_effect if self.anova else 0.0
        )
        return ModelBuildResult(
            sampler_input=self.build_likelihood(context, statistics, plug_ins, w),
            status=status,
            columns={
                "unshrunk_log2_ratio": genes.scatter_to_spots(estimates),
                "mean_intensity": genes.scatter_to_spots(statistics.intensity),
                "arrays": np.sum(~np.isnan(direct.m), axis=0),
            },
            shift=removed.estimate_log2_ratios(removed.median_dye_effect),
            cautions=direct.cautions + (baseline.cautions if baseline else ()),
            plug_ins={k: v for k, v in plug_ins.items() if k not in self.sampled_plug_ins},
            baseline=baseline,
        )

    def _fit_calibration(self, context: ModelContext) -> CalibrationEstimates:
        with measure_cpu_time(context.cpu_seconds, "calibrate"):
            statistics = compute_self_self_statistics(context.data)
            if "mu_s" not in self.uses:
                return compute_plug_ins(statistics, None)
            posterior = context.cache.calibration.fit_variance_model(
                statistics, self.anova, context.execution, context.calibration_directory
            )
            return compute_plug_ins(statistics, posterior)

    @classmethod
    def describe_method(cls, result: Result) -> list[str]:
        """Return the sentences that name the model, its normalisation and its priors' source."""
        metadata = result.metadata
        sentence = f"{describe_normalisation(metadata)}, {cls.title} ({cls.name}) was fitted"
        if metadata.options.get("carry_posterior"):
            sentence += " jointly with the calibration, sharing the variances' prior"
        elif metadata.baseline is not None:
            sentence += ", with priors learnt from the self-self arrays"
        return [f"{sentence}.", *describe_overrides(metadata)]

    @classmethod
    def simulate_replicates(cls, result: Result, replicate_count: int) -> dict[str, Replicates]:
        """Replicate each gene's estimate and residual SD."""
        return replicate_from_chains(result, replicate_count, cls.read_gene_state)

    @classmethod
    def get_command_options(cls) -> list[CommandOption]:
        """Return --plug-in, and --no-centring for an ANOVA model."""
        help_text = "The paper's models: set a plug-in, such as k=4."
        options = [CommandOption("--plug-in", help_text, dict, lambda x: {"plug_ins": x}, cls.uses)]
        if cls.anova:
            help_text = "ANOVA models: do not first subtract each array's median log-ratio."
            options += [
                CommandOption("--no-centring", help_text, bool, lambda _: {"centre": False})
            ]
        return options


@dataclass(frozen=True, eq=False, kw_only=True)
class ChannelModel(PaperModel):
    """The likelihood of both channels, rotated to their difference m and their mean a.

    m ~ N(delta + d tau, 2 s2)      abar ~ N(gamma, s2 / 2n)      log s2 ~ N(mu_s, v_s)
    tau ~ N(mu_g, v)                mu_g ~ N(mu_tau, v_tau)       v inverse gamma

    Parameters
    ----------
    carry_posterior : bool
        Fit the calibration and the comparison jointly, sampling mu_s and v_s.
    """

    carry_posterior: bool = False

    @property
    def sampled_plug_ins(self) -> tuple[str, ...]:
        """mu_s and v_s if `carry_posterior` is set."""
        return ("mu_s", "v_s") if self.carry_posterior else ()

    @abstractmethod
    def get_ratio_variance_prior(
        self, plug_ins: Mapping[str, float], w: Floats
    ) -> tuple[float, Floats]:
        """Return the shape and the per-gene scale of v's inverse gamma prior."""

    def build_likelihood(
        self,
        context: ModelContext,
        statistics: ChannelStatistics,
        plug_ins: Mapping[str, float],
        w: Floats,
    ) -> SamplerInput:
        """Return the input of the channel kernel."""
        experiments, overrides = {"comparison": statistics}, self.overrides
        if self.carry_posterior:
            experiments["calibration"] = compute_self_self_statistics(context.data)
        else:
            noise = {"log_variance_mean": plug_ins["mu_s"], "log_variance_spread": plug_ins["v_s"]}
            overrides = replace(overrides, fixed={**noise, **overrides.fixed})
        shape, scale = self.get_ratio_variance_prior(plug_ins, w)
        prior = RatioPrior(plug_ins["mu_tau"], plug_ins["v_tau"], shape, scale)
        return build_channel_input(experiments, prior, overrides, dye_effect=self.anova)

    @classmethod
    def read_gene_state(cls, chain: Chain) -> GeneState:
        """Return the statistics at the current dye effect. A log-ratio has variance 2 s2."""
        state, get = chain.state, chain.get_gene_values
        dye, array_count = state.get("dye_effect", 0.0), get("array_count")
        return GeneState(
            estimate=get("oriented_mean") - dye * get("imbalance"),
            unscaled_variance=1 / array_count,
            rss=get("min_rss") + get("leverage") * (dye - get("dye_effect_estimate")) ** 2,
            df=array_count - 1,
            log2_ratio=state["log2_ratio"],
            variance=2 * state["variance"],
        )

    @classmethod
    def get_command_options(cls) -> list[CommandOption]:
        """Add --carry-posterior."""
        help_text = "Channel models: use the calibration's whole posterior."
        option = CommandOption(
            "--carry-posterior", help_text, bool, lambda x: {"carry_posterior": x}
        )
        return [*super().get_command_options(), option]


class Hierarchical(ChannelModel):
    """Section 3.2.1: ANOVA normalisation within the model, and v ~ IG(nu, beta)."""

    name = "hierarchical"
    title = "the Bayesian hierarchical model with a dye effect"
    anova = True
    uses = ("mu_s", "v_s", "mu_tau", "v_tau", "nu", "beta")

    def get_ratio_variance_prior(
        self, plug_ins: Mapping[str, float], w: Floats
    ) -> tuple[float, Floats]:
        """Return nu and beta."""
        return plug_ins["nu"], np.full_like(w, plug_ins["beta"])


class HierarchicalLoess(Hierarchical):
    """Section 3.2.4: the same after loess, with delta = 0."""

    name = "hierarchical-loess"
    title = "the Bayesian hierarchical model without a dye effect"
    anova = False


class TsengAnova(ChannelModel):
    """Section 3.2.3: ANOVA normalisation within the model, and v ~ IG(k / 2, k w / 2)."""

    name = "tseng-anova"
    title = "the channel-level model with a dye effect and Tseng's variance prior"
    anova = True
    uses = ("mu_s", "v_s", "mu_tau", "v_tau", "k", "w")

    def get_ratio_variance_prior(
        self, plug_ins: Mapping[str, float], w: Floats
    ) -> tuple[float, Floats]:
        """Return k / 2 and k w / 2."""
        return plug_ins["k"] / 2, plug_ins["k"] * w / 2


class Tseng(PaperModel):
    """Section 3.2.2: after loess, d m ~ N(tau, r) with r ~ IG(k / 2, k w / 2) and tau flat."""

    name = "tseng"
    title = "Tseng's empirical Bayes model of the log-ratios"
    anova = False
    uses = ("k", "w")

    def build_likelihood(
        self,
        context: ModelContext,
        statistics: ChannelStatistics,
        plug_ins: Mapping[str, float],
        w: Floats,
    ) -> SamplerInput:
        """Return the input of the Tseng kernel."""
        return build_tseng_input(statistics, plug_ins["k"], w, self.overrides)

    @classmethod
    def read_gene_state(cls, chain: Chain) -> GeneState:
        """Return the statistics, which do not depend on the draw."""
        state, get = chain.state, chain.get_gene_values
        array_count = get("array_count")
        statistics = get("oriented_mean"), 1 / array_count, get("rss"), array_count - 1
        return GeneState(*statistics, state["log2_ratio"], state["variance"])
