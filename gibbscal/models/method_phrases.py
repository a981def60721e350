"""Phrases from which the models compose `describe_method`."""

from collections.abc import Iterable

from gibbscal.results.metadata import FitMetadata


def join_words(words: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *leading, last = words
    return f"{', '.join(leading)} and {last}" if leading else last


def describe_normalisation(metadata: FitMetadata) -> str:
    """Return a sentence's opening phrase, such as "After quantile normalisation between runs"."""
    settings, terms = metadata.preprocessing, metadata.arrays.terms
    is_single_channel = len(metadata.arrays.channels) == 1
    has_layout = metadata.arrays.layout is not None
    phrase = {
        "none": "With no prior normalisation",
        "robust": f"After normalising each {terms.array} by a robust curve of intensity, fitted "
        f"with the estimated changes subtracted{' and with a spatial term' * has_layout}",
        "loess": f"After loess normalisation within each {terms.array} (span {settings.span:g})",
        "print-tip": f"After loess normalisation within print-tip blocks (span {settings.span:g})",
        "median": f"After centring each {terms.array}'s median "
        + ("intensity" if is_single_channel else "log-ratio"),
        "quantile": "After quantile normalisation between "
        + (f"{terms.array}s" if is_single_channel else f"the channels of each {terms.array}"),
    }[settings.normalise or "none"]
    if settings.control_spots and settings.normalise != "none":
        phrase += f" on the control {terms.feature}s {join_words(settings.control_spots)}"
    return phrase


def describe_overrides(metadata: FitMetadata) -> list[str]:
    """Return a sentence for each kind of change that the user made to the model."""
    openings = {
        "plug_ins": "Plug-ins were set",
        "fixed": "Parameters were held fixed",
        "priors": "Priors were changed from their defaults",
    }
    sentences = [
        f"{opening}: {join_words(f'{key} = {_format_value(v)}' for key, v in values.items())}."
        for name, opening in openings.items()
        if (values := metadata.options.get(name))
    ]
    if any(caution.code == "dye-bias-assumed-absent" for caution in metadata.cautions):
        sentences.append("Where the design could not show a gene's dye bias, it was taken as zero.")
    return sentences


def _format_value(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"({', '.join(map(_format_value, value))})"
    return f"{value:g}" if isinstance(value, float) else "one value per spot"
