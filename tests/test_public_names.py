"""`__all__` is read from __init__.pyi, so it lists what type checkers see."""

import inspect

import gibbscal


def test_package_stub_lists_types_and_every_name_imports():
    assert {"Posterior", "Model", "Status", "capi", "ContrastResults"} <= set(gibbscal.__all__)
    assert all(getattr(gibbscal, name) is not None for name in gibbscal.__all__)


def test_plot_functions_have_inspectable_signatures():
    for name in gibbscal.plots.__all__:
        assert inspect.signature(getattr(gibbscal.plots, name)).parameters["ax"].default is None


def test_public_methods_have_inspectable_signatures():
    for name in gibbscal.__all__:
        if inspect.isclass(public_class := getattr(gibbscal, name)):
            for method_name, method in inspect.getmembers(public_class, inspect.isfunction):
                if not method_name.startswith("_"):
                    assert inspect.signature(method).parameters
