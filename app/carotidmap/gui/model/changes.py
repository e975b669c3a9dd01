"""What the window's models announce."""

from enum import Flag, auto


class Change(Flag):
    """Several can come together; a view tests for its own with `changes & (Change.MAPS | Change.LOOK)`."""

    OPENED = auto()  # another study took the place of the last one, or none did
    STUDY = auto()  # its table or its review log, perhaps ahead of the results
    SETTINGS = auto()
    PLAN = auto()  # as asked for; the results follow
    RESULTS = auto()  # `mapped` and `analysis`
    MAPS = auto()  # `shown`, live maps included
    STEPS = auto()  # the optimiser's history and eigenvalues
    RUNS = auto()  # the earlier optimisations
    STATUS = auto()  # the phase, the jobs or the document
    SAVED = auto()
    THEME = auto()
    BLINDING = auto()

    # One for each field of `ViewState`, under the same name.
    ARTERY = auto()
    LANDMARK = auto()
    VISITS = auto()
    PER_YEAR = auto()
    MEASURE = auto()
    COLUMNS = auto()
    GROUP_MAPS = auto()
    GROUP = auto()
    CLUSTER = auto()
    REGION = auto()
    BEFORE = auto()
    LOOK = auto()
    LUMEN = auto()
    CAMERAS = auto()
    SCAN = auto()
    FIGURES = auto()
    WORKSPACE = auto()


NOTHING = Change(0)
EVERYTHING = ~NOTHING
