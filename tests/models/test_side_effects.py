"""Fitting leaves the process as it found it, and works in whatever state it finds it."""

import logging
import os
import random
import signal
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from pytorch_lightning.callbacks import LambdaCallback

from darts_timevae import TimeVAE


def process_state():
    legacy = np.random.get_state()  # noqa: NPY002
    return (
        (torch.get_rng_state().tolist(), legacy[1].tolist(), legacy[2], random.getstate()),
        (dict(os.environ), list(warnings.filters), logging.getLogger("pytorch_lightning").level),
        (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)),
        (torch.are_deterministic_algorithms_enabled(), torch.get_default_dtype()),
    )


@pytest.fixture(scope="module")
def draw(wavy):
    def fit_and_generate(**trainer):
        model = TimeVAE(8, max_steps=4, random_state=0, pl_trainer_kwargs=trainer).fit(wavy(120))
        made = [model.denoise(wavy()), model.extend(wavy(), 2, num_samples=2)]
        return made + model.generate(n_series=2) + model.generate(wavy())

    return fit_and_generate


@pytest.fixture(scope="module")
def expected(draw):
    return draw()


def test_a_script_gets_no_banner_and_no_file_and_sigterm_fails_it(run_script, tmp_path):
    done = run_script(
        """
        import signal

        import numpy as np
        from pytorch_lightning.callbacks import LambdaCallback

        from darts_timevae import TimeVAE

        data = np.random.default_rng(0).normal(size=(9, 8, 1))
        TimeVAE(max_steps=2).fit(data).generate()
        stop = LambdaCallback(on_train_batch_end=lambda *_: signal.raise_signal(signal.SIGTERM))
        print("fitted")
        TimeVAE(max_steps=5, pl_trainer_kwargs={"callbacks": [stop]}).fit(data)
        print("not stopped")
        """,
        status=128 + signal.SIGTERM,
    )
    assert (done.stdout, done.stderr) == ("fitted\n", "")
    assert os.listdir(tmp_path) == ["script.py"]


@pytest.mark.parametrize("hook", ["on_train_batch_end", "on_train_end"])
@pytest.mark.parametrize(
    ("number", "error"), [(signal.SIGINT, KeyboardInterrupt), (signal.SIGTERM, SystemExit)]
)
def test_a_signal_stops_the_fit_and_keeps_the_model(number, error, hook, wavy, expected):
    armed = []
    callback = LambdaCallback(**{hook: lambda *_: armed and signal.raise_signal(number)})
    model = TimeVAE(8, max_steps=2, pl_trainer_kwargs={"callbacks": [callback]}).fit(wavy())
    armed.append(True)
    # A test runner in the background starts with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        before = process_state(), model.generate(random_state=0)
        with pytest.raises(error):
            model.fit(wavy(columns="xy"))
        assert (process_state(), model.generate(random_state=0)) == before
    finally:
        signal.signal(signal.SIGINT, previous)


def test_overlapping_threads_get_the_same_samples_and_leave_no_trace(draw, expected):
    before = process_state()
    with ThreadPoolExecutor(3) as pool:
        results = [pool.submit(draw) for _ in range(3)]
    assert [result.result() for result in results] == [expected] * 3
    assert process_state() == before


@pytest.mark.parametrize("trainer", [{}, {"devices": [0]}, {"plugins": []}])
def test_slurm_variables_and_a_global_seed_have_no_effect(trainer, draw, expected, monkeypatch):
    if "devices" in trainer and not torch.cuda.is_available():
        trainer = {"devices": "1"}
    variables = {"SLURM_NTASKS": "4", "SLURM_PROCID": "2", "SLURM_JOB_NAME": "job"}
    for name, value in (variables | {"PL_GLOBAL_SEED": "7"}).items():
        monkeypatch.setenv(name, value)
    before = process_state()
    assert draw(**trainer) == expected
    assert process_state() == before


@pytest.mark.parametrize(
    "mode", [torch.inference_mode, torch.no_grad, lambda: torch.autocast("cpu")]
)
def test_the_callers_torch_modes_make_no_difference(mode, draw, expected):
    with mode():
        assert draw() == expected
        assert torch.is_autocast_enabled("cpu") or not torch.is_grad_enabled()


def test_a_default_dtype_of_float64_makes_no_difference(draw, expected):
    torch.set_default_dtype(torch.float64)
    try:
        assert draw() == expected
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_deterministic_mode_ends_with_the_fit(draw, expected):
    before = process_state()
    draw(deterministic=True)
    assert process_state() == before
