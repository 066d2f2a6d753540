"""The code in the released manual runs unchanged."""

import re

import pytest

from tests.stored import samples

TEXT = (samples.FOLDER / "format-1-manual.md").read_text("utf-8")
_, *PARTS = re.split(r"^## (\S+\.md)$", TEXT, flags=re.M)
PAGES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))
OPTIONAL = ("pandas", "lightgbm", "xgboost", "imblearn", "matplotlib", "dask", "skops")


# Later releases may have more doubts; any other warning is a break.
@pytest.mark.filterwarnings("ignore::skthreshold.ThresholdWarning")
@pytest.mark.parametrize("page", PAGES)
@pytest.mark.slow
def test_the_code_runs_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # LightGBM's number of threads
    names = {"__name__": "__main__"}
    blocks = re.findall(r"^```python\n(.*?)^```", PAGES[page], re.M | re.S)
    assert blocks
    for block in blocks:
        for package in OPTIONAL:
            if re.search(rf"^(from|import) {package}\b", block, re.M):
                pytest.importorskip(package)
        if re.search(r"\bplot\b", block):
            pytest.importorskip("matplotlib").use("agg")
        exec(compile(block, page, "exec"), names)
