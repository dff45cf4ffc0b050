"""CSV, Excel and Parquet files and DataFrames to Darts series, and back."""

from darts_timevae.tables.reading import read_table
from darts_timevae.tables.table import Table
from darts_timevae.tables.writing import write_table

__all__ = ["Table", "read_table", "write_table"]
