"""The code in the docs and docstrings runs, and the site builds."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from darts.models import LinearRegressionModel
from matplotlib import pyplot
from statsmodels.datasets import elec_equip

import darts_timevae
from darts_timevae import baselines
from darts_timevae.training import trainer

ROOT = Path(__file__).parents[1]
PAGES = [page for page in sorted(ROOT.glob("docs/*.md")) if "```python" in page.read_text()]
PUBLIC = {name: getattr(home, name) for home in (darts_timevae, baselines) for name in home.__all__}
# The first needs the benchmark data, and the second a script of its own: see test_distributed.py.
TESTED_ELSEWHERE = ("fidelity.run(", '"devices": 2')


@pytest.fixture
def names(wavy, tmp_path, monkeypatch):
    """What examples take as given. Training is cut short, since only the calls are tested."""
    monkeypatch.chdir(tmp_path)
    stop = trainer._Stop
    monkeypatch.setattr(trainer, "_Stop", lambda steps: stop(min(steps, 2)))
    series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-120:]
    model = darts_timevae.TimeVAE(random_state=0).fit(series)
    kinds = [pd.DataFrame({"kind": [kind]}) for kind in ("office", "mall") * 2]
    promotions = wavy(120).with_values(np.arange(120) % 9 // 8)
    yield PUBLIC | {
        "LinearRegressionModel": LinearRegressionModel,
        "forecaster": LinearRegressionModel(lags=12),
        "model": model,
        "series": series,
        "real": series,
        "train": series[:80],
        "test": series[80:],
        "synthetic": model.generate(n_series=20),
        "shops": [wavy(120, static_covariates=kind) for kind in kinds],
        "customers": [wavy(40, seed=i) for i in range(12)],
        "promotions": promotions,
        "plan": promotions[:30],
        "four_months_of_days": wavy(120),
    }
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_code_on_a_page_runs(page, names):
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    for block in blocks:
        if not any(mark in block for mark in TESTED_ELSEWHERE):
            exec(compile(block, page.name, "exec"), names)


@pytest.mark.parametrize("name", [name for name in PUBLIC if ">>>" in PUBLIC[name].__doc__])
def test_the_example_in_a_docstring_runs(name, names):
    examples = doctest.DocTestParser().get_examples(PUBLIC[name].__doc__)
    assert examples
    for example in examples:
        exec(example.source, names)


def test_links_between_the_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def test_the_site_builds_with_every_public_name_in_its_reference(tmp_path):
    build = [sys.executable, "-m", "mkdocs", "build", "--strict", "--site-dir", str(tmp_path)]
    done = subprocess.run(build, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    reference = (tmp_path / "api" / "index.html").read_text()
    wanted = [*PUBLIC, "TimeVAE.generate", "TimeVAE.decompose", "TimeVAE.save"]
    assert [name for name in wanted if f'.{name}"' not in reference] == []


def test_the_architecture_page_names_every_package_and_no_file_that_is_gone():
    text, source = (ROOT / "docs" / "architecture.md").read_text(), ROOT / "darts_timevae"
    packages = [path.parent.name for path in source.glob("*/__init__.py")]
    assert [name for name in packages if f"| `{name}` |" not in text] == []
    assert [path for path in re.findall(r"`(\S+\.py)`", text) if not (source / path).exists()] == []
