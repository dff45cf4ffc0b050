import pytest

from darts_timevae import read_table


@pytest.fixture
def read(tmp_path):
    """Read text or bytes as a CSV file."""

    def read(content, **options):
        path = tmp_path / "in.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read
