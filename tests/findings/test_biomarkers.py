from dataclasses import replace

import numpy as np
import pytest

from carotidmap.carotid.scan import Sector
from carotidmap.findings.biomarkers import biomarkers
from carotidmap.findings.subjects import subject_table
from tests.study.synthetic import TEMPLATE, bump, mapped_study, record

R, S = TEMPLATE.points.T


def test_a_tube_gives_its_known_biomarkers_and_regions_sum_to_the_whole():
    table = biomarkers(mapped_study([(record(1, 0), 2.0)])).set_index("region")
    whole = table.loc["Whole"]
    assert whole.wall_volume == pytest.approx(25 * np.pi * 12, rel=2e-3)
    assert (whole.mean_value, whole.wall_index, whole.lumen_diameter) == pytest.approx((2, 0.75, 4), rel=2e-3)
    assert whole.plaque_area == whole.area
    assert np.isnan(whole.stenosis)
    sums = ["wall_volume", "lumen_volume", "area"]
    np.testing.assert_allclose(table.loc[["CCA", "Bulb", "ICA"], sums].sum(), whole[sums].astype(float))


def test_a_shorter_visit_is_not_a_change():
    mapped = mapped_study([(record(1, 0), 1.0), (record(1, 1), np.where(S < -8, np.nan, 1.0))])
    volumes = biomarkers(mapped).query("region == 'Whole'").wall_volume
    np.testing.assert_allclose(volumes, 18.5 * np.pi * 7, rtol=2e-3)


def test_a_hole_in_one_visit_takes_no_volume_from_its_edge():
    holed = np.where(bump(1, (6, -6)) > 0.3, np.nan, 1.0)
    mapped = mapped_study([(record("a", 0), 1.0), (record("a", 1), holed)])
    first, last = biomarkers(mapped, {"Drawn": TEMPLATE.points[:, 1] < 0})["wall_volume"]
    assert first == pytest.approx(last, rel=1e-5)


def test_means_are_weighted_by_true_area():
    mapped = mapped_study([(record(1, 0), np.where(S < 0, 1.0, 2.0))])
    mapped.maps.areas[0] = np.where(S < 0, 1 / (S < 0).sum(), 3 / (S >= 0).sum())
    assert biomarkers(mapped).mean_value[0] == pytest.approx(1.75)


def test_a_drawn_region_has_the_volume_under_it():
    drawn = {"Drawn": (R < 3) & (S > -12) & (S < -1)}  # half way round, 10 mm long
    (row,) = biomarkers(mapped_study([(record(1, 0), 1.0)]), drawn).itertuples()
    assert row.wall_volume == pytest.approx(5 * np.pi * 7, rel=0.02)


def test_an_unreadable_sector_is_left_out_of_the_wall_volume():
    mapped = mapped_study([(record(1, 0), 1.0)])
    mapped.maps.thickness[0, R < 3] = np.nan
    scan = replace(mapped.layout.scans[0], unreadable=(Sector(-20, 20, 0, 180),))
    table = biomarkers(replace(mapped, layout=replace(mapped.layout, scans=(scan,)))).set_index("region")
    assert table.wall_volume["CCA"] == pytest.approx(9.5 / 2 * np.pi * 7, rel=0.02)


def test_the_subject_table_has_a_row_for_each_artery():
    mapped = mapped_study([(record(1, 0), 1.0), (record(1, 1), 1 + bump(2.5)), (record(2, 0), 1.0)], se=0.1)
    mapped.layout.flags[mapped.keys[1]] = ("outlying shape",)
    grown, lone = subject_table(mapped).itertuples()
    assert (grown.largest_change, grown.landmark) == (pytest.approx(2.5, rel=0.04), bump(1).argmax())
    assert grown.wall_volume_change > 0
    assert 27 < grown.significant_area < 100
    assert (grown.flags, lone.flags) == ("outlying shape", "")
    assert np.isnan([lone.wall_volume_change, lone.largest_change, lone.significant_area]).all()
