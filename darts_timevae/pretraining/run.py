"""Pretraining from a seed: the network that users get, and two that benchmarks can report."""

from pathlib import Path

from joblib import Parallel, delayed, parallel_config

from darts_timevae.models.series import weights
from darts_timevae.nn.layers import initialise
from darts_timevae.nn.series import SeriesVAE
from darts_timevae.pretraining.corpus import Corpus
from darts_timevae.pretraining.objective import Pretraining
from darts_timevae.storage import PathLike
from darts_timevae.training.descent import AveragedDescent
from darts_timevae.training.trainer import train

STEPS = 24_000
_LEARNING_RATE = 3e-3


def pretrain(
    folder: Path, without: tuple[str, ...], steps: int, seed: int, verbose: bool | None = False
) -> SeriesVAE:
    """Train one network on the simulator and on the panels that `without` does not name."""
    network = SeriesVAE()
    initialise(network, seed)
    objective = Pretraining(network, Corpus(folder, without))
    train(
        AveragedDescent(
            objective, steps=steps, learning_rate=_LEARNING_RATE, anneal=True, seed=seed
        ),
        steps=steps,
        steps_per_epoch=steps,
        trainer_kwargs={"accelerator": "cpu"},
        description=f"Pretraining without {', '.join(without) or 'leaving anything out'}",
        verbose=verbose,
    )
    return network


def rebuild(folder: Path, output: PathLike, steps: int, seed: int) -> None:
    """Train every pretrained network side by side, and write them as one file."""
    # One thread each, so that the result does not depend on the number of cores.
    with parallel_config("loky", inner_max_num_threads=1):
        networks = Parallel(n_jobs=len(weights.LEFT_OUT))(
            delayed(pretrain)(folder, without, steps, seed, None)
            for without in weights.LEFT_OUT.values()
        )
    weights.write(dict(zip(weights.LEFT_OUT, networks, strict=True)), output)
