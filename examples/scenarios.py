"""Edit the parts of a series, and plant labelled faults for testing detectors.

Run it as `python examples/scenarios.py [plot.png]`. The data ships with statsmodels.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
from darts import TimeSeries
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-84:]
# It is unusually clean, and faults are sized by the noise, so it gets some.
series += series.with_values(np.random.default_rng(0).normal(0, 2, (84, 1)))
parts = TimeVAE(random_state=0).fit(series).decompose(series)

slump = parts.shift_level(-20, start="2013-01-01").change_trend(0.5, start="2014-01-01")
scenarios = {
    "a slump and a recovery": (slump.series, None),
    "half the season": (parts.scale_season(0.5).series, None),
    "outliers": parts.inject_outliers(4, size=40, random_state=0),
    "changepoints": parts.inject_changepoints(2, size=10, random_state=0),
}
figure, axes = plt.subplots(2, 2, sharex=True, figsize=(11, 5), layout="constrained")
for axis, (title, (edited, labels)) in zip(axes.flat, scenarios.items(), strict=True):
    axis.plot(series.to_series(), color="lightgray")
    axis.plot(line := edited.to_series(), linewidth=1)
    if labels is not None:
        axis.plot(line[labels.to_series() == 1], "o", color="tab:red")
    axis.set_title(title)
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "scenarios.png", dpi=80)
