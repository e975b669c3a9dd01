"""`python -m carotidmap` is the `carotidmap` command."""

import sys

from carotidmap.cli import main

if __name__ == "__main__":
    sys.exit(main())
