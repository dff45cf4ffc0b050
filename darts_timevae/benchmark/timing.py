"""Measuring the time and the peak memory of one task."""

import gc
import statistics
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
import torch
from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import threadpool_limits

Row = dict[str, Any]


def timed(task: str, work: Callable[[], Any], baseline: float = np.nan, repeats: int = 1) -> Row:
    """Return the median seconds of `work`, and by how much the process grew at most."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        seconds = _median_time(work, repeats, time.perf_counter)
    finally:
        done.set()
        watcher.join()
    return {
        "task": task,
        "seconds": seconds,
        "peak_mb": (max(sizes) - sizes[0]) / 1e6,
        "baseline": baseline,
    }


def cpu_seconds(work: Callable[[], Any], repeats: int = 3) -> float:
    """Return the median CPU time of `work` on one thread, after a call to warm it up."""
    before = torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        with threadpool_limits(1):
            work()
            seconds = _median_time(work, repeats, time.process_time)
    finally:
        torch.set_num_threads(before)
    # Some systems' clocks tick too slowly to see a short task.
    return max(seconds, time.get_clock_info("process_time").resolution)


def _median_time(work: Callable[[], Any], repeats: int, clock: Callable[[], float]) -> float:
    seconds = []
    for _ in range(repeats):
        gc.collect()
        began = clock()
        work()
        seconds.append(clock() - began)
    return statistics.median(seconds)


def in_new_process(threads: int, task: Callable[..., Row], *arguments: Any) -> Row:
    """Run `task` where no memory that earlier tasks freed can hide its own."""
    limits = dict.fromkeys(
        ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads)
    )
    with ProcessPoolExecutor(1, env=limits) as pool:
        return pool.submit(task, *arguments).result()
