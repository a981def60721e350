"""Runs a kernel's sweeps on a chain's state, and returns the draws by parameter name."""

from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._core import create_generator, kernels
from gibbscal._utils.typing import Floats
from gibbscal.sampling.config import SamplingConfig
from gibbscal.sampling.state_layout import DERIVED_PARAMETERS, StateLayout, get_field_offset

type Draws = dict[str, Floats]


class DrawRecorder:
    """Tells the kernel's runner which members to accumulate and which to copy as draws."""

    def __init__(self, layout: StateLayout, config: SamplingConfig, fields: NDArray[Any]) -> None:
        self._config, self._fields = config, fields
        members = ("generators", "clock", "shared", "blocks", "output_indices")
        self.runner = kernels.Runner(layout.family, *(fields[name] for name in members))
        self._variables = layout.get_variables(config.keep)
        required = {
            source for name in self._variables for source in DERIVED_PARAMETERS.get(name, (name,))
        }
        offsets = {
            name: get_field_offset(fields["blocks"].dtype, path)
            for name, path in layout.gene_paths.items()
        }
        self._gene_names = [name for name in offsets if name in required]
        self._gene_offsets = np.array([offsets[name] for name in self._gene_names], np.intp)
        moment_counts = Counter(offsets[name] for name, _ in layout.moments)
        self._moments = np.array(list(moment_counts.items()), np.intp)
        self._shared_columns: dict[str, slice] = {}
        shared_offsets: list[int] = []
        for name in layout.sampled_parameters:
            start = get_field_offset(fields["shared"].dtype, layout.shared_paths[name][0])
            column, variable = len(shared_offsets), self._variables[name]
            self._shared_columns[name] = slice(column, column + variable.size)
            shared_offsets += range(start, start + variable.nbytes, 8)
        self._shared_offsets = np.array(shared_offsets, np.intp)

    def run_sweeps(self, sweeps: int, thin: int, draw_indices: range) -> Draws:
        """Make `sweeps` sweeps, in which the stored draws at `draw_indices` are due."""
        draw_count, gene_count = len(draw_indices), len(self._fields["output_indices"])
        gene_draws = np.empty((len(self._gene_names), draw_count, gene_count), np.float32)
        shared_draws = np.empty((draw_count, len(self._shared_offsets)))
        self.runner.run_sweeps(
            sweeps,
            thin,
            self._config.stride,
            self._moments,
            self._fields["sums"],
            self._gene_offsets,
            gene_draws,
            self._shared_offsets,
            shared_draws,
        )
        if not draw_count:
            return {}
        draws: dict[str, Any] = dict(zip(self._gene_names, gene_draws, strict=True))
        for name, columns in self._shared_columns.items():
            shape = (draw_count, *self._variables[name].shape)
            draws[name] = shared_draws[:, columns].copy().reshape(shape)
        for name in self._variables.keys() & DERIVED_PARAMETERS:
            sources = [draws[source] for source in DERIVED_PARAMETERS[name]]
            draws[name] = self._draw_derived_parameter(name, sources, draw_indices)
        return {name: draws[name] for name in self._variables}

    def _draw_derived_parameter(self, name: str, sources: list[Any], indices: range) -> Floats:
        fields, generator_index = self._fields, 1 + list(DERIVED_PARAMETERS).index(name)

        def draw_rows(generator: NDArray[np.void], rows: slice) -> Any:
            first, last = sources[0][rows], sources[-1][rows]
            if name == "array_effect":
                return kernels.draw_array_effects(generator, first, fields["deviations"])
            mean, variance = (float(fields["shared"]["ratio"][key]) for key in ("mean", "variance"))
            return kernels.draw_ratio_means(generator, first, last, mean, variance)

        generator = fields["generators"][generator_index : generator_index + 1]
        if not self._config.summaries_only:
            return draw_rows(generator, slice(None))
        # The stride depends on the run's length, so each draw has its own random stream.
        entropy, rows = generator.view(np.uint32).tolist(), []
        for row, index in enumerate(indices):
            seed = np.random.SeedSequence(entropy, spawn_key=((index + 1) * self._config.stride,))
            rows.append(draw_rows(create_generator(seed), slice(row, row + 1)))
        return np.concatenate(rows)
