"""Refuse a sample name that is probably a misspelling of another."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import takewhile

from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

MIN_NAME_LENGTH = 3
_WORD = re.compile(r"[A-Z][a-z]{2,}|[A-Z]+|[a-z]+|[0-9]+|[^\s_.]")


def check_sample_names(study: Study, requested_samples: Collection[str]) -> None:
    """Raise InputError if a sample that occurs once nearly matches another.

    Parameters
    ----------
    study : Study
        Supplies the sample names.
    requested_samples : collection of str
        Names that the user typed again in a contrast, and that are therefore intended.
    """
    counts = Counter(sample for row in study.samples for sample in row)
    established = [name for name in counts if counts[name] > 1 or name in requested_samples]
    for array, row in zip(study.arrays, study.samples, strict=True):
        for sample in (name for name in row if name not in established):
            for other in established:
                if is_probable_typo(sample, other):
                    raise InputError(
                        f"The sample {sample!r} occurs only once, in the targets' row for "
                        f"{array!r}, and is probably a typo for {other!r}. Correct it, or pass "
                        "--trust-targets if they are different samples."
                    )


def is_probable_typo(name: str, other: str) -> bool:
    """Return whether the names differ by case, separators or one edit within a word."""
    words, other_words = _WORD.findall(name), _WORD.findall(other)
    # Numbers, signs and single letters enumerate samples: mouse1, CD4+, WT_F.
    if name.casefold() != other.casefold() and _drop_labels(words) == _drop_labels(other_words):
        return words == other_words
    first, second = "".join(words).casefold(), "".join(other_words).casefold()
    if first == second:
        return True
    start = _count_common_prefix(first, second)
    end = _count_common_prefix(first[start:][::-1], second[start:][::-1])
    removed, added = first[start : len(first) - end], second[start : len(second) - end]
    is_one_edit = max(len(removed), len(added)) == 1 or (len(added) == 2 and removed == added[::-1])
    is_enumeration = not any(map(str.isalpha, removed + added))
    return is_one_edit and not is_enumeration and max(len(first), len(second)) >= MIN_NAME_LENGTH


def _count_common_prefix(first: str, second: str) -> int:
    return sum(takewhile(bool, map(str.__eq__, first, second, strict=False)))


def _drop_labels(words: list[str]) -> list[str]:
    return [word for word in words if len(word) > 1 and not word.isdigit()]
