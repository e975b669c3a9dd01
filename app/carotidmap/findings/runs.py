"""Runs of the optimiser that are compared, under the same names and colours on screen and on paper."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np
import pandas as pd

from carotidmap.findings.quantities import Quantity
from carotidmap.study.model import MappedStudy
from carotidmap.study.runs import Run, next_number
from carotidmap.study.settings import STATISTICAL, Settings

JUDGED = ("description_length", "visit_mismatch", "distorted_cells", "true_error")
"""The columns of `runs_table` by which runs are compared."""
EXPLANATION = (
    "Lower is better. Description length (DL) aligns different people, so the lowest need not be the truest."
)


@dataclass(frozen=True)
class RunInk:
    """A place among the colours of runs, which no arm has."""

    place: int


class RunLabel(NamedTuple):
    name: str
    ink: RunInk


def run_labels(earlier: Sequence[Run], own: Settings) -> list[RunLabel]:
    """Of the `earlier` runs, and then of the study's `own`. A run's colour follows its number."""
    numbers = [*(run.number for run in earlier), next_number(earlier)]
    names = _names(numbers, [*(run.settings for run in earlier), own])
    return [RunLabel(name, RunInk(number - 1)) for name, number in zip(names, numbers, strict=True)]


def runs_table(runs: Sequence[Run]) -> pd.DataFrame:
    """A row for each run, the study's own last."""
    ends = np.array([run.history[-1] if len(run.history) else [np.nan] * 3 for run in runs])
    course = {
        "run": [label.name for label in run_labels(runs[:-1], runs[-1].settings)],
        "iterations": ends[:, 0],
        "evaluations": [float(run.evaluations) for run in runs],
        "seconds": ends[:, 1],
        "description_length": ends[:, 2],
    }
    scores = pd.DataFrame([asdict(run.scores) for run in runs])
    return pd.DataFrame(course).join(scores).assign(outcome=[run.reason for run in runs])


def run_quantity(mapped: MappedStudy, column: str) -> Quantity:
    """The label and unit of a column of `runs_table`."""
    known = {
        "iterations": Quantity("Iterations", "", 0),
        "evaluations": Quantity("Evaluations", "", 0),
        "seconds": Quantity("Seconds", "", 2),
        "description_length": Quantity("Final DL", "", 2),
        "visit_mismatch": Quantity("Visit mismatch", mapped.measure.unit, mapped.measure.digits + 1),
        "distorted_cells": Quantity("Distorted cells", "%", 2),
        "true_error": Quantity("True error", "mm", 2),
    }
    return known.get(column, Quantity(column.capitalize()))


def score_meanings(mapped: MappedStudy) -> dict[str, str]:
    return {
        "visit_mismatch": f"Visit mismatch is the SD over the map of the change in {mapped.measure.label}, "
        "which misregistration raises.",
        "distorted_cells": "Distorted cells are those whose area the warps halve or double.",
        "true_error": "True error is the simulator's distance between the points that share a landmark at "
        "two visits.",
    }


def _names(numbers: Sequence[int], settings: Sequence[Settings]) -> list[str]:
    """Each run by its method and the settings in which they differ. A letter stands for a master scan."""
    differing = [
        setting
        for setting in fields(Settings)
        if setting.name not in ("method", *STATISTICAL)
        and len({getattr(s, setting.name) for s in settings}) > 1
    ]
    masters = list(dict.fromkeys(each.master for each in settings if each.master))

    def name(number: int, own: Settings) -> str:
        parts = [f"Run {number}: {own.method}"]
        for setting in differing:
            label, value = setting.metadata["label"], getattr(own, setting.name)
            if value is not None:
                value = ascii_uppercase[masters.index(value) % 26] if setting.name == "master" else value
                parts.append(f"{label if label[1].isupper() else label[0].lower() + label[1:]} {value}")
        return ", ".join(parts)

    return list(map(name, numbers, settings))
