import json
import sys


def test_two_processes_see_different_batches_and_end_with_one_model(
    run_script, tmp_path, monkeypatch
):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo0" if sys.platform == "darwin" else "lo")
    run_script("""
        import json
        import os
        from pathlib import Path

        import numpy as np
        import torch

        from darts_timevae import TimeVAE
        from darts_timevae.models.objective import Elbo

        batches, draw = [], Elbo.draw

        def spy(objective, generator):
            drawn = draw(objective, generator)
            batches.append(drawn[0].tolist())
            return drawn

        Elbo.draw = spy
        trainer = {"accelerator": "cpu", "devices": 2}
        for seed, width in [(0, 1), (None, 2)]:
            batches.clear()
            data = np.random.default_rng(0).normal(size=(60, 8, width))
            model = TimeVAE(max_steps=4, random_state=seed, pl_trainer_kwargs=trainer).fit(data)
            name = f"{seed}-{os.environ['LOCAL_RANK']}"
            model.save(f"{name}.tvae")
            samples = model.generate(n_series=2, as_array=True).tolist()
            Path(f"{name}.json").write_text(json.dumps([batches, model.losses, samples]))
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()
    """)
    for seed in (0, None):
        paths = [tmp_path / f"{seed}-{rank}.json" for rank in (0, 1)]
        batches, losses, samples = zip(*(json.loads(p.read_text()) for p in paths), strict=True)
        assert [first != second for first, second in zip(*batches, strict=True)] == [True] * 4
        assert losses[0] != losses[1]
        assert samples[0] == samples[1]
        assert len({path.with_suffix(".tvae").read_bytes() for path in paths}) == 1
