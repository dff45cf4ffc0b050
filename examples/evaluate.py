"""Judge three sets of synthetic series against monthly orders of electrical equipment.

Run `python examples/evaluate.py [report.html]`. The page is the report on TimeVAE's samples.
"""

import sys

import numpy as np
from darts import TimeSeries
from darts.models import LinearRegressionModel
from statsmodels.datasets import elec_equip

from darts_timevae import TimeVAE, evaluate, next_step_score


def main(page: str = "report.html") -> None:
    real = TimeSeries.from_dataframe(elec_equip.load().data)
    model = TimeVAE(window_length=24, random_state=0).fit(real)
    rng = np.random.default_rng(0)
    candidates = {
        "TimeVAE": model.generate(n_series=500),
        "copies": [real[start : start + 24] for start in range(len(real) - 23)],
        "shuffled values": rng.choice(real.values(), size=(500, 24)),
    }
    reports = {name: evaluate(real, synthetic) for name, synthetic in candidates.items()}
    print(reports["TimeVAE"], end="\n\n")

    # Copies train the best forecaster, which is why an error alone cannot judge a generator.
    for name, synthetic in candidates.items():
        error = next_step_score(real, synthetic, LinearRegressionModel(lags=13))
        print(f"{name:<16} {reports[name].verdict:<16} next-step MAE {error:.3f}")

    reports["TimeVAE"].to_html(page)
    print(f"\nWrote {page}")


if __name__ == "__main__":
    main(*sys.argv[1:2])
