"""What should forecast a few years of monthly data, and does augmentation help a linear model?

Run it as `python examples/compare.py [plot.png]`. The data ships with statsmodels.
"""

import sys

from darts import TimeSeries
from darts.models import LinearRegressionModel
from statsmodels.datasets import elec_equip

from darts_timevae import compare_augmentation

# EU manufacture of electrical equipment, from Eurostat.
series = TimeSeries.from_dataframe(elec_equip.load().data, freq="MS")[-96:]

model = LinearRegressionModel(lags=24, output_chunk_length=6)
result = compare_augmentation(model, series, n_seeds=2)
print(result)

path = sys.argv[1] if len(sys.argv) > 1 else "compare.png"
result.plot().figure.savefig(path, dpi=90)
print(f"Saved {path}")
