"""Small simulated studies of every kind, each analysed once."""

from dataclasses import replace
from functools import cache

from scipy.spatial import ConvexHull

from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord, Source
from carotidmap.core.tracing import Mesh, Tracing
from carotidmap.findings.analysis import analyze
from carotidmap.layers.sphere import SphereTemplate
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.simulation.layers import simulate_contours, simulate_vaults
from carotidmap.study.loading import study_from

AWKWARD = ("=1+1", "<b>x</b>", "$a^$", "../x", "Иванов 张三", "a very long name " * 6)
QUICK = {"max_iterations": 3, "modes": 8, "permutations": 99}


def _trial():
    """Two arms with awkward names and ragged scans; the last person missed the second visit."""
    cohort = simulate(Design(subjects=6, arms=2, change=2.0, repeats=2, noise=0.1, ragged=True, seed=1))
    names = dict(zip(sorted({key.subject for key in cohort.tracings}), AWKWARD, strict=True))
    records = cohort.manifest.records[:-1]
    renamed = [replace(r, key=r.key._replace(subject=names[r.key.subject].strip())) for r in records]
    tracings = {new.key: cohort.tracings[old.key] for old, new in zip(records, renamed, strict=True)}
    return replace(cohort.manifest, records=tuple(renamed)), tracings


def _lumen():
    """One scan, one tracing, no wall."""
    cohort = simulate(Design(subjects=1, visits=1, repeats=1))
    return cohort.manifest, {key: (replace(one, outer=None),) for key, (one,) in cohort.tracings.items()}


def _eggs():
    """Closed surfaces with no thickness."""
    points = SphereTemplate(4, 8).points
    keys, faces = [ScanKey(name, "", "") for name in "abc"], ConvexHull(points).simplices.astype(int)
    records = tuple(ScanRecord(key, (Source(),)) for key in keys)
    shapes = [points * [20 + k, 12, 8 - k] * (1 + 0.2 * points[:, :1]) + points**2 for k in range(3)]
    tracings = {key: (Tracing(Mesh(shape, faces), None),) for key, shape in zip(keys, shapes, strict=True)}
    return Manifest("layer", records, ("",)), tracings


KINDS = {
    "trial": _trial,
    "lumen": _lumen,
    "disk": lambda: simulate_vaults(subjects=3),
    "sphere": _eggs,
    "curve": lambda: simulate_contours(subjects=4),
}


@cache
def analysed(kind):
    return analyze(study_from(*KINDS[kind]()), spacing=0.6, landmarks=160, **QUICK)


def words(drawing):
    return " ".join(text.text for text in drawing.texts)
