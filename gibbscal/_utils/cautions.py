"""The record of something that a user should know before trusting a result."""

from dataclasses import dataclass

from gibbscal._utils.records import register_record


@register_record("caution", "code message arrays")
@dataclass(frozen=True)
class Caution:
    """A finding that the terminal, run.json and the report all show.

    Attributes
    ----------
    code : str
        A stable identifier in lower case with hyphens, such as "noisy-array".
    message : str
        The evidence and the remedy, in complete sentences.
    arrays : tuple of str
        The names of the arrays concerned, if any.
    """

    code: str
    message: str
    arrays: tuple[str, ...] = ()
