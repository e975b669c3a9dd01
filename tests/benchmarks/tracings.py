"""Tracings as people make them, against simulated truth: `python -m tests.benchmarks.tracings [PART ...]`."""

import sys
import time
from dataclasses import dataclass, fields, replace

import numpy as np
import pandas as pd

from carotidmap.carotid.anatomy.detection import find_anatomy
from carotidmap.carotid.biomarkers import profile
from carotidmap.core.errors import InputError
from carotidmap.findings.analysis import analyze
from carotidmap.simulation.artery import ArteryShape, Plaque, _union, random_artery
from carotidmap.simulation.cohort import Cohort, Design, simulate, trace_repeats
from carotidmap.simulation.scanner import LUMEN, trace
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.settings import Settings
from tests.benchmarks.accuracy import truly_matched
from tests.carotid.arteries import changed, contours_of, moved, polygons, rigid, scene, traced
from tests.carotid.postures import jointed
from tests.carotid.retracing import BENT_WAYS, WAYS, forked
from tests.carotid.test_real_tracings import whole_map

SEED, MATCHING_SEED = 7100, 7300


def ways(arteries=2):
    """Each way of tracing, in a random pose: error in mm, share of the map known, and CPU seconds."""
    cases = {name: ("straight", way) for name, way in WAYS.items()}
    cases |= {
        f"{bend} {name}": (bend, way) for bend in ("horizontal", "hairpin") for name, way in BENT_WAYS.items()
    }
    rows = []
    for seed in range(SEED, SEED + arteries):
        shapes, pose = {course: forked(seed, course) for course, _ in cases.values()}, rigid(seed)
        for name, (course, way) in cases.items():
            tracing, began = moved(way(shapes[course]), pose), time.process_time()
            try:
                scan = find_anatomy([tracing])
            except InputError as error:
                print(seed, name, error)
                continue
            chart, thickness, points = whole_map(replace(scan, pose=scan.pose @ pose))
            seconds, known = time.process_time() - began, np.isfinite(thickness)
            error = np.abs(thickness[known][::9] - shapes[course].thickness(points[known][::9]))
            rows.append(
                {
                    "way": name,
                    "mapped": 1 / arteries,
                    "error": np.nanmean(error),
                    "p99": np.nanpercentile(error, 99),
                    "known": known[chart.used].mean(),
                    "top": chart.s[known.any(1)].max(),
                    "level": abs(np.linalg.inv(scan.pose @ pose)[2, 3] - 1),
                    "seconds": seconds,
                }
            )
    groups = pd.DataFrame(rows).groupby("way", sort=False)
    return groups.mean().assign(mapped=groups.size(), worst=groups["error"].max())


@dataclass(frozen=True)
class OneTube(ArteryShape):
    """The CCA and ICA of a simulated artery, with no ECA."""

    def fields(self, points):
        x, y, z = np.moveaxis(points, -1, 0)
        return self._tube(x, y, z, z + self._split, 1)


@dataclass(frozen=True)
class FullTube(ArteryShape):
    """The same, as wide as the whole artery: the simulator's union of two tubes adds 0.25 mm to the CCA."""

    def fields(self, points):
        x, y, z = np.moveaxis(points, -1, 0)
        ica, eca = (self._tube(x, y, z, z + self._split, branch) for branch in (1, -1))
        return tuple(_union(own, np.maximum(own, other), 1.0) for own, other in zip(ica, eca, strict=True))


def as_traced(truth, how):
    """The scene that a reader draws, in one of the styles of `retraced`."""
    if shape := {"tube": OneTube, "full tube": FullTube}.get(how):
        return replace(truth, artery=shape(**{f.name: getattr(truth.artery, f.name) for f in fields(shape)}))
    return truth


def _ica_alone(tracing, truth):
    """On each slice, only the contour that reaches furthest toward the ICA."""

    def one_a_slice(contours):
        best = {}
        for polygon in sorted(polygons(contours), key=lambda p: truth.position.to_rest(p)[:, 0].max()):
            best[polygon[0, 2]] = polygon
        return contours_of(list(best.values()))

    return changed(tracing, one_a_slice)


def retraced(design, style, stated=False, reach=None, bent=False):
    """A cohort traced in a `style` for each visit: "whole", "ICA alone", "tube" or "full tube".

    They `reach` so many mm each way. If `bent`, each vessel bends along its own course and keeps its length.
    """
    cohort, rng = simulate(replace(design, repeats=1)), np.random.default_rng(design.seed)
    tracings, records, truths = {}, [], {}
    for record in cohort.manifest.records:
        truth, how = cohort.truth[record.key], style[record.order]
        if reach:
            truth = replace(truth, heights=truth.position.shift[2] + np.arange(-reach, reach, 1.0))
        truths[record.key] = truth = jointed(truth, rng) if bent else truth
        seen = as_traced(truth, how)
        some = trace_repeats(*seen.volume(seen.heights), design, rng)
        tracings[record.key] = tuple(_ica_alone(t, truth) for t in some) if how == "ICA alone" else some
        guess = truth.position.to_scan(np.array([[0, 0, rng.normal(0, 0.5)]]))[0]
        records.append(replace(record, bifurcation=tuple(guess) if stated else None))
    return Cohort(design, replace(cohort.manifest, records=tuple(records)), tracings, truths)


def _matched(cohort):
    result = analyze(study_from(cohort.manifest, cohort.tracings), Settings(spacing=0.8))
    verdicts = [each.verdict for each in result.findings.arteries.values()]
    errors, s = cohort.landmark_errors(result.keys, result.maps.landmarks), result.template.points[:, 1]
    change = result.maps.thickness[1::2] - result.maps.thickness[::2]
    origins = {key: np.linalg.inv(scan.pose)[None, :3, 3] for key, scan in result.study.scans.items()}
    levels = np.abs([cohort.truth[key].position.to_rest(origin)[0, 2] for key, origin in origins.items()])
    return {
        "error": np.nanmean(errors),
        "worst pair": np.nanmean(errors, 1).max(),
        "within 15 mm": np.nanmean(errors[:, np.abs(s) < 15]),
        "level": levels.mean(),
        "worst level": levels.max(),
        "RMS change": np.sqrt(np.nanmean(change**2)),
        "changed": sum(verdict in ("thickened", "thinned", "mixed") for verdict in verdicts),
        "withheld": verdicts.count("withheld"),
    }


def matching(subjects=20):
    """True distance, mm, between two visits' matched points. A stated level errs by 0.5 mm."""
    design = Design(subjects=subjects, seed=MATCHING_SEED, repeats=3)
    cases = {
        "whole": (("whole", "whole"),),
        "whole, 40 mm each way": (("whole", "whole"), False, 41),
        "the same, bent with no stretch": (("whole", "whole"), False, 41, True),
        "ICA alone, level stated": (("ICA alone", "ICA alone"), True),
        "ICA alone, level proposed": (("ICA alone", "ICA alone"),),
        "one tube, level stated": (("tube", "tube"), True),
        "one tube, level proposed": (("tube", "tube"),),
        "whole, then ICA alone": (("whole", "ICA alone"),),
        "whole, then one tube": (("whole", "tube"),),
        "whole, then a tube as wide": (("whole", "full tube"),),
    }
    return pd.DataFrame({name: _matched(retraced(design, *case)) for name, case in cases.items()}).T


def growth(subjects=20):
    """The share of a 1 mm focal growth that registration keeps, of what the true correspondence shows."""
    design, rows = Design(subjects=subjects, seed=MATCHING_SEED, repeats=3, change=1.0, growth="mixed"), {}
    for how in ("whole", "ICA alone", "tube"):
        cohort = retraced(design, (how, how), stated=True)
        result = map_study(study_from(cohort.manifest, cohort.tracings), Settings(spacing=0.8))
        maps, later = result.maps, range(1, 2 * subjects, 2)
        peak = np.array([cohort.planted(result.keys[i], maps.landmarks[i]) for i in later]) > 0.8
        ours, ideal = (
            each - maps.thickness[::2] for each in (maps.thickness[1::2], truly_matched(cohort, result))
        )
        rows[how] = {"kept": np.nanmean(ours[peak]) / np.nanmean(ideal[peak])}
    return pd.DataFrame(rows).T


def _true_stenosis(truth):
    """NASCET, from the exact lumen's least calliper width on fine slices."""
    exact = replace(truth, heights=truth.position.shift[2] + np.arange(-6, 30, 0.5))
    axes, both = exact.volume(exact.heights, 0.2)
    angles = np.linspace(0, np.pi, 36, endpoint=False)
    widths = {}
    for polygon in sorted(
        polygons(trace(axes, both[LUMEN])), key=lambda p: truth.position.to_rest(p)[:, 0].max()
    ):
        across = np.ptp(polygon[:, :2] @ [np.cos(angles), np.sin(angles)], axis=0)
        widths[polygon[0, 2] - truth.position.shift[2]] = across.min()
    z, width = np.array(list(widths.items())).T
    return 100 * max(1 - width[(z > -5) & (z < 15)].min() / np.median(width[z > 18]), 0)


def stenosis(arteries=6):
    """NASCET stenosis, %, from one tracing with 0.15 mm of noise."""
    rows = []
    for height in (0, 1.2, 1.6, 2.0, 2.4):
        for seed in range(SEED, SEED + arteries):
            shape = replace(
                random_artery(np.random.default_rng(seed)), plaques=(Plaque(height, 4, 0, 3, np.inf),)
            )
            truth = scene(shape, seed, heights=(-15, 35, 1.0))
            found, true = (
                profile(find_anatomy(traced(truth, noise=0.15, seed=seed))).stenosis(35),
                _true_stenosis(truth),
            )
            rows.append({"plaque, mm": height, "true": true, "found": found, "error": abs(found - true)})
    groups = pd.DataFrame(rows).groupby("plaque, mm")
    return groups.mean().assign(worst=groups["error"].max(), missing=groups.size() - groups["found"].count())


def visits():
    """One artery's many visits: CPU seconds to register and map them, and the true error in mm."""
    rows = {}
    for count in (2, 2, 5, 10, 20, 40):  # the first compiles
        cohort = simulate(Design(subjects=1, visits=count, repeats=2, seed=SEED))
        study, began = study_from(cohort.manifest, cohort.tracings), time.process_time()
        result = map_study(study, Settings(cca_length=15, ica_length=10))
        error = np.nanmean(cohort.landmark_errors(result.keys, result.maps.landmarks))
        rows[count] = {"seconds": time.process_time() - began, "error": error}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    for part in (ways, matching, growth, stenosis, visits):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(f"\n{part.__name__}: {part.__doc__}\n{part().round(3).to_string()}", flush=True)
