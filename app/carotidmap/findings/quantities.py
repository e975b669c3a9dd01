"""The name and unit that a clinician reads for each column of the result tables."""

from dataclasses import dataclass, replace

import pandas as pd

from carotidmap.core.text import sentence
from carotidmap.study.model import MappedStudy


@dataclass(frozen=True)
class Quantity:
    """`digits` is the number of decimals worth showing; None for text."""

    label: str
    unit: str = ""
    digits: int | None = None

    def __str__(self) -> str:
        return f"{self.label} ({self.unit})" if self.unit else self.label

    def format(self, value: object) -> str:
        """A table cell: a dash for what is unknown, and "< 0.001" for a p-value that rounds to nothing."""
        if pd.isna(value):
            return "–"
        if self.digits is None or not isinstance(value, int | float):
            return str(value)
        return "< 0.001" if self.label.endswith("p-value") and value < 0.001 else f"{value:z.{self.digits}f}"


# {name} and {unit} stand for the study's measure; {tissue} and {plaque} come from its kind.
_QUANTITIES = {
    "group": Quantity("Arm"),
    "earlier": Quantity("From"),
    "later": Quantity("To"),
    "flags": Quantity("Quality flags"),
    "wall_volume": Quantity("{Tissue} volume", "mm³", 0),
    "lumen_volume": Quantity("Lumen volume", "mm³", 0),
    "mean_value": Quantity("Mean {name}", "{unit}", 2),
    "max_value": Quantity("Maximum {name}", "{unit}", 2),
    "plaque_area": Quantity("Area above {plaque} mm", "mm²", 0),
    "wall_index": Quantity("Normalised {tissue} index", "", 3),
    "lumen_diameter": Quantity("Minimum lumen diameter", "mm", 1),
    "cap_thickness": Quantity("Least distance from core to lumen", "mm", 2),
    "cap_resolved": Quantity("Cap resolved"),
    "stenosis": Quantity("NASCET stenosis", "%", 0),
    "learned_region": Quantity("Mean {name} in the learned region", "{unit}", 2),
    "area": Quantity("Area", "mm²", 1),
    "wall_volume_change": Quantity("Change in {tissue} volume", "mm³", 0),
    "mean_change": Quantity("Mean change", "{unit}", 2),
    "largest_change": Quantity("Largest change", "{unit}", 2),
    "detectable": Quantity("Detectable change", "{unit}", 2),
    "trend": Quantity("Trend", "{unit} a year", 2),
    "sentence": Quantity("In words"),
    "peak_thickness": Quantity("Peak thickness", "mm", 1),
    "length": Quantity("Length", "mm", 0),
    "volume": Quantity("Volume", "mm³", 0),
    "change": Quantity("Change", "{unit}", 2),
    "volume_change": Quantity("Change in volume", "mm³", 0),
    "largest_place": Quantity("Place of largest change"),
    "significant_area": Quantity("Significant area", "mm²", 1),
    "published_share": Quantity("Flagged by the published test", "%", 0),
    "coverage": Quantity("Share of the common extent", "%", 0),
    "years": Quantity("Years since the first visit", "", 1),
    "visit_mean": Quantity("Mean", "", 3),
    "contrast": Quantity("Comparison"),
    "p": Quantity("p-value", "", 3),
    "corrected_p": Quantity("Corrected p-value", "", 3),
    "peak": Quantity("Peak effect", "", 2),
    "mean": Quantity("Mean effect", "", 2),
    "effect": Quantity("Effect", "", 3),
    "lower": Quantity("95 % CI from", "", 3),
    "upper": Quantity("95 % CI to", "", 3),
    "sd": Quantity("SD", "", 3),
    "treated_mean": Quantity("Mean, compared arm", "", 3),
    "control_mean": Quantity("Mean, reference arm", "", 3),
    "per_arm": Quantity("People per arm for this effect", "", 0),
    "per_arm_half": Quantity("People per arm for half of it", "", 0),
    "bias": Quantity("Bias", "", 3),
    "lower_limit": Quantity("Lower limit of agreement", "", 3),
    "upper_limit": Quantity("Upper limit of agreement", "", 3),
    "cv": Quantity("Coefficient of variation", "%", 1),
    "icc": Quantity("ICC", "", 3),
}
IN_BIOMARKER_UNITS = {
    "visit_mean",
    "change",
    "change_lower",
    "change_upper",
    "effect",
    "lower",
    "upper",
    "sd",
    "treated_mean",
    "control_mean",
    "bias",
    "lower_limit",
    "upper_limit",
}


def measure(mapped: MappedStudy) -> Quantity:
    """What the study's statistics are run on, worded for the middle of a sentence."""
    return Quantity(mapped.measure.label, mapped.measure.unit, mapped.measure.digits)


def quantity(mapped: MappedStudy, column: str) -> Quantity:
    """The label and unit of any column of the result tables, or of a name in their `biomarker` column."""
    stem, _, limit = column.rpartition("_")
    if limit in ("lower", "upper") and stem in _QUANTITIES:
        about = quantity(mapped, stem)
        return replace(about, label=f"{about.label}, {_QUANTITIES[limit].label}")
    if stem == "mode" and limit.isdigit():
        return Quantity(f"Mode {limit}", "SD", 2)
    if column not in _QUANTITIES:
        for part in mapped.measures:
            if part.is_component and column == part.volume_name:
                return Quantity(f"{sentence(part.label)} volume", "mm³", 1)
            if part.is_component and column == part.share_name:
                return Quantity(f"{sentence(part.label)}, share of the {mapped.kind.words.tissue}", "%", 1)
        return Quantity(column.replace("_", " ").capitalize())
    known, kind, measured = _QUANTITIES[column], mapped.kind, mapped.measure
    tissue = kind.words.tissue
    label = known.label.format(
        name=measured.label, tissue=tissue, Tissue=sentence(tissue), plaque=kind.plaque_thickness
    )
    return Quantity(label, known.unit.format(unit=measured.unit), known.digits)


def _is_blank(cell: object) -> bool:
    return pd.isna(cell) or cell == ""


def for_display(mapped: MappedStudy, table: pd.DataFrame) -> pd.DataFrame:
    """A result table as text, with labels and units, and without landmarks, contrast or empty columns."""
    shown = {}
    for column, cells in table.items():
        values = cells.tolist()
        if column == "biomarker":
            values = [str(quantity(mapped, name)) for name in values]
        if column not in ("landmark", "contrast") and not all(map(_is_blank, values)):
            about = quantity(mapped, str(column))
            formats = [about] * len(cells)
            if column in IN_BIOMARKER_UNITS and "biomarker" in table:
                digits = (quantity(mapped, name).digits or 0 for name in table["biomarker"].tolist())
                formats = [replace(about, digits=each + 1) for each in digits]
            shown[str(about)] = list(map(Quantity.format, formats, values))
    return pd.DataFrame(shown)
