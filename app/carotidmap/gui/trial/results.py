"""The trial's tables for a chosen contrast and a drawn region."""

from dataclasses import dataclass

import pandas as pd

from carotidmap.findings.analysis import Analysis
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.trial import LearnedRegion

DRAWN = "Drawn"


@dataclass(frozen=True, eq=False)
class Results:
    """The tables are those of `findings.defaults.Findings`, with rows for the drawn region too."""

    analysis: Analysis
    contrast: Contrast
    learned: LearnedRegion | None
    biomarkers: pd.DataFrame
    endpoints: pd.DataFrame
    sample_sizes: pd.DataFrame
    counts: pd.DataFrame


def results_of(analysis: Analysis) -> Results:
    found = analysis.findings
    tables = found.biomarkers, found.endpoints, found.sample_sizes, found.counts
    return Results(analysis, found.group.contrast, found.learned, *tables)


def in_region(table: pd.DataFrame, region: str | None) -> pd.DataFrame:
    """The rows of one region; None keeps them all."""
    return table if region is None else table[table["region"] == region].reset_index(drop=True)
