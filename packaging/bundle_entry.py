"""Where the bundled program starts."""

import multiprocessing
import sys

from carotidmap.cli import program
from carotidmap.core import parallel

if __name__ == "__main__":
    multiprocessing.freeze_support()
    parallel.PROCESS_THRESHOLD = sys.maxsize  # joblib's worker processes need an interpreter; threads do not
    program()
