"""The draws and running sums of a finished run, summarised in chunks of columns."""

import numpy as np

from gibbscal._utils.parallel import get_cpu_count, map_in_threads
from gibbscal._utils.typing import Floats
from gibbscal.exceptions import InputError
from gibbscal.sampling.chain_summary import STAGES
from gibbscal.stats.diagnostics import (
    Columns,
    add_monte_carlo_error,
    compute_moments,
    compute_normal_scores,
    describe_draws,
    diagnose_parameters,
    pool_moments,
)
from gibbscal.storage.protocol import ALL, CancellationCheck, Store, ignore_cancellation

MAX_RANKED_DRAWS = 1 << 20  # draws of one parameter, over all chains, that are ranked at once
COLUMN_CHUNK_BYTES = 1 << 24
_MAX_TOTAL_CHUNK_BYTES = 1 << 28  # over all threads
_BYTES_PER_RANKED_DRAW = 96  # a tile of the kernel, and its working arrays
_MIN_CHUNK_COLUMNS = 16
_MIN_VALUES_FOR_THREADS = 1_000_000


class Posterior:
    """A run's parameters by name. Per-gene arrays follow the order of the analysed genes.

    Attributes
    ----------
    plan : SamplingConfig
        The run's settings.
    cpu_seconds : dict
        The CPU time of "warmup" and "sample", over all chains and all calls.
    builds : list of dict
        For each chain, its first sweep on each instruction set that it used.
    """

    def __init__(self, store: Store, threads: int | None = None) -> None:
        self.store, self.plan, self.threads = store, store.plan, threads
        self._chains = range(self.plan.chains)
        self._step = -(-self.plan.stored_draws * self.plan.chains // MAX_RANKED_DRAWS)
        self.cpu_seconds = dict.fromkeys(STAGES, 0.0)
        self.builds: list[dict[str, int]] = []
        shape = (self.plan.chains, store.state_layout.gene_count)
        self._chain_means = {key: np.empty(shape) for key in store.state_layout.moments}
        for index in self._chains:
            summary = store.load_summary(index)
            draw_count = self.plan.count_draws(summary.sweeps)
            for moment_index, means in enumerate(self._chain_means.values()):
                means[index] = summary.get_running_sum(moment_index) / draw_count
            for stage, seconds in summary.cpu_seconds.items():
                self.cpu_seconds[stage] += seconds
            self.builds.append(summary.builds)

    @property
    def stored(self) -> tuple[str, ...]:
        """The parameters that have stored draws."""
        return tuple(self.store.variables)

    @property
    def approximate(self) -> bool:
        """Whether intervals and diagnostics use an evenly spaced subset of the draws."""
        return self.plan.stride * self._step > 1

    @property
    def ranked_draws(self) -> int:
        """The number of draws per chain that intervals and diagnostics use."""
        return self.plan.stored_draws // self._step

    def draws(self, name: str = "log2_ratio", gene: int | None = None) -> Floats:
        """Return a parameter's stored draws, shaped (chain, draw, ...).

        Parameters
        ----------
        name : str
            One of `stored`.
        gene : int, optional
            The index of the only gene to read.
        """
        self._check_stored(name)
        variable, chain_count = self.store.variables[name], self.plan.chains
        if gene is None:
            return self.store.read_draws(name, self._chains).reshape(
                chain_count, -1, *variable.shape
            )
        gene_count = self.store.state_layout.gene_count
        columns = [
            self.store.read_draws(name, self._chains, columns=slice(column, column + 1))
            for column in range(range(gene_count)[gene], variable.size, gene_count)
        ]
        return np.concatenate(columns, axis=2).reshape(chain_count, -1, *variable.shape[:-1])

    def read_spaced_draws(self, name: str, columns: slice = ALL) -> Floats:
        """Return the (chain, draw, column) values of `name` that the diagnostics use."""
        return self.store.read_draws(
            name, self._chains, slice(self._step - 1, None, self._step), columns
        )

    def get_chain_means(self, name: str, moment: str = "value") -> Floats:
        """Return each chain's mean of a running sum over all its draws, shaped (chain, gene)."""
        return self._chain_means[name, moment]

    def get_running_mean(self, name: str, moment: str = "value") -> Floats:
        """Return each gene's mean of a running sum over all draws, stored or not."""
        return self._chain_means[name, moment].mean(axis=0)

    def moments(self, name: str) -> Columns:
        """Return the `mean`, `sd` and `gelman_rubin` of a parameter.

        Parameters
        ----------
        name : str
            One of `stored`, or a per-gene variance, whose running sums are always kept.
        """
        if (name, "square") not in self._chain_means:
            summary = self.summary(name)
            return {key: summary[key] for key in ("mean", "sd", "gelman_rubin")}
        means, draw_count = self._chain_means[name, "value"], self.plan.draws
        variances = np.maximum(self._chain_means[name, "square"] - means**2, 0)
        return pool_moments(means, variances * draw_count / (draw_count - 1), draw_count)

    def summary(
        self,
        name: str = "log2_ratio",
        interval: float = 0.95,
        threshold: float = 0.0,
        check: CancellationCheck = ignore_cancellation,
    ) -> Columns:
        """Return the moments, central interval and diagnostics of each element of a parameter.

        Parameters
        ----------
        name : str
            One of `stored`.
        interval : float
            The probability between `lower` and `upper`.
        threshold : float
            `p_small` is the probability that the absolute value is at most this.
        check : callable
            Called before each chunk of columns. It may raise to cancel the summary.
        """
        self._check_stored(name)
        variable, draw_count = self.store.variables[name], self.ranked_draws * self.plan.chains
        has_sums = (name, "square") in self._chain_means
        threads = self.threads or get_cpu_count()
        if draw_count * variable.size < _MIN_VALUES_FOR_THREADS:
            threads = 1
        width = min(COLUMN_CHUNK_BYTES // (4 * draw_count), -(-variable.size // threads))
        width = max(_MIN_CHUNK_COLUMNS, width + -width % _MIN_CHUNK_COLUMNS)
        thread_bytes = draw_count * (4 * width + _BYTES_PER_RANKED_DRAW)
        threads = max(1, min(threads, _MAX_TOTAL_CHUNK_BYTES // thread_bytes))
        compute_normal_scores(draw_count)  # fills the cache before the threads start

        def summarise_chunk(start: int) -> Columns:
            check()
            draws = self.read_spaced_draws(name, slice(start, start + width))
            moments = {} if has_sums else compute_moments(draws)
            return describe_draws(draws, interval, threshold) | moments

        chunks = map_in_threads(summarise_chunk, range(0, variable.size, width), threads)
        columns = {key: np.concatenate([chunk[key] for chunk in chunks]) for key in chunks[0]}
        columns = add_monte_carlo_error(self.moments(name) if has_sums else columns, columns)
        return {key: values.reshape(variable.shape) for key, values in columns.items()}

    def get_shared_draws(self) -> dict[str, Floats]:
        """Return the draws that the diagnostics use, of each sampled shared parameter."""
        shape = (self.plan.chains, self.ranked_draws)
        return {
            name: self.read_spaced_draws(name).reshape(*shape, *self.store.variables[name].shape)
            for name in self.store.state_layout.sampled_parameters
        }

    def summarise_shared(self, interval: float = 0.95) -> dict[str, dict[str, float]]:
        """Return the summary of each sampled shared parameter, with this central `interval`."""
        return diagnose_parameters(self.get_shared_draws(), interval)

    def _check_stored(self, name: str) -> None:
        if name not in self.stored:
            raise InputError(
                f"No draws of {name!r} were stored, only of {', '.join(self.stored)}. "
                "Name other per-gene parameters in keep."
            )
