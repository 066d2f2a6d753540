import subprocess
import sys

import pytest

from skthreshold import plot
from tests.helpers import ROOT


@pytest.mark.slow
def test_importing_the_library_does_not_import_matplotlib():
    code = "import sys, skthreshold; assert 'matplotlib' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)


@pytest.mark.parametrize(
    "name",
    [name for name in plot.__all__ if hasattr(getattr(plot, name), "from_predictions")],
)
def test_drawing_names_the_extra(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"skthreshold\[plot\]"):
        getattr(plot, name).from_predictions([0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4])
