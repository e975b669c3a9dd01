from dataclasses import replace

import pytest

from carotidmap.core.errors import InputError
from carotidmap.core.manifest import ScanKey
from carotidmap.findings.contrasts import Contrast, available_contrasts, covariates, default_contrast
from carotidmap.findings.groups import group_test
from tests.study.synthetic import cohort, mapped_study, record


@pytest.mark.parametrize(
    "arms",
    [
        ("atorvastatin", "Placebo"),
        ("B", "A"),
        ("arm 10", "arm 9"),
        ("active", "usual_care"),
        ("1", "0"),
        ("standard dose", "vehicle"),
    ],
)
def test_the_reference_arm_is_subtracted_whichever_comes_first(arms):
    for order in (arms, arms[::-1]):
        mapped = mapped_study(cohort(2, arms=order))
        assert default_contrast(mapped).arms == arms
        assert default_contrast(mapped).describe(mapped).endswith(f"{arms[0]} minus {arms[1]}")


@pytest.mark.parametrize(("finishers", "later"), [(8, "final"), (5, "final"), (3, "follow-up")])
def test_the_default_is_the_widest_span_that_most_attended(finishers, later):
    scans = [(record(p, v), 1.0) for p in range(8) for v in range(3 if p < finishers else 2)]
    assert default_contrast(mapped_study(scans)) == Contrast("change", ("baseline", later))


def test_visits_that_share_no_names_are_compared_first_to_last():
    scans = [
        (replace(record(p, v), key=ScanKey(str(p), "left", f"{p}-{v}")), v + 1.0)
        for p in range(3)
        for v in range(2)
    ]
    result = group_test(mapped_study(scans))
    assert result.contrast == Contrast()
    assert (result.n == 3).all()
    assert result.effect == pytest.approx(1)


def test_a_covariate_that_varies_also_offers_its_change():
    scans = [(record(1, v, covariates={"ldl": 4.0 - v, "age": 60.0, "sex": "f"}), 1.0) for v in range(3)]
    found = covariates(mapped_study(scans), ("baseline", "follow-up"))
    assert found == {"ldl": {"1": 4}, "change in ldl": {"1": -1}, "age": {"1": 60}, "sex": {"1": "f"}}


def test_a_column_of_free_text_is_refused_as_a_covariate():
    scans = [(record(p, 0, covariates={"remark": f"seen by {p}"}), 1.0) for p in range(40)]
    with pytest.raises(InputError, match="adjusting for remark"):
        group_test(mapped_study(scans), Contrast("value", ("baseline",), adjust=("remark",)))


def test_every_contrast_on_the_menu_runs():
    mapped = mapped_study(cohort(6, arms=("a", "b", "c")), permutations=99)
    menu = available_contrasts(mapped)
    assert menu[0] == default_contrast(mapped)
    assert Contrast("change", menu[0].visits, covariate="age") in menu
    assert len({group_test(mapped, contrast).description for contrast in menu}) == len(menu)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"visits": ("baseline", "later")}, "no visit 'later'"),
        ({"visits": ("follow-up", "baseline")}, "earlier visit first"),
        ({"arms": ("a", "z")}, "no arm 'z'"),
        ({"arms": ("a", "a")}, "different arms"),
        ({"adjust": ("bmi",)}, "no covariate 'bmi'; it has age"),
        ({"outcome": "value"}, "value at one"),
    ],
)
def test_a_wrong_contrast_is_named(fields, words):
    with pytest.raises(InputError, match=words):
        group_test(mapped_study(cohort(2, arms=("a", "b"))), Contrast(**fields))
