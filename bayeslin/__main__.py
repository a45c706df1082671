"""`python -m bayeslin` is the `bayeslin` command."""

import sys

from bayeslin.cli import main

if __name__ == "__main__":
    sys.exit(main())
