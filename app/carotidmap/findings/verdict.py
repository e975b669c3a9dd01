"""One artery's result in a word, and in a sentence."""

from dataclasses import replace

import numpy as np

from carotidmap.core.measures import Measure
from carotidmap.core.text import counted
from carotidmap.findings.artery_result import ArteryResult, FocalChange, Interval, Verdict
from carotidmap.study.model import MappedStudy

MOST_NAMED = 2
"""Focal changes that a sentence describes."""
PLAINLY_MORE = 1.25


def in_words(mapped: MappedStudy, result: ArteryResult) -> ArteryResult:
    """The result with its places named and, if it was tested, its verdict."""

    def place(landmark: int) -> str:
        return mapped.kind.locate(mapped, result.scans, landmark).label

    result = replace(
        result,
        focal=tuple(replace(each, place=place(each.landmark)) for each in result.focal),
        plaques=tuple(replace(each, place=place(each.landmark)) for each in result.plaques),
    )
    if result.sentence:
        return result
    changes = [each.peak.value for each in result.focal]
    if result.diffuse_significant:
        changes.append(result.diffuse.value)
    return replace(result, verdict=verdict_of(mapped.measure, changes), sentence=_sentence(mapped, result))


def verdict_of(measure: Measure, changes: list[float]) -> Verdict:
    """The word for some significant changes. A lumen that narrows is a wall that thickens."""
    thicker = {(change > 0) == measure.rises_with_wall for change in changes}
    if len(thicker) == 1:
        return "thickened" if True in thicker else "thinned"
    return "mixed" if thicker else "no change found"


def withheld_sentence(doubts: tuple[str, ...]) -> str:
    return f"Withheld until a reviewer accepts the artery: {'; '.join(doubts)}."


def missed_elsewhere(result: ArteryResult) -> str:
    """What could have been missed beside the changes that were found; empty if none was."""
    found = result.verdict in ("thickened", "thinned", "mixed") and np.isfinite(result.smallest_detectable)
    return f"Elsewhere, a focal change {_missed(result)}." if found else ""


def _missed(result: ArteryResult) -> str:
    """Plaque is where change is looked for, and where the error is largest, so it has a limit of its own."""

    def under(limit: float) -> str:
        return f"under {limit:.{_digits(limit / 2)}f} {result.unit}".strip()

    usual = result.smallest_detectable
    quiet = [each.landmark for each in result.plaques if each.status == "no change found"]
    on_plaque = np.fmax.reduce(result.detectable[quiet], initial=usual)
    text = f"{under(usual)} could have been missed"
    return f"{text}, or {under(on_plaque)} on a plaque" if on_plaque > PLAINLY_MORE * usual else text


def _digits(size: float) -> int:
    """Decimals that show an interval of this half-width, or a limit of this size, to a useful figure."""
    return int(np.clip(np.ceil(-np.log10(size / 1.5)), 1, 6)) if size > 0 else 1


def _amount(change: Interval, unit: str) -> str:
    """Without its sign, which the verb carries."""
    if change.value < 0:
        change = Interval(-change.value, -change.upper, -change.lower)
    return change.format(unit, _digits((change.upper - change.lower) / 2))


def _sentence(mapped: MappedStudy, result: ArteryResult) -> str:
    measure, unit = mapped.measure, result.unit

    def moved(change: Interval) -> str:
        return f"{measure.verbs[change.value < 0]} by {_amount(change, unit)}"

    def focal(each: FocalChange) -> str:
        extent = f"{each.area:.0f} {'mm²' if mapped.template.has_area else 'mm'}"
        place = mapped.kind.locate(mapped, result.scans, each.landmark)
        return f"{moved(each.peak)} over {extent} {place.phrase}"

    parts = [focal(each) for each in result.focal[:MOST_NAMED]]
    if len(result.focal) > MOST_NAMED:
        parts.append(f"changed in {counted(len(result.focal) - MOST_NAMED, 'more place')}")
    if result.diffuse_significant:
        parts.append(f"{moved(result.diffuse)} {'elsewhere' if parts else 'throughout'}")
    visits = len(result.scans)
    if not parts:
        return (
            f"No {'focal change' if np.isnan(result.diffuse.lower) else 'change'} found"
            f"{f' over {visits} visits' if visits > 2 else ''}; "
            f"{'growth' if measure.has_repeats else 'a change'} {_missed(result)}."
        )
    text = "; ".join(parts)
    if np.isfinite(result.trend.value):
        text += f". The trend over {visits} visits is {_amount(result.trend, f'{unit} a year'.strip())}"
    return f"{text[0].upper()}{text[1:]}."
