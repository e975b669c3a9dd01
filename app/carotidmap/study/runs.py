"""Runs of the optimiser on the same scans, with the scores by which they are compared.

Description length alone would mislead: it aligns different people, and is lowest for methods that crush cells
and match one person's visits poorly.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np

from carotidmap.core.arrays import Floats
from carotidmap.core.manifest import SIMULATION_RECORD, ScanKey
from carotidmap.core.monitor import Monitor
from carotidmap.core.motions import transform
from carotidmap.core.surface import Maps
from carotidmap.core.truth import TruePlaces
from carotidmap.correspondence.cells import Cells
from carotidmap.correspondence.quality import Quality, model_quality
from carotidmap.study.model import MappedStudy, Study
from carotidmap.study.settings import Settings

KEPT_RUNS = 6
MOST_ARTERIES, MOST_LANDMARKS = 60, 1500
"""The scores are means, which a sample of this size settles."""
DISTORTED = 2.0
"""The factor by which a cell must grow or shrink to count as distorted."""
TRUTH_COLUMNS = ("x", "y", "z", "rest_x", "rest_y", "rest_z")


@dataclass(frozen=True)
class Scores:
    """Lower is better for each. NaN where one does not apply."""

    visit_mismatch: float  # RMS difference in the study's measure between visits, less its mean
    distorted_cells: float  # % of cells that the warps halve or double
    true_error: float  # mean true distance, in mm, between the points that share a landmark at two visits


@dataclass(frozen=True, eq=False)
class Run:
    """What is kept of one optimisation. It is small, whatever the size of the study."""

    number: int
    settings: Settings
    history: Floats  # as in `Correspondence`
    evaluations: int
    reason: str
    scores: Scores
    quality: Quality | None  # of the shape model; None with under three scans


_QUALITIES: WeakKeyDictionary[Maps, Quality] = WeakKeyDictionary()


def run_of(mapped: MappedStudy, earlier: Sequence[Run] = (), monitor: Monitor | None = None) -> Run:
    """A study's own run, numbered after the `earlier` ones."""
    found, scores = mapped.correspondence, correspondence_scores(mapped, monitor)
    course = found.history, found.evaluations, found.reason
    return Run(next_number(earlier), mapped.settings, *course, scores, quality_of(mapped))


def next_number(earlier: Sequence[Run]) -> int:
    return earlier[-1].number + 1 if earlier else 1


def quality_of(mapped: MappedStudy) -> Quality | None:
    """Of a study's shape model, or None with under three scans. It is kept as long as the maps are."""
    if len(mapped.keys) < 3:
        return None
    maps = mapped.maps
    if maps not in _QUALITIES:
        shapes = np.hstack([maps.shapes, maps.inner]) if models_both_surfaces(mapped) else maps.shapes
        _QUALITIES[maps] = model_quality(shapes, people=[key.subject for key in mapped.keys])
    return _QUALITIES[maps]


def models_both_surfaces(mapped: MappedStudy) -> bool:
    return mapped.kind.coupled_surfaces and bool(mapped.layout.thickness)


def comparable(old: MappedStudy, new: MappedStudy) -> bool:
    """Whether two runs are of the same scans, with the same corrections."""
    return (
        old.keys == new.keys
        and all(old.study.stamps.get(key) == new.study.stamps.get(key) for key in old.keys)
        and old.study.anatomical_corrections == new.study.anatomical_corrections
    )


def runs_before(
    new: MappedStudy, old: MappedStudy, earlier: tuple[Run, ...], monitor: Monitor
) -> tuple[Run, ...]:
    """The runs to compare `new` with, when it replaces `old`, which had those `earlier`."""
    if not comparable(old, new):
        return ()
    ran = old.correspondence.finished or len(old.correspondence.history) > 1
    if not ran or new.correspondence is old.correspondence:
        return earlier
    return (*earlier, run_of(old, earlier, monitor))[-KEPT_RUNS:]


def correspondence_scores(mapped: MappedStudy, monitor: Monitor | None = None) -> Scores:
    """How well a study's landmarks match each artery's first and last visits, and at what cost to its cells.

    Args:
        mapped: An analysis, or a mapped study.
        monitor: Receives progress.

    Example:
        >>> import carotidmap as cm
        >>> study = cm.demo_study(subjects=2)
        >>> paired, initial = (cm.map_study(study, cm.Settings(method=m)) for m in ("paired", "arc-length"))
        >>> cm.correspondence_scores(paired).true_error < cm.correspondence_scores(initial).true_error
        True
    """
    monitor = monitor or Monitor()
    arteries, cells = list(mapped.study.arteries.values()), Cells(mapped.template.grid)
    mismatches, distorted, errors = [], [], []
    for scans in arteries[:: 1 + (len(arteries) - 1) // MOST_ARTERIES]:
        monitor.progress("Scoring the correspondence", 0, 0)
        ratios = cells.ratios(mapped.correspondence.displacement[list(scans)])
        distorted.append(100 * np.mean((ratios < 1 / DISTORTED) | (ratios > DISTORTED)))
        if scans[1:]:
            mismatches.append(_mismatch(mapped, scans[0], scans[-1]))
            errors.append(_true_error(mapped, scans[0], scans[-1]))
    true_error = float(np.mean(errors or np.nan))  # missing if the truth does not fit every scan
    return Scores(_mean(np.array(mismatches)), _mean(np.array(distorted)), true_error)


def _mean(values: Floats) -> float:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else np.nan


def _mismatch(mapped: MappedStudy, first: int, last: int) -> float:
    """Real change and tracing error add the same to every run's; what differs is misregistration."""
    if not mapped.settings.measure:
        return np.nan
    values = mapped.maps.values[mapped.settings.measure]
    change = values[last] - values[first]
    return _mean((change - _mean(change)) ** 2) ** 0.5


def _true_error(mapped: MappedStudy, *pair: int) -> float:
    maps, places = mapped.maps, []
    shared = np.flatnonzero(np.isfinite(maps.shapes[list(pair)]).all((0, 2)))
    shared = np.random.default_rng(0).permutation(shared)[:MOST_LANDMARKS]
    for scan in pair:
        truth = true_places(mapped.study, mapped.keys[scan])
        if truth is None or not len(shared):
            return np.nan
        places.append(truth.to_rest(transform(np.linalg.inv(maps.poses[scan]), maps.shapes[scan, shared])))
    return float(np.linalg.norm(places[1] - places[0], axis=1).mean())


def truth_file(key: ScanKey) -> Path:
    """Where the simulator writes a scan's truth, beside its manifest."""
    return Path(SIMULATION_RECORD).with_name("_".join(filter(None, key)).replace(" ", "-") + ".csv")


def true_places(study: Study, key: ScanKey) -> TruePlaces | None:
    """Those of a scan that was simulated, in memory or as files. None for any other."""
    manifest = study.manifest
    if key in manifest.truth or not manifest.path:
        return manifest.truth.get(key)
    try:
        folder = Path(manifest.path).parent
        if not (folder / SIMULATION_RECORD).is_file():
            return None
        header, *rows = (folder / truth_file(key)).read_text().splitlines()
        table = np.loadtxt(
            rows, delimiter=",", usecols=list(map(header.split(",").index, TRUTH_COLUMNS)), ndmin=2
        )
    except (OSError, ValueError):
        return None
    return TruePlaces(table[:, :3], table[:, 3:]) if len(table) > 100 and np.isfinite(table).all() else None
