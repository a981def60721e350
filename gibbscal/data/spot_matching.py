"""Match the spots of two sets of arrays, and stack their optional fields."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gibbscal._utils.typing import Ints, Texts
from gibbscal.exceptions import InputError

# The fields of a study that have a row per array, and the fill value of an array without one.
FILL_VALUES: Mapping[str, float] = {
    "foreground": np.nan,
    "background": np.nan,
    "mean_foreground": np.nan,
    "pixels": np.nan,
    "flagged": False,
    "saturated": False,
}
_PLACEHOLDER_LABELS = frozenset({"", "-", "---", "na", "n/a", "none", "null", "empty", "blank"})


def is_unlabelled(label: str) -> bool:
    """Return whether a probe's ID or name is only a placeholder."""
    return label.casefold() in _PLACEHOLDER_LABELS


def stack_optional_rows(
    rows: Iterable[NDArray[Any] | None], array_count: int, field_name: str
) -> NDArray[Any] | None:
    """Stack each array's row of a field, filling those that are None. Return None if all are."""
    stacked = None
    for index, row in enumerate(rows):
        if row is not None:
            if stacked is None:
                stacked = np.full((array_count, *row.shape), FILL_VALUES[field_name])
            stacked[index] = row
    return stacked


def find_indices(ids: Texts, other_ids: Texts) -> Ints:
    """Return the index in `other_ids` of each of `ids`, or -1 where it is absent."""
    if np.array_equal(ids, other_ids):
        return np.arange(len(ids))
    index_by_id = {spot: index for index, spot in enumerate(other_ids.tolist())}
    return np.array([index_by_id.get(spot, -1) for spot in ids.tolist()], dtype=np.int64)


def match_spots(
    ids: Texts,
    annotation: Mapping[str, Texts],
    other_ids: Texts,
    other_annotation: Mapping[str, Texts],
    subject: str = "The two sets of arrays",
) -> Ints:
    """Return the index in `other_ids` of each of `ids`.

    Parameters
    ----------
    ids, other_ids : ndarray of str
        Unique spot ids. Both must hold the same set.
    annotation, other_annotation : mapping of str to ndarray
        The spots' labels. The "probe" columns must agree or, without them, the "name" columns.
    subject : str
        What an error message calls the two sets.
    """
    problem = f"{subject} are not of the same platform"
    order = find_indices(ids, other_ids)
    if len(ids) != len(other_ids) or (order < 0).any():
        unshared_id = min(set(ids.tolist()) ^ set(other_ids.tolist()))
        raise InputError(
            f"{problem}, or one is truncated: they have {len(ids):,} and {len(other_ids):,} "
            f"spots, and spot {unshared_id!r} is in only one of them."
        )
    # Names change between annotation releases, so probe IDs alone decide where they are known.
    for key in [key for key in ("probe", "name") if key in annotation and key in other_annotation]:
        labels, other_labels = annotation[key], other_annotation[key][order]
        for spot in np.flatnonzero(labels != other_labels):
            pair = {labels[spot].casefold(), other_labels[spot].casefold()}
            if len(pair) > 1 and not all(map(is_unlabelled, pair)):
                raise InputError(
                    f"{problem}: spot {ids[spot]!r} is {labels[spot]!r} in one and "
                    f"{other_labels[spot]!r} in the other."
                )
        break
    return order
