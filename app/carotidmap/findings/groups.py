"""Maps of what a group of people has in common, with family-wise control of false findings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from carotidmap.core.arrays import Floats, Ints, Mask
from carotidmap.core.monitor import Monitor
from carotidmap.core.text import counted, first_few
from carotidmap.findings.change import NO_REPEATS, why_no_published
from carotidmap.findings.contrasts import Contrast, default_contrast
from carotidmap.findings.people import OTHER_ARM, People, gather
from carotidmap.findings.quantities import measure
from carotidmap.findings.selection import NO_MEASURE, Selection, measured
from carotidmap.statistics.clusters import connected
from carotidmap.statistics.permutation import PermutationTest, permutation_test
from carotidmap.statistics.pointwise import (
    ALPHA,
    Estimate,
    combine,
    mean_weights,
    ratio,
    stack,
    weighted_mean,
)
from carotidmap.statistics.regression import FEWEST, LinearModel
from carotidmap.study.model import MappedStudy


@dataclass(frozen=True, eq=False)
class GroupResult:
    """Maps are (N,), in `unit`. What is unavailable is NaN, and `notes` says why."""

    contrast: Contrast
    description: str
    unit: str
    effect: Floats  # the mean, the difference between arms, or the slope on the covariate
    se: Floats  # from the spread between people
    lower: Floats  # the 95 % confidence interval at each landmark, uncorrected
    upper: Floats
    effect_size: Floats  # Cohen's d; for an association, for one SD of the covariate
    n: Ints  # people who reach each landmark
    p: Floats  # the default: by permutation, with cluster enhancement, family-wise corrected
    p_published: Floats  # Eq. 18 to 21: tracing error alone, uncorrected
    se_published: Floats  # Eq. 20
    subjects: tuple[str, ...]  # the people analysed
    arms: tuple[str, ...]  # the arm of each
    values: Floats  # (people, N) each one's change, rate or value, sides averaged
    clusters: pd.DataFrame  # cluster, place, area, peak, mean, corrected_p, landmark (of the peak)
    cluster_map: Ints  # the `cluster` (1, 2, ...) of each significant landmark; 0 elsewhere
    permutations: int  # how many were used; 0 if no test was possible
    exact: bool  # they were all that exist
    notes: tuple[str, ...]

    @property
    def significant(self) -> Mask:
        """The default overlay."""
        return self.cluster_map > 0

    @property
    def published(self) -> Mask:
        """The published, uncorrected overlay."""
        return self.p_published < ALPHA

    def members(self, cluster: int) -> Ints:
        """The landmarks of a row of `clusters`."""
        return np.flatnonzero(self.cluster_map == cluster)


def outcomes(mapped: MappedStudy, people: People) -> Floats:
    """(n, N) each person's change, rate or value."""
    size = len(mapped.template.points)
    return people.averaged(lambda side: side.outcome(measured(mapped, side.scans).value), size)


def _published(mapped: MappedStudy, people: People) -> tuple[Estimate, list[str]]:
    """Eq. 18 to 21 over the people with repeated tracings; for two arms, the difference of two such means."""

    def of_artery(side: Selection) -> Estimate:
        scans = measured(mapped, side.scans)
        return combine(scans, side.weights(np.isfinite(scans.value)))

    def mean(parts: Estimate) -> Estimate:
        return combine(parts, mean_weights(np.isfinite(parts.se)))

    contrast, nothing = people.contrast, Estimate(*np.full((3, len(mapped.template.points)), np.nan))
    if not people.sides or not contrast.tests_anything or mapped.settings.measure is None:
        return nothing, []
    if contrast.covariate or contrast.adjust:
        return nothing, ["The published test takes no covariates."]
    each = stack([mean(stack([of_artery(side) for side in own])) for own in people.sides.values()])
    once = int(np.isnan(each.se).all(1).sum())
    notes = [f"{NO_REPEATS} They leave out {once} of {len(people.sides)} people."] if once else []
    if once == len(people.sides):
        return nothing, [why_no_published(mapped)]
    if len(contrast.arms) < 2:
        return mean(each), notes
    both = stack([mean(each[~people.treated]), mean(each[people.treated])])
    return combine(both, np.array([[-1.0], [1.0]])), notes


def _clusters(mapped: MappedStudy, effect: Floats, p: Floats) -> tuple[pd.DataFrame, Ints]:
    areas, labels, rows = mapped.maps.mean_areas, np.zeros(len(p), int), []
    found = connected(np.where(p <= ALPHA, np.sign(effect), 0), mapped.template.adjacency)
    for number, members in enumerate(sorted(found, key=lambda at: (p[at].min(), -areas[at].sum())), 1):
        labels[members] = number
        peak = int(members[np.abs(effect[members]).argmax()])
        sizes = float(areas[members].sum()), effect[peak], weighted_mean(effect[members], areas[members])
        rows.append((number, mapped.template.describe(peak), *sizes, p[members].min(), peak))
    columns = ["cluster", "place", "area", "peak", "mean", "corrected_p", "landmark"]
    return pd.DataFrame(rows, columns=columns), labels


def _notes(mapped: MappedStudy, people: People, test: PermutationTest) -> list[str]:
    if mapped.settings.measure is None:
        return [NO_MEASURE]
    contrast, count = people.contrast, len(people.sides)
    notes, followed = [], gather(mapped, contrast, with_missed_visits=True).left_out
    for reason in sorted(set(people.left_out.values()) - {OTHER_ARM}):
        names = [str(artery) for artery, why in people.left_out.items() if why == reason]
        what = (
            "result" if all(a in followed for a, why in people.left_out.items() if why == reason) else "map"
        )
        notes.append(f"Left out of the group {what} ({reason}): {first_few(names, 5)}.")
    if not contrast.tests_anything:
        return [*notes, "A mean at one visit is shown without a test."]
    notes += [
        f"{name} is the same for everyone, so adjusting for it changes nothing."
        for name in people.constants()
    ]
    if obstacle := people.obstacle():
        return [*notes, obstacle]
    have = counted(count, "person", "people")
    need = f"{FEWEST} people"
    if len(contrast.arms) == 2:
        have, need = (
            f"{people.treated.sum()} and {(~people.treated).sum()} people",
            "7 people, with 3 in each arm",
        )
    if test.smallest_p > ALPHA:
        notes.append(
            f"With {have} no p-value can be below {test.smallest_p:.2g}, so nothing can be significant. "
            f"That takes {need}."
        )
    elif not test.permutations:
        where = " at a landmark" if count >= FEWEST else ""
        notes.append(f"With {have} nothing can be significant: the group test takes {need}{where}.")
    return notes


def group_test(
    mapped: MappedStudy, contrast: Contrast | None = None, monitor: Monitor | None = None
) -> GroupResult:
    """Test a comparison at every landmark, with family-wise control of false findings.

    Args:
        mapped: An analysis, or a mapped study.
        contrast: By default, change over the widest common span, between arms if there are several.
        monitor: Receives progress.

    Example:
        >>> import carotidmap as cm
        >>> result = cm.analyze(cm.demo_study(subjects=2), spacing=1)
        >>> cm.group_test(result, cm.Contrast("change", ("baseline", "follow-up"))).unit
        'mm'
    """
    contrast = contrast or default_contrast(mapped)
    people = gather(mapped, contrast)
    values, design = outcomes(mapped, people), people.design()
    if contrast.tests_anything:
        adjacency, most = mapped.template.adjacency, mapped.settings.permutations
        test = permutation_test(values, design, adjacency, mapped.maps.mean_areas, most, monitor)
    else:
        test = PermutationTest(LinearModel(values, design).fit(), np.full(values.shape[1], np.nan))
    reach = np.isfinite(values).sum(0)
    shown = np.where(
        test.fit.testable | (2 * reach >= max(reach.max(), 1)), 1, np.nan
    )  # not the few longest scans' ends
    effect = Estimate(shown * test.fit.effect.value, shown * test.fit.effect.se, test.fit.effect.df)
    published, remarks = _published(mapped, people)
    clusters, cluster_map = _clusters(mapped, effect.value, test.p)
    unit = [measure(mapped).unit, "a year" if contrast.outcome == "rate" else ""]
    scale = 1.0
    if contrast.covariate:
        unit.append(f"per unit of {contrast.covariate}")
        scale = people.predictor.std(ddof=1) if len(values) > 1 else np.nan
    return GroupResult(
        contrast=contrast,
        description=contrast.describe(mapped),
        unit=" ".join(filter(None, unit)),
        effect=effect.value,
        se=effect.se,
        lower=effect.value - effect.margin,
        upper=effect.value + effect.margin,
        effect_size=ratio(scale * effect.value, test.fit.sd),
        n=reach,
        p=test.p,
        p_published=shown * published.p,
        se_published=shown * published.se,
        subjects=tuple(people.sides),
        arms=people.arms,
        values=values.astype(np.float32),
        clusters=clusters,
        cluster_map=cluster_map,
        permutations=test.permutations,
        exact=test.exact,
        notes=(*_notes(mapped, people, test), *remarks),
    )
