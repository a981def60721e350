"""The declaration of a command-line option that only some models accept."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class CommandOption:
    """An option of `gibbscal fit` and `gibbscal compare`.

    Attributes
    ----------
    flag : str
        The option as typed, such as "--lambda".
    help_text : str
        Its line in --help.
    value_type : type
        bool for a flag, float for a number, or dict for a repeatable NAME=NUMBER.
    convert : callable
        Maps the value to keyword arguments of the model's constructor.
    keys : collection of str
        For a dict, the names that this model accepts.
    """

    flag: str
    help_text: str
    value_type: type
    convert: Callable[[Any], dict[str, Any]]
    keys: Collection[str] = ()

    @property
    def parameter_name(self) -> str:
        """The name under which click passes the value."""
        return self.flag.removeprefix("--").replace("-", "_")
