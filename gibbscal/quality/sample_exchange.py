"""Detect arrays whose values belong to another sample than the one in the targets.

A greedy search relabels one or two arrays at a time. Each gene compares the result with the
targets by a likelihood ratio, so a factor that is crossed with the samples, such as an unlisted
batch, is outweighed by the genes that do follow the targets.
"""

import itertools
import math

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.typing import Floats, Ints
from gibbscal.quality.array_failures import format_arrays
from gibbscal.quality.dye_swap_check import CANDIDATE_COUNT, MIN_GENE_COUNT, MIN_ODDS
from gibbscal.quality.log_ratios import LogRatios, Projection
from gibbscal.quality.robust import MIN_SPOT_COUNT, compute_f_median, fit_median_curve

_PRIOR_DF = 4  # of each gene's variance, around the trend on intensity
_MOVE_COUNT = 8  # the relabellings of one array that each round tries, alone and as exchanges
_MAX_ROUNDS = 4
_MAX_TRAIT_GENES = 50  # a trait such as sex separates this many genes, whatever the labels
_MAX_CHANCE = 0.01
_MAX_POSITION = 1 / 3  # of an array, from its sample's mean (0) to the other sample's (1)


class _Labellings:
    """Scores labellings. A labelling gives each array the index of a row of the targets."""

    def __init__(self, ratios: LogRatios, sample_matrix: Floats, listed: Projection) -> None:
        self.sample_matrix, self.listed = sample_matrix, listed
        self.block_matrix = block_matrix = listed.matrix[:, sample_matrix.shape[1] :]
        values = ratios.impute_columns(ratios.dense)
        # The candidates are selected by their total variance, which favours no labelling.
        total = Projection(np.c_[sample_matrix[:, 0], block_matrix]).compute_rss(values)
        rss, df = self.listed.compute_rss(values), self.listed.residual_df
        trend = fit_median_curve(rss, ratios.intensity[ratios.dense])
        variance = np.maximum(trend / (df * compute_f_median(df, 10**9)), 1e-6)
        genes = np.argsort(-total / variance)[:CANDIDATE_COUNT]
        self.values = values[:, genes] / np.sqrt(variance[genes], dtype=np.float64)
        self.rss = self.listed.compute_rss(self.values)
        pairs = np.sort(ratios.groups, axis=1)
        _, self.distinct_rows, self.row_indices = np.unique(
            ratios.groups, axis=0, return_index=True, return_inverse=True
        )
        self.pair_indices = np.unique(pairs, axis=0, return_inverse=True)[1].reshape(-1)
        # By Markov's inequality, at most MIN_GENE_COUNT genes exceed this ratio by chance.
        self.threshold = math.log(max(len(total) / MIN_GENE_COUNT, 20))
        self.is_movable = ~ratios.study.self_self

    def compute_log_ratios(self, labels: Ints) -> Floats:
        """Return each gene's log marginal likelihood ratio of `labels` against the targets."""
        # A low-rank update of the listed fit, which adds the new rows and deletes the old ones.
        listed, moved = self.listed, np.flatnonzero(self.row_indices[labels] != self.row_indices)
        new_rows = np.c_[self.sample_matrix[labels[moved]], self.block_matrix[moved]]
        filters = np.r_[new_rows, listed.matrix[moved]] @ listed.pseudoinverse
        capacitance = np.diag(np.repeat([1, -1], len(moved))) + filters @ filters.T
        if np.linalg.matrix_rank(capacitance, tol=1e-8) < max(len(capacitance), 1):
            return np.zeros_like(self.rss)  # a sample has no array left
        inverse = np.linalg.inv(capacitance)
        leverages = listed.leverages - np.sum(filters * (inverse @ filters), axis=0)
        leverages[moved] = 1 - np.diag(inverse)[: len(moved)]
        # A sample that is left with one array would fit any outlier exactly.
        if np.sum(leverages > 1 - 1e-6) > np.sum(listed.leverages > 1 - 1e-6):
            return np.zeros_like(self.rss)
        errors = self.values[np.r_[moved, moved]] - filters @ self.values
        change = np.sum(errors * (inverse @ errors), axis=0)
        relative_change = np.maximum(change, -self.rss) / (self.rss + _PRIOR_DF)
        return -(listed.residual_df + _PRIOR_DF) / 2 * np.log1p(relative_change)

    def compute_score(self, labels: Ints) -> float:
        """Return the sum of the genes' log ratios beyond the threshold, in either direction."""
        log_ratios = self.compute_log_ratios(labels)
        return float(np.sum(log_ratios - np.clip(log_ratios, -self.threshold, self.threshold)))

    def compute_profiles(self, labels: Ints) -> tuple[Floats, Floats]:
        """Return the values less the block effects, and the fitted values of each targets row."""
        matrix = np.c_[self.sample_matrix[labels], self.block_matrix]
        is_listed = np.array_equal(matrix, self.listed.matrix)
        coefficients = (
            self.listed if is_listed else Projection(matrix)
        ).pseudoinverse @ self.values
        split = self.sample_matrix.shape[1]
        adjusted = self.values - self.block_matrix @ coefficients[split:]
        return adjusted, self.sample_matrix @ coefficients[:split]

    def list_moves(self, labels: Ints) -> list[tuple[int, int]]:
        """Return the (array, label) pairs in which an array is nearest to another sample."""
        values, profiles = self.compute_profiles(labels)
        rows = self.distinct_rows
        own = np.square(values - profiles[labels]).sum(axis=1, keepdims=True)
        distances = np.square(values).sum(axis=1, keepdims=True) - 2 * values @ profiles[rows].T
        distances += np.square(profiles[rows]).sum(axis=1)
        is_allowed = self.pair_indices[labels, None] != self.pair_indices[rows]
        is_allowed &= self.is_movable[:, None] & self.is_movable[rows]
        scores = np.where(is_allowed, own / np.maximum(distances, 1e-6), 0)
        arrays = np.argsort(-scores.max(axis=1))[:_MOVE_COUNT]
        return [(array, rows[scores[array].argmax()]) for array in arrays if scores[array].any()]

    def search_labels(self) -> Ints:
        """Return the labelling with the highest score that the greedy search reaches."""
        labels, score = np.arange(len(self.values)), 0.0
        for _ in range(_MAX_ROUNDS):
            moves = self.list_moves(labels)
            changes = [{array: label} for array, label in moves]
            changes += [
                {first: int(labels[second]), second: int(labels[first])}
                for (first, _), (second, _) in itertools.combinations(moves, 2)
            ]
            candidates = np.tile(labels, (len(changes), 1))
            for candidate, change in zip(candidates, changes, strict=True):
                candidate[list(change)] = list(change.values())
            scores = list(map(self.compute_score, candidates))
            # A further mislabelled array would add about as much as those before it.
            if max(scores, default=0) <= 1.5 * score:
                break
            labels, score = candidates[np.argmax(scores)], max(scores)
        return labels


def find_sample_exchanges(
    ratios: LogRatios, sample_matrix: Floats, projection: Projection
) -> list[Caution]:
    """Return a caution if the data fit other labels much better than those in the targets."""
    study = ratios.study
    comparisons = np.unique(np.sort(ratios.groups[~study.self_self], axis=1), axis=0)
    if len(comparisons) < 2 or len(ratios.dense) < MIN_SPOT_COUNT or not projection.residual_df:
        return []
    labellings = _Labellings(ratios, sample_matrix, projection)
    labels = labellings.search_labels()
    pairs = labellings.pair_indices
    moved = np.flatnonzero(pairs[labels] != pairs)
    # Mislabelling is rare, so a search that relabels many arrays has found another factor.
    if not 0 < len(moved) <= max(2, len(labels) / 4):
        return []
    log_ratios = labellings.compute_log_ratios(labels)
    genes = np.flatnonzero(log_ratios > labellings.threshold)
    supporting_count = int(np.sum(log_ratios < -labellings.threshold))
    if len(genes) < max(MIN_GENE_COUNT / 2, MIN_ODDS * supporting_count):
        return []
    values, profiles = (part[:, genes] for part in labellings.compute_profiles(labels))
    listed, matched = profiles[moved], profiles[labels[moved]]
    directions = listed - matched
    # Arrays scale their log-ratios differently, so a change by a factor under 2 is no evidence.
    is_beyond_scaling = np.abs(directions) > np.maximum(np.abs(listed), np.abs(matched)) / 2
    if (len(study.channels) == 2 or study.ratios) and is_beyond_scaling.any(axis=0).mean() < 1 / 3:
        return []

    # The fault is certain if the samples form distinct clusters that no other factor explains.
    is_involved = np.isin(pairs, pairs[np.r_[moved, labels[moved]]])
    involved_count = int(is_involved.sum())
    residuals = (values - profiles[labels])[is_involved]
    positions = residuals @ directions.T / np.maximum(np.square(directions).sum(axis=1), 1e-6)
    chance = math.comb(involved_count, len(moved)) / 2 ** (involved_count - 1)
    is_certain = (
        np.abs(positions).max() < _MAX_POSITION
        and (len(moved) == 1 or sorted(pairs[labels]) == sorted(pairs))
        and 2 * len(moved) < involved_count
        and len(genes) >= (MIN_GENE_COUNT if chance < _MAX_CHANCE else _MAX_TRAIT_GENES)
    )
    names = tuple(study.arrays[array] for array in moved)
    details = "; ".join(
        f"{format_arrays(study, [study.arrays[array]])} is listed as "
        f"{' / '.join(study.samples[array])} but matches {' / '.join(study.samples[labels[array]])}"
        for array in moved
    )
    message = (
        f"Samples {'appear to be' if is_certain else 'may be'} exchanged: {details}. "
        f"{len(genes):,} genes clearly fit those labels better, and {supporting_count} fit the "
        "targets better. Check the labels. If they are right, another factor, such as batch or "
        "sex, separates these samples: add it to the targets as a column."
    )
    return [
        Caution("sample-exchange" if is_certain else "possible-sample-exchange", message, names)
    ]
