import numpy as np
import pandas as pd
import pytest

from darts_timevae.benchmark.experiment import Experiment

CELLS = [{"x": x} for x in range(4)]


def run_batches(batches, results=None):
    experiment = Experiment(results, None, verbose=False)
    experiment.run(batches)
    return experiment.table()


def run_grid(function, cells, results=None):
    return run_batches([(lambda left: [function(**left[0])], [cell]) for cell in cells], results)


def square(x):
    return {"square": np.float32(x * x)}


def test_a_grid_runs_on_a_dask_cluster_and_keeps_its_results(on_dask, tmp_path):
    with on_dask():
        spread = run_grid(lambda x: {"square": x * x}, CELLS, results=tmp_path / "results")
    assert spread["square"].tolist() == [0, 1, 4, 9]
    pd.testing.assert_frame_equal(spread, run_grid(None, CELLS, results=tmp_path / "results"))


def test_an_interrupted_run_resumes_where_it_stopped(tmp_path):
    path, calls = tmp_path / "results.jsonl", []

    def stop_at_two(x):
        if x == 2:
            raise KeyboardInterrupt
        return square(x)

    with pytest.raises(KeyboardInterrupt):
        run_grid(stop_at_two, CELLS, results=path)
    with path.open("a") as file:
        file.write('{"cell": {"x": 2}, "ro')

    resumed = run_grid(lambda x: calls.append(x) or square(x), CELLS, results=path)
    assert calls == [2, 3]
    pd.testing.assert_frame_equal(resumed, run_grid(square, CELLS))
    pd.testing.assert_frame_equal(resumed, run_grid(None, CELLS, results=path))


def test_a_batch_gets_only_its_missing_cells_in_one_call(tmp_path):
    path, calls = tmp_path / "results.jsonl", []
    run_grid(square, CELLS[1:3], results=path)

    def together(cells):
        calls.append(cells)
        return [square(**cell) for cell in cells]

    table = run_batches([(together, CELLS)], results=path)
    assert calls == [[{"x": 0}, {"x": 3}]]
    assert table["square"].tolist() == [0, 1, 4, 9]


def test_another_kind_of_file_is_left_alone(tmp_path):
    path = tmp_path / "sales.csv"
    path.write_text("a,b\n1,2")
    with pytest.raises(ValueError, match="not a file of benchmark results"):
        run_grid(square, CELLS, results=path)
    assert path.read_text() == "a,b\n1,2"
