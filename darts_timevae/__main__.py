"""`python -m darts_timevae` is the `darts-timevae` command."""

import sys

from darts_timevae.cli import main

if __name__ == "__main__":
    sys.exit(main())
