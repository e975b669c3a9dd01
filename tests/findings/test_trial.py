from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from statsmodels.formula.api import ols

from carotidmap.core.errors import Problem
from carotidmap.core.manifest import Artery
from carotidmap.findings.biomarkers import biomarkers
from carotidmap.findings.endpoints import endpoints
from carotidmap.findings.flow import counts
from carotidmap.findings.plan import Plan
from carotidmap.findings.trial import learned_region, sample_sizes
from tests.study.synthetic import bump, cohort, mapped_study, record

ARMS = ("control", "treated")


def wall_volumes(mapped):
    whole = biomarkers(mapped).query("region == 'Whole'")
    wide = whole.pivot_table("wall_volume", ["subject", "group"], "visit").reset_index()
    return wide.rename(columns={"follow-up": "later"})


def test_the_endpoint_is_an_analysis_of_covariance_with_the_person_as_unit():
    scans = cohort(14, 0.5, ARMS)
    scans += [(replace(r, key=r.key._replace(side="right")), v) for r, v in cohort(5, 0.5, ARMS, seed=1)]
    mapped = mapped_study(scans)
    people = wall_volumes(mapped)
    row = endpoints(mapped, Plan()).iloc[0]
    fit = ols("later ~ group + baseline", people).fit()
    assert (row.region, row.biomarker, row.people) == ("Whole", "wall_volume", 14)
    # Each arm has its own variance, from its residuals and what its leverage leaves of its people.
    weights = np.linalg.pinv(fit.model.exog)[1]
    arms = people.assign(e=fit.resid**2, w=weights**2, df=1 - fit.get_influence().hat_matrix_diag)
    arms = arms.groupby("group")[["e", "w", "df"]].sum()
    parts = arms.e / arms.df * arms.w
    spread = stats.t(parts.sum() ** 2 / (parts**2 / arms.df).sum(), fit.params.iloc[1], parts.sum() ** 0.5)
    expected = fit.params.iloc[1], *spread.interval(0.95), 2 * spread.cdf(0)
    assert (row.effect, row.lower, row.upper, row.p) == pytest.approx(expected, rel=1e-4)
    assert row.control_mean == pytest.approx(people.eval("later - baseline")[::2].mean())
    adjusted = endpoints(mapped, Plan(adjust="age")).iloc[0]
    assert adjusted.effect != row.effect


def test_one_arm_gets_a_paired_test_and_a_sample_size():
    mapped = mapped_study(cohort(8, 0.05))
    people, table = wall_volumes(mapped), endpoints(mapped, Plan())
    assert table.p[0] == pytest.approx(stats.ttest_rel(people.later, people.baseline).pvalue)
    sizes = sample_sizes(table).iloc[0]
    assert sizes.per_arm == pytest.approx(15.7 * (sizes.sd / sizes.effect) ** 2 + 1.5, abs=1, rel=0.01)
    assert learned_region(mapped) is None


def test_the_learned_region_needs_fewer_people_than_the_whole_wall():
    mapped = mapped_study(cohort(20, 0.3, ARMS), permutations=200)
    for number, values in enumerate(mapped.maps.thickness):
        values += 0.03 * np.sin(number**2)
    learned = learned_region(mapped)
    sizes = (
        sample_sizes(endpoints(mapped, Plan(), learned=learned)).set_index(["region", "biomarker"]).per_arm
    )
    assert learned.p <= 0.01
    assert np.median(bump(1)[learned.mask]) > 0.4
    assert sizes["Learned", "learned_region"] < sizes["Whole", "mean_value"]


def test_every_scan_is_counted_once():
    lost = record("004", 1, group="control")
    mapped = mapped_study(cohort(5, arms=ARMS)[:-1], unconfirmed=(Artery("001", "left"),))
    manifest = replace(mapped.study.manifest, records=(*mapped.study.manifest.records, lost))
    study = replace(mapped.study, manifest=manifest, skipped={lost.key: (Problem("the file is empty"),)})
    assert counts(replace(mapped, study=study)).values.tolist() == [
        ["control", "analysed", "", 2, 4],
        ["control", "excluded", "no scan at follow-up", 1, 1],
        ["control", "excluded", "the file is empty", 1, 1],
        ["treated", "analysed", "", 1, 2],
        ["treated", "excluded", "anatomy not confirmed", 1, 2],
    ]
