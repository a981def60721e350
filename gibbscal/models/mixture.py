"""The default model: structured noise, a point mass and normal slabs, for any design."""

import math
from dataclasses import dataclass, replace
from types import MappingProxyType

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Floats
from gibbscal.kernel_inputs.gene_index import GeneIndex
from gibbscal.kernel_inputs.mixture import MixtureData, build_mixture_input, constrain_inflation
from gibbscal.models.base import Model
from gibbscal.models.command_option import CommandOption
from gibbscal.models.context import ModelBuildResult, ModelContext, combine_statuses
from gibbscal.models.method_phrases import describe_normalisation, describe_overrides
from gibbscal.models.predictive import GeneState, Replicates, replicate_from_chains
from gibbscal.models.shared_noise import fit_shared_noise
from gibbscal.noise.background_gain import compute_background_gain
from gibbscal.noise.contrast_noise import fit_contrast_noise
from gibbscal.noise.gene_tests import build_gene_tests
from gibbscal.noise.null_model import fit_null_model
from gibbscal.results.result import Result
from gibbscal.sampling.chain import Chain

_HIGH_INFLATION = 2
_MAX_SEED_DIFFERENCE = 0.02  # in shrunk_log2_ratio, over the posterior SD, as a root mean square
_DRAW_MARGIN, _DRAW_STEP = 1.1, 20  # of an extension: its multiple of the need, and its rounding
_MAX_DEFAULT_DRAWS = 3200
_MAX_DEFAULT_VALUES = 10**8  # genes times draws in a chain, which bounds the size of its file


@dataclass(frozen=True, eq=False)
class Mixture(Model):
    """The default model.

    The noise that arrays share is removed first, which leaves each gene's estimate y and its
    residual sum of squares::

        rss ~ s2 chi2(f)                  y ~ N(tau, lambda c s2)
        log s2 ~ N(trend, v_s)            log lambda ~ N(log of its estimate, 1 / gene count)
        tau ~ pi_0 [0] + sum of pi_j N(0, (2 3^j s0)^2),   pi ~ Dirichlet(10, 1, ..., 1)

    Genes are called by the tail area of y under the fitted null distribution.
    """

    name = "mixture"
    default_sampling = MappingProxyType({"warmup": 30, "draws": 100})

    @property
    def normalisation(self) -> str:
        """The model's own curves, which are fitted with the changes subtracted."""
        return "robust"

    def build_sampler_input(self, context: ModelContext) -> ModelBuildResult:
        """Estimate one contrast and its noise, and build the sampler's input from them."""
        data, design, name = context.data, context.design, context.contrast_name
        assert design is not None
        shared = context.cache.get_or_compute(
            ("noise", design), lambda: fit_shared_noise(context, design)
        )
        estimate = shared.noise.estimate_contrast(design.contrasts[name])
        status = shared.compute_status(name, estimate)
        is_estimable = ~np.isnan(estimate).any(axis=0)
        noise = fit_contrast_noise(shared.noise, design.contrasts[name], estimate)
        noise = noise.select_genes(is_estimable)
        genes = GeneIndex(shared.genes.spots[is_estimable], data.ids, noise.fit_mask.astype(float))

        null = fit_null_model(noise, data.study.is_expression)
        null = replace(null, inflation=constrain_inflation(null.inflation, self.overrides))
        tests = build_gene_tests(noise, null, context.contrast.is_any_change)
        plug_ins = {"inflation": null.inflation, "prior_df": noise.trend.prior_df}
        equivalent = tests.compute_equivalent_estimate()
        is_default = (data.settings.normalise, data.settings.background) == ("robust", "none")
        if is_default and data.study.background is not None:
            t = equivalent / tests.standard_error
            linear_model = design.matrix, design.contrasts[name]
            gain = compute_background_gain(data, *linear_model, genes.spots, noise, t)
            tests, equivalent = tests.apply_gain(gain), equivalent * gain
            plug_ins["max_background_gain"] = float(gain.max())
        sampled = MixtureData(
            estimate=equivalent,
            unscaled_variance=tests.standard_error**2 / (null.inflation * noise.variance),
            rss=noise.rss,
            df=noise.df,
            variance=noise.variance,
            log_trend=noise.trend.log_scale,
            basis=noise.intensity_basis,
            inflation=null.inflation,
        )
        statistics = {key: values for key, values in vars(tests).items() if values is not None}
        statistics |= {"rss": noise.rss, "df": noise.df, "log_scale": noise.trend.log_scale}
        statistics["unscaled_variance"] = noise.covariances[noise.covariance_indices, 0, 0]
        if context.contrast.is_any_change:
            statistics["sampler_scale"] = tests.estimate / sampled.estimate
        output_order = np.argsort(genes.spots)
        return ModelBuildResult(
            sampler_input=build_mixture_input(genes, sampled, self.overrides),
            status=combine_statuses(data, status),
            columns={
                "unshrunk_log2_ratio": genes.scatter_to_spots(tests.estimate),
                **shared.columns,
            },
            shift=shared.compute_shift(name, is_estimable),
            cautions=self._check_inflation(null.inflation),
            plug_ins={"s0": sampled.slab_unit, **plug_ins},
            baseline=shared.baseline,
            arrays=shared.arrays,
            gene_statistics={key: values[output_order] for key, values in statistics.items()},
        )

    def _check_inflation(self, inflation: float) -> tuple[Caution, ...]:
        """Return a caution if an estimated lambda may hide a response of most genes."""
        if inflation < _HIGH_INFLATION or "inflation" in self.fixed:
            return ()
        message = (
            f"Most genes differ between the samples by {inflation:.1f} times the variance that "
            "the replicates predict. This was treated as noise, which shortens the list. If the "
            "samples do differ in most genes, and no batch is confounded with them, use --lambda 1."
        )
        return (Caution("high-lambda", message),)

    def compute_required_draws(self, result: Result) -> int | None:
        """Return the draws that bring the chains to converge, with a small Monte Carlo error."""
        posterior = result.posterior
        if not result.metadata.gene_statistics or posterior.plan.chains < 2:
            return None
        means: Floats = posterior.get_chain_means("shrunk_log2_ratio", "value")
        errors = means.var(axis=0, ddof=1) / result.columns["sd"][result.metadata.analysed] ** 2
        factor = 2 * errors.mean() / len(means) / _MAX_SEED_DIFFERENCE**2
        if factor <= 1 and result.converged:
            return None
        factor = max(_DRAW_MARGIN * factor, 1 if result.converged else 2)
        draws = _DRAW_STEP * math.ceil(posterior.plan.draws * factor / _DRAW_STEP)
        return min(draws, _MAX_DEFAULT_DRAWS, _MAX_DEFAULT_VALUES // len(errors))

    @classmethod
    def get_command_options(cls) -> list[CommandOption]:
        """Return --lambda."""
        help_text = "mixture: hold lambda at this value."
        return [CommandOption("--lambda", help_text, float, lambda x: {"fixed": {"inflation": x}})]

    @classmethod
    def simulate_replicates(cls, result: Result, replicate_count: int) -> dict[str, Replicates]:
        """Replicate each gene's estimate and residual SD."""

        def read_state(chain: Chain) -> GeneState:
            state, get = chain.state, chain.get_gene_values
            unscaled_variance = state["inflation"] * get("unscaled_variance")
            statistics = get("estimate"), unscaled_variance, get("rss"), get("df")
            return GeneState(*statistics, state["log2_ratio"], state["variance"])

        return replicate_from_chains(result, replicate_count, read_state)

    @classmethod
    def describe_method(cls, result: Result) -> list[str]:
        """Return the sentences that describe the model."""
        metadata = result.metadata
        has_dye_term = np.isfinite(metadata.columns.get("dye_bias", np.nan)).any()
        fit = f"least squares{' with its own dye term' if has_dye_term else ''}"
        sentences = [
            "The estimates were given a Bayesian mixture prior of a point mass at zero and normal "
            "components, with lognormal gene variances (mixture; an extension of the approach of "
            "Blangiardo et al. 2006, not one of their models)."
        ]
        if metadata.gene_statistics:
            fit = f"generalised {fit}, under a covariance of the noise estimated from all genes"
            test = "F" if metadata.contrast.is_any_change else "t"
            sentences.insert(
                0,
                f"P-values are from a moderated {test} statistic whose null variance was "
                f"{metadata.plug_ins['inflation']:.2f} times that of the residuals, and q-values "
                "from the adaptive Benjamini-Hochberg procedure (Storey et al. 2004).",
            )
        opening = f"{describe_normalisation(metadata)}, each gene was fitted by {fit}."
        return [opening, *sentences, *describe_overrides(metadata)]
