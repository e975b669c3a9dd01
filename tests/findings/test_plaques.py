import re

import numpy as np
import pytest

from carotidmap.carotid.directions import facing
from carotidmap.core.manifest import Artery
from carotidmap.findings.defaults import find
from tests.study.synthetic import RADIUS, SIZE, TEMPLATE, bump, mapped_study, record

ARTERY = Artery("000", "left")
OLD, NEW = (8, -9), (-5, -5)


def findings_of(*maps, noise=0.05):
    errors = np.random.default_rng(3).normal(0, noise, (len(maps), SIZE))
    return find(mapped_study([(record("000", v), each + errors[v]) for v, each in enumerate(maps)]))


def test_a_plaque_has_its_true_peak_area_length_and_volume():
    (plaque,) = findings_of(1 + bump(1.5, OLD), noise=0).arteries[ARTERY].plaques
    radius = 2.5 * np.sqrt(2 * np.log(1.5 / 0.5))
    inside = 1 + bump(1.5, OLD)[bump(1.5, OLD) >= 0.5]
    per_landmark = 2 * np.pi * RADIUS / sum(TEMPLATE.widths)
    assert plaque.peak == pytest.approx((2.5,), abs=0.1)
    assert plaque.area == pytest.approx((np.pi * radius**2 * per_landmark,), rel=0.08)
    assert plaque.length == pytest.approx((2 * radius,), abs=1)
    assert plaque.volume == pytest.approx(
        (np.sum(inside * (1 - inside / 2 / RADIUS)) * per_landmark,), rel=0.05
    )
    assert plaque.status == ""


def test_the_verdict_says_how_much_more_could_have_been_missed_on_a_plaque():
    result = findings_of(1 + bump(3, OLD), 1 + bump(3, OLD)).arteries[ARTERY]
    usual, on_plaque = map(float, re.findall(r"under ([\d.]+) mm", result.sentence))
    assert result.sentence.endswith("on a plaque.") and on_plaque > 1.25 * usual
    assert on_plaque == pytest.approx(result.detectable[result.plaques[0].landmark], abs=0.05)


def test_wall_that_one_visit_missed_does_not_shrink_a_plaque():
    whole, around = 1 + bump(1.8, OLD), TEMPLATE.points[:, 0]
    (part,) = findings_of(whole, np.where(around > 9, np.nan, whole), noise=0).arteries[ARTERY].plaques
    for first, last in (part.peak, part.area, part.length, part.volume):
        assert first == pytest.approx(last, rel=0.02)
    (sliver,) = findings_of(whole, np.where(around > 6, np.nan, whole), noise=0).arteries[ARTERY].plaques
    assert sliver.area[0] > part.area[0] and sliver.peak[0] == pytest.approx(2.8, abs=0.1)
    assert np.isnan([sliver.peak[1], sliver.area[1], sliver.length[1], sliver.volume[1]]).all()


def test_plaques_are_matched_across_visits_and_a_new_one_is_marked():
    findings = findings_of(1 + bump(1.8, OLD), 1 + bump(1.8, OLD) + bump(1.2, NEW))
    result = findings.arteries[ARTERY]
    old, new = result.plaques
    assert (old.status, new.status, new.new) == ("no change found", "new", True)
    assert old.change.lower < 0 < old.change.upper
    assert new.change.lower < 1.2 < new.change.upper
    assert new.area[0] == 0 < new.volume_change.lower
    assert result.plaque_mask(2)[bump(1, NEW).argmax()] and not result.plaque_mask(2)[bump(1, OLD).argmax()]
    assert findings.plaques[["plaque", "visit", "status"]].to_numpy().tolist() == [
        [1, "baseline", ""],
        [1, "follow-up", "no change found"],
        [2, "baseline", ""],
        [2, "follow-up", "new"],
    ]


def test_a_plaque_that_went_is_still_listed():
    (plaque,) = findings_of(1 + bump(1.2, OLD), 1.0).arteries[ARTERY].plaques
    assert (plaque.status, plaque.area[1]) == ("thinned", 0)


def test_noise_makes_no_plaque():
    assert findings_of(1.1, 1.1, noise=0.2).plaques.empty


@pytest.mark.parametrize(
    ("space", "side", "pose", "word"),
    [
        ("LPS", "left", np.eye(4), "posteromedial"),
        ("LPS", "right", np.eye(4), "posterolateral"),
        ("RAS", "left", np.eye(4), "anterolateral"),
        ("", "left", np.eye(4), ""),
        ("LPS", "", np.eye(4), ""),
        ("LPS", "left", np.eye(4)[[2, 0, 1, 3]], ""),
    ],
)
def test_a_direction_is_named_only_where_the_file_supports_it(space, side, pose, word):
    assert facing(np.array([-1.0, 1, 0]), pose, space, side) == word


def test_the_template_alone_names_no_direction():
    assert not any("medial" in TEMPLATE.describe(n) or "lateral" in TEMPLATE.describe(n) for n in range(SIZE))
