from importlib import import_module

import pytest

from gibbscal import _core
from gibbscal.sampling import draw_recorder
from gibbscal.stats import diagnostics


@pytest.fixture(params=_core.find_usable_builds())
def kernels(request, monkeypatch):
    """Run the test once with each instruction-set build that this processor supports."""
    build = import_module(f"gibbscal._core.{request.param}")
    monkeypatch.setattr(draw_recorder, "kernels", build)
    monkeypatch.setattr(diagnostics, "kernels", build)
    return build
