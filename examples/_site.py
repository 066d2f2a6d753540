"""A MkDocs hook: runs each example, and makes a page of its code and its output."""

import ast
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from mkdocs.structure.files import File

FOLDER = Path(__file__).parent


def _files_of(name, config):
    script = FOLDER / f"{name}.py"
    source = script.read_text("utf-8")
    tree = ast.parse(source)
    summary, _, about = ast.get_docstring(tree).partition("\n\n")
    code = "\n".join(source.splitlines()[tree.body[0].end_lineno :]).strip()
    with tempfile.TemporaryDirectory() as folder:
        settings = {"SKTHRESHOLD_PICTURES": folder, "MPLBACKEND": "agg"}
        printed = subprocess.check_output(
            [sys.executable, script],
            env=os.environ | settings,
            text=True,
            stderr=subprocess.DEVNULL,
        )
        pictures = {
            f"{name}_{path.name}": path.read_bytes()
            for path in sorted(Path(folder).iterdir())
        }
    parts = [
        f"# {summary.removesuffix('.')}",
        about,
        f"Run it in a clone as `python examples/{script.name}`.",
        f"```python\n{code}\n```",
        f"## Output\n\n```text\n{printed.rstrip()}\n```",
        *(f"![The picture that the example draws]({picture})" for picture in pictures),
    ]
    contents = {f"{name}.md": "\n\n".join(parts)} | pictures
    return [
        File.generated(config, f"examples/{path}", content=content)
        for path, content in contents.items()
    ]


def on_files(files, config):
    for name in re.findall(r"examples/(\w+)\.md", str(config.nav)):
        for file in _files_of(name, config):
            files.append(file)
