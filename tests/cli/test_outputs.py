"""A command replaces what the program wrote itself, and nothing else."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from darts_timevae.cli import main, own_output

COMPARE = "compare long.csv --ratio 0 --n-origins 1 --n-seeds 1"
EVALUATE = "evaluate long.csv long.csv --scores distribution"
COMMANDS = [
    ("fit long.csv --max-steps 1", ".tvae"),
    ("generate long.tvae -n 2", ".csv"),
    ("generate long.tvae -n 2", ".parquet"),
    ("generate long.tvae --twins-of long.csv", ".tsv"),
    ("generate wide.tvae -n 2", ".txt"),
    ("generate wide.tvae --twins-of wide.csv", ".csv"),
    ("generate long.tvae -n 2", ".xlsx"),
    ("generate long.tvae -n 2", ".csv.gz"),
    ("forecast long.csv --horizon 2", ".csv"),
    ("forecast long.csv --horizon 2", ".png"),
    (EVALUATE, ".csv"),
    (EVALUATE, ".html"),
    (COMPARE, ".parquet"),
    (COMPARE, ".png"),
    (COMPARE, ".svg"),
    (COMPARE, ".pdf"),
]


def run(words, output):
    return main([*words.split(), "-o", str(output)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, days = tmp_path_factory.mktemp("inputs"), pd.date_range("2024", periods=30)
    wide = pd.DataFrame({"day": days, "sold": np.random.default_rng(0).poisson(50, 30)})
    long = pd.concat([wide.assign(shop=name) for name in ("=a", "b")])
    for name, table in {"wide": wide, "long": long}.items():
        table.to_csv(path := folder / f"{name}.csv", index=False)
        assert main(["fit", str(path), "--max-steps", "1", "-o", str(folder / f"{name}.tvae")]) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)


def write_users_file(path):
    if path.suffix in {".png", ".svg", ".pdf"}:
        Figure().savefig(path)
    elif path.suffix == ".parquet":
        pd.read_csv("long.csv").to_parquet(path)
    elif path.suffix == ".xlsx":
        pd.read_csv("long.csv").to_excel(path)
    else:
        path.write_bytes(Path("long.csv").read_bytes() + b"2024-01-31,40,b\n")
    return path.read_bytes()


@pytest.mark.parametrize(("words", "suffix"), COMMANDS)
def test_a_users_file_needs_force_and_the_programs_own_does_not(tmp_path, capsys, words, suffix):
    before = write_users_file(out := tmp_path / f"out{suffix}")
    assert run(words, out) == 1
    assert "pass --force" in capsys.readouterr().err
    assert out.read_bytes() == before
    assert run(f"{words} --force", out) == 0
    assert out.read_bytes() != before
    assert own_output.is_own_output(out.rename(tmp_path / f"moved{suffix}"))


def test_one_real_row_makes_an_output_the_users_table(tmp_path, monkeypatch):
    monkeypatch.setattr(own_output, "_CHUNK_ROWS", 10)
    out = tmp_path / "out.csv"
    assert [run("generate long.tvae -n 2", out) for _ in range(2)] == [0, 0]
    with out.open("a") as file:
        file.write("2024-01-31,40,b\n")
    assert run("generate long.tvae -n 2", out) == 1


@pytest.mark.parametrize(
    "content", [b"child,height\ntwin_1,50\ntwin_2,51\n", b"day,sold\n", b"\xff\x00\x81", b'a\n"b']
)
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".xlsx", ".parquet"])
def test_what_only_resembles_an_output_or_cannot_be_read_is_kept(tmp_path, capsys, content, suffix):
    (out := tmp_path / f"out{suffix}").write_bytes(content)
    assert run("generate long.tvae", out) == 1
    assert "pass --force" in capsys.readouterr().err
    assert out.read_bytes() == content


def test_a_forecast_with_a_column_added_is_the_users_table(tmp_path):
    out = tmp_path / "out.csv"
    assert run("forecast long.csv --horizon 2", out) == 0
    pd.read_csv(out).assign(actual=5).to_csv(out, index=False)
    assert run("forecast long.csv --horizon 2", out) == 1


def test_an_empty_file_is_replaced(tmp_path):
    (out := tmp_path / "out.csv").touch()
    assert run("generate long.tvae -n 1", out) == 0
    assert "synthetic_1" in out.read_text()


def test_force_replaces_neither_an_input_nor_a_read_only_file(tmp_path, capsys):
    assert run("generate long.tvae --twins-of long.csv --force", "long.csv") == 1
    assert "is an input" in capsys.readouterr().err
    before = write_users_file(out := tmp_path / "out.csv")
    out.chmod(0o444)
    assert run("generate long.tvae --force", out) == 1
    assert f"{out}: it is read-only" in capsys.readouterr().err
    assert out.read_bytes() == before


@pytest.mark.parametrize(("words", "suffix"), [*COMMANDS[:3], COMMANDS[6], (COMPARE, ".png")])
def test_a_full_disk_names_the_output_and_keeps_it(tmp_path, capsys, full_disk, words, suffix):
    before = write_users_file(out := tmp_path / f"out{suffix}")
    with full_disk():
        status = run(f"{words} --force", out)
    assert status == 1
    assert capsys.readouterr().err == f"darts-timevae: error: {out}: File too large.\n"
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
