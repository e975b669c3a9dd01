"""The times that visits' names state, for a study without dates."""

import re
from functools import lru_cache

import numpy as np

from carotidmap.readers.manifests.visits import parse_visit

DAYS_A_YEAR = 365.25
_YEARS_IN = {
    "d|day": 1 / DAYS_A_YEAR,
    "w|wk|week": 7 / DAYS_A_YEAR,
    "m|mo|mos|month": 1 / 12,
    "y|yr|yrs|year": 1.0,
}


@lru_cache(maxsize=4096)
def planned_years(visit: str) -> float:
    """Years after baseline of a visit named like M12, week 26, 2 years or baseline; NaN for any other."""
    words, numbers = parse_visit(visit)
    unit = re.sub("followup|visit|baseline", "", "".join(words))
    if not numbers:
        return 0.0 if words == ("baseline",) else np.nan
    for spellings, years in _YEARS_IN.items():
        if len(numbers) == 1 and re.fullmatch(spellings, unit):
            return numbers[0] * years
    return np.nan
