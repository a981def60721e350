"""Select the arrays that have the treatment in one channel and the control in the other."""

from dataclasses import dataclass

import numpy as np

from gibbscal._utils.cautions import Caution
from gibbscal._utils.statistics import compute_group_means
from gibbscal._utils.typing import Floats, Ints, Texts
from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.design.contrast import Contrast
from gibbscal.design.description import NO_DYE_BIAS
from gibbscal.design.design_matrix import build_designs
from gibbscal.design.request import DesignRequest
from gibbscal.design.units import assign_units
from gibbscal.design.variables import list_variables
from gibbscal.exceptions import InputError

_STATUSES = np.array(
    ["missing on every array", "not seen in both orientations", "ok"], dtype=object
)


@dataclass(frozen=True, eq=False)
class DirectComparison:
    """A row for each array, or for each set of technical repeats in one orientation.

    Attributes
    ----------
    rows : list of list of int
        The indices of the arrays that each row averages.
    signs : ndarray
        Per row: +1 with the treatment in the second channel, -1 with it in the first.
    m, a : ndarray
        Shaped (row, gene), as measured: not multiplied by `signs`.
    status : ndarray of str
        Per gene: "ok", or why it is left out.
    cautions : tuple of Caution
        What limits the conclusions.
    """

    rows: list[list[int]]
    signs: Floats
    m: Floats
    a: Floats
    status: Texts
    cautions: tuple[Caution, ...]


def select_direct_comparison(
    study: Study, m: Floats, a: Floats, contrast: Contrast, assume_no_dye_bias: bool = False
) -> DirectComparison:
    """Return the part of a study that the paper's models and SAM can use.

    Parameters
    ----------
    study : Study
        Supplies the samples and the Replicate labels.
    m, a : ndarray
        The log-ratios and mean log intensities, shaped (array, gene).
    contrast : Contrast
        The two sides.
    assume_no_dye_bias : bool
        Accept a design, and keep a gene, that is seen in one orientation only.
    """
    signs = np.array([_get_sign(row, contrast) for row in study.samples])
    _check_direct_arrays(study, contrast, signs, assume_no_dye_bias)
    labels = [label.strip() for label in study.replicates or [""] * len(signs)]
    row_indices = assign_units(signs.tolist(), [labels], is_excluded=signs == 0)
    rows = [np.flatnonzero(row_indices == index).tolist() for index in range(row_indices.max() + 1)]
    first_arrays = [arrays[0] for arrays in rows]
    m, a = compute_group_means(m, rows), compute_group_means(a, rows)

    row_signs = signs[first_arrays]
    forward, swapped = (~np.isnan(m[row_signs == sign]).all(axis=0) for sign in (1, -1))
    is_usable = forward | swapped if assume_no_dye_bias else forward & swapped
    if not is_usable.any():
        where = "on any array" if assume_no_dye_bias else "in both orientations"
        raise InputError(f"No gene is seen {where} of {contrast}.")

    cautions = [
        *_check_unmarked_repeats(study, contrast, labels),
        *_check_array_use(study, row_indices, [labels[array] for array in first_arrays]),
        *[NO_DYE_BIAS] * bool((is_usable & (forward != swapped)).any()),
    ]
    status = _STATUSES[np.sum([forward | swapped, is_usable], axis=0)]
    return DirectComparison(rows, row_signs, m, a, status, tuple(cautions))


def _get_sign(samples: tuple[str, ...], contrast: Contrast) -> float:
    first, last = samples[0], samples[-1]
    is_forward = first in contrast.control and last in contrast.treatment
    return float(is_forward) - (first in contrast.treatment and last in contrast.control)


def _check_direct_arrays(
    study: Study, contrast: Contrast, signs: Floats, assume_no_dye_bias: bool
) -> None:
    if contrast.expression:
        raise InputError(
            f"This model compares only two groups, not {contrast}. --model mixture can fit that."
        )
    if len(study.channels) == 1:
        problem = "This model needs two channels, and the study has one."
    elif not signs.any():
        problem = f"This model needs arrays that measure {contrast} directly, and there are none."
    elif not (assume_no_dye_bias or signs.min() < 0 < signs.max()):
        problem = (
            f"With no dye swap, this model cannot tell {contrast} from dye bias. Add a swapped "
            "array, or pass --assume-no-dye-bias."
        )
    else:
        return
    request = DesignRequest(
        contrast.treatment, contrast.control, assume_no_dye_bias=assume_no_dye_bias
    )
    try:
        build_designs(study, request)
    except InputError:
        raise InputError(problem) from None
    raise InputError(f"{problem} --model mixture can fit this design as it is.")


def _check_unmarked_repeats(study: Study, contrast: Contrast, labels: list[str]) -> list[Caution]:
    """Warn where the targets imply repeats that this model counts as independent."""
    variables = list_variables(study).values()
    if names := [v.name for v in variables if v.is_default and v.cells.any()]:
        message = (
            f"This model cannot use the targets' {format_names(names)}, and counts the arrays as "
            "independent. --model mixture can."
        )
        return [Caution("unused-covariate", message)]
    compared = np.flatnonzero(~study.self_self)
    if any(labels[array] for array in compared):
        return []
    for side in (side for side in (contrast.treatment, contrast.control) if len(side) > 1):
        for name in side:
            if (count := sum(name in study.samples[array] for array in compared)) > 1:
                message = (
                    f"{name} is on {count} arrays, and every array counts as an independent "
                    "replicate. If they are technical repeats, mark them in a Replicate column, "
                    "or too many genes will be called."
                )
                return [Caution("unmarked-repeats", message)]
    return []


def _check_array_use(study: Study, row_indices: Ints, row_labels: list[str]) -> list[Caution]:
    """Report the arrays that are left out or averaged, and what that leaves of replication."""
    cautions = []
    unused = tuple(study.arrays[i] for i in np.flatnonzero((row_indices < 0) & ~study.self_self))
    if unused:
        message = (
            f"Arrays not used, as they do not compare the two sides directly: "
            f"{format_names(unused)}."
        )
        cautions.append(Caution("unused-arrays", message, unused))
    if (used_count := np.sum(row_indices >= 0)) > len(row_labels):
        message = (
            f"Technical repeats in the same orientation were averaged: {used_count} arrays count "
            f"as {len(row_labels)}."
        )
        cautions.append(Caution("averaged-repeats", message))
    named = list(filter(None, row_labels))
    if len(set(row_labels)) == 1 < len(named):
        message = (
            "The arrays are technical repeats of one comparison, so the result says nothing "
            "about biological variation."
        )
        cautions.append(Caution("no-biological-replication", message))
    elif len(set(named)) < len(named):
        message = (
            "This model counts the two orientations of a biological replicate as independent, "
            "which understates biological variation. --model mixture does not."
        )
        cautions.append(Caution("correlated-orientations", message))
    return cautions
