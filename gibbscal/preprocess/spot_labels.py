"""Classify spots by their labels: blanks, control probes and replicates of one probe."""

import fnmatch
import re
from collections.abc import Sequence

import numpy as np

from gibbscal._utils.typing import Bools, Ints, Texts
from gibbscal.data.conversion import convert_to_texts
from gibbscal.data.spot_matching import is_unlabelled
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

# Each pattern matches a whole label between NUL separators. The lookahead on the first character
# rejects most labels in one step.
_BLANK_PATTERN = re.compile(
    r"\0(?=[EeBb])((?i:(?:empty|blank)[ _-]?(?:well|spot)?[ _-]?\d*))(?=\0)"
)
_CONTROL_PATTERN = re.compile(
    r"\0(?=[NnPpCcRrGgHhBbDdWw\d])((?i:"
    r"(?:randomi[sz]ed[ _-]?)?(?:(?:neg|pos)(?:ative|itive)?[ _-]?)?controls?[ _-]?\d*"
    r"|(?:ge_?|hscgh)?(?:bright|dark)corner\d*|\dx ?ssc|buffer|water"
    r"))(?=\0)"
)


def find_blank_spots(study: Study) -> Bools:
    """Return a mask of the spots where nothing was printed.

    Parameters
    ----------
    study : Study
        The study whose probe IDs and names are matched.
    """
    return _match_labels(study, _BLANK_PATTERN)


def find_control_probes(study: Study) -> Bools:
    """Return `study.control` or, if that is None, a mask of the spots named as controls.

    Parameters
    ----------
    study : Study
        The study whose probe IDs and names are matched.
    """
    return _match_labels(study, _CONTROL_PATTERN) if study.control is None else study.control


def find_named_spots(study: Study, patterns: Sequence[str]) -> Bools:
    """Return a mask of the spots whose id, probe ID or name matches a pattern.

    Parameters
    ----------
    study : Study
        The study whose labels are matched.
    patterns : sequence of str
        Exact labels, or case-insensitive patterns with the wildcards `*` and `?`.
    """
    columns = [labels.tolist() for labels in (study.ids, *_get_label_columns(study))]
    labels = set().union(*columns)
    selected = labels.intersection(patterns)
    for pattern in [pattern for pattern in patterns if pattern not in labels]:
        wildcard = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
        if not (matches := set(filter(wildcard.fullmatch, labels))):
            raise InputError(f"No spot has an id or a name that matches the control {pattern!r}.")
        selected |= matches
    return np.any([_mask_labels(column, selected) for column in columns], axis=0)


def group_replicate_spots(study: Study) -> tuple[Texts, Ints]:
    """Return the distinct probes in order of appearance, and each spot's index among them.

    A spot whose label is a placeholder ("", "EMPTY", "control") forms its own group.

    Parameters
    ----------
    study : Study
        The study, grouped by probe ID or, if it has none, by name.
    """
    if not (columns := _get_label_columns(study)):
        raise InputError("Averaging replicate spots needs a 'probe' or 'name' column, or a GAL.")
    indices: dict[tuple[bool, str], int] = {}
    groups = np.empty(len(study.ids), dtype=np.intp)
    for spot, label in enumerate(columns[0].tolist()):
        is_placeholder = is_unlabelled(label) or label.casefold() == "control"
        key = is_placeholder, study.ids[spot] if is_placeholder else label
        groups[spot] = indices.setdefault(key, len(indices))
    names = [
        f"spot {name}" if is_placeholder and (False, name) in indices else name
        for is_placeholder, name in indices
    ]
    return convert_to_texts(names), groups


def _get_label_columns(study: Study) -> list[Texts]:
    return [study.annotation[key] for key in ("probe", "name") if key in study.annotation]


def _match_labels(study: Study, pattern: re.Pattern[str]) -> Bools:
    """Search each label column as one string, which avoids a Python call per label."""
    mask = np.zeros(len(study.ids), dtype=bool)
    for column in _get_label_columns(study):
        labels = column.tolist()
        if matches := set(pattern.findall("\0".join(["", *labels, ""]))):
            mask |= _mask_labels(labels, matches)
    return mask


def _mask_labels(labels: list[str], selected: set[str]) -> Bools:
    return np.fromiter(map(selected.__contains__, labels), bool, len(labels))
