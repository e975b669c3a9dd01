"""Small mapped cohorts, made once."""

from functools import cache

from carotidmap.simulation.cohort import Design, simulate
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings


@cache
def cohort(**design):
    """A cohort and its study."""
    made = simulate(Design(**{"subjects": 4, "repeats": 2} | design))
    return made, study_from(made.manifest, made.tracings)


@cache
def laid_out(method="mdl", spacing=0.8, **design):
    """Ragged scans on a template as long as the longest, or else the paper's extent, which all cover."""
    lengths = {} if design.get("ragged") else {"cca_length": 15, "ica_length": 10}
    return map_study(cohort(**design)[1], Settings(method=method, spacing=spacing, **lengths))
