"""Numbers as spreadsheets format them have one value, or the cell at fault is named."""

import pytest


def column(cells, separator="\t"):
    return f"t{separator}y\n" + "".join(f'{i}{separator}"{c}"\n' for i, c in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$5.25", "-$1,200.50", "$-3", "($7.00)"], [5.25, -1200.5, -3, -7]),
        (["$1,234", "$2,345", "$3,456", "$999"], [1234, 2345, 3456, 999]),
        (["5,25 €", "1.200,50 €", "-3 €", "0"], [5.25, 1200.5, -3, 0]),
        (["USD 5", "USD 6", "7", "USD 8"], [5, 6, 7, 8]),
        (["12%", "-0.5 %", "0", "100%"], [12, -0.5, 0, 100]),
        (["1.1K", "2.5M", "3B", "950"], [1100, 2.5e6, 3e9, 950]),
        (["$1.1k", "$2bn", "-$4M", "$1"], [1100, 2e9, -4e6, 1]),
        (["273 K", "274 K", "275 K", "276 K"], [273, 274, 275, 276]),
        (["1,200", "950", "1,234", "12,345"], [1200, 950, 1234, 12345]),
        (["1,234,567", "1,234", "12,34,567", "5-"], [1234567, 1234, 1234567, -5]),
    ],
)
def test_formats_need_no_option(read, cells, expected):
    assert read(column(cells)).series[0].univariate_values().tolist() == expected


@pytest.mark.parametrize(
    "cells",
    [["$5", "$6", "€7", "$8"], ["5%", "6%", "0.07", "8%"], ["5 kg", "6 kg", "7 g", "8 kg"]],
)
def test_units_do_not_mix(read, cells):
    with pytest.raises(ValueError, match=r"row 4.*one unit"):
        read(column(cells))


@pytest.mark.parametrize("bad", ["#DIV/0!", "#VALUE!", "inf", "-Infinity", "1e999", "-", "<0.5"])
@pytest.mark.parametrize(
    "good", [["1.200", "950", "1.350"], ["1,5", "2", "2,25"], ["$1", "$2", "$3"]]
)
def test_a_bad_cell_takes_the_blame_itself_and_can_be_called_missing(read, bad, good):
    content = column([*good, bad, *good])
    options = {"decimal": ","} if "950" in good else {}
    with pytest.raises(ValueError, match=f"row 5, column 'y': '{bad}' is not a finite"):
        read(content, **options)
    assert "1 missing" in str(read(content, missing=bad, **options))
