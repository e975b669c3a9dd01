"""False alarms, power and speed of the statistics, on simulated data.

    python -m tests.benchmarks.statistics [--quick] [maps] [null] [power] [speed]

Exits with status 1 if a target is missed.
"""

import sys
import time

import numpy as np
from scipy import sparse, stats

from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.core.arrays import nanmean
from carotidmap.findings.change import subject_change
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.defaults import find
from carotidmap.findings.groups import group_test
from carotidmap.findings.trial import learned_region
from carotidmap.simulation.cohort import Design, simulate
from carotidmap.statistics.clusters import tfce
from carotidmap.statistics.permutation import permutation_test
from carotidmap.statistics.region import separate
from carotidmap.statistics.regression import DesignMatrix, LinearModel
from carotidmap.study.loading import study_from
from carotidmap.study.mapping import map_study
from carotidmap.study.optimising import optimise
from tests.benchmarks.parts import report, run_parts
from tests.study.synthetic import bump, cohort, mapped_study

SMALL = CarotidTemplate(0.45, 23, 34, 33, 22, 50)  # 2,686 landmarks
LARGE = CarotidTemplate(0.3, 28, 49, 50, 33, 50)  # 5,544
SCANNING = {
    "5 tracings at 0.2 mm, 0.2 mm shared by the thickness": {"noise": 0.2, "shared_error": 0.2},
    "5 tracings at 0.1 mm, 0.2 mm shared by each boundary": {"noise": 0.1, "shared_error": 0.2 * 2**0.5},
    "1 tracing at 0.1 mm, 0.2 mm shared by the thickness": {"noise": 0.1, "shared_error": 0.2, "repeats": 1},
    "1 tracing at 0.3 mm, 0.2 mm shared by each boundary": {
        "noise": 0.3,
        "shared_error": 0.2 * 2**0.5,
        "repeats": 1,
    },
}


def report_alarms(name, p_values):
    """The target is 5 %, within one-sided binomial error at 97.5 %."""
    alarms, count = int((np.array(p_values) <= 0.05).sum()), len(p_values)
    return report(
        name, f"{alarms} of {count} ({alarms / count:.1%})", alarms <= stats.binom.ppf(0.975, count, 0.05)
    )


def noise_maps(random, people, template=SMALL, ragged=True):
    """Smooth, heavy-tailed change maps of about 0.2 mm SD, rougher in some people and places than others."""
    blur = sparse.diags_array(1 / template.adjacency.sum(1)) @ template.adjacency
    maps = random.standard_t(4, (len(template.points), people))
    for _ in range(20):
        maps = blur @ maps
    maps = (
        0.15
        * maps.T
        / maps.std()
        * random.lognormal(0, 0.3, (people, 1))
        * (1 + bump(1, (4, 0), 5, template))
    )
    if ragged:
        s, (low, high) = template.points[:, 1], random.uniform([-20, 6], [-9, 15], (people, 2)).T
        maps[(s < low[:, None]) | (s > high[:, None])] = np.nan
    return maps


def on_maps(values, design, permutations=2000, template=SMALL):
    areas = np.full(len(template.points), template.spacing**2)
    return permutation_test(values, design, template.adjacency, areas, permutations)


def maps(quick):
    """Cohorts of ragged change maps in which nothing changed."""
    smallest, treated = {}, np.arange(16) < 7
    for seed in range(20 if quick else 500):
        random = np.random.default_rng([1, seed])
        values, age = noise_maps(random, 16), random.normal(size=(16, 1)) + treated[:, None]
        aged = values + 0.1 * age
        found = {
            "one arm of 10": on_maps(values[:10], DesignMatrix.against_zero(age[:10, :0]), 200),
            "arms of 7 and 9": on_maps(values, DesignMatrix.between(treated, age[:, :0]), 200),
            "the same, adjusted for a confounder": on_maps(aged, DesignMatrix.between(treated, age), 200),
            "association in 16": on_maps(values, DesignMatrix.association(age[:, 0], age[:, :0]), 200),
            "learned region": separate(
                values, DesignMatrix.between(treated, age[:, :0]), np.ones(values.shape[1]), 200
            ),
        }
        for name, test in found.items():
            smallest.setdefault(name, []).append(np.nanmin(test.p))
    return [report_alarms(f"False alarms on maps, {name}", p) for name, p in smallest.items()]


def analysed(**design):
    simulated = simulate(Design(**design))
    return simulated, optimise(map_study(study_from(simulated.manifest, simulated.tracings)))


def null(quick):
    """Cohorts of 10 unchanged people through the whole pipeline, scanned in four ways by turns."""
    smallest, published = {"one arm": [], "two arms": [], "learned region": []}, []
    verdicts = []
    for seed in range(4 if quick else 40):
        name = list(SCANNING)[seed % 4]
        _, mapped = analysed(seed=1000 + seed, arms=2, ragged=seed % 8 >= 4, **SCANNING[name])
        everyone, learned = group_test(mapped, Contrast()), learned_region(mapped)
        smallest["one arm"].append(np.nanmin(everyone.p))
        smallest["two arms"].append(np.nanmin(group_test(mapped).p))
        smallest["learned region"] += [learned.p] if learned else []
        published += [everyone.published.mean()] * ("repeats" not in SCANNING[name])
        verdicts += [subject_change(mapped, artery).verdict for artery in mapped.study.arteries]
    met = [report_alarms(f"False alarms through the pipeline, {name}", p) for name, p in smallest.items()]
    report("Wall flagged by the published group test", f"{np.mean(published):.1%}")
    false = [0.0 if verdict in ("thickened", "thinned", "mixed") else 1.0 for verdict in verdicts]
    met.append(report_alarms("False findings in their arteries, which borrow from each other", false))
    return met


def power(quick):
    """A 0.5 mm focal change in 10 people, through the whole pipeline.

    It counts as found if the strongest cluster's peak lies where the true change is over half its height.
    """
    met, count = [], 2 if quick else 30
    for ragged in (False, True):
        hits, strays = 0, []
        for seed in range(count):
            simulated, mapped = analysed(
                seed=2000 + 100 * ragged + seed, change=0.5, growth="mixed", ragged=ragged
            )
            result, truth = group_test(mapped), np.full(mapped.maps.areas.shape, np.nan)
            for key, points, row in zip(mapped.keys, mapped.maps.landmarks, truth, strict=True):
                near = np.isfinite(points[:, 0]) & (result.significant | (np.arange(len(row)) % 7 == 0))
                if key.visit != "baseline":
                    row[near] = simulated.planted(key, points[near])
            truth = nanmean(truth) / np.nanmax(nanmean(truth))
            if len(result.clusters):
                hits += truth[result.clusters.landmark[0]] > 0.5
                strays.append(np.mean(truth[result.significant] < 0.1))
        figure = f"{hits} of {count}; {np.mean(strays or [0]):.1%} of what is flagged lies outside the change"
        met.append(report(f"Power, {'ragged' if ragged else 'full'} lengths", figure, hits >= 0.9 * count))
    return met


def seconds(work, repeats=3):
    """The best wall time and its CPU time."""
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        work()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return min(times)


def _against_mne(quick):
    from mne.stats import permutation_cluster_1samp_test

    values = noise_maps(np.random.default_rng(3), 10, ragged=False) + bump(0.5, template=SMALL)
    design = DesignMatrix.against_zero(values[:, :0])

    def mne_test(step, permutations, **options):
        options |= {
            "adjacency": sparse.coo_matrix(SMALL.adjacency),
            "verbose": "error",
            "out_type": "indices",
        }
        return permutation_cluster_1samp_test(values, {"start": 0, "step": step}, permutations, **options)

    def z_of(flipped):
        return LinearModel(flipped, design).fit().effect.z.astype(float)

    scores = np.abs(mne_test(0.005, 2, stat_fun=z_of)[0])
    ours = tfce(z_of(values)[None], SMALL.adjacency, np.ones(len(scores)))[0]
    gap = np.abs(scores - ours).max() / ours.max()
    met = [
        report("Enhancement against MNE's with a step of 0.005", f"within {gap:.2%} of the peak", gap < 0.01)
    ]
    theirs, ours = mne_test(0.2, 512, stat_fun=z_of)[2] <= 0.05, on_maps(values, design).p <= 0.05
    report(
        "Landmarks significant for MNE, CarotidMap and both",
        np.sum([theirs, ours, theirs & ours], 1),
    )
    (slow, slow_cpu), (fast, fast_cpu) = (
        seconds(lambda: mne_test(0.2, 512), 1 if quick else 3),
        seconds(lambda: on_maps(values, design)),
    )
    figure = (
        f"{slow:.2f} s against {fast:.3f} s: {slow / fast:.0f} times ({slow_cpu / fast_cpu:.0f} in CPU time)"
    )
    return [*met, report("MNE and CarotidMap, 10 × 2,686, 512 permutations", figure, slow >= 10 * fast)]


def speed(quick):
    """Beside MNE, and at the size of a large trial."""
    met = _against_mne(quick)
    for people, arms in [(10, ("",)), *([] if quick else [(100, ("a", "b")), (500, ("a", "b"))])]:
        scans, random = cohort(people, 0.5, arms, template=LARGE), np.random.default_rng(4)
        for (_, values), gaps in zip(scans, noise_maps(random, len(scans), LARGE), strict=True):
            values += 0 * gaps
        mapped = mapped_study(scans, 0.1, LARGE)
        times = seconds(lambda mapped=mapped: find(mapped), 3 if people < 100 else 1)
        report(
            f"All statistics, {2 * people} ragged scans × 5,544", "{:.2f} s ({:.2f} s of CPU)".format(*times)
        )
    artery = next(iter(mapped.study.arteries))
    report("One subject's maps", f"{1000 * seconds(lambda: subject_change(mapped, artery))[0]:.1f} ms")
    return met


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, maps, null, power, speed))
