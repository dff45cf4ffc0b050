import ast
import re
import sys
from importlib import metadata
from pathlib import Path

import pytest

import darts_timevae


def test_importing_the_package_imports_nothing_heavy(run_script):
    done = run_script("import sys, darts_timevae; print(*sys.modules)")
    assert not {"torch", "pytorch_lightning", "darts"} & set(done.stdout.split())


@pytest.mark.parametrize("name", darts_timevae.__all__)
def test_public_names_load_and_are_documented(name):
    assert getattr(darts_timevae, name).__doc__


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="TimeVae"):
        darts_timevae.TimeVae  # noqa: B018


def test_every_library_that_a_module_imports_is_declared():
    def normal(name):
        return re.match(r"[\w.-]+", name)[0].lower().replace("_", "-")

    imported = set()
    for path in Path(darts_timevae.__file__).parent.rglob("*.py"):
        if path.parent.name == "benchmark":  # Its libraries are an optional extra.
            continue
        for node in ast.parse(path.read_text("utf-8")).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name.split(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.split(".")[0])
    imported -= {*sys.stdlib_module_names, "darts_timevae"}
    needed = {normal(name) for name in metadata.requires("darts-timevae") if "extra" not in name}
    assert {normal(name.replace("sklearn", "scikit-learn")) for name in imported} <= needed
