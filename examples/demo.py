"""The main job on real data: fit, generate, augment, backtest and forecast.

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

from darts_timevae import AugmentedForecaster, TimeVAE, TimeVAEForecaster, augment, next_step_score

# EU manufacture of electrical equipment, from Eurostat: the last eight years.
values = elec_equip.load().data.iloc[:, 0]
dates = pd.date_range(values.index[0], periods=len(values), freq="MS")
series = TimeSeries(dates, values.to_numpy(), components=["index"])[-96:]
train = series[:60]

model = TimeVAE(random_state=0).fit(train)
print(model, flush=True)
new = model.generate(n_series=100)
twins = model.generate(train, n_series=6)
synthetic = augment(train, generator=model, ratio=30)["series"][1:]

print("\nOne-step MAE of an LSTM on the three later years, by what it was trained on")
unseen = series[48:]
for name, data in {
    "real": [train],
    "synthetic": synthetic,
    "real + synthetic": [train, *synthetic],
}.items():
    print(f"  {name:<18}{next_step_score(unseen, data):.3f}", flush=True)

print("\nMAE over the same years, refitted every six months")
linear = LinearRegressionModel(lags=24, output_chunk_length=6)
forecasts = {}
for name, forecaster in {
    "linear": linear,
    "linear, augmented": AugmentedForecaster(linear, random_state=0),
    "TimeVAEForecaster": TimeVAEForecaster(),
}.items():
    forecasts[name] = forecaster.historical_forecasts(
        series, start=dates[-36], forecast_horizon=6, stride=6, last_points_only=False
    )
    print(f"  {name:<18}{np.mean([mae(series, one) for one in forecasts[name]]):.2f}", flush=True)

paths = TimeVAEForecaster(random_state=0).fit(series[:-18]).predict(18, num_samples=500)
low, median, high = np.quantile(paths.all_values()[:, 0], [0.1, 0.5, 0.9], axis=1)

figure, axes = plt.subplots(2, 2, figsize=(11, 6), layout="constrained")
forecast_axis, backtest_axis, twins_axis, new_axis = axes.flat
for axis, title in ((forecast_axis, "Forecast"), (backtest_axis, "Backtest")):
    axis.plot(dates[-42:], series.values()[-42:], color="black", label="real")
    axis.set_title(title)
forecast_axis.plot(paths.time_index, median, color="C2", label="TimeVAEForecaster")
forecast_axis.fill_between(paths.time_index, low, high, color="C2", alpha=0.25, label="80%")
for name, pieces in forecasts.items():
    backtest_axis.plot(dates[-36:], np.concatenate([one.values() for one in pieces]), label=name)
for axis, title, made in ((twins_axis, "Twins", twins), (new_axis, "New series", new[:4])):
    for one in made:
        axis.plot(one.time_index, one.values(), linewidth=0.9, alpha=0.8)
    axis.plot(train.time_index, train.values(), color="black", label="real")
    axis.set_title(title)
for axis in axes.flat:
    axis.margins(y=0.25)
    axis.legend(loc="upper left", frameon=False, ncols=2)
    axis.xaxis.set_major_locator(YearLocator())
    axis.xaxis.set_major_formatter(DateFormatter("%Y"))
path = sys.argv[1] if len(sys.argv) > 1 else "demo.png"
figure.savefig(path, dpi=90)
print(f"\nSaved {path}")
