"""The role of every column, from the options, an earlier table, or the cells themselves."""

from dataclasses import replace

import numpy as np
import pandas as pd

from darts_timevae.tables import roles
from darts_timevae.tables.dates import Times, calendar_parts, read_times
from darts_timevae.tables.numbers import read_numbers
from darts_timevae.tables.sheet import Sheet, listed
from darts_timevae.tables.table import SERIES_ID, Layout, checksum


def find_layout(sheet: Sheet, like: Layout | None) -> tuple[Layout, Times | None]:
    """Return the roles, and the time of each row unless there is none or it has a problem."""
    options, say = sheet.options, sheet.say
    if like:
        known = {found: name for name in like.order for found in sheet.matches(name)[:1]}
        sheet.cells = sheet.cells.rename(columns=known)
    values = sheet.find(like.values if like else options.columns)
    past = sheet.find(like.past if like else options.past_covariates)
    future = sheet.find(like.future if like else options.future_covariates)
    time, ids, ignored = map(sheet.find, (options.time_column, options.id_column, options.ignore))
    coded = sheet.find(options.categorical_covariates)
    named = [*values, *past, *future, *time, *ids, *ignored]
    with sheet.attempt():
        if twice := [name for name in named if named.count(name) > 1]:
            raise sheet.error(f"{twice[0]!r} is given two roles. Name it in one option only.")
        if loose := [name for name in coded if name not in past + future]:
            raise sheet.error(f"name {listed(loose)} in {say.future_covariates} too, or as past.")
    sheet.raise_problems()

    kinds = {name: roles.kind_of(sheet, name) for name in sheet.cells}
    named += [name for name in like.ignored if name != SERIES_ID] if like else []
    free = {n: kind for n, kind in kinds.items() if n not in named and kind != "empty"}
    free = {name: kind for name, kind in free.items() if not roles.is_row_counter(sheet, name)}
    if len(time) == 1 and kinds[time[0]] != "date":  # Weeks alone would put January first.
        parts = list(calendar_parts([*time, *free]).values())
        time = parts if time == parts[-1:] else time
    if not time and not options.no_time:
        time = like.time if like and set(like.time) <= set(sheet.cells) else []
        time = time or roles.find_time(sheet, free)
    times = None
    with sheet.attempt():  # Where the time is in doubt, its faults would only mislead.
        times = read_times(sheet, time) if time and not sheet.problems else None
    free = {name: kind for name, kind in free.items() if name not in time}
    if times:
        free = {n: k for n, k in free.items() if not roles.repeats_time(sheet, n, times.values)}
    ticks = times.values if times else sheet.groups(time) if time else None
    if like and not ids:
        ids = [name for name in dict.fromkeys([*like.ids, SERIES_ID]) if name in free]
    ids = ids or roles.find_ids(sheet, {n: k for n, k in free.items() if k != "date"}, ticks)
    rest = {name: kind for name, kind in free.items() if name not in ids}
    for name in ids + [name for name in [*rest, *past, *future] if kinds[name] == "text"]:
        if name in ids or 4 * sheet.count(name) <= len(sheet.cells):
            roles.merge_spellings(sheet, name, ids + time if time else [])
    _require_ids(sheet, ids)

    if like:
        statics = [name for name in like.statics if name in sheet.cells]
        categories = dict(like.categories)
    else:
        values, statics = _values_and_statics(sheet, rest, values, ids, ticks)
        shared = [name for name in ids if options.keep_ids or sheet.count(name) < sheet.count(*ids)]
        statics = [name for name in sheet.cells if name in shared + statics]
        categories = {n: [] for n in past + future if n in coded or kinds[n] in ("text", "date")}
    used = [n for n in sheet.cells if n in {*time, *ids, *values, *statics, *past, *future}]
    unused = [name for name in sheet.cells if name not in used]
    varying = "text, dates or ids that vary within a series, unless named as ids or covariates"
    reasons = {
        n: varying if n in rest else "empty, row numbers or part of the time" for n in unused
    }
    reasons = dict.fromkeys(unused, "not asked for") if like or options.columns else reasons
    for reason in dict.fromkeys(reasons[name] for name in unused if name not in ignored):
        names = [name for name in unused if reasons[name] == reason and name not in ignored]
        sheet.note(f"left out {listed(names)}: {reason}.")
    categories = {name: known for name, known in categories.items() if name in used}
    layout = Layout(used, values, time, ids, statics, future, past, [], unused, categories)
    return replace(layout, utc=times.utc, time_decimals=times.decimals) if times else layout, times


def _require_ids(sheet: Sheet, ids: list[str]) -> None:
    for name in ids:
        blank = (sheet.text(name) == "").to_numpy(bool)[sheet.codes(name)]
        # Beside another key, an empty one may name a series, such as a country with no province.
        if blank.any() and (len(ids) == 1 or 2 * blank.sum() * sheet.count(*ids) < len(blank)):
            with sheet.attempt():
                raise sheet.cell_error(name, blank, "names no series. Fill in every id.")


def _values_and_statics(
    sheet: Sheet, kinds: dict[str, str], chosen: list[str], ids: list[str], ticks: np.ndarray | None
) -> tuple[list[str], list[str]]:
    """Tell values from columns that are constant within each id."""
    groups = sheet.groups(ids)
    firsts = np.unique(groups, return_index=True)[1][groups]
    statics = [name for name in kinds if (sheet.codes(name) == sheet.codes(name)[firsts]).all()]
    # Where rows repeat a time, as in a list of sales, a store's number is no amount to add up.
    listing = (
        ticks is not None and pd.MultiIndex.from_arrays([groups, ticks]).duplicated().mean() > 0.3
    )
    numbers = [
        name
        for name, kind in kinds.items()
        if kind == "number"
        and not roles.is_id(sheet, name)
        and not (roles.is_key_name(name) and (listing or name in statics))
    ]
    if not groups.any() or (not chosen and set(numbers) <= set(statics)):
        # One series, or nothing that moves, is no evidence that a number is a label.
        statics = [name for name in statics if name not in numbers]
    if not chosen and not numbers:
        with sheet.attempt():
            problem = f"found no column of values among {listed(sheet.cells)}."
            raise sheet.error(f"{problem} Pass {sheet.say.columns} or {sheet.say.separator}.")
    return chosen or [name for name in numbers if name not in statics], statics


def read_categories(sheet: Sheet, categories: dict[str, list[str]]) -> dict[str, np.ndarray]:
    """Number the codes of each column, the commonest first, and fill in `categories`."""
    numbers = {}
    for name, known in categories.items():
        text, codes = sheet.text(name), sheet.codes(name)
        known = list(known or text.iloc[np.argsort(-np.bincount(codes), kind="stable")])
        places = {code: i for i, code in enumerate(known)}
        found = np.array([places.get(code, places.get(checksum(code), -1)) for code in text])
        with sheet.attempt():
            sheet.require(name, found >= 0, "is a code that the model never saw. Use one it did.")
        spelt = dict(zip(found.tolist(), text, strict=True))
        categories[name] = [spelt.get(i, code) for i, code in enumerate(known)]
        numbers[name] = found.astype(float)[codes]
        sheet.note(f"read {name!r} as the categories {listed(text, 6)}.")
    return numbers


def read_statics(sheet: Sheet, layout: Layout, firsts: np.ndarray) -> pd.DataFrame:
    """Return one row for each series. Ids, and codes that a float would alter, stay text."""
    cells = sheet.cells[layout.statics].iloc[firsts]
    heads = replace(sheet, cells=cells, factors={})
    texts = {name: heads.text(name).to_numpy(object)[heads.codes(name)] for name in cells}
    numeric = [
        name
        for name in cells
        if name not in layout.ids
        and roles.kind_of(sheet, name) == "number"
        and not roles.is_key_name(name)
        and not heads.text(name).str.contains("^0[0-9]|^[0-9]{16}|^[^0-9]+$|[a-df-zA-DF-Z]").any()
    ]
    return pd.DataFrame(texts, dtype=object).assign(**read_numbers(heads, numeric))
