"""The command-line options that the models declare."""

from collections.abc import Callable
from typing import Any

import click

from gibbscal.cli.options import combine_options, make_flag, make_mapping_option
from gibbscal.cli.settings import Options, select_options
from gibbscal.exceptions import InputError
from gibbscal.models.command_option import CommandOption
from gibbscal.models.registry import MODELS

_ALL_OPTIONS = [option for model in MODELS.values() for option in model.get_command_options()]


def add_model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add each option of each model to a click command, once."""
    decorators = {}
    for option in _ALL_OPTIONS:
        flag, help_text = option.flag, option.help_text
        if option.value_type is bool:
            decorators[flag] = make_flag(flag, help_text)
        elif option.value_type is dict:
            decorators[flag] = make_mapping_option(flag, "NAME=X", help_text, float)
        else:
            decorators[flag] = click.option(flag, type=option.value_type, help=help_text)
    return combine_options(*decorators.values())(command)


def build_model_settings(values: Options, model_name: str) -> dict[str, Any]:
    """Return one model's constructor arguments, refusing options that it does not accept."""
    model = MODELS[model_name]
    own_options = model.get_command_options()
    own_flags = {option.flag for option in own_options}
    foreign = {o.parameter_name: o.flag for o in _ALL_OPTIONS if o.flag not in own_flags}
    if not model.controls_fdr:
        foreign["fdr"] = "--fdr"
    for name in select_options({**values, "protocol": None}, *foreign):
        raise InputError(f"{foreign[name]} does not apply to the {model_name} model.")
    return _convert_options(values, own_options, set())


def build_comparison_settings(values: Options) -> dict[str, dict[str, Any]]:
    """Return each model's constructor arguments, omitting those meant for other models."""
    all_keys = {key for option in _ALL_OPTIONS for key in option.keys}
    return {
        name: _convert_options(values, model.get_command_options(), all_keys)
        for name, model in MODELS.items()
    }


def _convert_options(
    values: Options, options: list[CommandOption], optional_keys: set[str]
) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for option in options:
        for value in select_options(values, option.parameter_name).values():
            if isinstance(value, dict):
                value = {
                    k: v for k, v in value.items() if k in option.keys or k not in optional_keys
                }
            settings |= option.convert(value)
    return settings
