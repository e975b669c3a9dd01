"""Correspondence and thickness against simulated truth: `python -m tests.benchmarks.accuracy [PART ...]`.

No part's seeds were used to tune the method that it scores.
"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from carotidmap.carotid.anatomy.axis import sections_of
from carotidmap.carotid.anatomy.sections import Sections
from carotidmap.carotid.mapping.chart import Chart
from carotidmap.carotid.mapping.measuring import measure
from carotidmap.carotid.mapping.pairing import project_to_wall
from carotidmap.carotid.mapping.template import _basis
from carotidmap.core.arrays import unit
from carotidmap.core.manifest import Manifest, ScanKey, ScanRecord
from carotidmap.core.motions import transform
from carotidmap.core.surface import sample_maps
from carotidmap.core.tracing import Contours, Tracing
from carotidmap.correspondence.cells import Cells
from carotidmap.readers.manifests.files import read_manifest
from carotidmap.readers.tracings import read_tracings
from carotidmap.simulation.cohort import Cohort, Design, simulate
from carotidmap.simulation.positioning import random_position
from carotidmap.simulation.scanner import Scene
from carotidmap.storage.studies import load_study
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.optimising import optimise
from carotidmap.study.settings import Settings

COHORTS = [Design(seed=9001 + n, noise=noise) for n, noise in enumerate((0.1, 0.15, 0.2, 0.25, 0.3))]
PAPER_SIZE = Settings(spacing=0.5, cca_length=15, ica_length=10)
SMOOTH = Path(__file__).parents[3] / "shared" / "data" / "carotid-smooth" / "study.csv"


def studied(design):
    cohort = simulate(design)
    return cohort, study_from(cohort.manifest, cohort.tracings)


def run(study, settings=PAPER_SIZE, **choices):
    return optimise(map_study(study, replace(settings, **choices)))


def errors_by_method(cohort, study, methods=("arc-length", "published", "mdl", "paired")):
    row, shared = {}, None
    for method in methods:
        result = run(study, method=method)
        errors = cohort.landmark_errors(result.keys, result.maps.landmarks)
        shared = shared or np.isfinite(errors).mean()
        row[method] = np.nanmean(errors)
        if method in ("published", "paired"):
            row[f"{method} p95"] = np.nanpercentile(errors, 95)
    flagged = sum(bool(fit.doubt) for fit in result.layout.registrations.values())
    return row | {
        "ratio": row["paired"] / row["published"],
        "scored": np.isfinite(errors).mean() / shared,
        "flagged": flagged,
    }


def correspondence():
    """True landmark error, mm. `scored` is the share of landmarks that both visits cover."""
    return pd.DataFrame({f"noise {d.noise}": errors_by_method(*studied(d)) for d in COHORTS}).T


def harder():
    """The same, with one thing made harder."""
    cases = {
        "ragged lengths": {"ragged": True},
        "one tracing": {"repeats": 1},
        "shared error 0.2": {"shared_error": 0.2},
        "ICA angle 5°": {"ica_angle_sd": 5},
        "2 mm slices": {"slice_spacing": 2.0},
        "1 mm of growth": {"change": 1.0},
    }
    methods = ("arc-length", "published", "paired")
    return pd.DataFrame(
        {name: errors_by_method(*studied(replace(COHORTS[2], **c)), methods) for name, c in cases.items()}
    ).T


def rescan_of(meshes, position, noise, rng):
    """Deform real meshes, slice them every millimetre, and trace each slice five times."""
    heights = position.shift[2] + np.arange(-19, 13) + rng.uniform()
    cuts = [
        sections_of(replace(m, vertices=position.to_scan(m.vertices)), np.eye(4), heights) for m in meshes
    ]

    def traced(cut: Sections):
        offsets = cut.points - np.repeat(cut.centres, np.diff(cut.starts), 0)
        angle, orders = np.arctan2(offsets[:, 1], offsets[:, 0])[:, None], np.arange(4)
        waves = np.repeat(rng.standard_normal((len(cut.areas), 2, 4)), np.diff(cut.starts), 0)
        error = np.sum(waves[:, 0] * np.cos(orders * angle) + waves[:, 1] * np.sin(orders * angle), 1) / 2
        return Contours(cut.points + noise * error[:, None] * unit(offsets * [1, 1, 0]), cut.starts)

    return tuple(Tracing(*map(traced, cuts), repeat=str(n)) for n in range(5))


def real_shape():
    """Ten pairs of rescans of the public smooth bifurcation, which has no plaque to go by."""
    if not SMOOTH.exists():
        return "skipped: the public data is not beside the checkout"
    (tracing,), (scan,) = (
        read_tracings(read_manifest(SMOOTH).records[0], "carotid"),
        load_study(SMOOTH).scans.values(),
    )
    meshes = [replace(m, vertices=transform(scan.pose, m.vertices)) for m in (tracing.outer, tracing.inner)]
    meshes = [replace(m, vertices=np.clip(m.vertices, -30, 30)) for m in meshes]
    rng, visits, rows = np.random.default_rng(9100), ("baseline", "follow-up"), {}
    records = [
        ScanRecord(ScanKey(str(n), "left", v), (), order) for n in range(10) for order, v in enumerate(visits)
    ]
    for noise in (0.1, 0.2):
        truth = {record.key: Scene(None, random_position(rng), None) for record in records}
        tracings = {key: rescan_of(meshes, scene.position, noise, rng) for key, scene in truth.items()}
        cohort = Cohort(Design(), Manifest("carotid", tuple(records), visits), tracings, truth)
        rows[f"noise {noise}"] = errors_by_method(cohort, study_from(cohort.manifest, tracings))
    return pd.DataFrame(rows).T


def truly_matched(cohort, result):
    """The follow-up maps (subjects, N), each measured where its baseline's landmarks truly went."""
    chart, surfaces = Chart.reached_by(result.layout.surfaces, result.template.chart_origin), []
    for first, last in result.study.arteries.values():
        was, now = (cohort.truth[result.keys[i]].position for i in (first, last))
        start, scan = (
            chart.holding(result.layout.surfaces[first], chart, whole=True),
            result.layout.scans[last],
        )
        went = now.to_scan(was.to_rest(transform(np.linalg.inv(start.pose), start.position[chart.used])))
        surfaces.append(
            measure(scan, chart, project_to_wall(scan, chart, transform(scan.pose, went)), "normal")
        )
    return sample_maps(result.template, surfaces, result.correspondence.displacement[::2]).thickness


def planted_change():
    """A 0.5 mm focal change's height, and the map's RMS error, beside the true correspondence's."""
    rows = {}
    for growth in ("inward", "outward"):
        for design in COHORTS:
            cohort, study = studied(replace(design, change=0.5, growth=growth))
            result = run(study)
            before, landmarks = result.maps.thickness[::2], result.maps.landmarks
            truth = np.array([cohort.planted(result.keys[i], landmarks[i]) for i in range(1, 20, 2)])
            ours, ideal = result.maps.thickness[1::2] - before, truly_matched(cohort, result) - before
            known = np.isfinite(ours + ideal + truth)
            peak = known & (truth > 0.4)
            rms = [np.sqrt(np.mean((each - truth)[known] ** 2)) for each in (ours, ideal)]
            rows[growth, design.noise] = {
                "height": ours[peak].mean(),
                "true height": ideal[peak].mean(),
                "kept": ours[peak].mean() / ideal[peak].mean(),
                "rms": rms[0],
                "rms ratio": rms[0] / rms[1],
            }
    return pd.DataFrame(rows).T


def thickness():
    """Error of normal thickness, mm; RMS change on rescanning at another ICA angle (SD 5°)."""
    rows = {}
    for design in (replace(COHORTS[0], noise=0.0, repeats=1), *COHORTS):
        cohort, study = studied(replace(design, ica_angle_sd=5))
        results = {
            kind: map_study(study, replace(PAPER_SIZE, thickness=kind)) for kind in ("normal", "in-plane")
        }
        maps = results["normal"].maps
        error = maps.thickness - [
            cohort.truth[k].thickness(p) for k, p in zip(study.keys, maps.landmarks, strict=True)
        ]
        rows[f"noise {design.noise}"] = {
            "bias": np.nanmean(error),
            "mean error": np.nanmean(np.abs(error)),
        } | {
            f"rescan, {kind}": np.sqrt(np.nanmean((r.maps.thickness[1::2] - r.maps.thickness[::2]) ** 2))
            for kind, r in results.items()
        }
    return pd.DataFrame(rows).T


def optimisers():
    """`mdl` against `published` on 20 scans of about 2,900 landmarks. Seconds include building the basis."""
    rows = {}
    for design in (COHORTS[0], *COHORTS):  # the first warms both up, and is overwritten
        study = studied(replace(design, seed=design.seed + 10))[1]
        _basis.cache_clear()
        slow, fast = (run(study, method=method) for method in ("published", "mdl"))
        (_, _, start), (_, seconds, goal) = slow.correspondence.history[[0, -1]]
        history = fast.correspondence.history
        passed = history[history[:, 2] <= goal][:1]
        iteration, sooner = passed[0, :2] if len(passed) else (np.nan, np.nan)
        areas = {
            r.settings.method: Cells(r.template.grid).ratios(r.correspondence.displacement)
            for r in (slow, fast)
        }
        rows[f"noise {design.noise}"] = {
            "initial": start,
            "published": goal,
            "its evaluations": slow.correspondence.evaluations,
            "its seconds": seconds,
            "mdl": history[-1, 2],
            "evaluations": fast.correspondence.evaluations,
            "seconds": history[-1, 1],
            "passes at": iteration,
            "times sooner": seconds / sooner,
            "drift": np.sqrt(np.mean(np.sum(fast.correspondence.displacement.mean(0) ** 2, 1))),
        } | {f"{m} {f.__name__} area": f(a) for m, a in areas.items() for f in (np.min, np.max)}
    return pd.DataFrame(rows).T


def peer():
    """Five pairs, beside pycpd from the same starting frames and at its best of nine settings."""
    from pycpd import DeformableRegistration

    cohort, study = studied(replace(COHORTS[2], subjects=5))
    own = map_study(study, replace(PAPER_SIZE, method="arc-length"))

    def by_cpd(pair, alpha, beta):
        source, target = own.maps.shapes[[2 * pair, 2 * pair + 1], ::2].astype(float)
        began = time.perf_counter()
        fit = DeformableRegistration(
            X=target, Y=source, alpha=alpha, beta=beta, max_iterations=50, tolerance=1e-4
        )
        moved = fit.register()[0]
        seconds = time.perf_counter() - began
        ends = [
            transform(np.linalg.inv(own.maps.poses[2 * pair + v]), p) for v, p in enumerate((source, moved))
        ]
        return cohort.landmark_errors(own.keys[2 * pair : 2 * pair + 2], np.array(ends)).mean(), seconds

    grid = [(alpha, beta) for alpha in (2, 200, 20_000) for beta in (5, 15, 45)]
    best = min(grid, key=lambda setting: by_cpd(0, *setting)[0] + by_cpd(1, *setting)[0])
    theirs = np.mean([by_cpd(pair, *best) for pair in range(5)], 0)
    ours = []
    for artery in study.arteries:
        began = time.perf_counter()
        result = map_study(
            replace(study, scans={k: s for k, s in study.scans.items() if k.artery == artery}), PAPER_SIZE
        )
        seconds = time.perf_counter() - began
        ours.append((np.nanmean(cohort.landmark_errors(result.keys, result.maps.landmarks)), seconds))
    rows = {
        f"pycpd (alpha, beta = {best}), half the landmarks": theirs,
        "paired, with unfolding and thickness": np.mean(ours, 0),
    }
    return pd.DataFrame(rows, index=["error, mm", "seconds a pair"]).T


PARTS = (correspondence, harder, real_shape, planted_change, thickness, optimisers, peer)

if __name__ == "__main__":
    for part in PARTS:
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            table = part()
            text = (
                table
                if isinstance(table, str)
                else pd.concat([table, table.mean().to_frame("mean").T]).round(3).to_string()
            )
            print(f"\n{part.__name__}: {part.__doc__}\n{text}")
