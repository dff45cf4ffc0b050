"""Forecast a year from three years of months, with an interval and a few possible paths.

Run it as `python examples/forecast.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAEForecaster

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-48:]
train = series[:-12]
paths = TimeVAEForecaster(random_state=0).fit(train).predict(12, num_samples=500)

values = paths.all_values()[:, 0]
low, median, high = np.quantile(values, [0.1, 0.5, 0.9], axis=1)
figure, axis = plt.subplots(figsize=(10, 4), layout="constrained")
axis.plot(train.to_series(), color="black", label="known")
axis.plot(series[-12:].to_series(), ".", color="black", label="what came")
axis.plot(paths.time_index, median, color="C0", linewidth=2, label="median")
axis.fill_between(paths.time_index, low, high, color="C0", alpha=0.2, label="80% interval")
lines = axis.plot(paths.time_index, values[:, :3], color="C1", linewidth=0.7)
lines[0].set_label("three of the paths")
axis.margins(y=0.15)
axis.legend(loc="upper left", ncols=5)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "forecast.png", dpi=80)
