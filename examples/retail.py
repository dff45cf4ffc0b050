"""From a table of daily store sales to a forecast for a store that is two weeks old.

Run it as `python examples/retail.py [plot.png]`. The stores are simulated.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from darts import TimeSeries
from darts.metrics import mae

from darts_timevae import TimeVAEForecaster

rng, days = np.random.default_rng(0), pd.date_range("2022-11-01", "2024-12-31")
weeks = {"mall": [8, 8, 9, 10, 12, 16, 0], "street": [11, 11, 11, 11, 12, 7, 0]}
peak = np.exp(-(((days.dayofyear.to_numpy() - 350) / 10) ** 2))
rows = []
for store, kind in enumerate(["mall", "street"] * 3 + ["mall"]):
    code = rng.choice(3, len(days), p=[0.9, 0.05, 0.05])  # none, discount, leaflet
    rate = np.take(weeks[kind], days.dayofweek) * np.take([1, 1.6, 1.2], code) * (1 + peak)
    sales = rng.poisson(rate * rng.uniform(8, 16))
    columns = {"store": store, "kind": kind, "date": days, "sales": sales, "promotion": code}
    rows.append(pd.DataFrame(columns))
table = pd.concat(rows).query("store < 6 or date >= '2024-11-11'")

by_store = {"df": table, "group_cols": "store", "time_col": "date", "drop_group_cols": "store"}
*stores, new = TimeSeries.from_group_dataframe(value_cols="sales", static_cols="kind", **by_store)
*plans, new_plan = TimeSeries.from_group_dataframe(value_cols="promotion", **by_store)

today = pd.Timestamp("2024-11-25")
known = new.drop_after(today)
model = TimeVAEForecaster(random_state=0)
model.fit([one.drop_after(today) for one in stores], future_covariates=plans)
forecast = model.predict(37, known, future_covariates=new_plan, num_samples=500)
alone = TimeVAEForecaster().fit(known, future_covariates=new_plan).predict(37)
print(f"New store: MAE {mae(new, forecast):.1f}, and {mae(new, alone):.1f} without the others")

figure, axis = plt.subplots(figsize=(11, 4), layout="constrained")
low, median, high = np.quantile(forecast.all_values()[:, 0], [0.1, 0.5, 0.9], axis=1)
axis.fill_between(forecast.time_index, low, high, color="C0", alpha=0.25, linewidth=0)
axis.plot(forecast.time_index, median, color="C0", label="fitted on the old stores, 80% interval")
axis.plot(alone.to_series(), "--", color="C1", label="fitted on its two weeks alone")
axis.plot(known.to_series(), color="black", label="known sales")
axis.plot(new[len(known) :].to_series(), ".", color="black", label="later sales")
axis.set(title="A new store's first December", ylabel="Sales a day")
axis.legend(loc="upper left")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "retail.png", dpi=80)
