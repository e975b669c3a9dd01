"""A trial's statistics where arms differ in size and spread, people drop out and scans are short. Simulated.

    python -m tests.benchmarks.trial [--quick] [variances] [power] [dropout] [extent] [speed]

Exits with status 1 if a target is missed.
"""

import sys
import time

import numpy as np
import pandas as pd
from scipy import sparse, stats

from carotidmap.core.manifest import ScanKey, ScanRecord
from carotidmap.findings.biomarkers import biomarker_names, extents_of, own_values, scan_labels
from carotidmap.findings.common_extent import endpoint_values
from carotidmap.findings.endpoints import endpoints
from carotidmap.findings.groups import group_test
from carotidmap.findings.plan import Plan
from carotidmap.findings.trial import learned_region
from carotidmap.findings.visit_means import visit_means
from carotidmap.statistics.endpoint import single_effect
from carotidmap.statistics.permutation import permutation_test
from carotidmap.statistics.region import separate
from carotidmap.statistics.regression import DesignMatrix, LinearModel
from tests.benchmarks.parts import report, run_parts
from tests.benchmarks.statistics import LARGE
from tests.study.synthetic import SIZE, TEMPLATE, bump, mapped_study

ARMS, VISITS = ("control", "treated"), ("M0", "M12", "M24")
S = TEMPLATE.points[:, 1]
BLUR = sparse.diags_array(1 / TEMPLATE.adjacency.sum(1)) @ TEMPLATE.adjacency
UNEQUAL = [
    (4, 20, 1),
    (4, 20, 2),
    (4, 20, 3),
    (4, 20, 1 / 3),
    (10, 10, 1),
    (10, 10, 3),
    (6, 30, 3),
    (5, 5, 3),
]
"""People in the treated and the control arm, and the treated arm's SD over the other's."""


def report_share(name, found, target=0.05):
    """At most the target, within one-sided binomial error at 99.5 %: there are some forty such rows."""
    count, trials = int(np.sum(found)), len(found)
    return report(
        name, f"{count} of {trials} ({count / trials:.1%})", count <= stats.binom.ppf(0.995, trials, target)
    )


def two_arms(random, treated_people, controls, sd_ratio, effect=0.0):
    """Ragged change maps of unit SD, heavy-tailed and with an offset each; who is treated; baselines."""
    treated = np.arange(treated_people + controls) < treated_people
    maps = random.standard_t(4, (SIZE, len(treated)))
    for _ in range(5):
        maps = BLUR @ maps
    maps = 0.87 * maps.T / maps.std() + 0.5 * random.normal(size=(len(treated), 1))
    maps = maps * np.where(treated, sd_ratio, 1)[:, None] + treated[:, None] * bump(effect, width=4)
    low, high = random.uniform([-20, 6], [-9, 15], (len(treated), 2)).T
    maps[(low[:, None] > S) | (high[:, None] < S)] = np.nan
    return maps, treated, random.normal(size=(len(treated), 1))


def p_values(maps, treated, baseline):
    """Of an endpoint adjusted for baseline, of the map, and of the learned region."""
    design, areas = DesignMatrix.between(treated, baseline[:, :0]), np.ones(SIZE)
    outcome = maps[:, bump(1) > 0.3].mean(1) - 0.3 * baseline[:, 0]
    return (
        single_effect(outcome, DesignMatrix.between(treated, baseline)).estimate.p,
        np.nanmin(permutation_test(maps, design, TEMPLATE.adjacency, areas, 100).p),
        separate(maps, design, areas, 100).p,
    )


def findings_in(count, *case):
    """(3, count) whether each of the three tests finds something."""
    return (
        np.transpose([p_values(*two_arms(np.random.default_rng([1, k]), *case)) for k in range(count)])
        <= 0.05
    )


def variances(quick):
    """False alarms with no effect."""
    return [
        report_share(f"False alarms, {case[0]} against {case[1]}, SD ratio {case[2]:.2g}, {name}", found)
        for case in UNEQUAL
        for name, found in zip(
            ("endpoint", "map", "learned"), findings_in(20 if quick else 600, *case), strict=True
        )
    ]


def power(quick):
    """With equal variances, where allowing for unequal ones can only cost."""
    for case in ((4, 20, 1, 2.2), (10, 10, 1, 1.7), (20, 20, 1, 1.1)):
        shares = findings_in(20 if quick else 400, *case).mean(1)
        report(
            f"Power, {case[0]} against {case[1]}",
            "endpoint {:.0%}, map {:.0%}, learned {:.0%}".format(*shares),
        )
    return []


def trial_of(people, thickness=lambda person, visit: 1.0, visits=VISITS, **more):
    scans = [
        (ScanRecord(ScanKey(f"{p:03}", "left", visit), (), order=v, group=ARMS[p % 2]), thickness(p, v))
        for p in range(people)
        for v, visit in enumerate(visits)
    ]
    return mapped_study(scans, **more)


def volumes(random, people, effect, by_progress):
    """(people, 3) wall volumes, of which a fifth stop early: most after M12, and a quarter after M0.

    People differ in level and in rate, and each scan errs. `by_progress`, those who worsened leave.
    """
    rates = random.normal(15, 20, people) + effect / 2 * (np.arange(people) % 2)
    values = (
        random.normal(600, 120, (people, 1)) + np.outer(rates, range(3)) + random.normal(0, 20, (people, 3))
    )
    worsened = values[:, 1] - values[:, 0] > 15 + effect / 4
    values[random.random(people) < (0.32 * worsened if by_progress else 0.16), 2] = np.nan
    values[random.random(people) < 0.05, 1:] = np.nan
    return values


def completers_p(values):
    """The usual analysis of covariance of those who came to the last visit."""
    design = DesignMatrix.association(np.arange(len(values)) % 2 * 1.0, values[:, :1])
    return LinearModel(values[:, 2:], design).fit().effect.p[0]


def dropout(quick):
    """The primary endpoint of three visits, from the table of values onward."""
    met, count = [], 40 if quick else 2000
    for people, effect, by_progress in (
        (16, -80, False),
        (40, -45, False),
        (120, -25, False),
        (40, -45, True),
    ):
        mapped = trial_of(people)
        table = pd.DataFrame(scan_labels(mapped)).assign(
            region="Whole", **dict.fromkeys(biomarker_names(mapped), np.nan)
        )
        name, found = f"{people} people{', leaving by progress' if by_progress else ''}", {0: [], effect: []}
        rates = []
        for truth, rows in found.items():
            for seed in range(count):
                values = volumes(np.random.default_rng([2, -truth, seed]), people, truth, by_progress)
                row = endpoints(mapped, Plan("wall_volume"), table.assign(wall_volume=values.ravel())).iloc[0]
                rows.append((row.p < 0.05, not row.lower < truth < row.upper, completers_p(values) < 0.05))
                if not truth:
                    rate = endpoints(
                        mapped, Plan("wall_volume", outcome="rate"), table.assign(wall_volume=values.ravel())
                    )
                    rates.append(rate.p[0] < 0.05)
        (alarms, _, _), (hits, misses, usual) = (np.transpose(rows) for rows in found.values())
        met += [
            report_share(f"{name}: false alarms", alarms),
            report_share(f"{name}: interval misses the truth", misses),
        ]
        met.append(report_share(f"{name}: false alarms for the yearly rate", rates))
        figure = f"{hits.mean():.1%}, against {usual.mean():.1%} for completers"
        met.append(report(f"{name}: power", figure, quick or hits.mean() > usual.mean()))
    return met


def extent(quick):
    """Wall volume at one visit, with no true difference and ragged scans that are shorter in one arm."""
    own, common = [], []
    for seed in range(10 if quick else 300):
        random = np.random.default_rng([3, seed])
        walls, bottoms = random.normal(1.2, 0.15, 24), random.uniform(-16, -10, 24) + 4 * (np.arange(24) % 2)
        thickness = np.where(bottoms[:, None] <= S, walls[:, None], np.nan)
        mapped = trial_of(24, lambda person, visit, maps=thickness: maps[person], VISITS[:1])
        whole = {"Whole": np.ones(SIZE, bool)}
        for found, measure in ((own, own_values), (common, endpoint_values)):
            table = measure(mapped, extents_of(mapped), whole)
            found.append(endpoints(mapped, Plan("wall_volume"), table).p[0] < 0.05)
    report("False alarms over each scan's own extent", f"{np.mean(own):.1%}")
    return [report_share("False alarms over the common extent", common)]


def speed(quick):
    """CPU seconds of each stage at two sizes, with ragged scans, three visits and a fifth dropping out."""
    for people in (12,) if quick else (36, 360):
        random, s = np.random.default_rng(4), LARGE.points[:, 1]
        scans = []
        for person in range(people):
            for v, visit in enumerate(VISITS[: 2 if person % 5 == 0 else 3]):
                key, values = ScanKey(f"{person:03}", "left", visit), random.normal(1.1, 0.1, len(s))
                values[s < random.uniform(-18, -11)] = np.nan
                scans.append((ScanRecord(key, (), order=v, group=ARMS[person % 2]), values))
        mapped, plan = mapped_study(scans, 0.1, LARGE), Plan("wall_volume")
        extents, regions, made, times = extents_of(mapped), plan.masks(mapped), {}, []
        for name, stage, *arguments in (
            ("map", group_test),
            ("learned region", learned_region),
            ("biomarkers", own_values, extents, regions),
            ("common extent", endpoint_values, extents, regions),
            (
                "endpoints",
                lambda mapped, plan=plan, made=made: endpoints(mapped, plan, made["common extent"]),
            ),
            ("visit means", lambda mapped, made=made: visit_means(mapped, made["common extent"])),
        ):
            began = time.process_time()
            made[name] = stage(mapped, *arguments)
            times.append(f"{name} {time.process_time() - began:.2f}")
        report(f"{len(scans)} scans", ", ".join(times))
    return []


if __name__ == "__main__":
    sys.exit(run_parts(__doc__, variances, power, dropout, extent, speed))
