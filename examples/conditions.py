"""Long series on the calendar, for a chosen kind of shop and a planned promotion.

Run it as `python examples/conditions.py [plot.png]`. The shops are simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries

from darts_timevae import TimeVAE

rng = np.random.default_rng(0)
days = pd.date_range("2022-01-01", "2024-12-31")
weeks = {"mall": [-8, -8, -5, 0, 8, 25, -12], "office": [12, 12, 12, 12, 7, -25, -30]}
shops, promotions = [], []
for kind in ["mall"] * 9 + ["office"]:
    promoted = (rng.random(len(days)) < 0.04).astype(float)
    summer = 20 * np.sin(2 * np.pi * (days.dayofyear.to_numpy() - 100) / 365)
    sales = rng.poisson((100 + summer + np.take(weeks[kind], days.dayofweek)) * (1 + promoted))
    shops.append(TimeSeries(days, sales, static_covariates=pd.DataFrame({"kind": [kind]})))
    promotions.append(TimeSeries(days, promoted))

model = TimeVAE(random_state=0).fit(shops, future_covariates=promotions)
print(model)

future = pd.date_range("2030-01-01", periods=365)
plan = TimeSeries(future, (future.day == 15).astype(float))
figure, axes = plt.subplots(2, sharex=True, figsize=(11, 4), layout="constrained")
for axis, kind in zip(axes, weeks, strict=True):
    made = model.generate(future_covariates=plan, static_covariates={"kind": kind})[0].to_series()
    lift = made[future.day == 15].mean() / made[future.day != 15].mean()
    print(
        f"{kind}: busiest on {made.groupby(future.day_name()).median().idxmax()}, lift {lift:.2f}"
    )
    axis.plot(made, linewidth=0.8)
    axis.set_title(f"A generated year for kind='{kind}', with a promotion on each 15th")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "conditions.png", dpi=80)
