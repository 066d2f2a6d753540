"""The layers, and an example for every public name."""

import ast
import inspect
from importlib.util import resolve_name

import pytest

import skthreshold
from tests.helpers import ROOT

LAYERS = {
    **dict.fromkeys(["metrics", "losses", "theory", "_validation"], 0),
    **dict.fromkeys(["_numerics", "_storage", "_typing"], 0),
    **dict.fromkeys(["_counts", "_user_metrics"], 1),
    "_choice": 2,
    "_evidence": 3,
    "_calibration": 4,
    "_rules": 5,
    "_reports": 6,
    "_models": 7,
    **dict.fromkeys(["_classifiers", "_linear", "_functions", "scoring", "_legacy"], 8),
    **dict.fromkeys(["plot", "onnx"], 9),
}
PACKAGE = ROOT / "skthreshold"
MODULES = [path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py"]


def imports_of(path):
    """Yield the full name of everything that a module imports."""
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_imports_point_down_the_layers():
    for path in MODULES:
        layer = LAYERS[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imports_of(path):
            top, _, rest = name.partition(".")
            if top == "skthreshold":
                assert LAYERS[rest.partition(".")[0]] <= layer, (path, name)
            assert top != "sklearn" or layer > 0, (path, name)
            assert top not in ("matplotlib", "onnx", "skl2onnx") or layer == 9, (
                path,
                name,
            )


def test_other_libraries_are_used_through_public_names():
    foreign = {n for p in MODULES for n in imports_of(p) if "skthreshold" not in n}
    assert {n for n in foreign if "._" in n} == {"sklearn.utils._safe_indexing"}


def public_objects(module=skthreshold):
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public_objects(value)
        else:
            yield f"{module.__name__}.{name}", value


@pytest.mark.parametrize(
    ("name", "value"),
    list(public_objects()),
    ids=lambda v: v if isinstance(v, str) else "",
)
def test_public_objects_have_an_example(name, value):
    assert ">>>" in value.__doc__
