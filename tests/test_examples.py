"""Every example runs, and so does the code in the README."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs_and_saves_its_result(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", [str(script)])
    runpy.run_path(str(script), run_name="__main__")
    pyplot.close("all")
    assert max(path.stat().st_size for path in tmp_path.iterdir()) > 10_000


def test_the_readme_example_runs():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    names = {}
    exec(code, names)
    assert all(one.metadata["synthetic"] for one in names["new"] + names["twins"])
    assert 0 < names["error"] < 20
