"""A trial's results in sentences, the same in the terminal, the window and the report."""

import numpy as np
import pandas as pd

from carotidmap.core.text import counted, true_minus
from carotidmap.findings.biomarkers import WHOLE
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.endpoints import REPEATED, primary_row, with_roles
from carotidmap.findings.plan import LEARNED, PRIMARY, SECONDARY
from carotidmap.findings.quantities import quantity
from carotidmap.study.model import MappedStudy


def endpoint_name(mapped: MappedStudy, biomarker: str, region: str) -> str:
    """Such as "Wall volume (Bulb)"."""
    return f"{quantity(mapped, biomarker).label} ({'whole map' if region == WHOLE else region})"


def effect_unit(mapped: MappedStudy, contrast: Contrast, biomarker: str) -> str:
    """Such as "mm³ a year"."""
    parts = [quantity(mapped, biomarker).unit]
    if contrast.outcome == "rate":
        parts.append("a year")
    if contrast.covariate:
        parts.append(f"per unit of {contrast.covariate}")
    return " ".join(filter(None, parts))


def primary_sentence(mapped: MappedStudy, contrast: Contrast, table: pd.DataFrame) -> str:
    """The primary result of an `endpoints` table; empty if the plan names none."""
    if (row := primary_row(table)) is None:
        return ""
    text = f"{endpoint_name(mapped, row['biomarker'], row['region'])}, {contrast.comparison()}"
    if not np.isfinite(row["p"]):
        return f"{text}: no result; see the notices."
    digits = int(np.clip(1 - np.floor(np.log10(max(row["upper"] - row["lower"], 1e-9))), 0, 6))
    effect, lower, upper = (true_minus(f"{row[end]:+z.{digits}f}") for end in ("effect", "lower", "upper"))
    amount = f"{effect} {effect_unit(mapped, contrast, row['biomarker'])}".strip()
    p = "p < 0.001" if row["p"] < 0.001 else f"p = {row['p']:.3f}"
    return (
        f"{text}: {amount} (95 % CI {lower} to {upper}; {p}; {counted(row['people'], 'person', 'people')})."
    )


def multiplicity_note(table: pd.DataFrame) -> str:
    """How far the p-values of an `endpoints` table can be trusted."""
    roles = with_roles(table)["role"]
    secondary = int((roles == SECONDARY).sum())
    if not secondary and not (roles == PRIMARY).any():
        return "No primary endpoint is named, so all are exploratory and no p-value is corrected."
    rest = "Exploratory p-values are not corrected."
    if secondary < 2:
        return rest
    return f"The {secondary} secondary endpoints are corrected for their number (Holm). {rest}"


def model_note(contrast: Contrast, table: pd.DataFrame) -> str:
    """How the effects of an `endpoints` table were estimated."""
    parts = ["People are compared over a common extent."] if "role" in table else []
    if contrast.compares and contrast.outcome != "value":
        but = ", except in the learned region" if (table["region"] == LEARNED).any() else ""
        parts.append(f"Effects are adjusted for baseline{but}.")
    if (with_roles(table)["model"] == REPEATED).any():
        parts.append("A model for repeated measures counts those who missed a visit.")
    return " ".join(parts)
