"""Skips the docstring examples that draw or convert, where an extra is missing."""

from importlib.util import find_spec

import pytest

if not (find_spec("skl2onnx") and find_spec("onnxruntime")):
    collect_ignore = ["skthreshold/onnx"]


@pytest.fixture(autouse=True)
def _canvas_for_doctests(request):
    if not request.node.name.startswith("skthreshold.plot"):
        yield
        return
    pytest.importorskip("matplotlib").use("agg")
    yield
    pytest.importorskip("matplotlib.pyplot").close("all")
