"""Skips the docstring examples that draw, where matplotlib is not installed."""

import pytest


@pytest.fixture(autouse=True)
def _canvas_for_doctests(request):
    if not request.node.name.startswith("skthreshold.plot"):
        yield
        return
    pytest.importorskip("matplotlib").use("agg")
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")
