"""The trial's tables for a chosen contrast and a drawn region."""

from dataclasses import dataclass

import pandas as pd

from carotidmap.core.arrays import Mask
from carotidmap.findings.analysis import Analysis
from carotidmap.findings.biomarkers import biomarkers
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.trial import LearnedRegion, counts, endpoints, learned_region, sample_sizes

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


def results_of(analysis: Analysis, contrast: Contrast | None, drawn: Mask | None) -> Results:
    """Only what the analysis does not already hold is computed."""
    found = analysis.findings
    contrast = contrast or found.group.contrast
    known = contrast == found.group.contrast
    table, learned = found.biomarkers, found.learned if known else learned_region(analysis, contrast)
    if drawn is not None:
        table = pd.concat([table, biomarkers(analysis, {DRAWN: drawn})], ignore_index=True)
    effects = found.endpoints if known and drawn is None else endpoints(analysis, contrast, table, learned)
    return Results(
        analysis, contrast, learned, table, effects, sample_sizes(effects), counts(analysis, contrast)
    )


def in_region(table: pd.DataFrame, region: str | None) -> pd.DataFrame:
    """The rows of one region; None keeps them all."""
    return table if region is None else table[table["region"] == region].reset_index(drop=True)
