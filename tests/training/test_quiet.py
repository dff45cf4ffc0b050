import logging
import warnings

import pytest

from darts_timevae.training.quiet import quiet_lightning

LOGGER = logging.getLogger("pytorch_lightning")


@pytest.mark.parametrize("level", [logging.INFO, logging.ERROR])
def test_blocks_that_overlap_as_in_threads_stay_quiet_and_restore_all(level, caplog):
    first, second = quiet_lightning(), quiet_lightning()
    with first:  # Importing Lightning sets its log level.
        first = quiet_lightning()
    caplog.set_level(level, LOGGER.name)
    filters = list(warnings.filters)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert LOGGER.level == max(level, logging.WARNING)
    assert (LOGGER.level, warnings.filters) == (level, filters)
