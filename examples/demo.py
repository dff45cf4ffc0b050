"""The main job on real data: fit, generate, and backtest with and without augmentation.

Run it as `python examples/demo.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.metrics import mae
from darts.models import LinearRegressionModel
from matplotlib.dates import DateFormatter, YearLocator
from statsmodels.datasets import elec_equip

from darts_timevae import AugmentedForecaster, TimeVAE, next_step_score

# EU manufacture of electrical equipment, from Eurostat: the last eight years.
values = elec_equip.load().data.iloc[:, 0]
dates = pd.date_range(values.index[0], periods=len(values), freq="MS")
series = TimeSeries(dates, values.to_numpy(), components=["index"])[-96:]
train = series[:60]

model = TimeVAE(random_state=0).fit(train)
print(model, flush=True)
new = model.generate(n_series=100)
twins = model.generate(train, n_series=30, variation=1.0)

print("\nOne-step MAE of an LSTM on the three later years, by what it was trained on")
unseen = series[48:]
for name, data in {
    "real": [train],
    "synthetic": twins,
    "real + synthetic": [train, *twins],
}.items():
    print(f"  {name:<18}{next_step_score(unseen, data):.3f}", flush=True)

print("\nMAE of a linear model over the same years, refitted every six months")
linear = LinearRegressionModel(lags=24, output_chunk_length=6)
forecasts = {}
for name, forecaster in {
    "plain": linear,
    "augmented": AugmentedForecaster(linear, random_state=0),
}.items():
    forecasts[name] = forecaster.historical_forecasts(
        series, start=dates[-36], forecast_horizon=6, stride=6, last_points_only=False
    )
    print(f"  {name:<18}{np.mean([mae(series, one) for one in forecasts[name]]):.2f}", flush=True)

figure, (left, middle, right) = plt.subplots(1, 3, figsize=(13, 3.4), layout="constrained")
for axis, title, made in ((left, "Twins", twins[:6]), (middle, "New series", new[:4])):
    for one in made:
        axis.plot(one.time_index, one.values(), linewidth=0.9, alpha=0.8)
    axis.plot(train.time_index, train.values(), color="black", label="real")
    axis.set_title(title)
right.plot(series.time_index[-42:], series.values()[-42:], color="black", label="real")
for name, pieces in forecasts.items():
    right.plot(dates[-36:], np.concatenate([one.values() for one in pieces]), label=name)
right.set_title("Backtest")
for axis in (left, middle, right):
    axis.margins(y=0.15)
    axis.legend(loc="upper right", frameon=False, ncols=3)
    axis.xaxis.set_major_locator(YearLocator())
    axis.xaxis.set_major_formatter(DateFormatter("%Y"))
path = sys.argv[1] if len(sys.argv) > 1 else "demo.png"
figure.savefig(path, dpi=90)
print(f"\nSaved {path}")
