from dataclasses import replace

import numpy as np
import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import Artery
from carotidmap.figures.group_panels import group_maps, group_panels
from carotidmap.figures.panels import GroupView, Look, SubjectView
from carotidmap.figures.subject_panels import subject_panels, warp_panels
from carotidmap.findings.change import subject_change
from carotidmap.findings.contrasts import Contrast
from carotidmap.findings.groups import group_test
from tests.study.synthetic import bump, cohort, mapped_study, record

ARTERY = Artery("a", "left")


def one_person(se=0.05, **settings):
    return mapped_study([(record("a", v), 1 + bump(2.0 * v)) for v in range(3)], se, **settings)


def test_visits_share_a_range_and_change_is_symmetric():
    view = SubjectView(ARTERY, ("baseline", "follow-up"), shown=("value", "value", "measured"))
    earlier, later, change = subject_panels(one_person(), view)
    assert earlier.scale == later.scale and later.scale.high >= 4.9  # the third visit's peak too
    assert change.scale.low == -change.scale.high
    np.testing.assert_allclose(change.values, later.values - earlier.values)
    assert change.label == "Change in VWT (mm)" and "learned from these scans" in change.caption


def test_ranges_can_be_overridden_but_must_rise():
    look = Look(ranges={"value": (0.5, 2), "change": (-0.2, 0.7)})
    earlier, _, change = subject_panels(one_person(), SubjectView(ARTERY, look=look))
    assert (earlier.scale.low, earlier.scale.high, change.scale.low, change.scale.high) == (0.5, 2, -0.7, 0.7)
    with pytest.raises(InputError):
        Look(ranges={"value": (1, 1)})


@pytest.mark.parametrize(
    ("overlay", "mask"),
    [("default", "significant"), ("beyond tracing error", "beyond_tracing"), ("published", "published")],
)
def test_only_the_default_overlay_is_called_significant(overlay, mask):
    mapped = one_person()
    change = subject_panels(mapped, SubjectView(ARTERY, look=Look(overlay)))[2]
    assert (change.significant == getattr(subject_change(mapped, ARTERY), mask)).all()
    assert ("significant" in change.significance.lower()) == (overlay == "default")


def test_a_test_that_cannot_run_is_not_shown_as_negative():
    change = subject_panels(
        one_person(np.nan), SubjectView(ARTERY, look=Look("published", "black and white"))
    )[2]
    assert change.significant is None and not change.binary
    assert "two tracings" in change.caption


def test_one_visit_gives_one_map_and_reasons():
    first, *rest = subject_panels(mapped_study([(record("a", 0), 1.0)]), SubjectView(ARTERY))
    assert not first.empty
    assert all(panel.empty and "one visit" in panel.caption for panel in rest)


def test_another_measure_does_not_inherit_the_rescan_sd():
    mapped = one_person(rescan_sd=0.01)
    mapped = replace(
        mapped, maps=replace(mapped.maps, values=mapped.maps.values | {"shear": mapped.maps.thickness})
    )
    change = subject_panels(mapped, SubjectView(ARTERY, measure="shear"))[2]
    assert "rescan SD" not in change.caption and change.label == "Change in shear"


@pytest.mark.parametrize(
    "contrast", [None, Contrast("value", ("baseline",), ("b", "a")), Contrast(covariate="age")]
)
def test_every_group_map_has_values_and_arms_subtract(contrast):
    mapped = mapped_study(cohort(10, 0.8, ("a", "b")), 0.05, permutations=99)
    result = group_test(mapped, contrast)
    names = tuple(group_maps(mapped, result))
    panels = dict(zip(names, group_panels(mapped, result, GroupView(names)), strict=True))
    assert not any(panel.empty for panel in panels.values())
    assert (panels["effect"].significant == result.significant).all()
    if result.contrast.arms:
        assert panels["compared"].scale == panels["reference"].scale
        np.testing.assert_allclose(
            panels["compared"].values - panels["reference"].values, result.effect, atol=1e-5
        )


def test_warp_panels_measure_a_known_enlargement():
    mapped = one_person()
    shape = mapped.maps.shapes[0]
    moved, stretched = warp_panels(mapped, shape / 2, 0)
    np.testing.assert_allclose(moved.values, np.linalg.norm(shape, axis=1) / 2, rtol=1e-5)
    np.testing.assert_allclose(stretched.values, 4, rtol=1e-4)


def test_the_measured_change_reads_as_the_difference_of_the_visits_readouts():
    mapped = mapped_study([(record("a", 0), 1.004), (record("a", 1), 1.016)])
    panels = subject_panels(mapped, SubjectView(ARTERY, shown=("value", "value", "measured")))
    assert [panel.readout(0) for panel in panels] == ["1.00 mm", "1.02 mm", "0.02 mm"]
