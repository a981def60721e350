"""The preprocessing options, and their validation against a study."""

import math
from dataclasses import dataclass, replace

from gibbscal._utils.records import register_record
from gibbscal._utils.validation import validate_real
from gibbscal.data.study import Study
from gibbscal.exceptions import InputError

BACKGROUNDS = ("none", "subtract", "normexp")
NORMALISATIONS = ("robust", "loess", "print-tip", "median", "none", "quantile")
FILTERS = ("none", "flags", "paper")
LOESS_METHODS = ("loess", "print-tip")


@register_record(
    "preprocessing", "background offset normalise span filter control_spots average_replicates"
)
@dataclass(frozen=True)
class Preprocessing:
    """The options for filtering, background correction and normalisation.

    Parameters
    ----------
    background : {"none", "subtract", "normexp"}
        The background correction.
    offset : float
        A constant added to every linear intensity after the background correction.
    normalise : {"robust", "loess", "print-tip", "median", "quantile", "none"}, optional
        The normalisation method. None selects the model's default.
    span : float
        The fraction of the spots in each loess window.
    filter : {"flags", "none", "paper"}
        The spot filter.
    control_spots : tuple of str
        The ids or names of the spots to fit the normalisation on. `*` and `?` are wildcards.
    average_replicates : bool
        Whether to average the spots that share a probe.
    """

    background: str = "none"
    offset: float = 0.0
    normalise: str | None = None
    span: float = 0.3
    filter: str = "flags"
    control_spots: tuple[str, ...] = ()
    average_replicates: bool = False

    def __post_init__(self) -> None:
        for name, value, choices in (
            ("background", self.background, BACKGROUNDS),
            ("normalise", "none" if self.normalise is None else self.normalise, NORMALISATIONS),
            ("filter", self.filter, FILTERS),
        ):
            if value not in choices:
                raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")
        if not 0 <= validate_real("offset", self.offset) < math.inf:
            raise InputError(f"offset must be zero or positive, not {self.offset}.")
        if not 0 < validate_real("span", self.span) <= 1:
            raise InputError(f"span must be above 0 and at most 1, not {self.span}.")
        spots = self.control_spots
        object.__setattr__(
            self, "control_spots", (spots,) if isinstance(spots, str) else tuple(spots)
        )


def resolve_normalisation(study: Study, settings: Preprocessing, default: str) -> Preprocessing:
    """Return `settings` with `normalise` set to the method that applies to `study`.

    Parameters
    ----------
    study : Study
        The study to normalise.
    settings : Preprocessing
        The requested options.
    default : str
        The model's method, used if `settings.normalise` is None.
    """
    if settings.normalise == "robust" and default != "robust":
        raise InputError(
            "--normalise robust is fitted by the mixture model, so it is unavailable to the other "
            "models, compare, calibrate and prepare. Omit it, or use loess, median or quantile."
        )
    if default == "robust" and (settings.control_spots or settings.span != Preprocessing.span):
        default = "loess"
    is_single_channel = len(study.channels) == 1
    if default == "loess" and is_single_channel:
        default = "median" if settings.control_spots or study.ratios else "quantile"
    method = settings.normalise or default
    if is_single_channel and method in LOESS_METHODS:
        raise InputError(f"--normalise {method} needs two channels. Use quantile, median or none.")
    if method == "print-tip" and study.layout is None:
        raise InputError(
            "--normalise print-tip needs the spot layout. Read the scanner files, or add 'block', "
            "'row' and 'column' columns to the table."
        )
    if study.ratios and method == "quantile" and not is_single_channel:
        raise InputError(
            "--normalise quantile needs intensities, but the values are log-ratios. Use median or "
            "none."
        )
    # Without intensities, a loess curve is a constant.
    return replace(settings, normalise="median" if study.ratios and method == "loess" else method)


def validate_settings(study: Study, settings: Preprocessing, default: str = "loess") -> None:
    """Raise InputError if an option can have no effect on `study`.

    Parameters
    ----------
    study : Study
        The study to preprocess.
    settings : Preprocessing
        The requested options.
    default : str
        The model's normalisation method, used if `settings.normalise` is None.
    """
    intensity_options = {
        f"--background {settings.background}": settings.background != "none",
        "--offset": settings.offset != 0,
        "--filter paper": settings.filter == "paper",
    }
    for option, is_set in intensity_options.items():
        if is_set and study.ratios:
            raise InputError(f"{option} needs intensities, but the values are log-ratios.")
    # The paper's protocol sets both options, and treats an absent background as zero.
    if (
        settings.background == "subtract"
        and study.background is None
        and settings.filter != "paper"
    ):
        raise InputError(
            "--background subtract has no effect, because the input has no background columns. "
            "Omit it, or use --background normexp for values that are already subtracted."
        )
    method = settings.normalise
    if method != "robust":
        method = resolve_normalisation(study, settings, default).normalise
    if settings.span != Preprocessing.span and method not in LOESS_METHODS:
        raise InputError(
            f"--span has no effect, because the normalisation is {method!r}. It applies to loess "
            "and print-tip, which need the intensities of two channels."
        )
    if settings.control_spots and method == "none":
        raise InputError("--control-spots has no effect, because the normalisation is 'none'.")
