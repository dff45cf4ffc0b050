import base64
import pickle
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from darts import TimeSeries
from matplotlib import pyplot
from matplotlib.figure import Figure

from darts_timevae import evaluate

NAMES = ["<script>alert(1)</script>", r"$\broken{$", *"abcde", "größe"]
SCORES = ["distribution", "autocorrelation", "novelty"]


@pytest.fixture(scope="module")
def report(simulate):
    real = TimeSeries.from_values(1000 + simulate(1, 600, 8, 0)[0], columns=NAMES)
    synthetic = 1000 + simulate(40, 24, 8, 1) + [30, 0, 0, 0, 0, 0, 0, 20]
    return evaluate(real, synthetic, scores=SCORES, verbose=False)


def test_page_is_self_contained_escaped_and_leaves_matplotlib_alone(report, tmp_path):
    figures, style = pyplot.get_fignums(), matplotlib.rcParams.copy()
    page = report.to_html(tmp_path / "report.html")
    assert [path.read_text(encoding="utf-8") for path in tmp_path.iterdir()] == [page]
    assert "<script" not in page
    assert "&lt;script&gt;alert(1)" in page
    assert "größe" in page
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    images = [base64.b64decode(image) for image in re.findall(r'base64,([^"]*)', page)]
    assert [image[1:4] for image in images] == [b"PNG"] * 6
    assert pyplot.get_fignums() == figures
    assert dict.items(matplotlib.rcParams) == dict.items(style)


def test_notebook_view_is_the_body_of_the_page(report):
    fragment = report._repr_html_()
    assert "<html" not in fragment
    assert fragment.strip() in report.to_html()


def test_text_gives_each_score_with_its_reference_and_survives_pickling(report):
    text = str(pickle.loads(pickle.dumps(report)))
    assert text.startswith("Verdict: unrealistic.")
    for row in report.table.itertuples():
        assert re.search(
            rf"{row.Index} +{row.score:.3f} +{row.reference:.3f} .*{row.verdict}", text
        )


def test_every_faulty_component_is_listed_and_plotted_first_in_its_units(report):
    faulty = report.by_component.index[report.by_component["distribution"] > 1]
    assert faulty.tolist() == [NAMES[0], NAMES[-1]]
    real, synthetic, second = report.plot_samples(figure=Figure()).axes[:3]
    assert [axes.get_title("left") for axes in (real, second)] == faulty.tolist()
    levels = [np.mean([line.get_ydata() for line in axes.lines]) for axes in (real, synthetic)]
    assert levels == pytest.approx([1000, 1030], abs=2)


def test_the_page_opens_with_whole_series_on_their_dates(simulate):
    real, synthetic = (
        [TimeSeries(pd.date_range(start, periods=60, freq="MS"), x) for x in simulate(9, 60, 1, i)]
        for i, start in enumerate(["2000", "2010"])
    )
    report = evaluate(real, synthetic, scores=SCORES, verbose=False)
    for axes, side in zip(report.plot_series(figure=Figure()).axes, (real, synthetic), strict=True):
        times, values = axes.lines[0].get_data()
        assert side[0].time_index.equals(pd.DatetimeIndex(times))
        assert any(np.allclose(values, one.univariate_values(), atol=1e-4) for one in side)
    page = report.to_html()
    assert page.index('<img alt="Whole real') == page.index("<img") < page.index("<table")


def test_tsne_keeps_time_apart_instead_of_averaging_it(simulate):
    real = simulate(30, 8, 2, 0) + np.array([20, -20])
    figure = evaluate(real, real[..., ::-1], scores=SCORES, verbose=False).plot_tsne(
        figure=Figure()
    )
    first, second = (points.get_offsets() for points in figure.axes[0].collections)
    assert np.linalg.norm(first.mean(0) - second.mean(0)) > 4 * first.std(0).max()


def test_constant_data_can_be_drawn():
    flat = np.full((1, 200, 1), 3.0)
    report = evaluate(flat, flat, scores=SCORES, verbose=False)
    assert report.table.loc["novelty", "verdict"] == "not measurable"
    assert "copying has not been ruled out" in report.to_html()


def test_errors_name_the_cause(report, tmp_path):
    with pytest.raises(ValueError, match="Choose from"):
        report.plot_distributions("z")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        report.to_html(tmp_path / "absent" / "report.html")
