import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from carotidmap.carotid.mapping.template import CarotidTemplate
from carotidmap.core.errors import InputError
from carotidmap.findings.analysis import conclude, replan
from carotidmap.findings.contrasts import Contrast, default_contrast
from carotidmap.findings.plan import Endpoint, Plan
from carotidmap.findings.regions import Region
from carotidmap.storage.plan_file import read_plan, write_plan
from tests.study.synthetic import SIZE, TEMPLATE, bump, cohort, mapped_study

ARMS = ("control", "treated")
PLAQUE = Region.from_mask("Plaque", bump(1) > 0.5, TEMPLATE)
PLAN = Plan("mean_value:Plaque", ("wall_volume", "max_value:Bulb"), adjust=("age",), regions=(PLAQUE,))


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.floats(0.02, 1))
def test_any_landmarks_come_back_from_their_region(seed, share):
    mask = np.random.default_rng(seed).random(SIZE) <= share
    np.testing.assert_array_equal(Region.from_mask("Any", mask, TEMPLATE).mask(TEMPLATE), mask)


def test_a_region_keeps_its_level_and_its_share_of_the_way_round_on_another_template():
    def outer_wall(template):
        r, s = template.points.T
        return (r / template.widths[1] > 0.47) & (s > 1.5) & (s < 6.5)

    other = CarotidTemplate(0.3, 25, 71, 70, 50, 80)
    carried = Region.from_mask("Outer", outer_wall(TEMPLATE), TEMPLATE).mask(other)
    assert (carried & outer_wall(other)).sum() > 0.93 * (carried | outer_wall(other)).sum()


def test_what_a_plan_leaves_open_is_the_studys_default():
    mapped = mapped_study(cohort(4, arms=ARMS))
    default = default_contrast(mapped)
    assert Plan().contrast(mapped) == default
    assert Plan(adjust="age").contrast(mapped) == Contrast(
        "change", default.visits, default.arms, "", ("age",)
    )
    assert Plan(visits="baseline").contrast(mapped) == Contrast("value", ("baseline",), default.arms)
    assert Plan(covariate="age").contrast(mapped).arms == ()


def test_a_plan_comes_back_from_its_file(tmp_path):
    for plan in (PLAN, Plan(), PLAN.with_contrast(Contrast("rate")), Plan(arms=('a "b"', "é\\"))):
        write_plan(plan, str(tmp_path / "plan.toml"))
        assert read_plan(str(tmp_path / "plan.toml")) == plan
    assert (tmp_path / "plan.toml").stat().st_size < 2000


def test_a_typed_plan_is_read_as_it_was_meant(tmp_path):
    text = 'Primary = "Wall volume : bulb"\r\nadjust = "age"\r\narms = ["treated", "control"]\r\n'
    (tmp_path / "plan.txt").write_text(text, "utf-8-sig")
    plan = read_plan(tmp_path / "plan.txt").checked(mapped_study(cohort(2, arms=ARMS)))
    assert plan == Plan(Endpoint("wall_volume", "Bulb"), arms=ARMS[::-1], adjust=("age",))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("primary = wall_volume", "not a plan"),
        ('primery = "wall_volume"', "no entry 'primery'"),
        ('primary = ["a", "b"]', "one name"),
        ('outcome = "slope"', "change, rate or value"),
        ('[[regions]]\nname = "A"', "name and outlines"),
        ('[[regions]]\nname = "A"\noutlines = [[[0, 0], [1, nan], [2, 2]]]', "three or more"),
    ],
)
def test_a_faulty_plan_file_is_named_with_its_cause(tmp_path, text, words):
    (tmp_path / "plan.toml").write_text(text)
    with pytest.raises(InputError, match=f"plan.toml: .*{words}"):
        read_plan(tmp_path / "plan.toml")


@pytest.mark.parametrize(
    ("plan", "words"),
    [
        (Plan("volume"), "biomarker 'volume', but the study has wall_volume"),
        (Plan("wall_volume:Plaque"), "region 'Plaque'"),
        (Plan(regions=[Region("bulb", PLAQUE.outlines)]), "already a region called bulb"),
        (Plan(regions=[Region("Top", PLAQUE.outlines, "sphere")]), "of a sphere map"),
        (Plan(adjust="bmi"), "no covariate 'bmi'"),
    ],
)
def test_a_plan_that_does_not_fit_is_refused(plan, words):
    with pytest.raises(InputError, match=words):
        conclude(mapped_study(cohort(2, arms=ARMS)), plan=plan)


def test_another_plan_gives_what_a_fresh_analysis_would_and_is_kept():
    mapped = mapped_study(cohort(10, 0.5, ARMS), permutations=99)
    analysis = conclude(mapped)
    for plan in (Plan("max_value"), PLAN, PLAN.without_region("Plaque")):
        analysis, fresh = replan(analysis, plan), conclude(mapped, plan=plan)
        for name, table in fresh.findings.tables.items():
            assert table.equals(analysis.findings.tables[name]), name
        assert conclude(analysis).plan == plan
    assert "adjusted for age" in analysis.findings.group.description
