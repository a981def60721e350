"""Filter spots, correct the background and take logarithms."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gibbscal._utils.parallel import map_in_threads
from gibbscal._utils.typing import Bools, Floats, Ints, Texts
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError
from gibbscal.preprocess.settings import Preprocessing, validate_settings
from gibbscal.preprocess.spot_labels import find_blank_spots, find_control_probes

# Blangiardo et al. 2006, section 2.2.
_MIN_PIXEL_COUNT = 25
_MIN_SIGNAL = 200.0
_MIN_BACKGROUND_RATIO = 1.5
_SATURATION_VALUE = 65535


@dataclass(frozen=True, eq=False)
class FilteredIntensities:
    """A study's corrected log2 intensities, before normalisation."""

    study: Study
    settings: Preprocessing
    values: Floats  # (array, channel, spot); NaN in every channel where a spot is unusable
    status: Texts  # (spot,); spots that only the paper's filter drops still have their values
    control: Bools  # (spot,)
    saturated: Ints  # (spot,): the number of arrays on which the spot is saturated
    removed: Mapping[str, Ints]  # rule -> spots per array, each counted under its first rule


def filter_intensities(
    study: Study, settings: Preprocessing, threads: int | None = None
) -> FilteredIntensities:
    """Filter the spots, correct the background and take logarithms.

    Parameters
    ----------
    study : Study
        The raw intensities.
    settings : Preprocessing
        The options. An option that can have no effect raises InputError.
    threads : int, optional
        The number of threads. By default, one per available CPU.
    """
    validate_settings(study, settings)
    blank = find_blank_spots(study)
    spot_rules = {} if settings.filter == "none" else {"blank": blank}
    if study.exclusions is not None:
        reasons = sorted(set(study.exclusions.tolist()) - {""})
        spot_rules |= {reason: study.exclusions == reason for reason in reasons}
    values = np.empty(study.foreground.shape)
    array_failures = map_in_threads(
        lambda array: _filter_array(study, array, settings, spot_rules, values[array]),
        range(len(study.arrays)),
        threads,
    )
    failures = {
        rule: np.stack([masks[rule] for masks in array_failures]) for rule in array_failures[0]
    }
    dropped = np.zeros(values[:, 0].shape, dtype=bool)
    removed: dict[str, Ints] = {}
    for rule, mask in failures.items():
        if rule == "blank" or rule not in spot_rules:  # exclusions are reported by status alone
            removed[rule] = np.array([np.count_nonzero(row) for row in mask & ~dropped])
        dropped |= mask
    for array in np.flatnonzero(dropped.all(axis=1)):
        causes = ", ".join(f"{n[array]:,} {rule}" for rule, n in removed.items() if n[array])
        raise InputError(
            f"{study.terms.array.capitalize()} {study.arrays[array]!r} has no usable "
            f"{study.terms.feature} ({causes})."
        )

    status = np.full(len(study.ids), "ok", dtype=object)
    if settings.filter == "paper":
        incomplete = dropped.any(axis=0)
        if incomplete.all():
            raise InputError("No spot passes the paper's filter on every array.")
        removed["lost on another array"] = np.asarray((incomplete & ~dropped).sum(axis=1))
        status[incomplete] = "failed the paper's filter"
    else:
        status[dropped.all(axis=0)] = "no usable value"
    status[failures["missing"].all(axis=0)] = f"missing on every {study.terms.array}"
    if settings.filter != "none":
        status[failures["flagged"].all(axis=0)] = "flagged on every array"
    for rule, mask in spot_rules.items():
        status[mask] = "blank spot" if rule == "blank" else rule
    control = find_control_probes(study) | blank
    is_saturated = (study.foreground == _SATURATION_VALUE).any(axis=1)
    saturated = (is_saturated | (False if study.saturated is None else study.saturated)).sum(axis=0)
    return FilteredIntensities(study, settings, values, status, control, saturated, removed)


def _filter_array(
    study: Study, array: int, settings: Preprocessing, spot_rules: dict[str, Bools], out: Floats
) -> dict[str, Bools]:
    """Write one array's log2 intensities to `out`, and return the spots that fail each rule."""
    failures = dict(spot_rules)
    if settings.filter != "none":
        flagged = study.flagged
        failures["flagged"] = np.zeros(len(study.ids), bool) if flagged is None else flagged[array]
    paper_failures: dict[str, Bools] = {}
    signal = study.foreground[array]
    is_corrected = settings.background != "none" or settings.filter == "paper" or settings.offset
    if is_corrected:
        signal, paper_failures = _correct_array(study, array, settings)
    failures["missing"] = np.isnan(signal).any(axis=0)
    if study.log2 and not is_corrected:
        failures["not positive"] = np.zeros_like(failures["missing"])
        out[:] = signal
    else:
        failures["not positive"] = (signal <= 0).any(axis=0)
        with np.errstate(divide="ignore", invalid="ignore"):
            np.log2(signal, out=out)
    out[:, np.flatnonzero(np.any(list(failures.values()), axis=0))] = np.nan
    return failures | paper_failures


def _correct_array(
    study: Study, array: int, settings: Preprocessing
) -> tuple[Floats, dict[str, Bools]]:
    """Return one array's corrected linear intensities, and its failures of the paper's rules."""
    signal = _convert_to_linear(study, study.foreground[array])
    background = _get_linear_values(study, study.background, array)
    failures: dict[str, Bools] = {}
    if settings.filter == "paper":
        signal, failures = _apply_paper_filter(study, array, signal, background)
    if background is not None and settings.background != "none":
        signal = signal - background
    if settings.background == "normexp":
        from gibbscal.preprocess.background import compute_expected_signal

        # Blank and flagged spots stay in this fit, because they identify the noise distribution.
        signal = np.stack([compute_expected_signal(channel) for channel in signal])
    return signal + settings.offset, failures


def _convert_to_linear(study: Study, values: Floats) -> Floats:
    return np.exp2(values, dtype=np.float64) if study.log2 else values


def _get_linear_values(study: Study, values: Floats | None, array: int) -> Floats | None:
    """Return one array's row of `values` on the linear scale, or None if it is not recorded."""
    if values is None or np.isnan(values[array]).all():
        return None
    return _convert_to_linear(study, values[array])


def _apply_paper_filter(
    study: Study, array: int, foreground: Floats, background: Floats | None
) -> tuple[Floats, dict[str, Bools]]:
    """Return the foreground with single weak channels clamped, and each rule's failures."""
    background = np.zeros_like(foreground) if background is None else background
    mean = _get_linear_values(study, study.mean_foreground, array)
    weak = foreground - background < _MIN_SIGNAL
    near_background = (foreground if mean is None else mean) < _MIN_BACKGROUND_RATIO * background
    # A gene that is expressed in only one of the two samples is kept.
    one_sided = weak.any(axis=0) & (~weak & ~near_background).any(axis=0)
    pixels = study.pixels
    small = np.zeros_like(one_sided) if pixels is None else pixels[array] < _MIN_PIXEL_COUNT
    return np.where(weak & one_sided, background + _MIN_SIGNAL, foreground), {
        "too few pixels": small,
        "weak signal": weak.all(axis=0),
        "close to background": near_background.any(axis=0) & ~one_sided,
    }
