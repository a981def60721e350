"""Compute the normalised log-ratios that the models take as input."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess.curves import (
    compute_quantile_offsets,
    fit_loess_curve,
    fit_print_tip_curves,
)
from gibbscal.preprocess.filtering import FilteredIntensities, filter_intensities
from gibbscal.preprocess.settings import LOESS_METHODS, Preprocessing, resolve_normalisation
from gibbscal.preprocess.spot_labels import find_named_spots, group_replicate_spots

EXTRAPOLATED_CONTROL_STATUS = "control outside the normalisation range"


@dataclass(frozen=True, eq=False)
class NormalisedData:
    """Log2 values shaped (array, spot), with NaN wherever a spot is missing or excluded.

    For single-channel intensities, `m` and `a` are both the expression. If the study has only
    ratios, `a` is zero. Fields with equal values may be the same array.
    """

    study: Study
    settings: Preprocessing  # with `normalise` resolved
    ids: Texts
    annotation: Mapping[str, Texts]
    m: Floats  # the second channel minus the first
    a: Floats  # the mean of the channels
    raw_m: Floats  # before normalisation
    raw_a: Floats
    fit_mask: Bools  # the values to fit a normalisation on: genes, or the named control spots
    status: Texts  # (spot,): "ok", or why the spot is excluded
    control: Bools  # (spot,): analysed, but excluded from estimates of the noise
    saturated: Ints  # (spot,): the number of arrays on which the spot is saturated
    removed: Mapping[str, Ints]  # rule -> spots per array
    layout: Ints | None  # (spot, 3); None once replicate spots are averaged


def prepare(
    study: Study, settings: Preprocessing, default_normalise: str, threads: int | None = None
) -> NormalisedData:
    """Filter, correct and normalise a study.

    Parameters
    ----------
    study : Study
        The raw intensities.
    settings : Preprocessing
        The options.
    default_normalise : {"loess", "print-tip", "median", "quantile", "none"}
        The method used if `settings.normalise` is None.
    threads : int, optional
        The number of threads. By default, one per available CPU.
    """
    if default_normalise == "robust":  # only the mixture model completes it, so this raises
        resolve_normalisation(study, replace(settings, normalise="robust"), "loess")
    return normalise_intensities(
        filter_intensities(study, settings, threads), default_normalise, threads
    )


def normalise_intensities(
    filtered: FilteredIntensities, default: str, threads: int | None = None
) -> NormalisedData:
    """Normalise filtered intensities.

    The method "robust" subtracts nothing here, because the mixture model fits its curves.

    Parameters
    ----------
    filtered : FilteredIntensities
        The output of `filter_intensities`.
    default : str
        The method used if `filtered.settings.normalise` is None.
    threads : int, optional
        The number of threads. By default, one per available CPU.
    """
    study = filtered.study
    settings = resolve_normalisation(study, filtered.settings, default)
    fit_mask = _select_fit_values(filtered, settings)
    first, second = filtered.values[:, 0], filtered.values[:, -1]
    if len(study.channels) == 1:
        raw_m = first.copy()
        raw_a = 0 * raw_m if study.ratios else raw_m
    else:
        raw_m, raw_a = second - first, (second + first) / 2
    if settings.normalise in ("none", "robust"):
        m, a = raw_m, raw_a
    elif len(study.channels) == 1:
        m = raw_m - _compute_between_array_offsets(raw_m, fit_mask, settings, study.ratios)
        a = raw_a if study.ratios else m
    else:
        m, a = _normalise_within_arrays(filtered, raw_m, raw_a, fit_mask, settings, threads)

    status, removed = filtered.status.copy(), dict(filtered.removed)
    excluded = np.flatnonzero(status != "ok")
    for values in (m, a, raw_m, raw_a):
        values[:, excluded] = np.nan
    if settings.normalise in LOESS_METHODS and filtered.control.any():
        # A loess curve is constant outside its range, where the true dye bias is unknown.
        outside = filtered.control & find_extrapolated_values(a, fit_mask)
        for values in (m, a, raw_m, raw_a):
            values[outside] = np.nan
        status[outside.any(axis=0) & np.isnan(m).all(axis=0)] = EXTRAPOLATED_CONTROL_STATUS
        removed[EXTRAPOLATED_CONTROL_STATUS] = outside.sum(axis=1)
    fit_mask[:, excluded] = False
    normalised = NormalisedData(
        study=study,
        settings=settings,
        ids=study.ids,
        annotation=study.annotation,
        m=m,
        a=a,
        raw_m=raw_m,
        raw_a=raw_a,
        fit_mask=fit_mask,
        status=status,
        control=filtered.control,
        saturated=filtered.saturated,
        removed=removed,
        layout=study.layout,
    )
    return _average_replicates(normalised) if settings.average_replicates else normalised


def find_extrapolated_values(a: Floats, fit_mask: Bools) -> Bools:
    """Return a mask of the intensities outside the range that each array's curve is fitted on.

    Parameters
    ----------
    a : ndarray
        Mean log2 intensities, shaped (array, spot).
    fit_mask : ndarray of bool
        The values that the curves are fitted on, in the same shape.
    """
    fit_values = np.where(fit_mask, a, np.nan)
    low, high = np.fmin.reduce(fit_values, axis=1), np.fmax.reduce(fit_values, axis=1)
    return (a < low[:, None]) | (a > high[:, None])


def _select_fit_values(filtered: FilteredIntensities, settings: Preprocessing) -> Bools:
    """Return the (array, spot) mask of the values that the normalisation is fitted on."""
    patterns = settings.control_spots
    spots = find_named_spots(filtered.study, patterns) if patterns else ~filtered.control
    fit_mask = ~np.isnan(filtered.values[:, 0]) & spots
    if settings.normalise != "none" and not (has_values := fit_mask.any(axis=1)).all():
        name = filtered.study.arrays[has_values.argmin()]
        remainder = "none of the named control spots" if patterns else "only control spots"
        raise InputError(f"Array {name!r} has {remainder} left to normalise on.")
    return fit_mask


def _normalise_within_arrays(
    filtered: FilteredIntensities,
    raw_m: Floats,
    raw_a: Floats,
    fit_mask: Bools,
    settings: Preprocessing,
    threads: int | None,
) -> tuple[Floats, Floats]:
    """Return the normalised `m` and `a` of a two-channel study."""
    method, layout = settings.normalise, filtered.study.layout
    m, a = raw_m.copy(), raw_a.copy() if method == "quantile" else raw_a

    def normalise_array(array: int) -> None:
        mask = fit_mask[array]
        if method == "quantile":
            offsets = compute_quantile_offsets(filtered.values[array], np.stack([mask, mask]))
            m[array] -= offsets[1] - offsets[0]
            a[array] -= offsets.mean(axis=0)
        elif method == "print-tip" and layout is not None:
            m[array] -= fit_print_tip_curves(m[array], a[array], mask, settings.span, layout[:, 0])
        elif method == "loess":
            m[array] -= fit_loess_curve(m[array], a[array], mask, settings.span)
        else:
            m[array] -= np.median(m[array, mask])

    map_in_threads(normalise_array, range(len(m)), threads)
    return m, a


def _compute_between_array_offsets(
    values: Floats, fit_mask: Bools, settings: Preprocessing, are_ratios: bool
) -> Floats:
    if settings.normalise == "quantile":
        return compute_quantile_offsets(values, fit_mask)
    medians = np.array([np.median(row[mask]) for row, mask in zip(values, fit_mask, strict=True)])
    return (medians if are_ratios else medians - medians.mean())[:, None]


def _average_replicates(normalised: NormalisedData) -> NormalisedData:
    ids, groups = group_replicate_spots(normalised.study)

    def compute_group_means(row: Floats) -> Floats:
        observed = ~np.isnan(row)
        counts = np.bincount(groups[observed], minlength=len(ids))
        sums = np.bincount(groups[observed], row[observed], len(ids))
        return sums / np.where(counts, counts, np.nan)

    def find_groups(mask: Bools) -> Bools:
        return np.bincount(groups[mask], minlength=len(ids)) > 0

    first_spots = np.unique(groups, return_index=True)[1]
    saturated = np.zeros(len(ids), dtype=np.int64)
    np.maximum.at(saturated, groups, normalised.saturated)
    m, a, raw_m, raw_a = (
        np.stack([compute_group_means(row) for row in values])
        for values in (normalised.m, normalised.a, normalised.raw_m, normalised.raw_a)
    )
    status = normalised.status
    return replace(
        normalised,
        ids=ids,
        annotation={key: text[first_spots] for key, text in normalised.annotation.items()},
        m=m,
        a=a,
        raw_m=raw_m,
        raw_a=raw_a,
        fit_mask=np.stack([find_groups(row) for row in normalised.fit_mask]),
        status=np.where(find_groups(status == "ok"), "ok", status[first_spots]),
        control=find_groups(normalised.control),
        saturated=saturated,
        layout=None,
    )
