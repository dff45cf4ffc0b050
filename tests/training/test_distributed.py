import json
import sys

import pytest


@pytest.fixture(autouse=True)
def loopback(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")


def test_what_child_processes_learn_reaches_the_parent(run_script):
    done = run_script("""
        import json

        import numpy as np

        from darts_timevae import TimeVAE

        def half_a_cycle_apart(strategy):
            data = np.sin(np.arange(24) / 2 + np.arange(100)[:, None])[..., None]
            trainer = dict(accelerator="cpu", devices=2, strategy=strategy)
            model = TimeVAE(seasons=None, max_steps=80, random_state=0, pl_trainer_kwargs=trainer)
            means = model.fit(data).generate(n_series=50, noise=False, as_array=True)
            return np.corrcoef(means[:, :-6].ravel(), means[:, 6:].ravel())[0, 1]

        if __name__ == "__main__":  # One script tries both, since starting it takes seconds.
            print(json.dumps([half_a_cycle_apart(one) for one in ("ddp_fork", "ddp_spawn")]))
    """)
    forked, spawned = json.loads(done.stdout.splitlines()[-1])
    assert forked < -0.8
    assert spawned < -0.8


def test_two_processes_see_different_batches_and_end_with_one_model(run_script, tmp_path):
    run_script("""
        import json
        import os
        from pathlib import Path

        import numpy as np
        import torch

        from darts_timevae import TimeVAE
        from darts_timevae.models.windows.training import Elbo
        from darts_timevae.training.descent import Descent

        batches, weights, draw = [], [], Elbo.draw

        def spy(objective, generator):
            drawn = draw(objective, generator)
            batches.append(drawn[0].tolist())
            return drawn

        def weigh(plan):
            weights[:] = [float(weight.detach().sum()) for weight in plan.parameters()]

        Elbo.draw, Descent.on_train_end = spy, weigh
        trainer = {"accelerator": "cpu", "devices": 2}
        for seed, width in [(0, 1), (None, 2)]:
            batches.clear()
            data = np.random.default_rng(0).normal(size=(60, 8, width))
            model = TimeVAE(max_steps=4, random_state=seed, pl_trainer_kwargs=trainer).fit(data)
            name = f"{seed}-{os.environ['LOCAL_RANK']}"
            model.save(f"{name}.tvae")
            samples = model.generate(n_series=2, as_array=True).tolist()
            Path(f"{name}.json").write_text(json.dumps([batches, model.losses, weights, samples]))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """)
    for seed in (0, None):
        paths = [tmp_path / f"{seed}-{rank}.json" for rank in (0, 1)]
        reports = [json.loads(path.read_text()) for path in paths]
        batches, losses, weights, samples = zip(*reports, strict=True)
        assert [first != second for first, second in zip(*batches, strict=True)] == [True] * 4
        assert losses[0] != losses[1]
        # With a seed and without, training itself keeps the weights equal, before any is sent.
        assert weights[0] == weights[1] != []
        assert samples[0] == samples[1]
        assert len({path.with_suffix(".tvae").read_bytes() for path in paths}) == 1
