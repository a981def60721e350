"""The nouns that messages use for a study's rows, columns and channels."""

from typing import NamedTuple


class Terms(NamedTuple):
    """Singular nouns for messages. Each plural adds an "s"."""

    feature: str
    array: str
    channel: str
    gene: str  # what a feature measures


# By `Study.feature_kind`.
TERMS = {
    "spot": Terms("spot", "array", "dye", "gene"),
    "protein": Terms("protein", "run", "label", "protein"),
}
