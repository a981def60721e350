"""What a user asks of a design, expanded into named contrasts."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from gibbscal._utils.validation import format_names
from gibbscal.data.study import Study
from gibbscal.design.contrast import ANY_CHANGE, Contrast, list_samples, resolve_contrast
from gibbscal.design.expression import Weights, parse_expression
from gibbscal.exceptions import InputError

MAX_CONTRAST_COUNT = 500
MAX_NAME_LENGTH = 60
# A name becomes a directory beside the run's own files.
_VALID_NAME = re.compile(r"\w[\w .+-]*(?<![ .])")
_OUTPUT_SUFFIXES = (".tsv", ".json", ".html", ".h5", ".txt")


@dataclass(frozen=True)
class DesignRequest:
    """The contrasts and covariates to fit. It may have no contrast.

    Attributes
    ----------
    treatment, control : str or sequence of str, optional
        The samples of log2(treatment / control). Samples listed together are pooled.
    contrasts : mapping of str to str
        A linear expression in sample and covariate names for each contrast's name.
    all_pairs : bool
        Compare each pair of samples, except a common reference.
    any_change : bool
        Test for any difference among the samples, except a common reference.
    covariates : str, optional
        A formula over the targets' columns. "none" also turns the default columns off.
    assume_no_dye_bias : bool
        Accept a contrast that the design cannot separate from dye bias.
    trust_targets : bool
        Accept a sample name that resembles a typo.
    """

    treatment: str | Sequence[str] | None = None
    control: str | Sequence[str] | None = None
    contrasts: Mapping[str, str] = field(default_factory=dict)
    all_pairs: bool = False
    any_change: bool = False
    covariates: str | None = None
    assume_no_dye_bias: bool = False
    trust_targets: bool = False


@dataclass(frozen=True)
class ContrastSpec:
    """A contrast with its weights by name: one mapping for each row of its matrix."""

    contrast: Contrast
    rows: tuple[Weights, ...]


def expand_request(
    study: Study, request: DesignRequest, covariate_names: Collection[str]
) -> dict[str, ContrastSpec]:
    """Return each contrast of `request` by name. Expressions may use `covariate_names`."""
    specs = []
    if request.treatment is not None or request.control is not None:
        contrast = resolve_contrast(study, request.treatment or (), request.control or ())
        specs.append(_build_pair_spec(contrast))
    samples = list_samples(study)
    for name, expression in request.contrasts.items():
        _validate_name(name)
        weights = parse_expression(expression, dict.fromkeys([*samples, *covariate_names]))
        positive = tuple(key for key in weights if key in samples and weights[key] > 0)
        negative = tuple(key for key in weights if key in samples and weights[key] < 0)
        is_pair = len(positive) == len(negative) == 1 and sorted(weights.values()) == [-1, 1]
        contrast = Contrast(positive, negative, "" if is_pair else expression.strip())
        specs.append((name, ContrastSpec(contrast, (weights,))))

    compared = list_compared_samples(study)
    if request.all_pairs and len(compared) < 2:
        raise InputError(f"--all-pairs needs two samples or more, and there is {len(compared)}.")
    count = len(specs) + request.all_pairs * len(compared) * (len(compared) - 1) // 2
    if count > MAX_CONTRAST_COUNT:
        raise InputError(
            f"{count:,} contrasts were requested, and the limit is {MAX_CONTRAST_COUNT}. Name "
            "those of interest with --contrast, or use --any-change."
        )
    if request.all_pairs:
        pairs = (Contrast((second,), (first,)) for first, second in combinations(compared, 2))
        specs += [pair for pair in map(_build_pair_spec, pairs) if pair not in specs]
    if request.any_change:
        expression = f"any change among {format_names(compared)}"
        contrast = Contrast(tuple(compared), (), expression, is_any_change=True)
        rows = tuple({sample: 1.0, compared[0]: -1.0} for sample in compared[1:])
        specs.append((ANY_CHANGE, ContrastSpec(contrast, rows)))
    return _make_names_unique(specs)


def find_reference(study: Study) -> str | None:
    """Return the sample that is on every comparison array of a study with three or more."""
    pairs = [set(row) for row in study.samples if len(set(row)) == 2]
    if len(set().union(*pairs)) < 3:
        return None
    return next(iter(set.intersection(*pairs)), None)


def list_compared_samples(study: Study) -> list[str]:
    """Return the samples, except a common reference and those only on self-self arrays.

    A dye-swapped reference that is numbered like the others, as T0 among T1 and T2, is compared.
    """
    rows = [row for row in study.samples if len(set(row)) == len(row)]
    samples = list(dict.fromkeys(sample for row in rows for sample in row))
    reference = find_reference(study)
    if reference is not None:
        stems = [re.sub(r"[0-9.]+", "", sample) for sample in samples]
        is_swapped = len({row.index(reference) for row in rows}) == 2
        if not is_swapped or stems.count(stems[samples.index(reference)]) == 1:
            samples.remove(reference)
    return samples


def _build_pair_spec(contrast: Contrast) -> tuple[str, ContrastSpec]:
    name = f"{'+'.join(contrast.treatment)}_vs_{'+'.join(contrast.control)}"
    name = re.sub(r"[^\w.+-]|^\W", "_", name)[:MAX_NAME_LENGTH].rstrip(".")
    return name, ContrastSpec(contrast, ({contrast.treatment[0]: 1.0, contrast.control[0]: -1.0},))


def _validate_name(name: str) -> None:
    if not _VALID_NAME.fullmatch(name) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            f"The contrast name {name!r} cannot name a directory. Use up to {MAX_NAME_LENGTH} "
            "letters, digits, spaces and _ . + -, and start with a letter or digit."
        )
    if name.casefold() == ANY_CHANGE or name.casefold().endswith(_OUTPUT_SUFFIXES):
        raise InputError(f"The contrast name {name!r} is reserved for another output.")


def _make_names_unique(specs: list[tuple[str, ContrastSpec]]) -> dict[str, ContrastSpec]:
    """Append a number to a name that a case-insensitive file system would take for another."""
    unique: dict[str, ContrastSpec] = {}
    used: set[str] = set()
    for name, spec in specs:
        candidate, number = name, 1
        while candidate.casefold() in used:
            number += 1
            candidate = f"{name}_{number}"
        used.add(candidate.casefold())
        unique[candidate] = spec
    return unique
