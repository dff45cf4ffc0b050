"""`evaluate`: every score of synthetic series, each beside its value for real against real."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from tqdm.auto import tqdm

from darts_timevae.data.calendar import Calendar
from darts_timevae.data.checks import Seed, as_rng, require_integer
from darts_timevae.evaluation.inputs import Inputs, Samples, Side, read_inputs, typical_length
from darts_timevae.evaluation.protocol import MIN_LENGTH, MIN_WINDOWS
from darts_timevae.evaluation.report import Report
from darts_timevae.evaluation.samples import Comparison, Device
from darts_timevae.evaluation.scores import classifiers, novelty, panel, paper, statistics
from darts_timevae.evaluation.scores.membership import membership
from darts_timevae.evaluation.scores.near_copies import near_copies
from darts_timevae.evaluation.scores.predictive import predictive
from darts_timevae.evaluation.sliding import join_overlapping
from darts_timevae.evaluation.verdicts import Score
from darts_timevae.evaluation.windows import Windows

_SCORES: dict[str, Callable[[Comparison], Score]] = {
    "growth": panel.growth,
    "size": panel.size,
    "season": panel.season,
    "comovement": panel.comovement,
    "discriminative": classifiers.discriminative,
    "predictive": predictive,
    "texture": classifiers.texture,
    "distribution": statistics.distribution_gap,
    "autocorrelation": statistics.autocorrelation_gap,
    "cross_correlation": statistics.cross_correlation_gap,
    "novelty": novelty.novelty,
    "copied_share": novelty.copied_share,
    "near_copies": near_copies,
    "membership": membership,
}
_PROTOCOLS = {"default": _SCORES, "paper": _SCORES | paper.SCORES}
_WINDOW_LENGTH = 24  # The paper's.
_SHORT_WINDOW = 8  # Shorter windows show too little, so little data gets fewer windows instead.
_FEW_WINDOWS = 20  # Below this, the classifiers' limits are more than half of their range.
# Far enough out for every score to fail, and near enough for float32 to square.
_FARTHEST = 1e6


def evaluate(
    real: Samples,
    synthetic: Samples,
    *,
    holdout: Samples | None = None,
    scores: Sequence[str] | None = None,
    protocol: str = "default",
    window_length: int | None = None,
    max_windows: int = 2000,
    random_state: Seed = 0,
    device: Device = None,
    verbose: bool = True,
) -> Report:
    """Judge whether synthetic series pass for real ones without copying them.

    Parameters
    ----------
    real, synthetic
        One `TimeSeries`, a sequence of them, or an array (series, time, component), from any
        generator. Counts and lengths may differ, and NaNs are allowed. Components of series are
        matched by name. `real` should be all that the generator saw, or copies go unnoticed.
    holdout
        Other real series over the same dates, which the generator never saw. With them,
        "membership" tests whether the synthetic series give away which series are in `real`.
    scores
        Which to measure, by default all. Whole series: "growth", "size", "season", "comovement".
        Windows: "discriminative", "predictive", "texture", "distribution", "autocorrelation",
        "cross_correlation". Copying: "novelty", "copied_share", "near_copies", "membership".
    protocol
        "default" tests classifiers and the forecaster on stretches of time that they never saw.
        "paper" computes the discriminative, predictive, texture and novelty scores on all windows
        as the benchmarks do, which takes several times as long.
    window_length
        Length of the windows that are compared. By default 24, or less for short series.
    max_windows
        How many windows of each side are sampled. Copies are sought among all real windows.
    random_state
        Seed of the sampling and the classifiers.
    device
        Where the GRUs and the neighbour search run. By default one GPU if there is one.
    verbose
        Whether to show progress.

    Returns
    -------
    Report
        Scores, references, verdicts and plots.

    Examples
    --------
    >>> report = evaluate(series, model.generate(n_series=500))
    >>> print(report)
    >>> report.to_html("report.html")
    """
    names = _score_names(scores, with_holdout=holdout is not None)
    if protocol not in _PROTOCOLS:
        raise ValueError(f"`protocol` must be one of {list(_PROTOCOLS)}, not {protocol!r}.")
    if window_length is not None:
        window_length = require_integer("window_length", window_length, MIN_LENGTH)
    max_windows = require_integer("max_windows", max_windows, 4 * MIN_WINDOWS)
    rng = as_rng(random_state)
    # An integer is passed on as it is, so that "paper" repeats the benchmark's figures exactly.
    seed = random_state if isinstance(random_state, int) else int(rng.integers(2**31))
    inputs = read_inputs(real, synthetic, holdout)
    series = _whole_series(inputs)
    lengths = [window_length] if window_length else _default_lengths(inputs)
    windows = _cut(series, lengths, complete=protocol == "paper")
    pair = Comparison.draw(series, *windows, max_windows, seed, device)
    results = {}
    with tqdm(names, unit="score", disable=not verbose, leave=False) as bar:
        for name in bar:
            bar.set_description(f"Evaluating {name}")
            score = _PROTOCOLS[protocol][name](pair)
            results[name] = replace(score, component="") if len(series.components) == 1 else score
    return Report(results, pair, protocol=protocol, notes=_notes(pair, results))


def _score_names(scores: Sequence[str] | None, *, with_holdout: bool) -> list[str]:
    names = list(_SCORES) if scores is None else [scores] if isinstance(scores, str) else scores
    if len(names) == 0 or any(name not in _SCORES for name in names):
        raise ValueError(f"`scores` is {scores!r}. Choose one or more of {list(_SCORES)}.")
    if scores is not None and "membership" in names and not with_holdout:
        raise ValueError("'membership' needs `holdout`: real series that the generator never saw.")
    return [name for name in _SCORES if (with_holdout if name == "membership" else name in names)]


def _whole_series(inputs: Inputs) -> Inputs:
    """Scale each side and join its sliding windows. Dates stay only if they can be compared."""
    first = inputs.real.series[0] if inputs.real.series else None
    calendar = None if first is None else Calendar(first.freq, first.start_time(), first.end_time())

    def prepared(side: Side) -> Side:
        scaled = (inputs.unit.scale(one, float).clip(-_FARTHEST, _FARTHEST) for one in side.values)
        joined = join_overlapping([values.astype(np.float32) for values in scaled])
        steps = {one.freq for one in side.series or []}
        dated = calendar and len(joined) == len(side.values) and all(map(calendar.accepts, steps))
        return Side(joined, side.series if dated else None)

    return inputs._replace(
        real=prepared(inputs.real),
        synthetic=prepared(inputs.synthetic),
        holdout=inputs.holdout and prepared(inputs.holdout),
    )


def _cut(series: Inputs, lengths: Sequence[int], *, complete: bool) -> tuple[Windows, Windows]:
    """Cut both sides at the first of `lengths` that gives enough windows."""
    sides = series.real.values, series.synthetic.values
    # The real side has to be split in two for the references.
    needed = 2 * MIN_WINDOWS, MIN_WINDOWS
    for length in lengths:
        real, synthetic = (Windows.cut(side, length, complete=complete) for side in sides)
        if len(real) >= needed[0] and len(synthetic) >= needed[1]:
            return real, synthetic
    raise ValueError(
        f"`real` has {len(real)} and `synthetic` {len(synthetic)} windows of {length} steps that "
        f"are {'free of NaN' if complete else 'at least half observed'}; {needed[0]} and "
        f"{needed[1]} are needed. Pass more or longer series"
        f"{', or a smaller `window_length`' if length > MIN_LENGTH else ''}."
    )


def _default_lengths(inputs: Inputs) -> Sequence[int]:
    """Fit most series of both sides, and leave room for a few windows that do not overlap."""
    lengths = [[len(values) for values in side.values] for side in (inputs.real, inputs.synthetic)]
    room = max(min(sum(lengths[0]) // 5, sum(lengths[1]) // 2), _SHORT_WINDOW)
    longest = min(_WINDOW_LENGTH, room, *map(typical_length, lengths))
    return range(max(longest, MIN_LENGTH), MIN_LENGTH - 1, -1)


def _notes(pair: Comparison, scores: dict[str, Score]) -> list[str]:
    notes = [note for score in scores.values() for note in score.notes]
    for name, side in (("real", pair.all_real), ("synthetic", pair.all_synthetic)):
        if side.n_independent < _FEW_WINDOWS:
            notes.append(
                f"The {name} data is worth only {side.n_independent:.0f} separate windows, so "
                "limits are wide and only gross faults show."
            )
        if side.missing.any():
            notes.append(f"{side.missing.mean():.1%} of the {name} values are missing.")
    if pair.real.windows.gaps().any() or pair.synthetic.windows.gaps().any():
        notes.append("Most windows have gaps, so both sides were given the same and interpolated.")
    for obstacle in dict.fromkeys(score.obstacle for score in scores.values() if score.obstacle):
        names = ", ".join(name for name, score in scores.items() if score.obstacle == obstacle)
        notes.append(f"Not checked ({names}): {obstacle}.")
    return notes
