"""The code in the README, the manual and the examples runs."""

import re
import subprocess
import sys

import pytest

from tests.helpers import ROOT, data_file

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = sorted((ROOT / "examples").glob("[!_]*.py"))
OPTIONAL = ("pandas", "lightgbm", "xgboost", "imblearn", "matplotlib", "dask", "skops")


def code_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def skip_without_imports_of(code):
    for package in OPTIONAL:
        if re.search(rf"^(from|import) {package}\b", code, re.M):
            pytest.importorskip(package)
    if re.search(r"\bplot\b", code):
        pytest.importorskip("matplotlib").use("agg")


def run(script, *arguments):
    skip_without_imports_of(script.read_text("utf-8"))
    command = [sys.executable, "-W", "error::UserWarning", script, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def data_needed_by(script):
    return re.findall(r"\b\w+\.(?:npz|csv)", script.read_text("utf-8"))[:1]


@pytest.mark.parametrize("page", [p for p in PAGES if code_of(p)], ids=lambda p: p.name)
def test_code_blocks_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in code_of(page):
        skip_without_imports_of(block)
        exec(compile(block, str(page), "exec"), names)


def test_the_readme_shows_the_quick_start():
    assert code_of(PAGES[0])[0] in (ROOT / "examples" / "quickstart.py").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("script", EXAMPLES, ids=lambda p: p.name)
def test_example_prints_results(script):
    done = run(script, *map(data_file, data_needed_by(script)))
    assert done.returncode == 0, done.stderr
    assert re.search(r"\d\.\d", done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize(
    "script", [*filter(data_needed_by, EXAMPLES)], ids=lambda p: p.name
)
def test_example_names_the_data_it_lacks(script, tmp_path):
    done = run(script, tmp_path / "absent")
    assert done.returncode
    assert data_needed_by(script)[0] in done.stderr
    assert "Traceback" not in done.stderr
