"""The names under which dataclasses and their fields are stored in files."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

_TYPES: dict[str, type] = {}  # by tag
_SCHEMAS: dict[type, tuple[str, dict[str, str]]] = {}  # the tag, and stored name -> attribute


def register_record[T: type](tag: str, names: str, /, **renamed: str) -> Callable[[T], T]:
    """Return a decorator that makes a dataclass storable.

    The tag and the stored names are part of the file format and never change. A field that is
    added needs a default, which older files then get. A stored name that is no longer declared
    is ignored on reading.

    Parameters
    ----------
    tag : str
        The name of the record type in files.
    names : str
        The fields that are stored under their own names, separated by spaces.
    **renamed : str
        For each other field, ``stored_name="attribute"``.
    """
    attributes = {name: name for name in names.split()} | renamed

    def register_type(record_type: T) -> T:
        expected = {field.name for field in fields(record_type) if field.init}
        if mismatched := expected ^ set(attributes.values()):
            raise TypeError(f"register_record({tag!r}) and its class differ in {mismatched}.")
        _TYPES[tag], _SCHEMAS[record_type] = record_type, (tag, attributes)
        return record_type

    return register_type


def encode_record(record: object) -> tuple[str, dict[str, Any]]:
    """Return the tag of a registered dataclass instance, and its values by stored name."""
    tag, attributes = _SCHEMAS[type(record)]
    return tag, {name: getattr(record, attribute) for name, attribute in attributes.items()}


def decode_record(tag: str, values: Mapping[str, Any]) -> Any:
    """Return an instance of the dataclass registered as `tag`, from values by stored name."""
    record_type = _TYPES[tag]
    attributes = _SCHEMAS[record_type][1]
    return record_type(**{attributes[name]: values[name] for name in attributes if name in values})
