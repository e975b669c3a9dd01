"""The stopwatch, and the settings that every interface is timed with."""

import time
from contextlib import contextmanager

METHODS = {
    "Analysing again by `arc-length`": {"method": "arc-length"},
    "Then by `mdl`": {"method": "mdl"},
    "Then by `published`, 20 iterations": {"method": "published", "max_iterations": 20},
}
"""Run in this order after the default, `paired`, each reusing what it can of the one before."""


class Times(dict):
    @contextmanager
    def of(self, feature):
        began = time.perf_counter()
        yield
        self[feature] = time.perf_counter() - began
