"""Runs of the optimiser that are compared, under the same names and colours on screen and on paper."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from string import ascii_uppercase

from carotidmap.core.arrays import Floats
from carotidmap.study.settings import STATISTICAL, Settings


@dataclass(frozen=True, eq=False)
class NamedRun:
    name: str
    ink: int  # its place among the series' colours
    history: Floats  # as in `Correspondence`
    shapes: Floats  # (S, N, 3) its landmarks


def run_names(numbers: Sequence[int], settings: Sequence[Settings]) -> list[str]:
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
