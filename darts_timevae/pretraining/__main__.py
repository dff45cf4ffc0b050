"""`make pretrain`."""

from argparse import ArgumentParser
from pathlib import Path

from darts_timevae.models.series import weights
from darts_timevae.pretraining.run import STEPS, rebuild

if __name__ == "__main__":
    parser = ArgumentParser(description="Rebuild the weights of the series-level network.")
    parser.add_argument("data", type=Path, help="the folder of panels, or the one above it")
    parser.add_argument("--output", type=Path, default=weights.PATH)
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    panels = args.data / "panels"
    rebuild(panels if panels.is_dir() else args.data, args.output, args.steps, args.seed)
