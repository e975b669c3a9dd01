"""Tables as they are exported: with the covariates, and with a list of their columns and units."""

from collections.abc import Mapping

import pandas as pd

from carotidmap.core.manifest import ScanRecord
from carotidmap.findings.contrasts import Contrast, covariates
from carotidmap.findings.quantities import IN_BIOMARKER_UNITS, quantity
from carotidmap.findings.wording import effect_unit
from carotidmap.study.model import MappedStudy

_TAKEN = "{} (covariate)"
"""For a covariate that has the name of a column of results."""
_MEANINGS = {
    "subject": "The person's identifier",
    "group": "The arm of the trial",
    "region": "The part of the map",
    "biomarker": "A column of the biomarkers table",
    "people": "How many people count",
    "treated_mean": "Unadjusted mean outcome in the compared arm, of those who have it",
    "control_mean": "Unadjusted mean outcome in the reference arm, of those who have it",
    "effect": "Difference between arms, slope on the covariate, or mean change",
    "p": "Two-sided p-value, not corrected",
    "sd": "SD of the outcome between people, after adjustment",
    "role": "Primary, secondary or exploratory, by the analysis plan",
    "model": "How the effect was estimated",
    "contrast": "The comparison that the table answers",
    "visit_mean": "Mean over the people who came to the visit",
    "stage": "Enrolled, scanned, excluded, analysed, or in the map",
    "detail": "The visit, or the reason for exclusion",
    "landmark": "The landmark's place in maps.npz, counting from 0",
}
_OF_ONE_TABLE = {
    ("endpoints", "corrected_p"): "Holm's p-value among the secondary endpoints",
    ("clusters", "corrected_p"): "Family-wise corrected p-value",
    ("visit_means", "change"): "Mean change from the baseline visit",
}


def with_covariates(mapped: MappedStudy, table: pd.DataFrame) -> pd.DataFrame:
    """A table with a `subject` column, and after its own columns each covariate. Any other is left as it is.

    A scan's row has the value given for that scan. Where there is none, it has the person's earliest.
    """
    if "subject" not in table or table.empty:
        return table
    records, columns = mapped.study.records, {}
    given = dict.fromkeys(name for record in records.values() for name in record.covariates)
    scans: list[ScanRecord | None] = [None] * len(table)
    if {"side", "visit"} <= set(table):
        scans = list(map(records.get, table[["subject", "side", "visit"]].itertuples(index=False, name=None)))
    for name, people in covariates(mapped).items():
        if name in given:
            columns[_TAKEN.format(name) if name in table else name] = [
                scan.covariates[name] if scan and name in scan.covariates else people.get(subject)
                for scan, subject in zip(scans, table["subject"], strict=True)
            ]
    return table.join(pd.DataFrame(columns, table.index))


def column_list(mapped: MappedStudy, contrast: Contrast, tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """One row for each column of each table: table, column, meaning, unit."""
    given, rows = set(covariates(mapped)), []
    for name, table in tables.items():
        for column in map(str, table):
            about = quantity(mapped, column)
            meaning, unit = (
                _OF_ONE_TABLE.get((name, column)) or _MEANINGS.get(column, about.label),
                about.unit,
            )
            renamed = column in map(_TAKEN.format, given)
            if "subject" in table and (renamed or (column in given and _TAKEN.format(column) not in table)):
                meaning, unit = "A covariate from the manifest", "as in the manifest"
            elif column in IN_BIOMARKER_UNITS and "biomarker" in table:
                unit = "that of the row's biomarker"
                if "contrast" in table:
                    unit = f"{unit} {effect_unit(mapped, contrast, '')}".strip()
            elif name == "clusters" and column in ("peak", "mean"):
                unit = effect_unit(mapped, contrast, "mean_value")
            rows.append((name, column, meaning, unit or ("s" if column == "seconds" else "")))
    return pd.DataFrame(rows, columns=["table", "column", "meaning", "unit"])
