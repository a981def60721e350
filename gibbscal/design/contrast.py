"""The description of a contrast, and the lookup of sample names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from gibbscal._utils.records import register_record
from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

ANY_CHANGE = "any-change"


@register_record("contrast", "treatment control expression is_any_change")
@dataclass(frozen=True)
class Contrast:
    """What a result estimates, in a form that can be stored.

    Attributes
    ----------
    treatment, control : tuple of str
        The samples with a positive and with a negative weight. Both are empty for a slope.
        For a test of any change, `treatment` has every tested sample and `control` is empty.
    expression : str
        The linear combination as typed, or "any change among ...". It is empty for
        log2(treatment / control), where the samples of each side are pooled into one group.
    is_any_change : bool
        Whether several differences are tested together, so that the result has no sign.
    """

    treatment: tuple[str, ...]
    control: tuple[str, ...]
    expression: str = ""
    is_any_change: bool = False

    def __str__(self) -> str:
        return self.expression or f"{', '.join(self.treatment)} over {', '.join(self.control)}"


def resolve_contrast(
    study: Study, treatment: str | Sequence[str], control: str | Sequence[str]
) -> Contrast:
    """Return the contrast of two sides, with each name spelt as the study spells it.

    Parameters
    ----------
    study : Study
        Supplies the sample names.
    treatment, control : str or sequence of str
        Sample names. Case is ignored where that is unambiguous, and commas may separate names.
    """
    samples = list_samples(study)
    contrast = Contrast(
        _resolve_side("treatment", treatment, samples), _resolve_side("control", control, samples)
    )
    for sample in contrast.treatment:
        if sample in contrast.control:
            raise InputError(f"The sample {sample!r} cannot be both treatment and control.")
    return contrast


def list_samples(study: Study) -> list[str]:
    """Return the study's sample names in order of first appearance."""
    return list(dict.fromkeys(sample for row in study.samples for sample in row))


def match_name(name: str, candidates: Collection[str]) -> list[str]:
    """Return the candidate equal to `name`, or else those that differ from it only in case."""
    if name in candidates:
        return [name]
    return [candidate for candidate in candidates if candidate.casefold() == name.casefold()]


def _resolve_side(role: str, names: str | Sequence[str], samples: Sequence[str]) -> tuple[str, ...]:
    resolved = []
    listing = f"The samples are: {format_names(samples)}."
    for text in [names] if isinstance(names, str) else map(str, names):
        for name in [text] if match_name(text, samples) else map(str.strip, text.split(",")):
            matches = match_name(name, samples)
            if len(matches) != 1:
                problem = f"could be {' or '.join(matches)}" if matches else "is not in the study"
                raise InputError(f"The {role} sample {name!r} {problem}. {listing}")
            resolved += matches
    if not resolved:
        raise InputError(f"Name at least one {role} sample. {listing}")
    return tuple(dict.fromkeys(resolved))
