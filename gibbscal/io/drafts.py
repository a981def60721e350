"""A draft of a targets sheet, and sample names inferred from the names of arrays."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

_REPLICATE_SUFFIX = re.compile(
    r"(?i)(?<![\s,;_.#(-])[\s,;_.#(-]*+"
    r"((?<![a-z])((bio(logical)?|tech(nical)?)[ _]?)?(replicate|rep|r)[\s_.#-]*)?(?<!\d)\d+\)?$"
)


@dataclass(frozen=True)
class TargetsDraft:
    """A targets sheet for the user to check and complete."""

    columns: dict[str, Sequence[str]]  # an empty cell is for the user to fill in
    notes: list[str] = field(default_factory=list)  # what was inferred, and what to check
    fit_options: tuple[str, ...] = ()  # those that read the values


def remove_replicate_numbers(names: Sequence[str]) -> list[str] | None:
    """Return `names` without their final numbers, if that divides them into replicated groups."""
    samples = unify_letter_case([_REPLICATE_SUFFIX.sub("", name) for name in names])
    return samples if is_grouping(samples) else None


def unify_letter_case(names: Sequence[str]) -> list[str]:
    """Give names that differ only in letter case the first one's spelling."""
    spellings: dict[str, str] = {}
    return [spellings.setdefault(name.casefold(), name) for name in names]


def is_grouping(samples: Sequence[str]) -> bool:
    """Return whether `samples` are all named, have several groups, and are mostly replicated."""
    sizes = Counter(samples).values()
    return all(samples) and len(sizes) > 1 and sum(size == 1 for size in sizes) < len(samples) / 2


def infer_sample_column(names: Sequence[str], source: str) -> tuple[list[str], list[str]]:
    """Return the cells of Sample, which are empty unless `names` show groups, and the notes."""
    if samples := remove_replicate_numbers(names):
        return samples, [f"Sample is inferred: it is the {source} without its final number."]
    return [""] * len(names), []
