"""What `augment` adds to a short series, and what a forecaster learns from it.

Run it as `python examples/twins.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
from darts import TimeSeries
from darts.metrics import mae
from darts.models import LinearRegressionModel
from statsmodels.datasets import elec_equip

from darts_timevae import AugmentedForecaster, augment

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-66:]
train = series[:-6]
model = LinearRegressionModel(lags=24, output_chunk_length=6)

twins = augment(train, model=model, ratio=6)["series"][1:]
forecasts = {
    "alone": model.untrained_model().fit(train).predict(6),
    "augmented": AugmentedForecaster(model, random_state=0).fit(train).predict(6),
}

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), width_ratios=[2, 1], layout="tight")
for kind, colour in (("whole twins", "C1"), ("twins that go on", "C0")):
    some = [one for one in twins if (len(one) == len(train)) == (kind == "whole twins")]
    for i, one in enumerate(some):
        left.plot(
            one.to_series(), color=colour, linewidth=0.8, alpha=0.7, label=None if i else kind
        )
left.plot(train.to_series(), color="black", linewidth=2, label="real")
left.set_title("What the forecaster trains on")
right.plot(series[-15:].to_series(), color="black", linewidth=2, label="real")
for (name, forecast), colour in zip(forecasts.items(), ("C3", "C0"), strict=True):
    print(label := f"{name}: MAE {mae(series, forecast):.1f}")
    right.plot(forecast.to_series(), color=colour, label=label)
right.set_title("What it then forecasts")
for axis in (left, right):
    axis.axvline(train.end_time(), color="gray", linestyle=":")
    axis.margins(y=0.45)
    axis.legend(loc="upper left")
figure.autofmt_xdate()
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "twins.png", dpi=80)
